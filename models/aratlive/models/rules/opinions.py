"""The protocol expert: the published rules, applied to measurements and their uncertainty."""

import math
from collections.abc import Mapping

import numpy as np

from aratlive.models.arrays import Floats
from aratlive.models.phases.segments import Segment
from aratlive.models.protocol.elements import Element
from aratlive.models.protocol.topics import Topic
from aratlive.models.protocol.vocabulary import Phase
from aratlive.models.rules import technique
from aratlive.models.rules.attempts import Attempt
from aratlive.models.rules.belief import UNIFORM, Reading, ladder
from aratlive.models.rules.faults import impaired_elements, task_findings, unmeasured_faults
from aratlive.models.state.record import frames

_UNMODELLED = 0.01  # the share of belief kept for failures that the error model knows nothing of
_UNMEASURED_FAULT = 0.05  # such as a small shoulder hike, or a poorly opened hand
_NO_SPILL = 0.6  # water cannot be seen, so this is never enough for a 3 without the clinician's word
_UNSEEN_FAULT = 0.55  # a rig that has lost a view is not given the benefit that a lone camera gets
_UNSEEN_START = 0.55
_QUALITY_TOPICS = (Topic.RELEASE, Topic.GRASP, Topic.SPILL, Topic.POSTURE, Topic.TIME)
_UNWATCHED_RELEASE = 0.8
_SEGMENTER_TRUST = 0.93
_AT_OBJECT_M = 0.06
_AFTERMATH_S = 0.7  # a phase is judged by what happens until this long after it

Answers = Mapping[Topic, float]


def _hedged(probabilities: Floats) -> Floats:
    return np.asarray((1 - _UNMODELLED) * probabilities + _UNMODELLED * UNIFORM)


def observed_answers(attempt: Attempt) -> dict[Topic, float]:
    """The chance of a yes to each question that a clinician would ask, given a yes to those before it."""
    item, progress = attempt.item, attempt.progress
    answers = {Topic.BEGUN: progress.begun}
    if item.finger:
        answers[Topic.FINGER] = technique.right_finger(attempt)
    answers[Topic.TARGET] = progress.arrived
    if item.has_object:
        watched = progress.finish_frame is not None and "fall" in item.task_faults
        let_go = progress.finished / max(progress.arrived, 1e-9)
        answers[Topic.RELEASE] = let_go * (1.0 if watched else _UNWATCHED_RELEASE)
    answers[Topic.GRASP] = technique.right_grasp(attempt)
    if Topic.SPILL in item.questions:
        answers[Topic.SPILL] = _NO_SPILL
    if attempt.motion.depth_known.any() and attempt.finish_frame is not None:
        for fault in unmeasured_faults(attempt):
            topic = Topic[fault.question]
            answers[topic] = min(answers.get(topic, 1.0), _UNSEEN_FAULT)
    if item.has_object and not attempt.trunk_was_judged:
        answers[Topic.POSTURE] = _UNSEEN_FAULT
    if not attempt.start_was_seen and not attempt.is_surely_in_time:
        answers[Topic.TIME] = _UNSEEN_START
    return {topic: yes for topic, yes in answers.items() if topic in item.questions}


def task_opinion(attempt: Attempt, answers: Answers | None = None) -> Floats:
    yes = observed_answers(attempt) if answers is None else answers
    flawless = math.prod(yes.get(topic, 1.0) for topic in _QUALITY_TOPICS)
    if attempt.finish_frame is None:
        flawless *= 0.5
    else:
        flawless *= (1 - _UNMEASURED_FAULT) * math.prod(
            1 - fault.probability for fault in task_findings(attempt)
        )
    return _hedged(ladder(yes[Topic.BEGUN] * yes.get(Topic.FINGER, 1.0), yes[Topic.TARGET], flawless))


def best_attempt(attempts: list[Attempt]) -> Attempt:
    """By score, then by how far it got. Of equals, the last counts."""

    def merit(attempt: Attempt) -> tuple[int, int]:
        half_points = round(float(task_opinion(attempt) @ [0, 2, 4, 6]))
        return half_points, max((segment.phase for segment in attempt.segments), default=Phase.REST)

    return max(reversed(attempts), key=merit) if len(attempts) > 1 else attempts[0]


def element_opinions(attempt: Attempt, segment: Segment) -> dict[Element, float]:
    """The chance that each is impaired. The rules have nothing to say of ROME, HA or DMR."""
    impaired = impaired_elements(attempt, segment)
    return {element: (1 - _UNMODELLED) * chance + _UNMODELLED / 2 for element, chance in impaired.items()}


def phase_opinion(attempt: Attempt, segment: Segment, impaired: Mapping[Element, float]) -> Floats:
    flawless = (1 - _UNMEASURED_FAULT) * math.prod(1 - chance for chance in impaired.values())
    return _hedged(ladder(*phase_progress(attempt, segment), flawless))


def phase_progress(attempt: Attempt, segment: Segment, hopeful: bool = True) -> tuple[float, float]:
    """The chances that the phase began and that it then finished.

    Where the evidence is hidden, or `hopeful` and not in yet, the segmenter's word is taken for it.
    """
    item, span = attempt.item, attempt.local(segment)
    horizon = span.stop + frames(_AFTERMATH_S)
    following = next((s.phase for s in attempt.segments if s.start == segment.stop), Phase.REST)
    moved_on = _SEGMENTER_TRUST if following > segment.phase else 0.0
    retries = [
        attempt.local(s).start
        for s in attempt.segments
        if s.phase is segment.phase and s.start > segment.start
    ]
    until = retries[0] if retries else None
    match segment.phase:
        case Phase.IP:
            nearest = Reading(float(attempt.motion[span].object_gap_m.min()) - item.object_size_m / 2, 0.02)
            return 1.0, 1 - (1 - moved_on) * nearest.above(_AT_OBJECT_M)
        case Phase.T:
            progress = attempt.progress_within(slice(span.start, until))
            pending = hopeful and horizon > len(attempt.motion)
            return 1.0, max(progress.begun, moved_on * (pending or progress.hidden))
        case Phase.MTR:
            progress = attempt.progress_within(slice(0, until))
            plausible = float(progress.hidden or (hopeful and horizon > len(attempt.motion)))
            if item.goal.rise_m is not None and not progress.hidden:
                plausible = progress.achieved.above(item.goal.rise_m)
            begun = max(progress.begun, progress.arrived, _SEGMENTER_TRUST * progress.hidden)
            return begun, max(progress.arrived, moved_on * plausible * item.has_object)
        case _:
            progress = attempt.progress_within(slice(0, horizon))
            begun = max(progress.arrived, _SEGMENTER_TRUST * item.has_object)
            left = _SEGMENTER_TRUST * (
                progress.hidden and span.stop < len(attempt.motion) and item.has_object
            )
            return begun, max(min(progress.finished / max(begun, 1e-9), 1.0), left)


def absent_phase_opinion(attempt: Attempt, phase: Phase) -> Floats:
    """For a phase that the segmenter did not find: not begun, unless the task got past it."""
    passed = attempt.progress.begun * (attempt.progress.arrived if phase is Phase.PR else 1.0)
    return _hedged(ladder(passed, 0.7, 0.5))
