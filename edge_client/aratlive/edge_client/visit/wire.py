"""A score sheet's messages."""

from aratlive.models.protocol.visit import Entry, EntryChange, Kind, Place, Sheet
from aratlive.models.protocol.vocabulary import Side
from aratlive.v1 import assessment_pb2 as pb
from aratlive.v1 import records_pb2 as rpb


def wire_side(side: Side) -> pb.Side.ValueType:
    return pb.SIDE_LEFT if side is Side.LEFT else pb.SIDE_RIGHT


def place_of(message: rpb.Entry | rpb.Trial) -> Place:
    return Place(Side.LEFT if message.side == pb.SIDE_LEFT else Side.RIGHT, message.item)


def _entry_of(message: rpb.Entry) -> Entry:
    return Entry(Kind(message.kind), message.score if message.HasField("score") else None, message.trial_id)


def sheet_of(visit: rpb.Visit) -> Sheet:
    return {place_of(entry): _entry_of(entry) for entry in visit.entries}


def changes_of(amendment: rpb.Signature) -> list[EntryChange]:
    return [
        EntryChange(
            place_of(change.after),
            _entry_of(change.before) if change.before.kind else None,
            _entry_of(change.after) if change.after.kind else None,
        )
        for change in amendment.entry_changes
    ]


def entry_message(place: Place, entry: Entry | None) -> rpb.Entry:
    message = rpb.Entry(side=wire_side(place.side), item=place.item)
    if entry:
        message.kind, message.trial_id = rpb.EntryKind.Value(f"ENTRY_KIND_{entry.kind.name}"), entry.trial_id
        if entry.score is not None:
            message.score = entry.score
    return message
