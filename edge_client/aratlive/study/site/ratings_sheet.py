"""Reads a ratings sheet. `docs/train.md` gives its columns."""

import logging
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from aratlive.edge_client.sources.source import SideName
from aratlive.models.errors import InputError
from aratlive.models.experts.ratings import Ratings
from aratlive.models.phases.segments import Boundary
from aratlive.models.protocol.elements import Element
from aratlive.models.protocol.items import ITEMS, Item
from aratlive.models.protocol.vocabulary import SCORED_PHASES, Phase
from aratlive.study.site.tables import Table, readings

log = logging.getLogger(__name__)

_MAX_RATERS = 50
_ALIASES = {
    "trial": ("trial", "trialid", "recording", "folder", "file", "video", "path"),
    "patient": ("patient", "patientid", "subject", "subjectid", "participant", "participantid"),
    "item": ("item", "aratitem", "exercise"),
    "side": ("side", "arm", "hand"),
    "rater": ("rater", "raterid", "clinician", "therapist"),
    "score": ("score", "taskscore", "aratscore", "rating"),
}
_SIDES: dict[str, SideName] = {"left": "left", "l": "left", "right": "right", "r": "right"}
_SKIPPED = (
    "",
    "na",
    "n/a",
    "#n/a",
    "-",
    "\N{EN DASH}",
    "\N{EM DASH}",
    "?",
    "nan",
    "null",
    "none",
    "skip",
    "skipped",
)
_MARKS = dict.fromkeys(("yes", "y", "true", "x"), "1") | dict.fromkeys(("no", "n", "false"), "0")

Question = tuple[Phase | None, Element | None]  # both None for the task


@dataclass
class RatedTrial:
    name: str  # a recording's path, or a stored trial's id
    patient: str
    item: Item
    side: SideName
    line: int
    answers: dict[tuple[str, Question], int] = field(default_factory=dict)  # by rater and question
    boundaries: list[Boundary] = field(default_factory=list)  # only the console's ratings have these


@dataclass(frozen=True)
class Sheet:
    trials: list[RatedTrial]

    @property
    def raters(self) -> list[str]:
        return sorted({rater for trial in self.trials for rater, _ in trial.answers})

    def ratings(self) -> Ratings:
        raters = self.raters
        ratings = Ratings.blank(len(self.trials), len(raters))
        for row, trial in enumerate(self.trials):
            for (rater, (phase, element)), value in trial.answers.items():
                if phase is None:
                    ratings.task[row, raters.index(rater)] = value
                elif element is None:
                    ratings.phases[row, SCORED_PHASES.index(phase), raters.index(rater)] = value
                else:
                    ratings.elements[row, SCORED_PHASES.index(phase), element, raters.index(rater)] = value
        return ratings

    def patients(self) -> np.ndarray:
        return np.unique([trial.patient for trial in self.trials], return_inverse=True)[1]


def _key(text: str) -> str:
    return re.sub(r"[\W_]", "", text.casefold())


def _role(heading: str) -> str | Question | None:
    """A column's meaning. A score column with a rater's name in its heading gives "score of" that name."""
    key = _key(re.sub(r"[(\[].*", "", heading))
    if role := next((role for role, names in _ALIASES.items() if key in names), None):
        return role
    for phase in SCORED_PHASES:
        if key in (phase.name.lower(), f"{phase.name.lower()}score", f"score{phase.name.lower()}"):
            return phase, None
        for element in Element:
            if key == (phase.name + element.name).lower():
                return phase, element
    if key.upper() in Element.__members__:
        raise InputError(f"The column {heading!r} must name its phase too, as in MTR_TS.")
    named = re.fullmatch(
        r"(?:score|rater)[\W_]+(.+)|(?:score|rater)(\d+)|(.+?)[\W_]+score", heading.casefold()
    )
    return f"score of {next(filter(None, named.groups()))}" if named else None


def read_sheet(path: Path) -> Sheet:
    """Every sheet of a workbook that has the header is read."""
    trials: dict[str, RatedTrial] = {}
    found = False
    for table in readings(path):
        header = next((line for line, row in enumerate(table) if _is_header(row)), None)
        if header is None:
            continue
        found = True
        for line, cells in _records(path, table, header):
            try:
                _add_row(trials, line, cells)
            except InputError as error:
                raise InputError(f"{path}, row {line}: {error}") from None
    if not found:
        raise InputError(f"{path} has no header row with the columns trial, patient, item, side and score.")
    rated = [trial for trial in trials.values() if any(phase is None for _, (phase, _) in trial.answers)]
    if len(rated) < len(trials):
        log.warning("%d trials in %s have no task score, and are left out.", len(trials) - len(rated), path)
    if not rated:
        raise InputError(f"{path} has no trial with a score.")
    if len(Sheet(rated).raters) > _MAX_RATERS:
        raise InputError(f"{path} names over {_MAX_RATERS} raters. Check its rater column.")
    return Sheet(rated)


def _is_header(row: list[str]) -> bool:
    keys = {_key(cell) for cell in row}
    return (
        bool(keys & set(_ALIASES["trial"]))
        and sum(bool(keys & set(names)) for names in _ALIASES.values()) > 2
    )


def _records(path: Path, table: Table, header: int) -> Iterator[tuple[int, dict[str | Question, str]]]:
    headings = table[header]
    roles = [_role(heading) for heading in headings]
    scores = [role for role in roles if isinstance(role, str) and role.startswith("score")]
    if "score" in scores:  # so "Total score" or "Rater notes" beside it is not a rater's column
        roles = [None if role in scores and role != "score" else role for role in roles]
    for role in ("patient", "item", "side", *["score"] * (not scores)):
        if role not in roles:
            raise InputError(
                f"{path} has no {role} column. Its columns: {', '.join(filter(None, headings))}."
            )
    if twice := [
        heading for heading, role in zip(headings, roles, strict=True) if role and roles.count(role) > 1
    ]:
        raise InputError(f"{path} has columns that mean the same: {', '.join(twice)}. Keep one.")
    if ignored := [heading for heading, role in zip(headings, roles, strict=True) if heading and not role]:
        log.info("Ignoring these columns of %s: %s.", path, ", ".join(ignored))
    for line, row in enumerate(table[header + 1 :], header + 2):
        if any(row[len(headings) :]):
            raise InputError(f"{path}, row {line}: there are more cells than columns.")
        cells = {role: cell for role, cell in zip(roles, row + [""] * len(roles), strict=False) if role}
        is_note = not any(cell for role, cell in cells.items() if role != roles[0]) and not any(row[1:])
        if any(cells.values()) and row != headings and not is_note:
            yield line, cells


def _add_row(trials: dict[str, RatedTrial], line: int, cells: dict[str | Question, str]) -> None:
    for column in ("trial", "patient", "item", "side"):
        if not cells[column]:
            raise InputError(f"the {column} is empty.")
    item = next((item for item in ITEMS if _key(item.name) == _key(cells["item"])), None)
    if item is None:
        raise InputError(
            f"unknown item {cells['item'][:40]!r}. Choose from: {', '.join(i.name for i in ITEMS)}."
        )
    if (side := _SIDES.get(_key(cells["side"]))) is None:
        raise InputError(f"the side must be left or right, not {cells['side'][:40]!r}.")
    name = cells["trial"].replace("\\", "/").rstrip("/")
    # A spreadsheet drops leading zeros, and a patient under two spellings would leak between folds.
    patient = re.sub(r"(?<!\d)0+(?=\d)", "", cells["patient"].casefold())
    trial = trials.setdefault(name.casefold(), RatedTrial(name, patient, item, side, line))
    if (trial.patient, trial.item, trial.side) != (patient, item, side):
        raise InputError(f"{name} has another patient, item or side in row {trial.line}.")
    for role, cell in cells.items():
        rater = cells.get("rater", "rater").casefold()
        if isinstance(role, str):
            if not role.startswith("score"):
                continue
            rater, role = rater if role == "score" else role.removeprefix("score of "), (None, None)
        phase, element = role
        applies = phase is None or (
            element in item.elements.get(phase, ()) if element is not None else phase in item.phases
        )
        if (value := _value(cell, element is not None)) is None or not applies:
            continue
        if not rater:
            raise InputError("the rater is empty.")
        if trial.answers.setdefault((rater, role), value) != value:
            raise InputError(
                f"{name} was rated differently by the same rater earlier. Each rater needs a name."
            )


def _value(cell: str, is_mark: bool) -> int | None:
    text = cell.casefold()
    if text in _SKIPPED:
        return None
    number = re.fullmatch(r"([0-3])(?:[.,]0*)?", _MARKS.get(text, text) if is_mark else text)
    if number is None or (is_mark and int(number[1]) > 1):
        wanted = "An element must be yes, no or empty" if is_mark else "A score must be 0, 1, 2, 3 or empty"
        raise InputError(f"{wanted}, not {cell[:40]!r}.")
    return int(number[1])
