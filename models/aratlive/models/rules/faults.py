"""What makes a completed task, or a finished phase, a 2 rather than a 3."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from aratlive.models.arrays import lengths
from aratlive.models.phases.segments import Segment
from aratlive.models.protocol import limits
from aratlive.models.protocol.elements import Element
from aratlive.models.protocol.items import Phase, Target
from aratlive.models.protocol.reasons import ReasonCode
from aratlive.models.rules.attempts import Attempt, held_peak
from aratlive.models.rules.belief import Reading
from aratlive.models.state.record import JOINTS, RATE_HZ, Motion, frames
from aratlive.models.state.smoothness import UNIT_SMOOTHING, movement_units, speeds

# One standard deviation of each measure's error on rendered patients; see docs/benchmarks.md.
HIKE_SIGMA_M, ABDUCTION_SIGMA_DEG, ELBOW_SIGMA_DEG = 0.018, 4.0, 6.0
HAND_ANGLE_SIGMA_DEG, _HEAD_SIGMA_M = 9.0, 0.013
_BOUNDARY_SIGMA_S = 0.09
_FALL_FRAMES, _LAG_FRAMES = 4, (0, 2, 4)
_SOME_DEPTH_SHARE = 0.3
_USUAL_ELBOW_SIGMA_M = 0.04


@dataclass(frozen=True)
class Fault:
    code: ReasonCode
    probability: float
    text: str


def task_faults(attempt: Attempt) -> Iterator[Fault]:
    """Of an attempt that was finished."""
    time, limit_s, item = attempt.time, attempt.time_limit_s, attempt.item
    yield Fault(
        ReasonCode.SLOW,
        time.above(limit_s),
        f"The task took {time.value:.1f} s; a 3 needs under {limit_s:g} s.",
    )
    span = slice(attempt.active.start, attempt.active.stop + frames(0.3))
    ending = slice(max(attempt.active.stop - frames(0.4) * item.has_object - 1, 0), span.stop)
    if attempt.trunk_was_judged or not item.has_object:  # otherwise it is asked about
        yield _trunk(attempt, span)
    yield from _shoulder(attempt, span)
    yield from _ending(attempt, ending)
    yield from _other_hand(attempt, span)
    if attempt.has_depth(span) and item.target in (Target.SHELF, Target.PEG, Target.BOLT):
        elbow = Reading(
            -held_peak(-attempt.kinematics.elbow_flexion_deg[ending]),
            _arm_sigma_deg(attempt, ending, ELBOW_SIGMA_DEG),
        )
        text = f"The elbow was still bent {elbow.value:.0f}° at the {item.target.value}."
        yield Fault(ReasonCode.ELBOW_NOT_EXTENDED, elbow.above(limits.ELBOW_FLEXION_DEG), text)


def _other_hand(attempt: Attempt, span: slice) -> Iterator[Fault]:
    """Judged on the frames that have depth, so that lost frames do not excuse it."""
    with_depth = attempt.depth_by_frame(span) > 0
    if with_depth.mean() > _SOME_DEPTH_SHARE:
        gap = Reading(-held_peak(-attempt.kinematics.other_hand_gap_m[span][with_depth]), 0.025)
        yield Fault(ReasonCode.OTHER_HAND_HELPED, gap.below(limits.OTHER_HAND_M), "The other hand helped.")


def slowness(attempt: Attempt, segment: Segment) -> float:
    duration = Reading(segment.end_s - segment.start_s, _BOUNDARY_SIGMA_S)
    return duration.above(limits.slow_phase_s(attempt.item, segment.phase))


def phase_faults(attempt: Attempt, segment: Segment) -> Iterator[tuple[Element, float]]:
    """The probability of each that the views can show."""
    item, phase, span = attempt.item, segment.phase, attempt.local(segment)
    if phase is not Phase.T:
        yield Element.TS, _trunk(attempt, span).probability
    if phase is item.phases[0] and attempt.has_depth(span):
        yield Element.SEAFR, 1 - math.prod(1 - fault.probability for fault in _shoulder(attempt, span))
    if phase is Phase.PR:
        yield from ((Element.FPO, fault.probability) for fault in _ending(attempt, span))
    if phase in (Phase.T, Phase.MTR):
        limit = limits.ROUGH_UNITS * (1 + (item.target is Target.GLASS and phase is Phase.MTR))
        yield Element.SA if phase is Phase.T else Element.SAT, roughness(attempt, segment).above(limit - 0.5)
    if not (item.has_object and attempt.has_depth(span)):
        return
    angles, ending = attempt.kinematics, slice(max(span.stop - 5, 0), span.stop + 2)
    if phase is Phase.T:
        flexion = Reading(float(angles.wrist_flexion_deg[ending].mean()), HAND_ANGLE_SIGMA_DEG)
        yield Element.WPAT, flexion.above(limits.WRIST_FLEXION_DEG)
    elif item.target is not Target.GLASS:
        slope_deg = np.median(angles.forearm_rotation_deg[ending if phase is Phase.IP else span])
        yield (
            Element.FPS,
            Reading(float(slope_deg), HAND_ANGLE_SIGMA_DEG).below(limits.least_rotation_deg(item)),
        )


def roughness(attempt: Attempt, segment: Segment) -> Reading:
    """Movement units. A grasp is judged together with the reach before it."""
    span = attempt.local(segment)
    reach = [s for s in attempt.segments if s.phase is Phase.IP and s.stop == segment.start]
    start = attempt.local(reach[0]).start if reach and segment.phase is Phase.T else span.start
    units = movement_units(speeds(attempt.motion.palm_m, RATE_HZ, UNIT_SMOOTHING)[start : span.stop], RATE_HZ)
    # A lost hand, or one placed from a single view, jumps about and adds units of its own.
    steady = float((attempt.motion.hand_seen * attempt.motion.depth_known)[start : span.stop].mean())
    return Reading(units * (0.6 + 0.4 * steady), 1.0)


def _arm_sigma_deg(attempt: Attempt, span: slice, usual_deg: float) -> float:
    """Wider than usual where the views at hand place the elbow poorly."""
    elbow_sigma_m = float(np.median(attempt.motion.joint_sigma_m[span, JOINTS.index("elbow")]))
    return usual_deg * max(elbow_sigma_m / _USUAL_ELBOW_SIGMA_M, 1)


def _trunk(attempt: Attempt, span: slice) -> Fault:
    trunk = attempt.trunk(span)
    text = f"The trunk moved {100 * trunk.value:.0f} cm; a 3 needs under {100 * limits.TRUNK_TRAVEL_M:g} cm."
    return Fault(
        ReasonCode.TRUNK_LEAN, trunk.above(limits.TRUNK_TRAVEL_M), text if trunk.sigma < 0.05 else ""
    )


def _shoulder(attempt: Attempt, span: slice) -> Iterator[Fault]:
    if not attempt.has_depth(span):
        return
    hike = Reading(held_peak(attempt.kinematics.shoulder_elevation_m[span]), HIKE_SIGMA_M)
    yield Fault(
        ReasonCode.SHOULDER_HIKE,
        hike.above(limits.SHOULDER_HIKE_M),
        f"The shoulder rose {100 * hike.value:.0f} cm.",
    )
    if limit_deg := limits.ABDUCTION_DEG.get(attempt.item.target):
        abduction = Reading(
            held_peak(attempt.kinematics.abduction_deg[span]),
            _arm_sigma_deg(attempt, span, ABDUCTION_SIGMA_DEG),
        )
        text = f"The arm swung {abduction.value:.0f}° out to the side; a 3 needs under {limit_deg:g}°."
        yield Fault(ReasonCode.ABDUCTION, abduction.above(limit_deg), text)


def object_fall(attempt: Attempt, span: slice) -> Reading:
    motion = attempt.motion
    now = np.arange(len(motion))
    earlier = np.maximum(now - _FALL_FRAMES, 0)
    object_m = motion.object_m[earlier, 2] - motion.object_m[:, 2]
    # The object is looked at less often than the hand, so its descent may show a little later.
    palm_m = np.max([motion.palm_m[np.maximum(earlier - lag, 0), 2] for lag in _LAG_FRAMES], axis=0)
    palm_m = palm_m - np.minimum(motion.palm_m[:, 2], motion.palm_m[np.maximum(now - _LAG_FRAMES[1], 0), 2])
    # An object found again lower down was not seen to fall.
    watched = motion.object_seen * motion.object_seen[earlier]
    fall_m = float(((object_m - np.maximum(palm_m, 0)) * watched)[span].max())
    return Reading(min(fall_m, _room_to_fall_m(motion, span)), 0.005)


def _room_to_fall_m(motion: Motion, span: slice) -> float:
    """How far above its last place the hand brought it. Opening fingers can lead a track upwards."""
    stop = min(span.stop, len(motion))
    last_m = motion.object_m[stop - 1]
    carried = (motion.object_m[:stop, 2] > limits.LIFT_M) & (lengths(motion.object_m[:stop] - last_m) > 0.05)
    carried &= np.arange(stop) > stop - frames(3.0)
    if not carried.any() or not motion.grip_m.any():
        return math.inf
    held_m = motion.grip_m[:stop] + np.median((motion.object_m - motion.grip_m)[:stop][carried], axis=0)
    above = lengths((held_m - last_m)[:, :2]) < 0.04
    return max(float((held_m[above, 2] - last_m[2]).min()), 0.0) + 0.005 if above.any() else math.inf


def head_drop(attempt: Attempt, span: slice) -> Reading:
    return Reading(float(np.median(attempt.motion.head_drop_m[span])), _HEAD_SIGMA_M)


def _ending(attempt: Attempt, span: slice) -> Iterator[Fault]:
    """How the object was let go, or how the hand met the head."""
    if not attempt.item.has_object:
        head = head_drop(attempt, span)
        text = f"The head dropped {100 * head.value:.0f} cm to meet the hand."
        yield Fault(ReasonCode.HEAD_BENT, head.above(limits.HEAD_DROP_M), text)
    elif attempt.item.target is not Target.GLASS:  # its track can jump to the other glass, so this is asked
        fell = object_fall(attempt, span).above(limits.FALL_M)
        yield Fault(ReasonCode.FUMBLED_RELEASE, fell, "The object fell from the hand.")
