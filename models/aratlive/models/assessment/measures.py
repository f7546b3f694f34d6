"""The kinematic measures of an attempt and of each of its phases, with units and uncertainty."""

from collections.abc import Iterator

import numpy as np

from aratlive.models.arrays import Floats, length, lengths
from aratlive.models.assessment.results import Measure
from aratlive.models.perception.landmarks import PALM
from aratlive.models.protocol.items import Phase, Target
from aratlive.models.rules import faults, technique
from aratlive.models.rules.attempts import Attempt, held_peak
from aratlive.models.state.record import RATE_HZ
from aratlive.models.state.smoothness import UNIT_SMOOTHING, ldlj, movement_units, smoothed, sparc, speeds

_MIN_FRAMES = 6
_DRAWS = 12
_TILT_SIGMA_DEG = 20.0
_MIN_JITTER_M = 0.0007
_MIN_TRAVEL_M = 0.02  # below this, ratios and smoothness describe the noise
_APERTURE_SIGMA_M, _APERTURE_WITHOUT_DEPTH_SIGMA_M = 0.008, 0.02


def attempt_measures(attempt: Attempt) -> Iterator[Measure]:
    item, achieved = attempt.item, attempt.progress.achieved
    if attempt.finish_frame is not None:
        yield Measure("movement_time", attempt.time.value, attempt.time.sigma, "s")
    if not item.has_object:
        yield Measure("target_gap", achieved.value, achieved.sigma, "m")
    elif attempt.motion.object_seen.any():
        name = "object_rise" if item.target is Target.SHELF else "object_travel"
        yield Measure(name, achieved.value, achieved.sigma, "m")
        if item.target is Target.GLASS and attempt.motion.object_tilt_deg.any():
            yield Measure("object_tilt", held_peak(attempt.motion.object_tilt_deg), _TILT_SIGMA_DEG, "deg")
    if item.finger and (opposing := technique.opposing_finger(attempt)):
        finger, probability = opposing
        yield Measure(
            "opposing_finger",
            int(finger),
            (probability * (1 - probability)) ** 0.5,
            "1 index, 2 middle, 3 ring",
        )
    yield from _span_measures(attempt, attempt.active, None)
    for phase in item.phases:
        if segment := attempt.last(phase):
            yield Measure("movement_time", segment.end_s - segment.start_s, 0.09, "s", phase)
            yield from _span_measures(attempt, attempt.local(segment), phase)


def _span_measures(attempt: Attempt, span: slice, phase: Phase | None) -> Iterator[Measure]:
    """What the views cannot support is left out."""
    motion, trunk = attempt.motion[span], attempt.trunk(span)
    rows = [("trunk_displacement", trunk.value, trunk.sigma, "m")]
    if len(motion) >= _MIN_FRAMES and motion.arm_seen.mean() > 0.7:
        rows += _path_measures(attempt, span)
    fingers_seen, has_depth = motion.hand_seen > 0, attempt.has_depth(span)
    if fingers_seen.mean() > 0.5:
        sigma_m = _APERTURE_SIGMA_M if has_depth else _APERTURE_WITHOUT_DEPTH_SIGMA_M
        rows.append(
            ("peak_aperture", float(smoothed(motion.aperture_m[fingers_seen], 5).max()), sigma_m, "m")
        )
    if phase is Phase.PR and not attempt.item.has_object:
        drop = faults.head_drop(attempt, span)
        rows.append(("head_drop", drop.value, drop.sigma, "m"))
    elif phase is Phase.PR and motion.object_seen.any() and attempt.item.target is not Target.GLASS:
        fall = faults.object_fall(attempt, span)
        rows.append(("object_fall", fall.value, fall.sigma, "m"))
    if has_depth:
        rows += _angle_measures(attempt, span)
    if has_depth and fingers_seen.mean() > 0.5:
        for name in ("forearm_rotation", "wrist_flexion"):
            angle_deg = np.median(getattr(attempt.kinematics, f"{name}_deg")[span][fingers_seen])
            rows.append((name, float(angle_deg), faults.HAND_ANGLE_SIGMA_DEG, "deg"))
    return (Measure(*row, phase) for row in rows)


def _path_measures(attempt: Attempt, span: slice) -> list[tuple[str, float, float, str]]:
    """Each one's uncertainty is how much it changes when the path is given its own jitter once more."""
    palm_m = attempt.kinematics.hand_m[:, PALM].mean(axis=1)
    near = slice(max(span.start - 5, 0), span.stop + 5)
    palm_m, span = palm_m[near], slice(span.start - near.start, span.stop - near.start)
    jitter_m = max(float(np.median(lengths(palm_m - smoothed(palm_m, 5))[span])), _MIN_JITTER_M)
    moved = float(lengths(palm_m[span] - palm_m[span.start]).max()) > _MIN_TRAVEL_M

    def measure(path_m: Floats) -> list[float]:
        speed = speeds(path_m, RATE_HZ)[span]
        straight_m = max(length(path_m[span][-1] - path_m[span.start]), _MIN_TRAVEL_M)
        shape = (
            [sparc(speed, RATE_HZ), ldlj(speed, RATE_HZ), speed.sum() / RATE_HZ / straight_m] if moved else []
        )
        return [speed.max(), movement_units(speeds(path_m, RATE_HZ, UNIT_SMOOTHING)[span], RATE_HZ), *shape]

    values = np.array(measure(palm_m))
    noise_m = np.random.default_rng(0).normal(0, jitter_m, (_DRAWS, *palm_m.shape))
    sigmas = np.sqrt(np.mean([(measure(palm_m + draw_m) - values) ** 2 for draw_m in noise_m], axis=0))
    sigmas[0] = np.hypot(sigmas[0], values[0] * (0.04 if attempt.has_depth(near) else 0.25))
    sigmas[1] = max(sigmas[1], 0.5)
    names = [
        ("peak_hand_speed", "m/s"),
        ("movement_units", "count"),
        ("sparc", "1"),
        ("ldlj", "1"),
        ("path_ratio", "1"),
    ]
    return [
        (name, float(v), float(s), unit) for (name, unit), v, s in zip(names, values, sigmas, strict=False)
    ]


def _angle_measures(attempt: Attempt, span: slice) -> list[tuple[str, float, float, str]]:
    kinematics = attempt.kinematics
    elbow_deg, raise_deg = (
        smoothed(x, 9)[span] for x in (kinematics.elbow_flexion_deg, kinematics.arm_raise_deg)
    )
    rows = [
        ("trunk_lean", held_peak(kinematics.trunk_lean_deg[span]), 2.0, "deg"),
        ("shoulder_elevation", held_peak(kinematics.shoulder_elevation_m[span]), faults.HIKE_SIGMA_M, "m"),
        ("shoulder_abduction", held_peak(kinematics.abduction_deg[span]), faults.ABDUCTION_SIGMA_DEG, "deg"),
        ("elbow_range", float(np.ptp(elbow_deg)), faults.ELBOW_SIGMA_DEG, "deg"),
    ]
    if len(elbow_deg) >= _MIN_FRAMES and min(np.ptp(elbow_deg), np.ptp(raise_deg)) > faults.ELBOW_SIGMA_DEG:
        correlation = float(np.corrcoef(raise_deg, -elbow_deg)[0, 1])
        # The body is looked at ten times a second, so a third of the frames are independent.
        sigma = max((1 - correlation**2) / (len(elbow_deg) / 3 - 1) ** 0.5, 0.02)
        rows.append(("interjoint_coordination", correlation, sigma, "1"))
    return rows
