"""CSV that a spreadsheet opens as text, and the tidy table of entries."""

import csv
import io
from collections.abc import Iterable, Sequence

from aratlive.edge_client.export.visits import KIND_NAMES, SIDE_NAMES, FullVisit
from aratlive.models.arat.items import find_item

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


def tidy_csv(visits: Iterable[FullVisit]) -> dict[str, bytes]:
    rows: list[Sequence[object]] = [_COLUMNS]
    for full in visits:
        visit = full.visit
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
            who = visit.patient.code, visit.id, full.number, full.date, full.status, visit.signature.rater
            what = SIDE_NAMES[entry.side], find_item(entry.item).subscale, entry.item, KIND_NAMES[entry.kind]
            rows.append(
                [
                    *who,
                    *what,
                    entry.score if entry.HasField("score") else "",
                    entry.trial_id,
                    *machine,
                    visit.note,
                ]
            )
    return {"arat.csv": csv_bytes(rows)}
