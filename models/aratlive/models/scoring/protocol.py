"""The protocol expert: the published rules, applied to measurements and their uncertainty."""

import numpy as np

from aratlive.models.arat import rules
from aratlive.models.arat.items import Phase
from aratlive.models.arrays import Floats
from aratlive.models.motion.record import RATE_HZ, frames
from aratlive.models.phases.segments import Segment
from aratlive.models.scoring.attempts import Attempt
from aratlive.models.scoring.belief import UNIFORM, Reading, ladder
from aratlive.models.scoring.progress import assess_progress

_UNMODELLED = 0.01  # the share of belief kept for failures that the error model knows nothing of
_SEGMENTER_TRUST = 0.93
_BOUNDARY_SIGMA_S = 0.12
_AT_OBJECT_M = 0.06
_AFTERMATH_S = 0.7  # a phase is judged by what happens until this long after it


def _hedged(probabilities: Floats) -> Floats:
    return np.asarray((1 - _UNMODELLED) * probabilities + _UNMODELLED * UNIFORM)


def _good_posture(attempt: Attempt, span: slice) -> float:
    trunk_still = attempt.trunk(span).below(rules.TRUNK_TRAVEL_FOR_3_M)
    return trunk_still * (
        1.0 if attempt.item.has_object else attempt.head(span).below(rules.HEAD_TRAVEL_FOR_3_M)
    )


def task_opinion(attempt: Attempt) -> Floats:
    progress = attempt.progress
    # Reaching the target without letting go is a 2.
    let_go = progress.finished / max(progress.arrived, 1e-9)
    if progress.finish_frame is None:
        flawless = 0.5 * let_go
    else:
        flawless = let_go * attempt.time.below(rules.TIME_FOR_3_S) * _good_posture(attempt, attempt.active)
    return _hedged(ladder(progress.begun, progress.arrived, flawless))


def best_attempt(attempts: list[Attempt]) -> Attempt:
    return max(
        attempts,
        key=lambda attempt: (
            round(float(task_opinion(attempt) @ [0, 2, 4, 6])),
            sum(segment.stop - segment.start for segment in attempt.segments),
        ),
    )


def phase_opinion(attempt: Attempt, segment: Segment, hopeful: bool = True) -> Floats:
    """While the evidence of a lift may still come, a `hopeful` opinion takes the segmenter's word for it."""
    item, span = attempt.item, attempt.local(segment)
    horizon = span.stop + frames(_AFTERMATH_S)
    following = next((s.phase for s in attempt.segments if s.start == segment.stop), Phase.REST)
    pending = hopeful and horizon > len(attempt.motion)
    moved_on = _SEGMENTER_TRUST if following > segment.phase else 0.0
    since_start = attempt.motion[span.start :]
    begun = 1.0
    match segment.phase:
        case Phase.IP:
            nearest = Reading(float(attempt.motion[span].object_gap_m.min()) - item.object_size_m / 2, 0.02)
            finished = 1 - (1 - moved_on) * nearest.above(_AT_OBJECT_M)
        case Phase.T:
            lifted = assess_progress(item, since_start[: _until_next(attempt, segment)]).begun
            finished = max(lifted, moved_on * pending)
        case Phase.MTR:
            progress = assess_progress(item, attempt.motion[: span.start + _until_next(attempt, segment)])
            high_enough = progress.achieved.above(rules.SHELF_RISE_M) if item.has_object else 0.0
            begun = max(progress.begun, progress.arrived)
            finished = max(progress.arrived, moved_on * high_enough)
        case _:
            progress = assess_progress(item, attempt.motion[:horizon])
            begun = max(progress.arrived, _SEGMENTER_TRUST if item.has_object else 0.0)
            finished = min(progress.finished / max(begun, 1e-9), 1.0)
    duration = Reading((span.stop - span.start) / RATE_HZ, _BOUNDARY_SIGMA_S)
    flawless = duration.below(rules.slow_phase_s(item, segment.phase)) * _good_posture(attempt, span)
    return _hedged(ladder(begun, finished, flawless))


def absent_phase_opinion(attempt: Attempt, phase: Phase) -> Floats:
    """For a phase that the segmenter did not find: not begun, unless the task got past it."""
    passed = attempt.progress.begun * (attempt.progress.arrived if phase is Phase.PR else 1.0)
    return _hedged(ladder(passed, 0.7, 0.5))


def _until_next(attempt: Attempt, segment: Segment) -> int:
    """Frames from the segment's start until its phase is tried again."""
    later = (s.start for s in attempt.segments if s.phase is segment.phase and s.start > segment.start)
    return next(later, attempt.offset + len(attempt.motion)) - segment.start
