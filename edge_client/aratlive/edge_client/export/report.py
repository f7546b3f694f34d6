"""The one-page report of a visit."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import jinja2

from aratlive.edge_client.export.visits import KIND_NAMES, SIDE_NAMES, FullVisit
from aratlive.models.arat.elements import TITLES, Element
from aratlive.models.arat.items import ITEMS
from aratlive.models.arat.visit import IMPORTANT_CHANGE, ITEMS_OF
from aratlive.v1 import assessment_pb2 as pb
from aratlive.v1 import records_pb2 as rpb

_HERE = Path(__file__).parent
_PAGES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(_HERE), autoescape=True, undefined=jinja2.StrictUndefined
)
_MOST_DEFICITS, _MOST_VISITS = 3, 4


def _totals(visit: rpb.Visit) -> dict[tuple[str, str], rpb.Total]:
    return {(SIDE_NAMES[total.side], total.name): total for total in visit.totals}


def _impaired(trial: rpb.Trial) -> set[str]:
    """A rater's mark on an element in a phase replaces the machine's."""
    marks = {(element.phase, element.element): element.implicated for element in trial.assessment.elements}
    for rating in trial.ratings:
        marks |= {
            (p.phase, code): code in p.impaired
            for p in rating.phases
            for code in (*p.impaired, *p.unimpaired)
        }
    return {code for (_, code), impaired in marks.items() if impaired}


def _deficits(full: FullVisit, side: str) -> Iterator[str]:
    trials = [trial for trial in full.trials.values() if SIDE_NAMES[trial.side] == side]
    counts = Counter(code for trial in trials for code in sorted(_impaired(trial)))
    slow = sum(any(reason.code == pb.REASON_SLOW for reason in trial.assessment.reasons) for trial in trials)
    named = Counter({TITLES[Element[code]]: count for code, count in counts.items()}) + Counter(speed=slow)
    for title, count in named.most_common(_MOST_DEFICITS):
        yield f"{title} ({count} of {len(trials)} recorded items)"


def describe_change(before: rpb.Total, now: rpb.Total) -> str:
    low, high = now.low - before.high, now.high - before.low
    least = max(low, -high, 0)  # the smallest change that the totals allow
    reached = [f"{points:g} ({name})" for name, points in IMPORTANT_CHANGE.items() if least >= points]
    amount = f"{low:+d}" if low == high else f"{low:+d} to {high:+d}"
    if not reached:
        return f"{amount}: {'below' if low == high else 'not surely beyond'} every important difference"
    return f"{amount}: {'a gain' if low > 0 else 'a loss'} of at least {reached[-1]}"


def report_body(full: FullVisit, earlier: Sequence[FullVisit]) -> str:
    """Only signed visits are compared with."""
    totals, sources = _totals(full.visit), [trial.assessment for trial in full.trials.values()]
    history = [
        (past.date, side, before, describe_change(before, totals[side, "total"]))
        for past in [past for past in earlier if past.is_signed][-_MOST_VISITS:]
        for (side, name), before in _totals(past.visit).items()
        if name == "total" and (side, name) in totals
    ]
    return _PAGES.get_template("report.html").render(
        full=full,
        visit=full.visit,
        sides=list(SIDE_NAMES.values()),
        subscales={name: [item for item in ITEMS if item.subscale == name] for name in ITEMS_OF},
        entries={(SIDE_NAMES[entry.side], entry.item): entry for entry in full.visit.entries},
        kinds=KIND_NAMES,
        totals=totals,
        deficits={side: list(_deficits(full, side)) for side in SIDE_NAMES.values()},
        history=history,
        important=IMPORTANT_CHANGE,
        checked_on=sorted({source.provenance.checked_on for source in sources}),
        time_rules=sorted(
            {"per-item norms" if s.time_rule == pb.TIME_RULE_NORMS else "5 s" for s in sources}
        ),
    )


def report_style() -> str:
    return (_HERE / "report.css").read_text(encoding="utf-8")


def report_page(full: FullVisit, earlier: Sequence[FullVisit]) -> bytes:
    head = (
        '<!doctype html><html lang="en"><meta charset="utf-8"><title>ARAT '
        f"report</title><style>{report_style()}</style>"
    )
    return f"{head}{report_body(full, earlier)}</html>".encode()
