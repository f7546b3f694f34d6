"""Counts of the judged cases, and the tables that show them."""

from collections.abc import Sequence
from dataclasses import dataclass

from aratlive.study.evaluation.agreement_report import table
from benchmarks.real_footage.case import LIFT_OFF, PUT_DOWN, Group
from benchmarks.real_footage.catalogue import HELD_OUT_SCENES
from benchmarks.real_footage.judging import EventVerdict, Row, Verdict


@dataclass(frozen=True)
class Count:
    count: int
    of: int

    def __str__(self) -> str:
        return f"{self.count}/{self.of}" if self.of else "-"


Figures = dict[str, Count]
Summary = dict[str, dict[str, Figures]]  # by table, then by its line


def summarise(rows: Sequence[Row]) -> Summary:
    objects = [row for row in rows if row.scene]
    by_scenes = {
        "all": objects,
        "tuned": [row for row in objects if row.scene not in HELD_OUT_SCENES],
        "held out": [row for row in objects if row.scene in HELD_OUT_SCENES],
    }
    for scene in sorted({row.scene for row in objects}):
        by_scenes[scene] = [row for row in objects if row.scene == scene]
    by_group = {str(group): [row for row in rows if row.group is group] for group in Group}
    rendered = {str(Group.RENDERED_MISHAPS): by_group.pop(Group.RENDERED_MISHAPS)}
    return {
        "object_scenes": {name: _object_figures(part) for name, part in by_scenes.items() if part},
        "real_footage": {name: _group_figures(part) for name, part in by_group.items() if part},
        "rendered_not_real": {name: _verdict_figures(part) for name, part in rendered.items() if part},
    }


def markdown(summary: Summary, rows: Sequence[Row]) -> str:
    lines = []
    for title, figures_by_name in summary.items():
        if figures_by_name:
            headings = [title, *next(iter(figures_by_name.values()))]
            lines += table(
                [heading.replace("_", " ") for heading in headings],
                [[name, *figures.values()] for name, figures in figures_by_name.items()],
            )
    for row in rows:
        if row.verdict is Verdict.WRONG or row.note:
            result = row.status if row.score is None else f"score {row.score}"
            lines.append(f"- {row.case}: {result}, {row.verdict}. {row.note}".strip())
        if row.group is Group.SEATED_POUR:
            tilt = "not measured" if row.object_tilt_deg is None else f"{row.object_tilt_deg:.0f} degrees"
            lines.append(f"- {row.case}: tilt {tilt}.")
    return "\n".join(lines)


def _object_figures(rows: Sequence[Row]) -> Figures:
    """A whole attempt repeats its clip's lift-off, so only the clips count towards those found."""
    clips = [row for row in rows if row.group is Group.OBJECT_CLIPS]
    attempts = [row for row in rows if row.group is Group.WHOLE_ATTEMPTS]
    scored = [row for row in attempts if row.score is not None]
    return {
        **_found_figures(clips),
        **_invented_figures(rows),
        "clips_wrong": _with_verdict(clips, Verdict.WRONG),
        "attempts_scored": Count(len(scored), len(attempts)),
        "attempts_scored_wrongly": _with_verdict(scored, Verdict.WRONG),
    }


def _group_figures(rows: Sequence[Row]) -> Figures:
    return _verdict_figures(rows) | _found_figures(rows) | _invented_figures(rows)


def _verdict_figures(rows: Sequence[Row]) -> Figures:
    return {str(verdict): _with_verdict(rows, verdict) for verdict in Verdict}


def _with_verdict(rows: Sequence[Row], verdict: Verdict) -> Count:
    return Count(sum(row.verdict is verdict for row in rows), len(rows))


def _found_figures(rows: Sequence[Row]) -> Figures:
    others = (EventVerdict.MISTIMED, EventVerdict.MISSED)
    return {
        "lift_offs_found": _event_count(rows, LIFT_OFF, EventVerdict.FOUND, others),
        "put_downs_found": _event_count(rows, PUT_DOWN, EventVerdict.FOUND, others),
    }


def _invented_figures(rows: Sequence[Row]) -> Figures:
    others = (EventVerdict.RIGHTLY_ABSENT,)
    return {
        "lift_offs_invented": _event_count(rows, LIFT_OFF, EventVerdict.INVENTED, others),
        "put_downs_invented": _event_count(rows, PUT_DOWN, EventVerdict.INVENTED, others),
    }


def _event_count(
    rows: Sequence[Row], event: str, counted: EventVerdict, others: Sequence[EventVerdict]
) -> Count:
    verdicts = [row.events[event].verdict for row in rows]
    return Count(verdicts.count(counted), sum(verdicts.count(verdict) for verdict in (counted, *others)))
