"""Every measure of a movement, as one table for the rules, the experts and the result.

Each is read with a sigma that follows the state's covariance. The bundle's corrections then take out what
the detectors are known to get wrong, and scale the sigma to the errors that were found on renders.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from aratlive.models.arrays import Floats, lengths, median
from aratlive.models.perception.landmarks import PALM
from aratlive.models.protocol.items import LIFT_M
from aratlive.models.rules.attempts import Attempt, held_peak
from aratlive.models.rules.belief import Reading
from aratlive.models.state.body_model import TRUNK_LENGTH_M
from aratlive.models.state.detector_errors import Correction
from aratlive.models.state.record import JOINTS, RATE_HZ, Motion, frames
from aratlive.models.state.smoothness import UNIT_SMOOTHING, ldlj, movement_units, smoothed, sparc, speeds

_MIN_FRAMES = 6
_MIN_TRAVEL_M = 0.02  # below this, ratios and smoothness describe the noise
_RETURNED_SHARE = 0.5  # a path that ends nearer its start than this share of its furthest has come back
_SOME_DEPTH_SHARE = 0.3
_LEAST_JOINT_SIGMA_M = 0.015
_NECK_TO_NOSE_M = 0.17
_PALM_TURN_SIGMA_DEG = 20.0
_ONE_VIEW_FACTOR = 3.0  # on the sigma of a length or a speed
_FALL_FRAMES, _LAG_FRAMES = 4, (0, 2, 4)


@dataclass(frozen=True)
class MeasureDefinition:
    unit: str
    read: Callable[[Attempt, slice], Reading | None]  # None where the views cannot support it


def measure(attempt: Attempt, name: str, span: slice) -> Reading | None:
    key = name, span.start, span.stop
    if key not in attempt.readings:
        raw = MEASURES[name].read(attempt, span)
        attempt.readings[key] = raw and corrected(attempt, name, raw, hand_rise_m(attempt, span))
    return attempt.readings[key]


def hand_rise_m(attempt: Attempt, span: slice) -> float:
    return float(attempt.motion.palm_m[span, 2].max(initial=0))


def corrected(attempt: Attempt, name: str, reading: Reading, rise_m: float = 0.0) -> Reading:
    correction = attempt.corrections.get(name, _NO_CORRECTION)
    value = correction.offset + correction.gain * reading.value + correction.per_rise * rise_m
    return Reading(value, correction.sigma_scale * reading.sigma)


def reported_sigma(attempt: Attempt, name: str, reading: Reading) -> float:
    """Two of these hold 95% of the errors on renders."""
    return attempt.corrections.get(name, _NO_CORRECTION).reported_scale * reading.sigma


def _joint_sigma_m(attempt: Attempt, span: slice, joint: str) -> float:
    return max(median(attempt.motion.joint_sigma_m[span, JOINTS.index(joint)]), _LEAST_JOINT_SIGMA_M)


def _segment_sigma_deg(attempt: Attempt, span: slice, start: str, end: str) -> float:
    """Of the direction from one joint to another."""
    kinematics = attempt.kinematics
    length_m = median(lengths(kinematics.joint_m(end)[span] - kinematics.joint_m(start)[span]))
    sigma_m = math.hypot(_joint_sigma_m(attempt, span, start), _joint_sigma_m(attempt, span, end))
    return math.degrees(math.atan2(sigma_m, length_m))


def _arm_sigma_deg(attempt: Attempt, span: slice) -> float:
    return _segment_sigma_deg(attempt, span, "shoulder", "elbow")


def _view_factor(attempt: Attempt, span: slice) -> float:
    return 1.0 if attempt.has_depth(span) else _ONE_VIEW_FACTOR


def _has_some_depth(attempt: Attempt, span: slice) -> bool:
    """The body model carries a posture over the frames between, so lost frames excuse no fault."""
    return bool(attempt.depth_by_frame(span).mean() > _SOME_DEPTH_SHARE)


def _trunk_lean(attempt: Attempt, span: slice) -> Reading | None:
    if not _has_some_depth(attempt, span):
        return None
    sigma_deg = math.degrees(attempt.trunk(span).sigma / TRUNK_LENGTH_M)
    return Reading(held_peak(attempt.kinematics.trunk_lean_deg[span]), sigma_deg)


def _shoulder_elevation(attempt: Attempt, span: slice) -> Reading | None:
    if not _has_some_depth(attempt, span):
        return None
    return Reading(
        held_peak(attempt.kinematics.shoulder_elevation_m[span]), _joint_sigma_m(attempt, span, "shoulder")
    )


def _shoulder_abduction(attempt: Attempt, span: slice) -> Reading | None:
    if not _has_some_depth(attempt, span):
        return None
    trunk_sigma_deg = _segment_sigma_deg(attempt, span, "shoulder", "other_shoulder")
    sigma_deg = math.hypot(_arm_sigma_deg(attempt, span), trunk_sigma_deg)
    return Reading(held_peak(attempt.kinematics.abduction_deg[span]), sigma_deg)


def _head_bend(attempt: Attempt, span: slice) -> Reading | None:
    if not attempt.motion[span].body_seen.any():
        return None
    # The face's own turn, and the drop of the nose that goes with it, err in different ways.
    by_drop_deg = np.degrees(attempt.motion.head_drop_m[span] / _NECK_TO_NOSE_M)
    return Reading(median(attempt.kinematics.head_bend_deg[span] + by_drop_deg) / 2, 6.0)


def _head_drop(attempt: Attempt, span: slice) -> Reading:
    return Reading(median(attempt.motion.head_drop_m[span]), 0.013)


def _other_hand_gap(attempt: Attempt, span: slice) -> Reading | None:
    if not _has_some_depth(attempt, span):
        return None
    with_depth = attempt.depth_by_frame(span) > 0
    return Reading(-held_peak(-attempt.kinematics.other_hand_gap_m[span][with_depth]), 0.025)


def _elbow_deg(attempt: Attempt, span: slice) -> Floats | None:
    """In one view, the bones' lengths give an empty hand its depth. One that works at the table has none."""
    motion = attempt.motion[span]
    by_one_view = not attempt.item.has_object and (motion.body_seen * motion.arm_seen).mean() > 0.7
    if not (_has_some_depth(attempt, span) or by_one_view):
        return None
    return smoothed(attempt.kinematics.elbow_flexion_deg, 9)[span]


def _of_elbow(statistic: Callable[[Floats], float], attempt: Attempt, span: slice) -> Reading | None:
    elbow_deg = _elbow_deg(attempt, span)
    return None if elbow_deg is None else Reading(float(statistic(elbow_deg)), _arm_sigma_deg(attempt, span))


def _interjoint_coordination(attempt: Attempt, span: slice) -> Reading | None:
    elbow_deg, raise_deg = _elbow_deg(attempt, span), smoothed(attempt.kinematics.arm_raise_deg, 9)[span]
    if elbow_deg is None or len(elbow_deg) < _MIN_FRAMES:
        return None
    noise_share = _arm_sigma_deg(attempt, span) / max(
        float(np.ptp([elbow_deg, raise_deg], axis=1).min()), 1e-6
    )
    if noise_share > 0.5:
        return None
    correlation = float(np.corrcoef(raise_deg, -elbow_deg)[0, 1])
    return Reading(correlation, noise_share * (1.2 - correlation**2))


def _hand_angle(series: str, attempt: Attempt, span: slice) -> Reading | None:
    fingers_seen = attempt.motion.hand_seen[span] > 0
    if not attempt.has_depth(span) or fingers_seen.mean() <= 0.5:
        return None
    return Reading(median(getattr(attempt.kinematics, series)[span][fingers_seen]), 9.0)


def _palm_turn(attempt: Attempt, span: slice) -> Reading | None:
    """From facing the head. A half-hidden palm often seems to flip, so only a turn that lasts is believed."""
    turns_deg = attempt.kinematics.palm_to_head_deg[span][attempt.motion.hand_seen[span] > 0]
    if not attempt.motion.body_depth_known[span].any() or not len(turns_deg):
        return None
    least_deg, lasting_deg, median_deg = np.quantile(turns_deg, [0.1, 0.25, 0.5]).tolist()
    return Reading(lasting_deg, math.hypot(_PALM_TURN_SIGMA_DEG, median_deg - least_deg))


def _peak_aperture(attempt: Attempt, span: slice) -> Reading | None:
    motion = attempt.motion[span]
    if motion.hand_seen.mean() <= 0.5:
        return None
    aperture_m = smoothed(motion.aperture_m[motion.hand_seen > 0], 5)
    return Reading(float(aperture_m.max()), 0.008 * _view_factor(attempt, span))


def _palm_path(attempt: Attempt, span: slice) -> tuple[Floats, slice] | None:
    """With a few frames to either side, for the smoothing; and the span's place in it."""
    if span.stop - span.start < _MIN_FRAMES or attempt.motion[span].arm_seen.mean() <= 0.7:
        return None
    near = slice(max(span.start - 5, 0), span.stop + 5)
    path_m = attempt.kinematics.hand_m[near, PALM].mean(axis=1)
    return path_m, slice(span.start - near.start, span.stop - near.start)


def _peak_hand_speed(attempt: Attempt, span: slice) -> Reading | None:
    if (found := _palm_path(attempt, span)) is None:
        return None
    peak_m_s = float(speeds(found[0], RATE_HZ)[found[1]].max())
    return Reading(peak_m_s, math.hypot(0.02, 0.06 * peak_m_s) * _view_factor(attempt, span))


def _movement_units(attempt: Attempt, span: slice) -> Reading | None:
    """A peak counts only if it also stands clear of the track's own jitter."""
    if (found := _palm_path(attempt, span)) is None:
        return None
    path_m, inside = found
    jitter_m = median(lengths(path_m - smoothed(path_m, 3))[inside])
    speed_m_s = speeds(path_m, RATE_HZ, UNIT_SMOOTHING)[inside]
    units = movement_units(speed_m_s, RATE_HZ, jitter_m * RATE_HZ / 2 * _view_factor(attempt, span))
    return Reading(units, math.sqrt(0.5 + 0.25 * units))


def _smoothness(index: Callable[[Floats, float], float], attempt: Attempt, span: slice) -> Reading | None:
    if (found := _palm_path(attempt, span)) is None:
        return None
    path_m, inside = found
    if lengths(path_m[inside] - path_m[inside.start]).max() < _MIN_TRAVEL_M:
        return None
    value = index(speeds(path_m, RATE_HZ)[inside], RATE_HZ)
    return Reading(value, 0.1 * max(abs(value), 1.0))


def _path_ratio(attempt: Attempt, span: slice) -> Reading | None:
    """It means nothing for a path that comes back to where it began."""
    if (found := _palm_path(attempt, span)) is None:
        return None
    path_m, inside = found
    distances_m = lengths(path_m[inside] - path_m[inside.start])
    if distances_m[-1] < max(_MIN_TRAVEL_M, _RETURNED_SHARE * distances_m.max()):
        return None
    ratio = float(speeds(path_m, RATE_HZ)[inside].sum() / RATE_HZ / distances_m[-1])
    return Reading(ratio, ratio * (0.03 + 0.01 / float(distances_m[-1])) * _view_factor(attempt, span))


def _object_fall(attempt: Attempt, span: slice) -> Reading | None:
    motion = attempt.motion
    if not motion[span].object_seen.any():
        return None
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
    carried = (motion.object_m[:stop, 2] > LIFT_M) & (lengths(motion.object_m[:stop] - last_m) > 0.05)
    carried &= np.arange(stop) > stop - frames(3.0)
    if not carried.any():
        return math.inf
    held_m = motion.grip_m[:stop] + np.median((motion.object_m - motion.grip_m)[:stop][carried], axis=0)
    above = lengths((held_m - last_m)[:, :2]) < 0.04
    return max(float((held_m[above, 2] - last_m[2]).min()), 0.0) + 0.005 if above.any() else math.inf


_NO_CORRECTION = Correction()
MEASURES = {
    "trunk_displacement": MeasureDefinition("m", Attempt.trunk),
    "trunk_lean": MeasureDefinition("deg", _trunk_lean),
    "shoulder_elevation": MeasureDefinition("m", _shoulder_elevation),
    "shoulder_abduction": MeasureDefinition("deg", _shoulder_abduction),
    "elbow_flexion": MeasureDefinition("deg", partial(_of_elbow, np.min)),
    "elbow_range": MeasureDefinition("deg", partial(_of_elbow, np.ptp)),
    "interjoint_coordination": MeasureDefinition("1", _interjoint_coordination),
    "forearm_rotation": MeasureDefinition("deg", partial(_hand_angle, "forearm_rotation_deg")),
    "wrist_flexion": MeasureDefinition("deg", partial(_hand_angle, "wrist_flexion_deg")),
    "peak_aperture": MeasureDefinition("m", _peak_aperture),
    "peak_hand_speed": MeasureDefinition("m/s", _peak_hand_speed),
    "movement_units": MeasureDefinition("count", _movement_units),
    "sparc": MeasureDefinition("1", partial(_smoothness, sparc)),
    "ldlj": MeasureDefinition("1", partial(_smoothness, ldlj)),
    "path_ratio": MeasureDefinition("1", _path_ratio),
    "other_hand_gap": MeasureDefinition("m", _other_hand_gap),
    "head_bend": MeasureDefinition("deg", _head_bend),
    "head_drop": MeasureDefinition("m", _head_drop),
    "palm_turn": MeasureDefinition("deg", _palm_turn),
    "object_fall": MeasureDefinition("m", _object_fall),
}
