"""Signatures and amendments. They never wait in the journal: each is made on the server, or not at all."""

from dataclasses import dataclass

from aratlive.edge_client.client import ServerError
from aratlive.edge_client.visit import actions
from aratlive.edge_client.visit.changes import Author
from aratlive.edge_client.visit.courier import Courier
from aratlive.edge_client.visit.journal import Journal
from aratlive.edge_client.visit.state import VisitState
from aratlive.edge_client.visit.wire import changes_of, entry_message
from aratlive.edge_client.visit.wording import deficits
from aratlive.models.errors import InputError
from aratlive.models.protocol import visit as rules
from aratlive.models.protocol.visit import NOT_TESTED, Entry, EntryChange, Kind, Place
from aratlive.v1 import records_pb2 as rpb


@dataclass(frozen=True)
class Seen:
    """What the signer's page showed."""

    version: int
    note: str
    deficits: dict[str, str]


def sign(journal: Journal, courier: Courier, visit_id: str, seen: Seen, author: Author) -> None:
    try:
        courier.sync(visit_id)
    except ServerError as error:
        if error.retryable:
            raise InputError("Signing needs the server, which is away. The scores are kept.") from None
        raise
    state = journal.current(visit_id)
    state.refuse_if_stale(seen.version)
    actions.refuse_while_recording(state)
    if state.conflicts:
        raise InputError("Some changes were not saved. Decide on each before you sign.")
    for what, was_shown in (
        ("The note has", seen.note == state.visit.note),
        ("The main deficits have", seen.deficits == deficits(state.visit)),
        ("The visit has", not state.changes),
    ):
        if not was_shown:
            raise InputError(f"{what} changed since this page was shown, so it was not signed. Look again.")
    courier.ask(
        "SignVisit", rpb.SignVisitRequest(visit_id=visit_id, revision=state.visit.revision), author.name
    )


def _amended_entry(state: VisitState, place: Place, score: int | None) -> Entry:
    earlier = state.sheet.get(place)
    return NOT_TESTED if score is None else Entry(Kind.PERFORMED, score, earlier.trial_id if earlier else "")


def amendment_effect(state: VisitState, place: Place, score: int | None) -> list[EntryChange]:
    """All that it would change, to be shown before it is made."""
    after = rules.with_entries(state.sheet, {place: _amended_entry(state, place, score)})
    earlier = [change for amendment in state.visit.amendments for change in changes_of(amendment)]
    if not (changes := rules.entry_changes(state.sheet, rules.amended(state.sheet, after, earlier))):
        raise InputError("The amendment changes nothing.")
    return changes


def amend(
    courier: Courier, state: VisitState, place: Place, score: int | None, reason: str, author: Author
) -> None:
    if not state.is_signed:
        raise InputError("Only a signed visit can be amended.")
    request = rpb.UpdateVisitRequest(
        visit_id=state.id,
        revision=state.visit.revision,
        reason=reason,
        entries=[entry_message(place, _amended_entry(state, place, score))],
    )
    courier.ask("UpdateVisit", request, author.name)
