"""What users stored with an earlier release must open whole. See tests/data/released/README.md."""

import shutil
import sqlite3
import subprocess
from contextlib import closing

import numpy as np
import pytest

from aratlive.edge_client.client import Client
from aratlive.edge_client.delivery import resend_waiting
from aratlive.edge_client.export.redcap import redcap
from aratlive.edge_client.export.report import report_body
from aratlive.edge_client.export.visits import full_visit
from aratlive.models.experts.panel import load_checked, source_groups
from aratlive.models.experts.ratings import Ratings
from aratlive.models.experts.table import KINEMATICS, SKELETON
from aratlive.models.protocol.elements import Element
from aratlive.models.protocol.vocabulary import Phase
from aratlive.models.rules.opinions import task_opinion
from aratlive.server.records.backup import back_up
from aratlive.study.site.commands import _site_trial
from aratlive.study.site.fetching import assessments, locate
from aratlive.study.site.stored_ratings import stored_sheet
from aratlive.training.replay import replayed_attempt
from aratlive.training.site import train_site
from aratlive.v1 import assessment_pb2 as pb
from aratlive.v1 import records_pb2 as rpb
from tests.deployment import POSTGRES_BIN, Server
from tests.support import ROOT, ask, performed, run_cli, score_of, totals, update

RELEASED = ROOT / "tests/data/released"
STORED_TRIAL, STORED_FRAMES = "89bf2df0-b4e5-4a1d-9156-9ea04dd4415b", 150
SPOOLED_PICTURES = "630e515e-e22b-4a0e-a29d-2b28e9de009e"
SPOOLED_LANDMARKS = "75214a98-399c-42f9-880e-b0bfa97cd4bc"


@pytest.fixture(scope="module")
def upgraded(tmp_path_factory):
    """A client of today's server, at a site that has kept its records."""
    data_dir = shutil.copytree(RELEASED / "database-1", tmp_path_factory.mktemp("released") / "data")
    with Server(data_dir) as server, Client(server.address) as client:
        yield client


def test_database_1_lists_its_visit_and_gives_its_trial_as_it_was_stored(upgraded):
    (listed,) = ask(upgraded, "ListVisits").visits
    visit = ask(upgraded, "GetVisit", visit_id=listed.id).visit
    assert (visit.patient.code, visit.note) == ("P-001", "First visit.")
    assert [(e.item, e.score, e.trial_id) for e in visit.entries] == [("block-5cm", 2, STORED_TRIAL)]
    assert [trial.id for trial in ask(upgraded, "ListTrials", visit_id=visit.id).trials] == [STORED_TRIAL]

    stored = ask(upgraded, "GetTrial", trial_id=STORED_TRIAL, want_motion=True)
    assessment = stored.trial.assessment
    assert score_of(assessment.task) == 3
    assert [score_of(phase.estimate) for phase in assessment.phases] == [3, 3, 3, 3]
    assert (assessment.lift_off_s, assessment.put_down_s) == pytest.approx((2.1, 3.13), abs=0.01)
    assert [(r.rater, r.score, r.note) for r in stored.trial.ratings] == [("Ann", 2, "Leaned a little.")]
    assert [len(joint.up_m) for joint in stored.trajectories.joints] == [STORED_FRAMES] * 28


def test_database_1_trains_a_bundle(upgraded, bundle, tmp_path, monkeypatch):
    monkeypatch.setattr("aratlive.training.site._FEWEST_STEPS", 30)
    sheet = stored_sheet(upgraded)
    (rated,) = sheet.trials
    assert rated.answers == {
        ("ann", (None, None)): 2,
        ("ann", (Phase.MTR, None)): 2,
        ("ann", (Phase.MTR, Element.TS)): 1,
    }
    (assessment,) = assessments(upgraded, sheet, locate(sheet, tmp_path), pb.TIME_RULE_FIVE_SECONDS)
    trial = _site_trial(assessment, rated)  # by `Motion.from_columns`
    assert len(trial.motion) == STORED_FRAMES
    columns = trial.motion.columns()
    for stored in assessment.movement:
        np.testing.assert_array_equal(columns[stored.name], stored.values, err_msg=stored.name)

    attempt = replayed_attempt(bundle, bundle.errors, trial.item, trial.time_limit_s, trial.motion)
    assert [segment.phase for segment in attempt.segments] == [Phase.IP, Phase.T, Phase.MTR, Phase.PR]
    assert task_opinion(attempt).argmax() == assessment.task.score

    ratings = Ratings.blank(30, 1)
    ratings.task[:] = 2
    result = train_site(
        "old", [trial] * 30, np.arange(30) // 2, ratings, [KINEMATICS, SKELETON], None, bundle
    )
    result.bundle.save(tmp_path / "rebuilt")
    assert result.is_better
    assert source_groups(load_checked(tmp_path / "rebuilt").composition) == [KINEMATICS]


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def signed_site(request, tmp_path_factory):
    data_dir, options = tmp_path_factory.mktemp("signed"), []
    if request.param == "sqlite":
        shutil.copy(RELEASED / "database-1-signed/records.sqlite", data_dir)
    else:
        options = ["--database", request.getfixturevalue("postgres").new_database()]
        dump = RELEASED / "database-1-signed/postgresql.dump"
        subprocess.run([POSTGRES_BIN / "pg_restore", "--no-owner", "-d", options[1], dump], check=True)
    with Server(data_dir, *options) as server, Client(server.address) as client:
        yield client.as_rater("Bob")


def test_database_1_keeps_its_signatures_amendments_video_and_ratings_and_is_frozen(signed_site):
    third, second, first = ask(signed_site, "ListVisits").visits
    assert [(v.number, v.signature.rater) for v in (first, second, third)] == [
        (1, "Ann"),
        (2, ""),
        (3, "Ann"),
    ]
    assert (totals(first)["total"], totals(third)["total"]) == ((19, 19), (35, 41))
    filmed, rated = ask(signed_site, "ListTrials", visit_id=third.id).trials
    assert len(ask(signed_site, "GetVideo", trial_id=filmed.id).frame_sets) == 5
    assert [(r.note, r.phases[0].start_s, r.phases[0].end_s) for r in rated.ratings] == [
        ("Leaned.", 1.5, 2.0)
    ]
    assert [trial.answers["ann", (Phase.T, Element.HA)] for trial in stored_sheet(signed_site).trials] == [1]

    report = report_body(full_visit(signed_site, third.id))
    for words in (
        "hand opening (1 of 1 recorded item); trunk stability",
        "(19): +16 to +22",
        "Third visit, corrected.",
        "2.25 cm tube to the far peg, right arm: from 2 to 3",
        "The note was changed",
        "Neck; not head",
        "Hand to the mouth, right arm: from 3 by skip to no entry",
    ):
        assert words in report
    rating = rpb.Rating(phases=[rpb.PhaseRating(phase=pb.PHASE_T, impaired=["DP"])])
    ask(signed_site, "RateTrial", trial_id=rated.id, rating=rating)
    assert report_body(full_visit(signed_site, third.id)) == report

    # That release's amendment dropped two credits. The form is not complete until they are back.
    assert redcap([full_visit(signed_site, third.id)])["redcap_import.csv"].endswith(b'"1"\r\n')
    restored = update(signed_site, third, performed("hand-behind-head", 3), reason="Head", revision=1)
    assert totals(restored)["gross"] == (9, 9)
    assert redcap([full_visit(signed_site, third.id)])["redcap_import.csv"].endswith(b'"2"\r\n')


def test_spool_1_is_resent_and_stored(signed_site, tmp_path):
    folder = shutil.copytree(RELEASED / "spool-1", tmp_path / "spool")
    results = {path.stem: sent.assessment for path, sent in resend_waiting(signed_site, folder, patience_s=0)}
    assert results.keys() == {SPOOLED_PICTURES, SPOOLED_LANDMARKS}
    assert not list(folder.glob("*.trial"))
    for trial_id, item, frames in ((SPOOLED_PICTURES, "ball", 5), (SPOOLED_LANDMARKS, "block-5cm", 114)):
        stored = ask(signed_site, "GetTrial", trial_id=trial_id, want_motion=True)
        assert stored.trial.item == item
        assert stored.trial.assessment.task == results[trial_id].task
        # A file that was read only in part would have been ended as interrupted.
        assert pb.REASON_INTERRUPTED not in [reason.code for reason in results[trial_id].reasons]
        assert [len(column.values) for column in stored.movement if column.name == "body_seen"] == [frames]
    assert results[SPOOLED_LANDMARKS].lift_off_s == pytest.approx(2.02, abs=0.3)  # the render's truth


def test_a_backup_before_the_upgrade_leaves_database_1_as_it_is(tmp_path):
    data_dir = shutil.copytree(RELEASED / "database-1", tmp_path / "data")
    back_up(data_dir, tmp_path / "copy.sqlite")
    for path in (data_dir / "records.sqlite", tmp_path / "copy.sqlite"):
        with closing(sqlite3.connect(path)) as connection:
            assert connection.execute("SELECT * FROM alembic_version").fetchall() == [("1",)]


def test_bundle_1_is_refused_with_the_command_that_rebuilds_it(tmp_path):
    result = run_cli("serve", "--bundle", RELEASED / "bundle-1", "--listen", "127.0.0.1:0")
    assert result.returncode == 1
    assert "`aratlive train --out NEW_FOLDER`" in result.stderr
