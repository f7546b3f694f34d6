"""What a therapist can do to a visit. None of it needs the server."""

from aratlive.edge_client.visit.changes import Author, SetEntry, SetNote, SetSkip
from aratlive.edge_client.visit.state import Attempt, VisitState
from aratlive.models.errors import InputError
from aratlive.models.protocol.items import find_item
from aratlive.models.protocol.visit import (
    ITEMS_OF,
    NOT_TESTED,
    Entry,
    Kind,
    Place,
    allowed_credit,
    allowed_skip,
    open_places,
    place_words,
)
from aratlive.models.protocol.vocabulary import Side
from aratlive.models.text import clean_text


def current_place(state: VisitState) -> Place:
    if state.place is None or offered_skip(state):
        raise InputError("No item is open.")
    return state.place


def offered_skip(state: VisitState) -> str | None:
    """A skip is put forward straight after its deciding score. Later it stays in the list."""
    subscale = state.offered_skip
    return subscale if subscale and allowed_skip(state.sheet, state.side, subscale) else None


def credited_subscales(state: VisitState) -> list[str]:
    """Of the open arm, the one that was skipped last at the end."""
    credited = {
        find_item(place.item).subscale
        for place, entry in state.sheet.items()
        if place.side is state.side and entry.kind is Kind.CREDITED
    }
    ours = [subscale for side, subscale in state.skips_taken if side is state.side]
    return [name for name in ITEMS_OF if name in credited and name not in ours] + [
        name for name in ours if name in credited
    ]


def _go_to(state: VisitState, side: Side, item: str | None) -> None:
    state.side, state.item, state.offered_skip = side, item, None
    state.announce(
        f"{place_words(state.place)} was opened" if state.place else f"The {side.value} arm is done"
    )


def refuse_if_signed(state: VisitState) -> None:
    if state.is_signed:
        raise InputError("The visit is signed. Only an amendment can change it.")


def refuse_while_recording(state: VisitState) -> None:
    if attempt := state.recording:
        raise InputError(f"{place_words(attempt.place)} is being recorded. End or cancel that first.")


def open_item(state: VisitState, side: Side, item: str | None) -> None:
    """With no item, the arm's first that is still to be done."""
    refuse_while_recording(state)
    state.side = side
    _go_to(state, side, find_item(item).name if item else state.next_item())


def go_on(state: VisitState) -> None:
    refuse_while_recording(state)
    _go_to(state, state.side, state.next_item(after=state.item))


def begin_attempt(state: VisitState, trial_id: str) -> None:
    refuse_if_signed(state)
    place = current_place(state)
    state.attempts.append(Attempt(trial_id, place, "capturing"))
    state.announce(f"A recording of {place_words(place)} was begun")


def cancel_attempt(state: VisitState) -> None:
    if attempt := state.recording:
        attempt.is_cancelled = True


def give(state: VisitState, score: int | None, author: Author) -> None:
    """A score, or with None, "not tested". Either cancels a recording."""
    place = current_place(state)
    subscale = find_item(place.item).subscale
    was_cancelled = state.recording is not None
    cancel_attempt(state)
    attempt = None if was_cancelled else state.standing_attempt(place)
    earlier, credit_before = state.sheet.get(place), allowed_credit(state.sheet, place.side, subscale)
    trial_id = attempt.trial_id if attempt and attempt.was_seen else ""
    if earlier and earlier.trial_id and (attempt is None or attempt.is_answered):
        trial_id = earlier.trial_id
    state.queue(
        SetEntry(place, NOT_TESTED if score is None else Entry(Kind.PERFORMED, score, trial_id)), author
    )
    state.mark_answered(place)
    if score is not None and attempt and attempt.status == "waiting":
        attempt.scored_by_eye = author
    _go_to(state, place.side, state.next_item(after=place.item))
    if allowed_credit(state.sheet, place.side, subscale) != credit_before:
        state.offered_skip = subscale


def clear(state: VisitState, author: Author) -> None:
    refuse_while_recording(state)
    state.queue(SetEntry(current_place(state), None), author)


def count_trial(state: VisitState, trial_id: str, score: int, author: Author) -> None:
    """From the review of a trial. The therapist's place in the visit stays as it is."""
    if (attempt := state.attempt(trial_id)) is None:
        raise InputError("That trial is not part of this visit.")
    state.queue(SetEntry(attempt.place, Entry(Kind.PERFORMED, score, trial_id)), author)
    state.mark_answered(attempt.place)


def take_skip(state: VisitState, subscale: str, author: Author) -> None:
    refuse_while_recording(state)
    if not allowed_skip(state.sheet, state.side, subscale):
        raise InputError("No confirmed score allows that skip.")
    state.queue(SetSkip(state.side, subscale, is_taken=True), author)
    taken = state.side, subscale
    state.skips_taken = [*(other for other in state.skips_taken if other != taken), taken]
    _go_to(state, state.side, state.next_item(after=ITEMS_OF[subscale][-1]))


def decline_skip(state: VisitState) -> None:
    _go_to(state, state.side, state.item)


def undo_skip(state: VisitState, subscale: str | None, author: Author) -> None:
    """With no subscale, the skip that was made last."""
    refuse_while_recording(state)
    credited = credited_subscales(state)
    if not credited or subscale not in (None, *credited):
        raise InputError("There is no such skip to undo.")
    subscale = subscale or credited[-1]
    state.queue(SetSkip(state.side, subscale, is_taken=False), author)
    _go_to(state, state.side, state.next_item(after=ITEMS_OF[subscale][0]))


def mark_open_items(state: VisitState, author: Author) -> None:
    refuse_while_recording(state)
    for place in open_places(state.sheet):
        state.queue(SetEntry(place, NOT_TESTED), author)
    _go_to(state, state.side, state.next_item())


def write_note(state: VisitState, note: str, seen_note: str, author: Author) -> None:
    note = clean_text(note, "note")
    if note == state.note:
        return
    if seen_note != state.note:
        raise InputError(
            "The note had been changed elsewhere, so yours is not saved yet. Saving again replaces this: "
            f"{state.note or '(no note)'}"
        )
    state.queue(SetNote(note, seen_note), author)


def settle_conflict(state: VisitState, change_id: str, author: Author | None) -> None:
    """With an author, the change is made after all. With none, it is dropped."""
    for conflict in [one for one in state.conflicts if one.change.id == change_id]:
        state.conflicts.remove(conflict)
        edit = conflict.change.edit
        if author:
            state.queue(SetNote(edit.note, state.note) if isinstance(edit, SetNote) else edit, author)


def remove(state: VisitState) -> None:
    if not state.is_empty:
        raise InputError("Only a visit with no score, note or trial can be removed.")
    state.is_removed = True
