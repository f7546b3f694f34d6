"""Changes to a visit: its entries and note, its signature, and its amendments."""

from typing import Any

from grpc import StatusCode
from sqlalchemy import insert, update

from aratlive.models.errors import InputError
from aratlive.models.protocol import visit as rules
from aratlive.models.protocol.items import ITEMS, find_item
from aratlive.models.protocol.visit import ITEMS_OF, PLACES, Entry, EntryChange, Place, Sheet
from aratlive.models.text import clean_text
from aratlive.server.records import findings, ratings, revisions, schema, sheets, visits
from aratlive.server.records.session import Session, as_id, now_us
from aratlive.server.refusal import Refusal
from aratlive.v1 import records_pb2 as rpb

_GIVEN_KINDS = (rpb.ENTRY_KIND_UNSPECIFIED, rpb.ENTRY_KIND_PERFORMED, rpb.ENTRY_KIND_NOT_TESTED)


def change(session: Session, request: rpb.UpdateVisitRequest) -> rpb.UpdateVisitResponse:
    row = session.row(schema.visits, request.visit_id, lock=True)
    change_id = as_id(request.change_id) if request.change_id else ""
    if not (change_id and revisions.was_made(session, row, change_id)):
        if request.HasField("revision"):
            revisions.refuse_if_stale(session, row, request.revision)
        _make_change(session, row, request, change_id)
    return rpb.UpdateVisitResponse(visit=visits.read(session, row.id))


def _make_change(session: Session, row: Any, request: rpb.UpdateVisitRequest, change_id: str) -> None:
    signed, reason = visits.signatures_of(session, row.id), clean_text(request.reason, "reason")
    if signed and not reason:
        raise Refusal(StatusCode.FAILED_PRECONDITION, "The visit is signed. An amendment needs a reason.")
    if len(request.entries) > len(PLACES):
        raise InputError(f"A visit has at most {len(PLACES)} entries.")
    note = clean_text(request.note, "note") if request.HasField("note") else row.note
    given = dict(_checked(session, row.id, entry) for entry in request.entries)
    before = sheets.load(session.connection, row.id)
    after = _with_skips(rules.with_entries(before, given), request)
    if signed:
        earlier = [sheets.parse_change(one) for amendment in signed for one in amendment.entry_changes]
        after = rules.amended(before, after, earlier)
    changes = rules.entry_changes(before, after)
    _keep_ratings_in_step(session, before, given)
    if not changes and note == row.note:
        if signed:
            raise InputError("The amendment changes nothing.")
        return
    sheets.save(session.connection, row.id, changes)
    session.execute(update(schema.visits).where(schema.visits.c.id == row.id).values(note=note))
    words = [rules.change_words(one) for one in changes]
    if note != row.note:
        words.append("The note was changed")
    revisions.advance(session, row, "; ".join(words), change_id)
    if signed:
        _record_amendment(session, row, reason, changes, row.note if note != row.note else None)
        findings.freeze(session.connection, row, after)
    session.audit("amend_visit" if signed else "update_visit", row.id)


def _checked(session: Session, visit_id: str, entry: rpb.Entry) -> tuple[Place, Entry | None]:
    find_item(entry.item)
    if entry.side not in sheets.SIDES or entry.kind not in _GIVEN_KINDS:
        raise InputError(
            "An entry needs a side, and must be performed or not tested. Credits come from a skip."
        )
    if entry.HasField("score") != (entry.kind == rpb.ENTRY_KIND_PERFORMED) or entry.score > 3:
        raise InputError("A performed item needs a score from 0 to 3, and no other may have one.")
    if entry.trial_id:
        trial = session.row(schema.trials, entry.trial_id)
        belongs = (trial.visit_id, trial.side, trial.item) == (visit_id, entry.side, entry.item)
        if not (belongs and entry.HasField("score")):
            raise InputError("An entry's trial must be of the same visit, arm and item.")
        entry.trial_id = trial.id
    return Place(sheets.SIDES[entry.side], entry.item), sheets.parse_entry(entry)


def _with_skips(sheet: Sheet, request: rpb.UpdateVisitRequest) -> Sheet:
    for name in ("undo_skip", "skip"):
        asked: rpb.Skip = getattr(request, name)
        if asked.ByteSize() and (asked.side not in sheets.SIDES or asked.subscale not in ITEMS_OF):
            raise InputError(f"`{name}` needs a side, and one of the subscales: {', '.join(ITEMS_OF)}.")
    if request.undo_skip.subscale:
        sheet = rules.without_skip(sheet, sheets.SIDES[request.undo_skip.side], request.undo_skip.subscale)
    if request.skip.subscale:
        skip = rules.allowed_skip(sheet, sheets.SIDES[request.skip.side], request.skip.subscale)
        if skip is None:
            raise Refusal(StatusCode.FAILED_PRECONDITION, "No confirmed score allows that skip.")
        sheet = rules.with_skip(sheet, skip)
    return sheet


def _keep_ratings_in_step(session: Session, before: Sheet, given: dict[Place, Entry | None]) -> None:
    """A score confirmed in a visit is that rater's rating too, which training reads. So a stray one goes
    from both."""
    for place, entry in given.items():
        earlier = before.get(place)
        if entry and entry.score is not None:
            if entry.trial_id:
                ratings.set_task_score(session, entry.trial_id, entry.score)
        elif earlier and earlier.trial_id:
            ratings.take_back_task_score(session, earlier.trial_id, earlier.score)


def _record_amendment(
    session: Session, row: Any, reason: str, changes: list[EntryChange], earlier_note: str | None
) -> None:
    words = [
        f"{c.place.side.value} {c.place.item}: {rules.entry_words(c.before)} to {rules.entry_words(c.after)}"
        for c in changes
    ]
    if earlier_note is not None:
        words.append("the note")
    detail = rpb.Signature(entry_changes=map(sheets.change_message, changes), earlier_note=earlier_note)
    _add_signature(session, row, reason=reason, change="; ".join(words), detail=detail.SerializeToString())


def _add_signature(session: Session, row: Any, **amendment: str | bytes) -> None:
    values = {"visit_id": row.id, "rater": session.rater(), "time_us": now_us(), "reason": "", "change": ""}
    session.execute(insert(schema.signatures), values | amendment)


def sign(session: Session, request: rpb.SignVisitRequest) -> rpb.SignVisitResponse:
    row = session.row(schema.visits, request.visit_id, lock=True)
    if request.HasField("revision"):
        revisions.refuse_if_stale(session, row, request.revision)
    if visits.signatures_of(session, row.id):
        raise Refusal(StatusCode.FAILED_PRECONDITION, "The visit is already signed.")
    sheet = sheets.load(session.connection, row.id)
    if open_count := len(rules.open_places(sheet) if sheet else ITEMS):
        raise Refusal(
            StatusCode.FAILED_PRECONDITION,
            f"{open_count} items have no entry. Score them, or mark them not tested.",
        )
    _add_signature(session, row)
    findings.freeze(session.connection, row, sheet)
    revisions.advance(session, row, "The visit was signed")
    session.audit("sign_visit", row.id)
    return rpb.SignVisitResponse(visit=visits.read(session, row.id))
