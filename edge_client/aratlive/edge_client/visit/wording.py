"""A visit's deficits and amendments in words, the same in every export and on the page."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC

from google.protobuf.timestamp_pb2 import Timestamp

from aratlive.edge_client.visit.wire import changes_of, sheet_of
from aratlive.models.protocol.elements import TITLES, Element
from aratlive.models.protocol.visit import EntryChange, change_words, sheet_totals
from aratlive.models.protocol.vocabulary import Side
from aratlive.v1 import records_pb2 as rpb

_MOST_DEFICITS = 3


def local_date(time: Timestamp) -> str:
    return time.ToDatetime(UTC).astimezone().date().isoformat()


def _arms_deficits(visit: rpb.Visit, side: Side) -> str:
    counted = {entry.trial_id for place, entry in sheet_of(visit).items() if place.side is side}
    trials = [t for t in visit.findings.trials if t.trial_id in counted and (t.judged or t.slow)]
    if not trials:
        return "not assessed, because no item was measured"
    counts = Counter(TITLES[Element[code]] for trial in trials for code in trial.impaired)
    counts += Counter(speed=sum(trial.slow for trial in trials))
    recorded = f"{len(trials)} recorded {'items' if len(trials) > 1 else 'item'}"
    named = [f"{title} ({count} of {recorded})" for title, count in counts.most_common(_MOST_DEFICITS)]
    return "; ".join(named) or f"none was found in {recorded}"


def deficits(visit: rpb.Visit) -> dict[str, str]:
    """For each tested arm."""
    return {side.value: _arms_deficits(visit, side) for side in sheet_totals(sheet_of(visit))}


@dataclass(frozen=True)
class Amended:
    """One thing that an amendment changed."""

    number: int  # of the amendment, from 1
    amendment: rpb.Signature
    change: EntryChange | None  # None for the note

    @property
    def what(self) -> str:
        if self.change:
            return change_words(self.change)
        earlier = self.amendment.earlier_note
        return f"The note was changed from “{earlier}”" if earlier else "The note was changed"

    @property
    def words(self) -> str:
        by = self.amendment
        return f"{self.what}, by {by.rater} on {local_date(by.time)}. Reason: {by.reason}"


def amended(visit: rpb.Visit) -> Iterator[Amended]:
    for number, amendment in enumerate(visit.amendments, 1):
        for change in changes_of(amendment):
            yield Amended(number, amendment, change)
        if amendment.HasField("earlier_note"):
            yield Amended(number, amendment, None)
