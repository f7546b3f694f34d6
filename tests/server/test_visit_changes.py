"""Revisions, signatures and amendments, on SQLite and on PostgreSQL, through a real server."""

import time
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import text

from aratlive.edge_client.client import ServerError
from aratlive.models import text as typed_text
from aratlive.models.errors import InputError
from aratlive.models.protocol.items import ITEMS
from aratlive.server.records import ratings
from aratlive.server.records.session import Caller, Session
from aratlive.v1 import assessment_pb2 as pb
from aratlive.v1 import records_pb2 as rpb
from tests.deployment import wait_for
from tests.support import ask, black_trial, new_visit, performed, refusal, send, totals, update

GRASP = rpb.Skip(side=pb.SIDE_RIGHT, subscale="grasp")
ACCENTS = "a" + "\u0301" * 40000 + "\u0316" * 40000


def whole(client, visit, *entries):
    return update(client, visit, *(performed(item.name, 2) for item in ITEMS), *entries)


def stale(function, *arguments, **fields):
    with pytest.raises(ServerError) as raised:
        function(*arguments, **fields)
    assert raised.value.stale and not raised.value.retryable
    return raised.value.details


def test_a_stale_write_or_signature_is_refused_with_what_changed(ann):
    seen = whole(ann, new_visit(ann))
    now = update(
        ann.as_rater("Bob"), seen, performed("tube-2.25cm", 0), note="Tired.", revision=seen.revision
    )
    words = "2.25 cm tube to the far peg, right arm: from 2 to 0; The note was changed (Bob)."
    assert stale(update, ann, seen, performed("ball", 3), note="", revision=seen.revision).endswith(words)
    assert stale(ask, ann, "SignVisit", visit_id=seen.id, revision=seen.revision).endswith(words)
    assert ask(ann, "GetVisit", visit_id=seen.id).visit == now
    assert ask(ann, "SignVisit", visit_id=seen.id, revision=now.revision).visit.revision == seen.revision + 2


def test_of_writers_who_saw_the_same_revision_one_wins_and_a_long_history_still_fits(ann):
    visit = new_visit(ann)

    def write(item):
        try:
            return update(ann.as_rater("李" * 64), visit, performed(item.name, 1), revision=1)
        except ServerError as error:
            assert error.stale
            return None

    with ThreadPoolExecutor(6) as pool:
        assert sum(bool(result) for result in pool.map(write, ITEMS[:6])) == 1
    for number in range(40):
        update(ann.as_rater("李" * 64), visit, note=str(number))
    assert stale(update, ann, visit, note="x", revision=1).endswith("and more.")


def test_a_visit_or_a_change_that_is_sent_twice_is_made_once(ann):
    fields = {
        "visit_id": str(uuid.uuid4()),
        "patient_code": "Twice",
        "age_s": 86400,
    }
    with ThreadPoolExecutor(3) as pool:
        visit, *others = pool.map(lambda _: ask(ann, "CreateVisit", **fields).visit, range(3))
    assert others == [visit] * 2 and visit.number == 1
    assert visit.created.seconds == pytest.approx(time.time() - 86400, abs=600)
    assert refusal(ask, ann, "CreateVisit", **fields | {"patient_code": "Another"}) == "ALREADY_EXISTS"
    assert not ask(ann, "ListPatients", code="Another").patients
    change = {"revision": 1, "change_id": str(uuid.uuid4())}
    update(ann, visit, performed("ball", 2), **change)
    cleared = update(ann.as_rater("Bob"), visit, rpb.Entry(side=pb.SIDE_RIGHT, item="ball"))
    assert update(ann, visit, performed("ball", 2), **change) == cleared


def test_only_an_empty_visit_can_be_removed_and_no_other_is_renumbered(ann):
    first = new_visit(ann)
    second, third = (ask(ann, "CreateVisit", patient_id=first.patient.id).visit for _ in range(2))
    update(ann, second, performed("ball", 1))
    send(ann, black_trial(), visit_id=third.id)
    assert {refusal(ask, ann, "RemoveVisit", visit_id=v.id) for v in (second, third)} == {
        "FAILED_PRECONDITION"
    }
    ask(ann, "RemoveVisit", visit_id=first.id)
    assert [v.number for v in ask(ann, "ListVisits", patient_id=first.patient.id).visits] == [3, 2]


def test_a_stray_score_that_is_cleared_is_not_left_for_training(ann):
    visit = new_visit(ann)
    trial_id = send(ann, black_trial(), visit_id=visit.id, side=pb.SIDE_RIGHT).trial_id
    update(ann, visit, performed("ball", 3, trial_id=trial_id))
    assert not ask(ann, "ListTrials", visit_id=visit.id, to_review=True).trials
    update(ann, visit, rpb.Entry(side=pb.SIDE_RIGHT, item="ball"))
    (trial,) = ask(ann, "ListTrials", visit_id=visit.id, to_review=True).trials
    assert not trial.ratings


@pytest.mark.parametrize("site", ["postgresql"], indirect=True)
def test_a_change_to_a_visit_beside_a_rating_keeps_the_ratings_note(site, ann):
    def is_held_up():
        with site.database.engine.connect() as connection:
            return connection.execute(text("SELECT 1 FROM pg_locks WHERE NOT granted")).first()

    visit = new_visit(ann)
    trial_id = send(ann, black_trial(), visit_id=visit.id, side=pb.SIDE_RIGHT).trial_id
    request = rpb.RateTrialRequest(trial_id=trial_id, rating=rpb.Rating(score=1, note="Keep me."))
    with ThreadPoolExecutor(1) as pool, site.database.writing() as connection:
        ratings.rate(Session(connection, Caller("local", "Ann Ünal", None)), request)
        changing = pool.submit(update, ann, visit, performed("ball", 2, trial_id=trial_id))
        wait_for(is_held_up)
    changing.result()
    (rating,) = ask(ann, "GetTrial", trial_id=trial_id).trial.ratings
    assert (rating.score, rating.note) == (2, "Keep me.")


def test_a_raters_marks_count_until_the_signature_which_must_have_seen_them(ann, points):
    def mark(**marks):
        rating = rpb.Rating(phases=[rpb.PhaseRating(phase=pb.PHASE_T, **marks)])
        ask(ann.as_rater("Bob"), "RateTrial", trial_id=trial_id, rating=rating)
        return ask(ann, "GetVisit", visit_id=visit.id).visit

    visit = new_visit(ann)
    trial_id = send(ann, points("trunk-lean"), visit_id=visit.id).trial_id
    seen = whole(ann, visit, performed("block-5cm", 2, trial_id=trial_id))
    assert list(seen.findings.trials[0].impaired) == ["TS"]
    marked = mark(impaired=["HA"])
    assert "the deficits were rated (Bob)" in stale(
        ask, ann, "SignVisit", visit_id=visit.id, revision=seen.revision
    )
    signed = ask(ann, "SignVisit", visit_id=visit.id, revision=marked.revision).visit
    assert list(signed.findings.trials[0].impaired) == ["HA", "TS"]
    assert mark(impaired=["DP"]) == signed
    assert update(ann, visit, performed("ball", 3), reason="Misheard").findings == signed.findings


def test_amending_a_skips_deciding_score_leaves_no_item_open_and_can_be_taken_back(ann):
    entries = [performed("block-10cm", 3), *(performed(item.name, 2) for item in ITEMS[6:])]
    visit = update(ann, new_visit(ann), *entries, skip=GRASP)
    ask(ann, "SignVisit", visit_id=visit.id)
    lowered = update(ann, visit, performed("block-10cm", 2), reason="Slow")
    assert (len(lowered.entries), totals(lowered)["grasp"]) == (19, (2, 17))
    assert [
        (c.before.kind, c.before.score, c.after.kind) for c in lowered.amendments[0].entry_changes[1:]
    ] == [(rpb.ENTRY_KIND_CREDITED, 3, rpb.ENTRY_KIND_NOT_TESTED)] * 5
    assert update(ann, visit, performed("block-10cm", 3), reason="No, in time").entries == visit.entries
    assert refusal(update, ann, visit, performed("block-10cm", 3), reason="Again") == "INVALID_ARGUMENT"


def test_a_run_of_accents_is_refused_before_it_is_normalised(ann, monkeypatch):
    visit = new_visit(ann)
    for accents in (ACCENTS, ACCENTS[:30000]):  # over and under the size of a request
        assert refusal(update, ann, visit, note=accents) == "INVALID_ARGUMENT"
        assert refusal(ask, ann, "ListVisits", page=rpb.Page(token=accents)) == "INVALID_ARGUMENT"
    assert update(ann, visit, note="e\u0301" * 2000).note == "é" * 2000
    monkeypatch.setattr(typed_text, "unicodedata", None)  # so that any use of it fails
    with pytest.raises(InputError, match="at most 2000 characters"):
        typed_text.clean_text(ACCENTS, "note")
