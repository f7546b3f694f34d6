"""The changes that wait for the server. Each remembers what its author saw it do."""

import uuid
from dataclasses import dataclass, field
from typing import Literal

from aratlive.edge_client.visit.wire import entry_message, wire_side
from aratlive.models.protocol import visit as rules
from aratlive.models.protocol.visit import Entry, EntryChange, Place, Sheet
from aratlive.models.protocol.vocabulary import Side
from aratlive.v1 import records_pb2 as rpb


@dataclass(frozen=True)
class Author:
    name: str
    token_sha256: str = ""  # of a token that names its holder


@dataclass(frozen=True)
class SetEntry:
    place: Place
    entry: Entry | None
    is_link: bool = False  # it only puts a trial, scored since, behind a score that was given by eye
    kind: Literal["entry"] = "entry"


@dataclass(frozen=True)
class SetSkip:
    side: Side
    subscale: str
    is_taken: bool
    kind: Literal["skip"] = "skip"


@dataclass(frozen=True)
class SetNote:
    note: str
    seen_note: str
    kind: Literal["note"] = "note"


Edit = SetEntry | SetSkip | SetNote


@dataclass(frozen=True)
class Change:
    edit: Edit
    author: Author
    seen_effect: list[EntryChange]
    id: str = field(default_factory=lambda: str(uuid.uuid4()))


def edited(sheet: Sheet, edit: Edit) -> Sheet:
    match edit:
        case SetEntry():
            return rules.with_entries(sheet, {edit.place: edit.entry})
        case SetSkip(is_taken=False):
            return rules.without_skip(sheet, edit.side, edit.subscale)
        case SetSkip() if skip := rules.allowed_skip(sheet, edit.side, edit.subscale):
            return rules.with_skip(sheet, skip)
    return sheet


def replaces_only_what_was_seen(change: Change, sheet: Sheet, note: str) -> bool:
    """On a visit that may have changed since. False, too, if it would no longer do anything."""
    if isinstance(change.edit, SetNote):
        return note == change.edit.seen_note
    effect = rules.entry_changes(sheet, edited(sheet, change.edit))
    return bool(effect) and all(part in change.seen_effect for part in effect)


def is_needless(edit: Edit, sheet: Sheet, note: str) -> bool:
    """Whether nothing is lost by dropping it, as when somebody else gave the same score."""
    match edit:
        case SetNote():
            return note == edit.note
        case SetEntry():
            return rules.entry_words(sheet.get(edit.place)) == rules.entry_words(edit.entry)
        case SetSkip(is_taken=True):
            return all(Place(edit.side, item) in sheet for item in rules.ITEMS_OF[edit.subscale])
    return edited(sheet, edit) == sheet


def subject(edit: Edit) -> object:
    """A later edit of the same subject takes an earlier one's place."""
    match edit:
        case SetEntry():
            return edit.place
        case SetSkip():
            return edit.side, edit.subscale
    return "note"


def request_for(edit: Edit) -> rpb.UpdateVisitRequest:
    match edit:
        case SetEntry():
            return rpb.UpdateVisitRequest(entries=[entry_message(edit.place, edit.entry)])
        case SetSkip():
            skip = rpb.Skip(side=wire_side(edit.side), subscale=edit.subscale)
            return (
                rpb.UpdateVisitRequest(skip=skip) if edit.is_taken else rpb.UpdateVisitRequest(undo_skip=skip)
            )
    return rpb.UpdateVisitRequest(note=edit.note)
