"""CSV that a spreadsheet opens as text, and the tidy tables of entries and amendments."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence

from aratlive.edge_client.export.visits import KIND_NAMES, SIDE_NAMES, FullVisit
from aratlive.edge_client.visit.wire import place_of
from aratlive.edge_client.visit.wording import amended
from aratlive.models.protocol.items import find_item
from aratlive.models.protocol.visit import entry_words
from aratlive.v1 import records_pb2 as rpb

_COLUMNS = (
    *(
        "patient",
        "visit_id",
        "visit_number",
        "date",
        "status",
        "signed_by",
        "side",
        "subscale",
        "item",
        "kind",
        "score",
    ),
    *("trial_id", "machine_score", "machine_entropy", "movement_time_s", "bundle_sha256", "note"),
    "amendments",
)
_AMENDMENT_COLUMNS = (
    *("patient", "visit_id", "visit_number", "amendment", "amended_at", "amended_by", "reason"),
    *("side", "item", "before", "after"),
)


def csv_bytes(rows: Iterable[Sequence[object]]) -> bytes:
    """Text that a spreadsheet would run as a formula gets an apostrophe. Every cell is quoted, because a
    spreadsheet in another locale splits at semicolons."""
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_ALL).writerows(
        [
            f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@")) else cell
            for cell in row
        ]
        for row in rows
    )
    return text.getvalue().encode("utf-8-sig")


def _amendment_rows(visit: rpb.Visit) -> Iterator[Sequence[object]]:
    changed = list(amended(visit))
    for index, one in enumerate(changed):
        if change := one.change:
            what = [
                change.place.side.value,
                change.place.item,
                *map(entry_words, (change.before, change.after)),
            ]
        else:
            later_notes = (later.amendment.earlier_note for later in changed[index + 1 :] if not later.change)
            what = ["", "note", one.amendment.earlier_note, next(later_notes, visit.note)]
        by = one.amendment
        which = [visit.patient.code, visit.id, visit.number, one.number]
        yield [*which, by.time.ToJsonString(), by.rater, by.reason, *what]


def tidy_csv(visits: Iterable[FullVisit]) -> dict[str, bytes]:
    rows: list[Sequence[object]] = [_COLUMNS]
    amendment_rows: list[Sequence[object]] = []
    for full in visits:
        visit, changed = full.visit, list(amended(full.visit))
        amendment_rows += _amendment_rows(visit)
        for entry in visit.entries:
            machine: Sequence[object] = [""] * 4
            if trial := full.trials.get(entry.trial_id):
                task, measures = trial.assessment.task, trial.assessment.measures
                times_s = (
                    round(m.value, 2)
                    for m in measures
                    if m.name == "movement_time" and not m.HasField("phase")
                )
                score = task.score if task.HasField("score") else ""
                machine = (
                    score,
                    round(task.entropy, 3),
                    next(times_s, ""),
                    trial.assessment.provenance.bundle_sha256,
                )
            who = visit.patient.code, visit.id, visit.number, full.date, full.status, visit.signature.rater
            what = SIDE_NAMES[entry.side], find_item(entry.item).subscale, entry.item, KIND_NAMES[entry.kind]
            rows.append(
                [
                    *who,
                    *what,
                    entry.score if entry.HasField("score") else "",
                    entry.trial_id,
                    *machine,
                    visit.note,
                    " | ".join(a.words for a in changed if a.change and a.change.place == place_of(entry)),
                ]
            )
    files = {"arat.csv": csv_bytes(rows)}
    if amendment_rows:
        files["amendments.csv"] = csv_bytes([_AMENDMENT_COLUMNS, *amendment_rows])
    return files
