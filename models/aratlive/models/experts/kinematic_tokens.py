"""The hand-crafted tokens of a phase. Each gives None if what it describes was mostly out of sight.

They hold measurements, and never the rules' opinion of them, which fusion would then count twice.
"""

import math

import numpy as np

from aratlive.models.arrays import Floats, lengths, median
from aratlive.models.perception.landmarks import PALM
from aratlive.models.phases.segments import Segment
from aratlive.models.protocol.vocabulary import Phase
from aratlive.models.rules.attempts import Attempt, held_peak
from aratlive.models.rules.measures import measure
from aratlive.models.state.record import RATE_HZ, Motion

AFTERMATH_FRAMES = 5  # about as much as has arrived when a phase is first scored
OUTCOME_FRAMES = 11  # how long a score waits for the lift or touch that shows its phase finished
Token = list[float] | None


def with_aftermath(attempt: Attempt, segment: Segment, frames: int = AFTERMATH_FRAMES) -> Motion:
    span = attempt.local(segment)
    return attempt.motion[span.start : span.stop + frames]


def _value(attempt: Attempt, name: str, span: slice, otherwise: float = 0.0) -> float:
    reading = measure(attempt, name, span)
    return reading.value if reading else otherwise


def _limit(attempt: Attempt, fault: str, otherwise: float) -> float:
    """Items differ in their limits, so a measure is given as its distance from the item's own."""
    return attempt.item.faults[fault].limit if fault in attempt.item.faults else otherwise


def _near(value: float, scale: float) -> float:
    """Linear within `scale` of zero, where a score turns, and logarithmic beyond."""
    return math.asinh(value / scale) / 2


def arm_token(attempt: Attempt, segment: Segment) -> Token:
    item, span, motion = attempt.item, attempt.local(segment), with_aftermath(attempt, segment)
    if attempt.motion[span].arm_seen.mean() <= 0.5:
        return None
    since_onset = slice(min(attempt.active.start, span.start), span.stop)
    rough_span = since_onset if segment.phase is Phase.T else span
    steps_m = lengths(np.diff(motion.palm_m, axis=0, prepend=motion.palm_m[:1]))
    shift_m = motion.palm_m[-1] - motion.palm_m[0]
    return [
        item.has_object,
        item.object_is_put_back,
        _near(_value(attempt, "movement_units", rough_span) - _limit(attempt, "rough_transport", 0), 2),
        _near(_value(attempt, "ldlj", rough_span, -6) + 6, 2),
        np.log(segment.end_s - segment.start_s),
        _near((span.start - since_onset.start) / RATE_HZ - attempt.time_limit_s, 0.3),
        _near(
            min(attempt.active.stop, span.stop) / RATE_HZ
            - since_onset.start / RATE_HZ
            - attempt.time_limit_s,
            0.2,
        ),
        any(s.start == segment.stop and s.phase > segment.phase for s in attempt.segments),
        np.log1p(steps_m.max() * RATE_HZ),
        np.log1p(steps_m.mean() * RATE_HZ),
        np.log1p(4 * steps_m.sum()),
        np.log((steps_m.sum() + 0.05) / (lengths(shift_m) + 0.05)),
        3 * shift_m[2],
        3 * motion.palm_m[:, 2].max(),
        motion.arm_seen.mean(),
        attempt.motion.depth_known[: span.stop].mean(),
    ]


def hand_token(attempt: Attempt, segment: Segment) -> Token:
    if attempt.motion[attempt.local(segment)].hand_seen.mean() <= 0.5:
        return None
    motion = with_aftermath(attempt, segment)
    aperture = 10 * motion.aperture_m[motion.hand_seen > 0]
    facing_deg = attempt.kinematics.palm_to_head_deg[attempt.local(segment)]
    return [
        aperture.max(),
        aperture.min(),
        aperture[-1] - aperture[0],
        aperture.max() - aperture[-1],
        aperture.max() - aperture[0],
        10 * attempt.item.object_size_m,
        _near(median(motion.thumb_nearer_m), 0.02),
        0 if attempt.item.has_object else median(facing_deg) / 90,
    ]


def posture_token(attempt: Attempt, segment: Segment) -> Token:
    span, angles, has_object = attempt.local(segment), attempt.kinematics, attempt.item.has_object
    if not attempt.has_depth(span):
        return None
    end = slice(max(span.stop - AFTERMATH_FRAMES, span.start), span.stop)
    turned_deg = _limit(attempt, "turned_at_grasp", 0)
    return [
        _near(_value(attempt, "shoulder_abduction", span) - _limit(attempt, "abduction", 120), 10),
        _near(_value(attempt, "elbow_flexion", span) - _limit(attempt, "bent_elbow", 150), 15),
        _near(angles.elbow_flexion_deg[span][-1] - angles.elbow_flexion_deg[span][0], 20),
        _near(median(angles.forearm_rotation_deg[span]) - turned_deg, 15),
        _near(median(angles.forearm_rotation_deg[end]) - turned_deg, 15),
        _near(median(angles.wrist_flexion_deg[end]), 30) if has_object else 0,
        min(5 * angles.other_hand_gap_m[span].min(), 1),
        _near(_value(attempt, "shoulder_elevation", span) - _limit(attempt, "shoulder_hike", 0), 0.02),
        min(held_peak(angles.arm_raise_deg[span]) / 60, 2.5),
        0 if has_object else _near(_value(attempt, "head_bend", span), 15),
    ]


def trunk_token(attempt: Attempt, segment: Segment) -> Token:
    span = attempt.local(segment)
    trunk, limit_m = attempt.trunk(span), _limit(attempt, "trunk", 0)
    if trunk.sigma >= 0.1:
        return None
    return [
        _near(trunk.value - limit_m, 0.02),
        _near(attempt.trunk(slice(span.stop)).value - limit_m, 0.02),
        10 * trunk.sigma,
        0 if attempt.item.has_object else _near(_value(attempt, "head_drop", span), 0.04),
    ]


def object_token(attempt: Attempt, segment: Segment) -> Token:
    motion, goal = with_aftermath(attempt, segment), attempt.item.goal
    if not motion.object_seen.any():
        return None
    gap_m, height_m = np.minimum(motion.object_gap_m, 0.3), motion.object_m[:, 2]
    outcome = with_aftermath(attempt, segment, OUTCOME_FRAMES)
    return [
        10 * gap_m.min(),
        10 * gap_m[-1],
        10 * (gap_m[-1] - gap_m[0]),
        10 * min(motion.object_height_sigma_m[-1], 0.1),
        _near(outcome.object_m[:, 2].max(), 0.02),
        4 * height_m[-1],
        4 * motion.object_m[-1, 0],
        _near(_value(attempt, "object_fall", attempt.local(segment)), 0.015),
        motion.object_seen.mean(),
        outcome.object_at_home[-1],
        goal.rise_m is not None,
    ]


def head_token(attempt: Attempt, segment: Segment) -> Token:
    """Where the palm came nearest to its site on the head."""
    touch, motion = attempt.item.goal.touch, with_aftermath(attempt, segment)
    if touch is None or not motion.arm_seen.any():
        return None
    nearest = int(np.argsort(motion.target_gap_m)[len(motion) // 10])
    at = attempt.local(segment).start + nearest
    from_head_m: Floats = (
        attempt.kinematics.hand_m[at, PALM].mean(axis=0) - attempt.kinematics.joint_m("head")[at]
    )
    return [
        _near(motion.target_gap_m[nearest] - touch.within_m, 0.02),
        _near(motion.target_gap_m[-1] - touch.within_m, 0.02),
        10 * min(motion.target_sigma_m[nearest], 0.1),
        *(_near(distance_m, 0.1) for distance_m in from_head_m),
        motion.hand_seen[nearest],
        touch.site == "mouth",
        touch.site == "crown",
    ]
