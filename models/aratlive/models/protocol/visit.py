"""A visit's score sheet: its entries, Lyle's skip rules, and totals."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

from aratlive.models.protocol.items import ITEMS, find_item
from aratlive.models.protocol.vocabulary import SUBSCALES, Side

ITEMS_OF = {subscale: [item.name for item in ITEMS if item.subscale == subscale] for subscale in SUBSCALES}
# Points. The first is for chronic stroke; the others are for the first month, by arm.
IMPORTANT_CHANGE = {"chronic": 5.7, "early, dominant arm": 12.0, "early, other arm": 17.0}


class Kind(IntEnum):
    PERFORMED = 1
    CREDITED = 2
    NOT_TESTED = 3


class Place(NamedTuple):
    side: Side
    item: str


@dataclass(frozen=True)
class Entry:
    kind: Kind
    score: int | None = None
    trial_id: str = ""


@dataclass(frozen=True)
class Skip:
    side: Side
    subscale: str
    score: int
    items: tuple[str, ...]


@dataclass(frozen=True)
class EntryChange:
    place: Place
    before: Entry | None
    after: Entry | None


Sheet = Mapping[Place, Entry]
PLACES = tuple(Place(side, item.name) for side in Side for item in ITEMS)
NOT_TESTED = Entry(Kind.NOT_TESTED)


def skip_score(subscale: str, performed: Mapping[str, int]) -> int | None:
    """What the subscale's remaining items may be given, from the confirmed scores of those performed."""
    hardest, easiest = (performed.get(item) for item in ITEMS_OF[subscale][:2])
    if hardest == 3:
        return 3
    return 0 if (hardest == 0 if subscale == "gross" else hardest is not None and easiest == 0) else None


def totals(scores: Mapping[str, int]) -> dict[str, tuple[int, int]]:
    """The lowest and highest that each subscale, and the total, can still be."""
    groups = ITEMS_OF | {"total": [item.name for item in ITEMS]}
    return {
        name: (sum(scores.get(item, 0) for item in items), sum(scores.get(item, 3) for item in items))
        for name, items in groups.items()
    }


def sheet_totals(sheet: Sheet) -> dict[Side, dict[str, tuple[int, int]]]:
    """For each arm that has an entry."""
    return {
        side: totals({p.item: e.score for p, e in sheet.items() if p.side is side and e.score is not None})
        for side in Side
        if any(place.side is side for place in sheet)
    }


def open_places(sheet: Sheet) -> list[Place]:
    """The items without an entry, of each arm that has one."""
    tested = {place.side for place in sheet}
    return [place for place in PLACES if place.side in tested and place not in sheet]


def allowed_credit(sheet: Sheet, side: Side, subscale: str) -> int | None:
    performed = {}
    for item in ITEMS_OF[subscale]:
        entry = sheet.get(Place(side, item))
        if entry and entry.kind is Kind.PERFORMED and entry.score is not None:
            performed[item] = entry.score
    return skip_score(subscale, performed)


def allowed_skip(sheet: Sheet, side: Side, subscale: str) -> Skip | None:
    score = allowed_credit(sheet, side, subscale)
    items = tuple(item for item in ITEMS_OF[subscale] if Place(side, item) not in sheet)
    return Skip(side, subscale, score, items) if items and score is not None else None


def allowed_skips(sheet: Sheet) -> Iterator[Skip]:
    for side in Side:
        for subscale in SUBSCALES:
            if skip := allowed_skip(sheet, side, subscale):
                yield skip


def with_entries(sheet: Sheet, given: Mapping[Place, Entry | None]) -> Sheet:
    """None removes an entry. Credits go when the score that allowed them changes."""
    merged = {place: entry for place, entry in {**sheet, **given}.items() if entry}
    return {
        place: entry
        for place, entry in merged.items()
        if entry.kind is not Kind.CREDITED
        or entry.score == allowed_credit(merged, place.side, find_item(place.item).subscale)
    }


def with_skip(sheet: Sheet, skip: Skip) -> Sheet:
    return {**sheet, **{Place(skip.side, item): Entry(Kind.CREDITED, skip.score) for item in skip.items}}


def without_skip(sheet: Sheet, side: Side, subscale: str) -> Sheet:
    covered = {Place(side, item) for item in ITEMS_OF[subscale]}
    return {p: entry for p, entry in sheet.items() if not (p in covered and entry.kind is Kind.CREDITED)}


def amended(before: Sheet, after: Sheet, earlier: list[EntryChange]) -> Sheet:
    """A signed sheet stays whole: an item that loses its entry is not tested. If the `earlier` amendments
    took its credit, it gets that back with the score that allows it."""
    whole = {**after, **dict.fromkeys(open_places(after), NOT_TESTED)}
    for place, change in {change.place: change for change in earlier}.items():
        arm_and_subscale = place.side, find_item(place.item).subscale
        credit = Entry(Kind.CREDITED, allowed_credit(whole, *arm_and_subscale))
        is_allowed_again = credit.score != allowed_credit(before, *arm_and_subscale)
        if is_allowed_again and change.before == credit and whole.get(place) == NOT_TESTED:
            whole[place] = credit
    return whole


def entry_changes(before: Sheet, after: Sheet) -> list[EntryChange]:
    return [EntryChange(p, before.get(p), after.get(p)) for p in PLACES if before.get(p) != after.get(p)]


def entry_words(entry: Entry | None) -> str:
    if entry is None:
        return "no entry"
    if entry.kind is Kind.NOT_TESTED:
        return "not tested"
    return f"{entry.score} by skip" if entry.kind is Kind.CREDITED else str(entry.score)


def place_words(place: Place) -> str:
    return f"{find_item(place.item).title}, {place.side.value} arm"


def change_words(change: EntryChange) -> str:
    before, after = entry_words(change.before), entry_words(change.after)
    if before == after:
        return f"{place_words(change.place)}: still {after}, with another trial behind it"
    return f"{place_words(change.place)}: from {before} to {after}"
