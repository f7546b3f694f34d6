"""A visit's score sheet: in its table, and on the wire."""

from sqlalchemy import Connection, delete, insert, select

from aratlive.models.protocol.visit import Entry, EntryChange, Kind, Place, Sheet, sheet_totals
from aratlive.models.protocol.vocabulary import Side
from aratlive.server.records.schema import entries
from aratlive.v1 import assessment_pb2 as pb
from aratlive.v1 import records_pb2 as rpb

SIDES = {pb.SIDE_LEFT: Side.LEFT, pb.SIDE_RIGHT: Side.RIGHT}
WIRE_SIDES = {side: number for number, side in SIDES.items()}


def load(connection: Connection, visit_id: str) -> Sheet:
    rows = connection.execute(select(entries).where(entries.c.visit_id == visit_id))
    return {Place(SIDES[row.side], row.item): Entry(Kind(row.kind), row.score, row.trial_id) for row in rows}


def save(connection: Connection, visit_id: str, changes: list[EntryChange]) -> None:
    for change in changes:
        key = {"visit_id": visit_id, "side": WIRE_SIDES[change.place.side], "item": change.place.item}
        connection.execute(delete(entries).filter_by(**key))
        if entry := change.after:
            values = {"kind": int(entry.kind), "score": entry.score, "trial_id": entry.trial_id}
            connection.execute(insert(entries), key | values)


def parse_entry(message: rpb.Entry) -> Entry | None:
    if message.kind == rpb.ENTRY_KIND_UNSPECIFIED:
        return None
    return Entry(Kind(message.kind), message.score if message.HasField("score") else None, message.trial_id)


def parse_change(message: rpb.EntryChange) -> EntryChange:
    place = Place(SIDES[message.after.side], message.after.item)
    return EntryChange(place, parse_entry(message.before), parse_entry(message.after))


def entry_message(place: Place, entry: Entry | None) -> rpb.Entry:
    if entry is None:
        return rpb.Entry(side=WIRE_SIDES[place.side], item=place.item)
    return rpb.Entry(
        side=WIRE_SIDES[place.side],
        item=place.item,
        kind=rpb.EntryKind.Value(f"ENTRY_KIND_{entry.kind.name}"),
        score=entry.score,
        trial_id=entry.trial_id,
    )


def change_message(change: EntryChange) -> rpb.EntryChange:
    return rpb.EntryChange(
        before=entry_message(change.place, change.before), after=entry_message(change.place, change.after)
    )


def total_messages(sheet: Sheet) -> list[rpb.Total]:
    return [
        rpb.Total(side=WIRE_SIDES[side], name=name, low=low, high=high)
        for side, totals in sheet_totals(sheet).items()
        for name, (low, high) in totals.items()
    ]
