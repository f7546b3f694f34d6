"""A REDCap import file, with a visit as an instance of a repeating form, and its data dictionary."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from aratlive.edge_client.export.spreadsheet import csv_bytes
from aratlive.edge_client.export.visits import KIND_NAMES, SIDE_NAMES, FullVisit
from aratlive.edge_client.visit.wire import changes_of, sheet_of
from aratlive.edge_client.visit.wording import amended
from aratlive.models.errors import InputError
from aratlive.models.protocol.items import ITEMS, find_item
from aratlive.models.protocol.visit import Sheet, open_places, sheet_totals
from aratlive.models.protocol.vocabulary import SUBSCALES

FORM = "action_research_arm_test"
DICTIONARY_WARNING = (
    "Uploading redcap_dictionary.csv replaces all of a REDCap project's forms and fields. For a project that "
    "has others, add its rows to that project's own dictionary instead."
)
# REDCap's import passes over a blank cell by default, which would leave the old value standing.
CLEARED = "none"
_UNVERIFIED, _COMPLETE = 1, 2
_DICTIONARY_COLUMNS = (
    *("Variable / Field Name", "Form Name", "Section Header", "Field Type", "Field Label"),
    *("Choices, Calculations, OR Slider Labels", "Field Note", "Text Validation Type OR Show Slider Number"),
    *("Text Validation Min", "Text Validation Max", "Identifier?", "Branching Logic (Show field only if...)"),
    *("Required Field?", "Custom Alignment", "Question Number (surveys only)", "Matrix Group Name"),
    *("Matrix Ranking?", "Field Annotation"),
)
_CLEARED_CHOICE = f"{CLEARED}, Cleared by an amendment"
_SCORES = (
    "0, No part done | 1, Partly done | 2, Completed slowly or with difficulty | 3, Normal | "
    f"{_CLEARED_CHOICE}"
)
_KINDS = " | ".join([*(f"{kind}, {name}" for kind, name in KIND_NAMES.items()), _CLEARED_CHOICE])


class _Field(NamedTuple):
    name: str
    label: str
    kind: str = "text"
    choices: str = ""
    validation: str = ""


def _item_field(side: str, item: str) -> str:
    return f"arat_{find_item(item).subscale}_{side}_{item.replace('-', '_').replace('.', '')}"


def _fields() -> Iterator[_Field]:
    yield _Field("record_id", "Patient's code")
    yield _Field("arat_date", "Date of the test", validation="date_ymd")
    yield _Field("arat_signed_by", "Signed by")
    yield _Field("arat_note", "Note", "notes")
    yield _Field("arat_amendments", "Amendments since it was signed", "notes")
    for side in SIDE_NAMES.values():
        for item in ITEMS:
            yield _Field(name := _item_field(side, item.name), f"{item.title}, {side}", "radio", _SCORES)
            yield _Field(f"{name}_kind", f"{item.title}, {side}: how it was scored", "radio", _KINDS)
        for total in (*SUBSCALES, "total"):
            yield _Field(
                f"arat_{side}_{total}",
                f"{total.title()}, {side}; empty or '{CLEARED}' unless every item has a score",
            )


def field_names(given: Mapping[str, object]) -> dict[str, str]:
    """Ours to a project's own. One that is mapped to "" is left out. The form's name can be mapped too."""
    names = {name: name for name in (FORM, *(field.name for field in _fields()))}
    for ours, theirs in given.items():
        if ours.strip().lower() not in names:
            raise InputError(f"There is no field named {ours[:60]!r} to map. The data dictionary lists ours.")
        if not isinstance(theirs, str) or not re.fullmatch(
            r"([a-z][a-z0-9_]*)?", theirs := theirs.strip().lower()
        ):
            raise InputError(
                f"The name for {ours} must start with a letter, and hold only letters, digits and _."
            )
        names[ours.strip().lower()] = theirs
    if twice := [name for name, count in Counter(filter(None, names.values())).items() if count > 1]:
        raise InputError(f"Two fields are both mapped to {twice[0]}.")
    if not (names[FORM] and names["record_id"]):
        raise InputError("The form and record_id cannot be left out.")
    return names


def _sheet_values(sheet: Sheet) -> dict[str, object]:
    """Only the fields that are not blank."""
    values: dict[str, object] = {}
    for place, entry in sheet.items():
        name = _item_field(place.side.value, place.item)
        values[f"{name}_kind"] = int(entry.kind)
        if entry.score is not None:
            values[name] = entry.score
    for side, totals in sheet_totals(sheet).items():
        values |= {f"arat_{side.value}_{name}": low for name, (low, high) in totals.items() if low == high}
    return values


def _values(full: FullVisit) -> dict[str, object]:
    visit, sheet = full.visit, sheet_of(full.visit)
    had_a_note = any(amendment.HasField("earlier_note") for amendment in visit.amendments)
    values: dict[str, object] = {
        "arat_date": full.date,
        "arat_signed_by": visit.signature.rater,
        "arat_note": visit.note or (CLEARED if had_a_note else ""),
        "arat_amendments": "\n".join(one.words for one in amended(visit)),
        **_sheet_values(sheet),
    }
    for amendment in reversed(visit.amendments):  # any earlier version may have been imported
        undone = {**sheet, **{change.place: change.before for change in changes_of(amendment)}}
        sheet = {place: entry for place, entry in undone.items() if entry}
        values = dict.fromkeys(_sheet_values(sheet), CLEARED) | values
    return values


def redcap(visits: Iterable[FullVisit], names: Mapping[str, str] | None = None) -> dict[str, bytes]:
    names = names or field_names({})
    record, *fields = [field for field in _fields() if names[field.name]]
    form = names[FORM]
    rows: list[list[object]] = [
        [
            names[record.name],
            "redcap_repeat_instrument",
            "redcap_repeat_instance",
            *(names[f.name] for f in fields),
            f"{form}_complete",
        ]
    ]
    for full in visits:
        # An amendment that version 0.1.0 made may have left items with no entry.
        is_complete = full.is_signed and not open_places(sheet_of(full.visit))
        values, state = _values(full), _COMPLETE if is_complete else _UNVERIFIED
        rows.append(
            [
                full.visit.patient.code,
                form,
                full.visit.number,
                *(values.get(f.name, "") for f in fields),
                state,
            ]
        )
    dictionary = [
        [
            names[f.name],
            "patient" if f is record else form,
            "",
            f.kind,
            f.label,
            f.choices,
            "",
            f.validation,
            *[""] * 10,
        ]
        for f in (record, *fields)
    ]
    return {
        "redcap_import.csv": csv_bytes(rows),
        "redcap_dictionary.csv": csv_bytes([_DICTIONARY_COLUMNS, *dictionary]),
    }
