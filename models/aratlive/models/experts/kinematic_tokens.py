"""The hand-crafted tokens: for each phase, one from each kinematic source."""

import numpy as np

from aratlive.models.arrays import Floats, lengths
from aratlive.models.phases.segments import Segment
from aratlive.models.protocol import limits
from aratlive.models.protocol.items import Target
from aratlive.models.rules import technique
from aratlive.models.rules.attempts import Attempt, held_peak
from aratlive.models.rules.faults import roughness
from aratlive.models.state.record import RATE_HZ, Motion

KINEMATIC_WIDTHS = {"arm": 16, "hand": 8, "posture": 8, "trunk": 4, "goal": 12}
_AFTERMATH_FRAMES = 5  # as much as has arrived when a phase is first scored


def with_aftermath(attempt: Attempt, segment: Segment) -> Motion:
    span = attempt.local(segment)
    return attempt.motion[span.start : span.stop + _AFTERMATH_FRAMES]


def kinematic_tokens(attempt: Attempt, segment: Segment) -> dict[str, Floats]:
    """A source that was mostly out of sight during the phase is left out."""
    item, span = attempt.item, attempt.local(segment)
    during, after = attempt.motion[span], with_aftermath(attempt, segment)
    tokens = {}
    if during.arm_seen.mean() > 0.5:
        duration_s = len(during) / RATE_HZ
        timing = [
            item.has_object,
            item.target is Target.GLASS,
            min(roughness(attempt, segment).value / limits.ROUGH_UNITS, 3),
            np.log(duration_s),
            min(duration_s / limits.slow_phase_s(item, segment.phase), 2),
            min((span.stop - attempt.active.start) / RATE_HZ / attempt.time_limit_s, 2),
            any(s.start == segment.stop and s.phase > segment.phase for s in attempt.segments),
            segment.occurrence > 1,
        ]
        tokens["arm"] = [*timing, *_arm_path(after)]
    if during.hand_seen.mean() > 0.5:
        aperture = 10 * after.aperture_m[after.hand_seen > 0]
        tokens["hand"] = [aperture.max(), aperture.min(), aperture[-1] - aperture[0], 10 * item.object_size_m]
        tokens["hand"] += [
            aperture.max() - aperture[-1],
            aperture.max() - aperture[0],
            technique.right_grasp(attempt) if item.has_object else technique.palm_touched(attempt),
            technique.right_finger(attempt) if item.finger else 1,
        ]
    if attempt.has_depth(span):
        angles = attempt.kinematics
        angles_deg = [
            held_peak(angles.abduction_deg[span]) - limits.ABDUCTION_DEG.get(item.target, 90),
            angles.elbow_flexion_deg[span].min() - 90,
            angles.elbow_flexion_deg[span][-1] - angles.elbow_flexion_deg[span][0],
            np.median(angles.forearm_rotation_deg[span]) - limits.least_rotation_deg(item),
            np.median(angles.wrist_flexion_deg[span]) * item.has_object,
        ]
        tokens["posture"] = [
            *np.clip(np.array(angles_deg) / 30, -3, 3),
            min(5 * angles.other_hand_gap_m[span].min(), 1),
            np.clip(25 * held_peak(angles.shoulder_elevation_m[span]), -1, 3),
            min(held_peak(angles.arm_raise_deg[span]) / 60, 2.5),
        ]
    trunk = attempt.trunk(span)
    if trunk.sigma < 0.1:
        head_m = 0 if item.has_object else np.median(during.head_drop_m)
        so_far_m = attempt.trunk(slice(span.stop)).value
        tokens["trunk"] = [min(10 * value_m, 2.5) for value_m in (trunk.value, trunk.sigma, so_far_m, head_m)]
    if after.object_seen.any() if item.has_object else during.arm_seen.any():
        gap_m = np.minimum(after.object_gap_m if item.has_object else after.target_gap_m, 0.3)
        sigma_m = np.minimum(after.object_height_sigma_m if item.has_object else after.target_sigma_m, 0.1)
        height_m = after.object_m[:, 2]
        tokens["goal"] = [
            *(10 * np.array([gap_m.min(), gap_m[-1], gap_m[-1] - gap_m[0], sigma_m[-1]])),
            *(4 * np.array([height_m.max(), height_m[-1]])),
            np.arcsinh(height_m[-1] / 0.02) / 2,
            np.log(np.quantile(gap_m, 0.1) / 0.04 + 0.2),
            after.object_seen.mean(),
            4 * after.object_m[-1, 0],
            item.target is Target.SHELF,
            after.object_at_home[-1],
        ]
    return {source: np.array(values, np.float32) for source, values in tokens.items()}


def _arm_path(motion: Motion) -> list[float]:
    steps_m = lengths(np.diff(motion.palm_m, axis=0, prepend=motion.palm_m[:1]))
    shift_m = motion.palm_m[-1] - motion.palm_m[0]
    return [
        np.log1p(steps_m.max() * RATE_HZ),
        np.log1p(steps_m.mean() * RATE_HZ),
        np.log1p(4 * steps_m.sum()),
        np.log((steps_m.sum() + 0.05) / (lengths(shift_m) + 0.05)),
        3 * shift_m[2],
        3 * motion.palm_m[:, 2].max(),
        motion.arm_seen.mean(),
        motion.depth_known.mean(),
    ]
