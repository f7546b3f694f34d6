"""The measures that a result gives: of its best attempt, and of each of that attempt's phases."""

from collections.abc import Iterator

from aratlive.models.assessment.results import Measure
from aratlive.models.protocol.vocabulary import Phase
from aratlive.models.rules import technique
from aratlive.models.rules.attempts import Attempt, held_peak
from aratlive.models.rules.belief import Reading
from aratlive.models.rules.faults import task_time
from aratlive.models.rules.measures import MEASURES, corrected, measure, reported_sigma
from aratlive.models.state.object_events import lift_frames

_BOUNDARY_SIGMA_S, _TILT_SIGMA_DEG = 0.09, 20.0
_AT_THE_TOUCH, _AT_THE_RELEASE = ("head_bend", "head_drop"), ("object_fall",)
_FOR_THE_RULES_ALONE = ("other_hand_gap", "palm_turn")
_OF_ANY_SPAN = [
    name for name in MEASURES if name not in (*_AT_THE_TOUCH, *_AT_THE_RELEASE, *_FOR_THE_RULES_ALONE)
]


def attempt_measures(attempt: Attempt) -> Iterator[Measure]:
    item = attempt.item
    if attempt.finish_frame is not None:
        time = task_time(attempt)
        yield Measure("movement_time", time.value, reported_sigma(attempt, "task_time", time), "s")
    for name, raw, unit in _achievements(attempt):
        reading = corrected(attempt, name, raw)
        yield Measure(name, reading.value, reported_sigma(attempt, name, reading), unit)
    if item.finger and (opposing := technique.opposing_finger(attempt)):
        finger, probability = opposing
        sigma = (probability * (1 - probability)) ** 0.5
        yield Measure("opposing_finger", int(finger), sigma, "1 index, 2 middle, 3 ring")
    yield from _span_measures(attempt, _OF_ANY_SPAN, attempt.active, None)
    for phase in item.phases:
        if segment := attempt.last(phase):
            time = corrected(
                attempt, "movement_time", Reading(segment.end_s - segment.start_s, _BOUNDARY_SIGMA_S)
            )
            yield Measure(
                "movement_time", time.value, reported_sigma(attempt, "movement_time", time), "s", phase
            )
            names = [*_OF_ANY_SPAN, *_at_the_end(attempt)] if phase is Phase.PR else _OF_ANY_SPAN
            yield from _span_measures(attempt, names, attempt.local(segment), phase)


def _at_the_end(attempt: Attempt) -> tuple[str, ...]:
    if not attempt.item.has_object:
        return _AT_THE_TOUCH
    return _AT_THE_RELEASE if "fall" in attempt.item.faults else ()


def _achievements(attempt: Attempt) -> Iterator[tuple[str, Reading, str]]:
    """How far the task got."""
    goal, motion = attempt.item.goal, attempt.motion
    if goal.touch:
        yield "target_gap", attempt.progress.achieved, "m"
    elif motion.object_seen.any():
        yield "object_travel" if goal.rise_m is None else "object_rise", attempt.progress.achieved, "m"
    if goal.pour and (tilt := _tilt(attempt)):
        yield "object_tilt", tilt, "deg"


def _tilt(attempt: Attempt) -> Reading | None:
    """A glass turns with the hand. One view shows only as much of that as lies in its picture."""
    motion, carry = attempt.motion, attempt.last(Phase.MTR)
    if carry:
        span, lift = attempt.local(carry), lift_frames(motion)
        if lift:  # a pause in the pouring can split the carry
            span = slice(min(span.start, lift.lift_off), span.stop)
        if attempt.has_depth(span):
            return Reading(held_peak(attempt.kinematics.held_tilt_deg(span)), _TILT_SIGMA_DEG)
    if motion.object_tilt_deg.any():
        return Reading(held_peak(motion.object_tilt_deg), _TILT_SIGMA_DEG)
    return None


def _span_measures(attempt: Attempt, names: list[str], span: slice, phase: Phase | None) -> Iterator[Measure]:
    for name in names:
        if reading := measure(attempt, name, span):
            yield Measure(
                name, reading.value, reported_sigma(attempt, name, reading), MEASURES[name].unit, phase
            )
