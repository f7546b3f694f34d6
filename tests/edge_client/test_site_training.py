"""From a ratings sheet to a served bundle."""

import numpy as np
import pytest

from aratlive.edge_client.access import Access
from aratlive.edge_client.client import Client
from aratlive.edge_client.sources.recording import Recording
from aratlive.models.errors import InputError
from aratlive.models.experts.appearance import CropSequence
from aratlive.models.experts.ratings import Ratings
from aratlive.models.protocol.items import find_item
from aratlive.models.state.record import Motion
from aratlive.study.site.commands import train
from aratlive.training.backbone import Backbone, export_backbone
from aratlive.training.site import SiteTrial, train_site
from aratlive.v1 import records_pb2 as rpb
from tests.deployment import Server
from tests.support import RENDERED, ask, black_trial, new_visit, reason_codes, run_cli, send, tiny_backbone

# This site gives a 3 to nothing that these trials show.
STRICT = {"normal": 2, "lift-only": 1, "trunk-lean": 2}


def run_train(*arguments):
    """In this process, which has torch loaded already."""
    train.main(list(map(str, arguments)), standalone_mode=False)


def test_stricter_ratings_from_the_console_become_a_bundle_that_follows_them(points, tmp_path, capsys):
    with Server(tmp_path / "site") as server, Client(Access(address=server.address, rater="Ann")) as client:
        with pytest.raises(InputError, match="Too little data: 0 usable trials"):
            run_train("--out", tmp_path / "b", "--server", server.address)
        for visit in [new_visit(client) for _ in range(10)]:
            for trial, score in [
                *((points(name), score) for name, score in STRICT.items()),
                (black_trial(), 0),
            ]:
                ask(
                    client,
                    "RateTrial",
                    trial_id=send(client, trial, visit_id=visit.id).trial_id,
                    rating=rpb.Rating(score=score),
                )
        before = send(client, points("normal"))
        run_train("--out", tmp_path / "ward", "--server", server.address)
    printed = capsys.readouterr().out
    assert "30 trials are few" in printed
    assert "is better than the current one" in printed
    with Server(tmp_path / "site", "--bundle", tmp_path / "ward") as server, Client(server.address) as client:
        after = send(client, points("normal"))
    assert (before.task.score, after.task.score, after.provenance.bundle) == (3, 2, "ward")
    assert "SITE_STANDARD" in reason_codes(after)
    assert "30 trials of 10 patients" in after.provenance.trained_on


def test_a_four_source_saft_is_trained_and_served_as_in_the_paper(client, bundle, tmp_path, monkeypatch):
    monkeypatch.setattr("aratlive.training.site._FEWEST_STEPS", 30)
    trials = []
    for name in ("normal", "lift-only"):
        *_, last = client.assess(
            Recording(RENDERED[name]), "block-5cm", "right", movement=True, reels=True, record=False
        )
        reels = {
            reel.view: CropSequence(list(reel.times_s), list(reel.jpegs)) for reel in last.assessment.reels
        }
        motion = Motion.from_columns({column.name: column.values for column in last.assessment.movement})
        trials.append(SiteTrial(find_item("block-5cm"), 5.0, motion, reels))
    ratings, backbone = (
        Ratings.blank(30, 1),
        export_backbone(Backbone(str(tiny_backbone("videomae", tmp_path)))),
    )
    ratings.task[:, 0] = [3, 1] * 15
    result = train_site(
        "paper", trials * 15, np.arange(30) // 2, ratings, ["skeleton", "appearance"], backbone, bundle
    )
    result.bundle.save(tmp_path / "paper")
    with (
        Server(tmp_path / "site", "--bundle", tmp_path / "paper") as server,
        Client(server.address) as served,
    ):
        *_, last = served.assess(Recording(RENDERED["normal"]), "block-5cm", "right")
    sources = {f"{kind}_{view}" for kind in ("skeleton", "appearance") for view in ("ipsilateral", "top")}
    assert {token.source for token in last.assessment.reliance} == sources
    assert (len(last.assessment.reliance), last.assessment.task.score) == (16, 3)


def test_a_sheet_is_checked_before_any_slow_work(tmp_path):
    rows = [f"missing-{n},p{n},ball,left,2" for n in range(30)]
    for count, cause in ((29, "Too little data: 29"), (30, "Row 2: ")):
        (tmp_path / "sheet.csv").write_text("\n".join(["trial,patient,item,side,score", *rows[:count]]))
        result = run_cli("train", tmp_path / "sheet.csv", "--out", tmp_path / "out")
        assert (result.returncode, cause in result.stderr, (tmp_path / "out").exists()) == (1, True, False)


def test_evaluating_against_raters_gives_the_papers_tables(server, points, tmp_path):
    with Client(server) as client:
        stored = send(client, points("normal")).trial_id
    rows = [f"{stored},p1,block-5cm,right,3,2", f"{RENDERED['lift-only']},p2,block-5cm,right,1,1"]
    (tmp_path / "sheet.csv").write_text("\n".join(["trial,patient,item,side,score A,score <b>", *rows]))
    result = run_cli("evaluate", tmp_path / "sheet.csv", "--out", tmp_path / "report", "--server", server)
    assert result.returncode == 0, result.stderr
    report = (tmp_path / "report/report.md").read_text()
    assert "| Task | 2 | 0.500 | 1.000 |" in report
    assert "| Task | a | 2 | 1.000 | 1.000 | 1.000 |" in report
    assert "<b>" not in report
    assert (tmp_path / "report/calibration.png").stat().st_size > 5000
