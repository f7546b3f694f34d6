"""The same tests on SQLite and on PostgreSQL, through a real server."""

import subprocess
import uuid
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import select, text
from sqlalchemy.exc import DBAPIError

from aratlive.edge_client.client import Client, ServerError
from aratlive.models.errors import SetupError
from aratlive.models.protocol.items import ITEMS
from aratlive.server.records import schema
from aratlive.server.records.database import Database
from aratlive.v1 import assessment_pb2 as pb
from aratlive.v1 import records_pb2 as rpb
from tests.deployment import POSTGRES_BIN, fetch
from tests.support import ask, black_trial, new_visit, performed, refusal, run_cli, send, totals, update

RIGHT = pb.SIDE_RIGHT


def everything(database):
    with database.engine.connect() as connection:
        return {
            name: connection.execute(select(table)).all() for name, table in schema.metadata.tables.items()
        }


def test_the_migrations_make_the_tables_that_the_code_uses(site):
    with site.database.engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), schema.metadata) == []


def test_a_later_releases_database_is_left_alone(tmp_path):
    with Database(tmp_path).writing() as connection:
        connection.execute(text("UPDATE alembic_version SET version_num = '999'"))
    with pytest.raises(SetupError, match="later release"):
        Database(tmp_path)


def test_a_result_is_stored_whole_and_once_however_often_it_is_sent(ann, points):
    visit, trial_id = new_visit(ann), str(uuid.uuid4())
    options = {"visit_id": visit.id, "trial_id": trial_id, "want_trajectories": True}
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(lambda _: send(ann, points("normal"), **options), range(2))
    stored = ask(ann, "GetTrial", trial_id=trial_id, want_motion=True)
    stored.trial.assessment.trajectories.CopyFrom(stored.trajectories)
    assert first == second == stored.trial.assessment
    assert [trial.id for trial in ask(ann, "ListTrials", visit_id=visit.id).trials] == [trial_id]
    assert refusal(send, ann, points("lift-only"), **options) == "ALREADY_EXISTS"
    assert refusal(send, ann, black_trial(), trial_id="Mrs Smith") == "INVALID_ARGUMENT"
    assert refusal(send, ann, black_trial(), visit_id=str(uuid.uuid4())) == "NOT_FOUND"


def test_video_is_kept_only_with_consent_and_goes_when_it_is_withdrawn(ann):
    def kept(trial):
        pages = ann.pages(
            ann.records.GetVideo, rpb.GetVideoRequest(trial_id=trial.trial_id, page=rpb.Page(size=2))
        )
        return [frame_set.frames for page in pages for frame_set in page.frame_sets]

    agreed, sent = new_visit(ann, video_consent=True), black_trial(5)
    with_consent, without, loose = (send(ann, sent, visit_id=v) for v in (agreed.id, new_visit(ann).id, ""))
    assert kept(with_consent) == [step.frames for step in sent[1][:-1]]
    assert kept(without) == kept(loose) == []
    ask(ann, "WithdrawConsent", visit_id=agreed.id)
    assert kept(with_consent) == kept(send(ann, sent, visit_id=agreed.id)) == []


def test_erasure_leaves_only_its_fact(site, ann):
    before, noise = (
        everything(site.database),
        np.random.default_rng(0).integers(0, 256, (48, 64, 3), np.uint8),
    )
    visit, sent = new_visit(ann, "ERASE-ME-7", video_consent=True), black_trial(image=noise)
    trial = send(ann, sent, visit_id=visit.id)
    entry = rpb.Entry(
        side=pb.SIDE_LEFT, item="ball", kind=rpb.ENTRY_KIND_PERFORMED, score=1, trial_id=trial.trial_id
    )
    update(ann, visit, entry, note="ERASE-ME-TOO")
    assert run_cli("erase", "--patient", "erase-me-7", "--yes", "--server", site.address).returncode == 0
    after = everything(site.database)
    news = after.pop("audit")[len(before.pop("audit")) :]
    assert {name: sorted(rows) for name, rows in after.items()} == {
        name: sorted(rows) for name, rows in before.items()
    }
    assert (news[-1].action, news[-1].subject_id) == ("erase_patient", visit.patient.id)
    assert all(uuid.UUID(row.subject_id) and row.actor_id == "local" for row in news)
    traces = (
        b"".join(path.read_bytes() for path in site.data_dir.iterdir())
        + fetch(f"http://{site.metrics}").encode()
    )
    assert b"ERASE-ME" not in traces.upper()
    assert sent[1][0].frames[0].jpeg[700:800] not in traces
    with pytest.raises(ServerError) as raised:
        send(ann, sent, visit_id=visit.id, trial_id=trial.trial_id)
    assert raised.value.erased


@pytest.mark.parametrize("change", ["UPDATE audit SET action = 'nothing'", "DELETE FROM audit"])
def test_the_audit_trail_cannot_be_changed(site, ann, change):
    new_visit(ann)
    with pytest.raises(DBAPIError, match="append-only"), site.database.writing() as connection:
        connection.execute(text(change))


def test_paging_gives_every_row_once_and_the_queue_puts_deferrals_first(ann, points):
    visit = new_visit(ann)
    ids = [
        send(ann, t, visit_id=visit.id).trial_id
        for t in (black_trial(), black_trial(), points("normal"), black_trial())
    ]

    def listed(**fields):
        request = rpb.ListTrialsRequest(page=rpb.Page(size=1), visit_id=visit.id, **fields)
        return [
            ids.index(trial.id)
            for page in ann.pages(ann.records.ListTrials, request)
            for trial in page.trials
        ]

    assert (listed(), listed(to_review=True)) == ([3, 2, 1, 0], [3, 1, 0, 2])
    ask(ann, "RateTrial", trial_id=ids[1], rating=rpb.Rating(score=0))
    assert listed(to_review=True) == [3, 0, 2]
    for page in (rpb.Page(token="1; DROP TABLE trials"), rpb.Page(size=501)):
        assert refusal(ask, ann, "ListTrials", page=page) == "INVALID_ARGUMENT"


def test_a_code_is_text_and_unique_in_any_case(ann):
    code = "'); DROP TABLE patients; -- Straße:<b>"
    patient = ask(ann, "CreatePatient", code=f" {code} ").patient
    assert (
        list(ask(ann, "ListPatients", code=code.upper()).patients)
        == [patient]
        == [rpb.Patient(id=patient.id, code=code)]
    )
    assert refusal(ask, ann, "CreatePatient", code=code.lower()) == "ALREADY_EXISTS"
    assert {refusal(ask, ann, "CreatePatient", code=bad) for bad in ("", "x" * 65, "a\0b")} == {
        "INVALID_ARGUMENT"
    }


def test_lyles_rules_are_offered_only_after_the_deciding_score_and_can_be_undone(ann):
    visit, grasp = new_visit(ann), rpb.Skip(side=RIGHT, subscale="grasp")
    assert refusal(update, ann, visit, skip=grasp) == "FAILED_PRECONDITION"
    offered = update(ann, visit, performed("block-10cm", 3))
    assert ([(s.score, len(s.items)) for s in offered.skips], totals(offered)["grasp"]) == ([(3, 5)], (3, 18))
    assert totals(update(ann, visit, skip=grasp))["grasp"] == (18, 18)
    offered.revision += 2
    assert update(ann, visit, undo_skip=grasp) == offered
    update(ann, visit, skip=grasp)
    corrected = update(ann, visit, performed("block-10cm", 1))
    assert (len(corrected.entries), list(corrected.skips)) == (1, [])
    failed = update(ann, visit, performed("block-2.5cm", 0), performed("hand-behind-head", 0), skip=grasp)
    assert (totals(failed)["grasp"], totals(failed)["total"]) == ((1, 1), (1, 37))
    assert [(skip.subscale, skip.score) for skip in failed.skips] == [("gross", 0)]


def test_signing_needs_a_name_and_every_entry_and_then_only_an_amendment_changes_it(site, ann):
    visit = update(ann, new_visit(ann), *(performed(item.name, 2) for item in ITEMS[1:]))
    assert refusal(ask, ann, "SignVisit", visit_id=visit.id) == "FAILED_PRECONDITION"
    update(ann, visit, rpb.Entry(side=RIGHT, item="block-10cm", kind=rpb.ENTRY_KIND_NOT_TESTED))
    with Client(site.address) as nameless:
        assert refusal(ask, nameless, "SignVisit", visit_id=visit.id) == "FAILED_PRECONDITION"
    signed = ask(ann, "SignVisit", visit_id=visit.id).visit
    assert (signed.signature.rater, totals(signed)["total"]) == ("Ann Ünal", (36, 39))
    assert refusal(update, ann, visit, performed("ball", 3)) == "FAILED_PRECONDITION"
    (amendment,) = update(ann, visit, performed("ball", 3), reason="Misheard").amendments
    assert (amendment.reason, amendment.change) == ("Misheard", "right ball: 2 to 3")
    assert [e.action for e in ask(ann, "ListAudit", subject_id=visit.id).events][:2] == [
        "amend_visit",
        "sign_visit",
    ]


def test_a_rating_is_checked_and_kept_beside_the_machines_answer(ann, points):
    trial = send(ann, points("normal"))
    carry = rpb.PhaseRating(phase=pb.PHASE_MTR, score=2, start_s=2, end_s=3, impaired=["TS"])
    ask(
        ann,
        "RateTrial",
        trial_id=trial.trial_id,
        rating=rpb.Rating(rater="Somebody else", score=2, phases=[carry]),
    )
    stored = ask(ann, "GetTrial", trial_id=trial.trial_id).trial
    assert (stored.assessment, list(stored.ratings)) == (
        trial,
        [rpb.Rating(rater="Ann Ünal", score=2, phases=[carry])],
    )
    for bad in (
        {"score": 4},
        {"impaired": ["HA"]},
        {"start_s": 3, "end_s": 2},
        {"start_s": 0, "end_s": float("nan")},
    ):
        rating = rpb.Rating(phases=[rpb.PhaseRating(phase=pb.PHASE_MTR, **bad)])
        assert refusal(ask, ann, "RateTrial", trial_id=trial.trial_id, rating=rating) == "INVALID_ARGUMENT"


def test_a_pinned_visit_takes_only_its_bundle(ann, bundle):
    assert send(ann, black_trial(), visit_id=new_visit(ann, pinned_bundle=bundle.digest).id).trial_id
    assert (
        refusal(send, ann, black_trial(), visit_id=new_visit(ann, pinned_bundle="0" * 64).id)
        == "FAILED_PRECONDITION"
    )


def test_a_backup_of_a_running_server_restores_everything(site, ann, request, tmp_path):
    send(ann, black_trial(), visit_id=new_visit(ann, video_consent=True).id)
    if site.url:
        url = request.getfixturevalue("postgres").new_database()
        subprocess.run([POSTGRES_BIN / "pg_dump", "-Fc", "-f", tmp_path / "dump", site.url], check=True)
        subprocess.run([POSTGRES_BIN / "pg_restore", "-d", url, tmp_path / "dump"], check=True)
    else:
        url = None
        assert run_cli("backup", tmp_path / "records.sqlite", "--data-dir", site.data_dir).returncode == 0
        assert (tmp_path / "records.sqlite").stat().st_mode & 0o077 == 0
    assert everything(Database(tmp_path, url)) == everything(site.database)
