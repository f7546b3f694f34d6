"""Plays seeded random visits against a model of the paper form.

python -m benchmarks.random_visits COUNT [FIRST_SEED]

The console's own code runs in this process, behind its HTTP calls, and talks to a real server over gRPC."""

import json
import sys
import tempfile
import traceback
from pathlib import Path

from aratlive.models.experts.bundle import Bundle
from aratlive.models.perception.detectors import Detectors
from tests.deployment import Server
from tests.random_visits.player import playing
from tests.support import as_points


def main(count: int, first_seed: int = 0) -> None:
    _, points = as_points("trunk-lean", Detectors.on("cpu"), Bundle.load())
    failed = []
    with (
        tempfile.TemporaryDirectory() as folder,
        Server(Path(folder) / "server") as server,
        playing(server.address, Path(folder), points) as (play, counts),
    ):
        for seed in range(first_seed, first_seed + count):
            try:
                play(seed)
            except AssertionError:
                print(f"Seed {seed}: {traceback.format_exc(limit=-3)}", file=sys.stderr, flush=True)
                failed.append(seed)
    print(json.dumps({"failed_seeds": failed, **dict(sorted(counts.items()))}, indent=1))
    sys.exit(bool(failed))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
