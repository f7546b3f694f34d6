"""The report of a visit. Once that is signed, only an amendment changes what this says."""

from pathlib import Path

import jinja2

from aratlive.edge_client.export.visits import KIND_NAMES, SIDE_NAMES, FullVisit
from aratlive.edge_client.visit.wording import amended, deficits, local_date
from aratlive.models.protocol.items import ITEMS
from aratlive.models.protocol.visit import IMPORTANT_CHANGE, ITEMS_OF
from aratlive.v1 import assessment_pb2 as pb
from aratlive.v1 import records_pb2 as rpb

_HERE = Path(__file__).parent
_PAGES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(_HERE), autoescape=True, undefined=jinja2.StrictUndefined
)


def _totals(visit: rpb.Visit) -> dict[tuple[str, str], rpb.Total]:
    return {(SIDE_NAMES[total.side], total.name): total for total in visit.totals}


def describe_change(before: rpb.Total, now: rpb.Total) -> str:
    low, high = now.low - before.high, now.high - before.low
    least = max(low, -high, 0)  # the smallest change that the totals allow
    reached = [f"{points:g} ({name})" for name, points in IMPORTANT_CHANGE.items() if least >= points]
    amount = f"{low:+d}" if low == high else f"{low:+d} to {high:+d}"
    if not reached:
        return f"{amount}: {'below' if low == high else 'not surely beyond'} every important difference"
    return f"{amount}: {'a gain' if low > 0 else 'a loss'} of at least {reached[-1]}"


def report_body(full: FullVisit) -> str:
    totals, sources = _totals(full.visit), [trial.assessment for trial in full.trials.values()]
    history = [
        (local_date(past.created), side, past.total, describe_change(past.total, totals[side, "total"]))
        for side in SIDE_NAMES.values()
        for past in full.visit.findings.earlier
        if SIDE_NAMES[past.total.side] == side and (side, "total") in totals
    ]
    changed = list(amended(full.visit))
    return _PAGES.get_template("report.html").render(
        full=full,
        visit=full.visit,
        sides=list(SIDE_NAMES.values()),
        subscales={name: [item for item in ITEMS if item.subscale == name] for name in ITEMS_OF},
        entries={(SIDE_NAMES[entry.side], entry.item): entry for entry in full.visit.entries},
        kinds=KIND_NAMES,
        totals=totals,
        deficits=deficits(full.visit),
        amendments=[
            (amendment, local_date(amendment.time), [one.what for one in changed if one.number == number])
            for number, amendment in enumerate(full.visit.amendments, 1)
        ],
        amended_items={(one.change.place.side.value, one.change.place.item) for one in changed if one.change},
        history=history,
        important=IMPORTANT_CHANGE,
        checked_on=sorted({source.provenance.checked_on for source in sources}),
        time_rules=sorted(
            {"per-item norms" if s.time_rule == pb.TIME_RULE_NORMS else "5 s" for s in sources}
        ),
    )


def report_style() -> str:
    return (_HERE / "report.css").read_text(encoding="utf-8")


def report_page(full: FullVisit) -> bytes:
    head = (
        '<!doctype html><html lang="en"><meta charset="utf-8"><title>ARAT '
        f"report</title><style>{report_style()}</style>"
    )
    return f"{head}{report_body(full)}</html>".encode()
