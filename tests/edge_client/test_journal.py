"""The console's journal: its file, a full disk, and two consoles on one machine."""

import shutil
import uuid

import pytest

from aratlive.edge_client.visit import actions
from aratlive.edge_client.visit import journal as journal_module
from aratlive.edge_client.visit.changes import Author
from aratlive.edge_client.visit.courier import Courier
from aratlive.edge_client.visit.journal import Journal
from aratlive.edge_client.visit.stages import Room, stage_of
from aratlive.edge_client.visit.state import VisitState
from aratlive.models.errors import InputError
from aratlive.models.protocol.vocabulary import Side
from tests.support import ROOT, ask

ANN = Author("Ann")


def begun(journal):
    code = uuid.uuid4().hex
    journal.add(
        state := VisitState(str(uuid.uuid4()), code, False, "", 10**15, Side.LEFT, "ball", is_worked_on=True)
    )
    return state.id


def give(journal, visit_id, score):
    with journal.editing(visit_id) as state:
        actions.give(state, score, ANN)


def scores(client, visit_id):
    return [(e.item, e.score) for e in ask(client, "GetVisit", visit_id=visit_id).visit.entries]


def test_an_edit_that_fails_leaves_nothing_and_the_file_is_private(tmp_path):
    journal = Journal.first_free(tmp_path)
    before = journal.get(visit_id := begun(journal))
    with pytest.raises(InputError), journal.editing(visit_id) as state:
        actions.give(state, 2, ANN)
        actions.take_skip(state, "grasp", ANN)
    assert journal.get(visit_id) == before and not before.sheet
    assert [path.stat().st_mode & 0o077 for path in tmp_path.rglob("*.json")] == [0]


def test_a_console_takes_over_what_a_closed_one_left_and_not_what_an_open_one_has(tmp_path):
    first, second = Journal.first_free(tmp_path), Journal.first_free(tmp_path)
    give(second, visit_id := begun(second), 2)
    state = second.get(visit_id)
    first.close()
    third = Journal.first_free(tmp_path)
    assert not third.states()
    third.close()
    second.close()
    assert Journal.first_free(tmp_path).states() == [state]
    assert len(list(tmp_path.rglob("*.json"))) == 1


def test_a_damaged_file_is_left_as_it_is_and_the_other_visits_open(tmp_path, caplog):
    journal = Journal.first_free(tmp_path)
    damaged, whole = begun(journal), begun(journal)
    journal.close()
    (path,) = tmp_path.rglob(f"{damaged}.json")
    path.write_bytes(data := path.read_bytes()[:40])
    assert [state.id for state in Journal.first_free(tmp_path).states()] == [whole]
    assert path.read_bytes() == data and "is damaged" in caplog.text


def test_with_the_disk_full_the_visit_goes_on_and_reaches_the_server(tmp_path, client, monkeypatch):
    def full(path):
        raise OSError(28, "No space left on device")

    journal = Journal.first_free(tmp_path)
    visit_id = begun(journal)
    with monkeypatch.context() as patch:
        patch.setattr(journal_module, "private_draft", full)
        give(journal, visit_id, 2)
        assert journal.unwritten == {visit_id}
        Courier(client, journal, tmp_path).sync(visit_id)
    assert scores(client, visit_id) == [("ball", 2)]
    give(journal, visit_id, 1)
    assert not journal.unwritten


def test_a_visit_removed_as_empty_while_the_room_scored_it_is_begun_again(tmp_path, client):
    journal = Journal.first_free(tmp_path)
    courier, scored, empty = Courier(client, journal, tmp_path), begun(journal), begun(journal)
    for visit_id in (scored, empty):
        courier.sync(visit_id)
        ask(client, "RemoveVisit", visit_id=visit_id)
    give(journal, scored, 3)
    for visit_id in (scored, empty):
        courier.sync(visit_id)
    assert scores(client, scored) == [("ball", 3)]
    assert [state.id for state in journal.states()] == [scored]


def test_an_attempt_whose_trial_has_vanished_is_said_to_have_failed(tmp_path, client):
    journal = Journal.first_free(tmp_path)
    with journal.editing(visit_id := begun(journal)) as state:
        actions.begin_attempt(state, str(uuid.uuid4()))
    journal.close()
    journal = Journal.first_free(tmp_path)
    Courier(client, journal, tmp_path).sync(visit_id)
    (attempt,) = journal.get(visit_id).attempts
    assert (attempt.status, attempt.problem) == ("failed", "It is neither in the spool nor on the server.")


def test_when_every_item_of_an_arm_waits_for_the_server_the_pedal_offers_the_other(tmp_path):
    journal = Journal.first_free(tmp_path)
    with journal.editing(begun(journal)) as state:
        offers = []
        for _ in range(19):
            actions.begin_attempt(state, str(uuid.uuid4()))
            state.attempts[-1].status = "waiting"
            offers.append(stage_of(state, Room()).main.label)
            actions.go_on(state)
    assert offers == ["Next item"] * 18 + ["Test the right arm"]


def test_version_1_of_the_journal_opens_whole(tmp_path):
    """Never write this file again: a new version gets a folder beside it."""
    shutil.copytree(ROOT / "tests/data/journal-1", tmp_path / "visits-1")
    (state,) = Journal.first_free(tmp_path).states()
    assert {place.item: entry.score for place, entry in state.sheet.items()} == {
        "ball": 1,
        **dict.fromkeys(("hand-behind-head", "hand-on-head", "hand-to-mouth"), 3),
    }
    assert (state.note, len(state.changes), state.side, state.item) == ("Tired.", 3, Side.LEFT, "block-10cm")
    assert [conflict.change.edit.entry.score for conflict in state.conflicts] == [2]
    assert [attempt.assessment.task.score for attempt in state.attempts] == [3]
