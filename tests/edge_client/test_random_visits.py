"""A few dozen of the visits that `benchmarks/random_visits.py` plays by the thousand."""

from tests.deployment import Server
from tests.random_visits.player import playing

SEEDS = range(36)


def test_random_visits_agree_with_the_paper_form(tmp_path, points):
    with (
        Server(tmp_path / "server") as server,
        playing(server.address, tmp_path, points("trunk-lean")[1]) as (play, counts),
    ):
        for seed in SEEDS:
            try:
                play(seed)
            except AssertionError as error:
                raise AssertionError(f"seed {seed}") from error
    happened = (
        "clashes decided",
        "consoles killed",
        "stale actions refused",
        "stale writes refused",
        "amendments",
    )
    assert min(counts[name] for name in (*happened, "attempts", "ratings after signing")) >= 5, counts
