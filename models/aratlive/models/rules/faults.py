"""Judges the faults that an item names: what makes a completed task, or a finished phase, a 2."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from aratlive.models.phases.segments import Segment
from aratlive.models.protocol.definitions import GRASP, Fault
from aratlive.models.protocol.elements import Element
from aratlive.models.protocol.reasons import ReasonCode
from aratlive.models.protocol.vocabulary import Phase
from aratlive.models.rules.attempts import Attempt
from aratlive.models.rules.belief import Reading
from aratlive.models.rules.measures import corrected, measure
from aratlive.models.rules.technique import right_grasp
from aratlive.models.state.record import frames

_PHASE_END_FRAMES = 5


@dataclass(frozen=True)
class Finding:
    code: ReasonCode
    probability: float
    text: str  # empty if the measure is too rough to quote


def _chance(fault: Fault, reading: Reading) -> float:
    return reading.below(fault.limit) if fault.above is None else reading.above(fault.limit)


def task_time(attempt: Attempt) -> Reading:
    return corrected(attempt, "task_time", attempt.time)


def task_span(attempt: Attempt, fault: Fault) -> slice:
    start, stop = attempt.active.start, attempt.active.stop
    if fault.during == "end":
        start = max(stop - 1 - (frames(0.4) if attempt.item.has_object else 0), 0)
    return slice(start, stop + frames(0.3 if attempt.item.has_object else 0.5))


def phase_span(attempt: Attempt, segment: Segment, fault: Fault) -> slice:
    span = attempt.local(segment)
    if fault.during == "end" and segment.phase is not Phase.PR:  # all of which is the task's end
        return slice(max(span.stop - _PHASE_END_FRAMES, 0), span.stop + 2)
    if fault.during == "since_onset":
        reaches = [s for s in attempt.segments if s.phase is Phase.IP and s.stop == segment.start]
        return slice(attempt.local(reaches[0]).start if reaches else span.start, span.stop)
    return span


def task_findings(attempt: Attempt) -> Iterator[Finding]:
    """Of an attempt that was finished."""
    time, limit_s, item = task_time(attempt), attempt.time_limit_s, attempt.item
    text = f"The task took {time.value:.1f} s; a 3 needs under {limit_s:g} s."
    yield Finding(ReasonCode.SLOW, time.above(limit_s), text)
    for fault in (item.faults[name] for name in item.task_faults):
        code = ReasonCode[str(fault.reason)]
        if code is ReasonCode.TRUNK_LEAN and item.has_object and not attempt.trunk_was_judged:
            continue  # it is asked about
        if reading := measure(attempt, fault.measure, task_span(attempt, fault)):
            text = fault.text.format(
                value=reading.value,
                cm=100 * reading.value,
                limit=fault.limit,
                limit_cm=100 * fault.limit,
                place=item.goal.place,
            )
            yield Finding(code, _chance(fault, reading), text if reading.sigma < fault.limit / 2 else "")


def unmeasured_faults(attempt: Attempt) -> list[Fault]:
    """Those of a finished task that the views did not show."""
    faults = (attempt.item.faults[name] for name in attempt.item.task_faults)
    return [fault for fault in faults if not measure(attempt, fault.measure, task_span(attempt, fault))]


def impaired_elements(attempt: Attempt, segment: Segment) -> dict[Element, float]:
    """The chance of each that the views can show."""
    impaired = {}
    for element, names in attempt.item.elements[segment.phase].items():
        chances = [1 - right_grasp(attempt)] if GRASP in names else []
        for fault in (attempt.item.faults[name] for name in names if name != GRASP):
            if reading := measure(attempt, fault.measure, phase_span(attempt, segment, fault)):
                chances.append(_chance(fault, reading))
        if chances:
            impaired[element] = 1 - math.prod(1 - chance for chance in chances)
    return impaired
