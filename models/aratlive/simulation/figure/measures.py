"""What the figure did, frame by frame, measured from its landmarks and the object."""

from functools import cached_property

import numpy as np

from aratlive.models.arrays import Floats, Mask, length, lengths, unit
from aratlive.models.state.smoothness import ldlj, sparc, speeds
from aratlive.simulation.figure import hand
from aratlive.simulation.figure.animation import Motion
from aratlive.simulation.figure.rotations import MIRROR, X, Z, angle_deg, dot, inverse
from aratlive.simulation.figure.timeline import RATE_HZ

_UNIT_RISE_M_S, _UNIT_SPACING_S = 0.02, 0.15
_AT_REST_M, _ONSET_M_S, _REST_FRAMES = 0.02, 0.02, 12


class Kinematics:
    def __init__(self, motion: Motion) -> None:
        self.motion, self.body = motion, motion.trunk.body
        self.shoulder_m, self.elbow_m, self.wrist_m = motion.arm.joints_m.swapaxes(0, 1)
        joints_m, frames = hand.pose_fingers(self.body, motion.arm.shape_deg)
        self.hand_m = motion.arm.to_world_m(joints_m)
        self.skin_m = motion.arm.to_world_m(hand.skin_points_m(self.body, joints_m, frames))
        self.other_hand_m = motion.other_arm.hand_joints_m(self.body) * MIRROR
        self.frames = len(self.wrist_m)

    @cached_property
    def palm_m(self) -> Floats:
        palm_m: Floats = self.hand_m[:, [0, 5, 9, 13, 17]].mean(axis=1)
        return palm_m

    @cached_property
    def speed_m_s(self) -> Floats:
        return lengths(np.gradient(self.palm_m, axis=0)) * RATE_HZ

    @cached_property
    def shoulders_shift_m(self) -> Floats:
        middle_m: Floats = (self.shoulder_m + self.motion.other_arm.joints_m[:, 0] * MIRROR) / 2
        shift_m: Floats = middle_m - middle_m[0]
        return shift_m

    @cached_property
    def trunk_travel_m(self) -> Floats:
        return lengths(self.shoulders_shift_m)

    @cached_property
    def lean_deg(self) -> Floats:
        spine = self.motion.trunk.chest[..., Z]
        return angle_deg(spine, spine[0])

    @cached_property
    def hike_m(self) -> Floats:
        """The tested shoulder's rise over the other, along the trunk."""
        across_m = self.shoulder_m - self.motion.other_arm.joints_m[:, 0] * MIRROR
        return dot(across_m, self.motion.trunk.chest[..., Z])

    @cached_property
    def abduction_deg(self) -> Floats:
        """The upper arm's angle out of the trunk's sagittal plane."""
        return 90 - angle_deg(self.elbow_m - self.shoulder_m, self.motion.trunk.chest[..., X])

    @cached_property
    def elbow_flexion_deg(self) -> Floats:
        return angle_deg(self.elbow_m - self.shoulder_m, self.wrist_m - self.elbow_m)

    @cached_property
    def wrist_flexion_deg(self) -> Floats:
        return 90 - angle_deg(self.wrist_m - self.elbow_m, self.motion.arm.hand[..., Z])

    @cached_property
    def palm_roll_deg(self) -> Floats:
        """The slope of the line of knuckles: 0 with the palm down and 90 with the thumb up."""
        return 90 - angle_deg(self.hand_m[:, 5] - self.hand_m[:, 17], np.eye(3)[Z])

    @cached_property
    def head_bend_deg(self) -> Floats:
        crown = (inverse(self.motion.trunk.chest) @ self.motion.trunk.head)[..., Z]
        return angle_deg(crown, crown[0])

    @cached_property
    def other_hand_on_arm(self) -> Mask:
        palm_m, forearm_m = self.other_hand_m[:, 9] - self.elbow_m, self.wrist_m - self.elbow_m
        along_m = np.clip(dot(palm_m, unit(forearm_m)), 0, self.body.forearm_m)
        return lengths(palm_m - along_m[:, None] * unit(forearm_m)) < 0.075

    @cached_property
    def outings(self) -> list[tuple[int, int]]:
        """The onset and the end of each spell away from rest. The clock restarts after a rest of 0.4 s."""
        distances_m = lengths(self.palm_m - self.palm_m[0])
        is_resting = (distances_m < _AT_REST_M) & (self.speed_m_s < _ONSET_M_S)
        has_rested = np.convolve(is_resting, np.ones(_REST_FRAMES))[: self.frames] >= _REST_FRAMES
        outings, start = [], 0
        while (away := first(distances_m > _AT_REST_M, start)) is not None:
            last_rest = int(np.flatnonzero(has_rested[:away]).max(initial=start))
            onset = first(self.speed_m_s > _ONSET_M_S, last_rest, away + 1) or away
            start = first(has_rested, away) or self.frames
            outings.append((onset, start))
        return outings

    @cached_property
    def is_supported(self) -> Mask:
        return np.asarray(self.motion.support > 0.9)

    @cached_property
    def palm_direction(self) -> Floats:
        return -self.motion.arm.hand[..., Z]

    def aperture_m(self, finger: int) -> Floats:
        return lengths(self.hand_m[:, 4] - self.hand_m[:, 4 + 4 * finger])

    def movement_units(self, start: int, end: int) -> int:
        """Speed peaks that rise 20 mm/s from the trough before, at least 150 ms apart."""
        speeds = self.speed_m_s[max(start - 1, 0) : end + 1].tolist()
        count, trough, last_peak = 0, speeds[0], -RATE_HZ
        for index in range(1, len(speeds) - 1):
            trough = min(trough, speeds[index])
            is_peak = speeds[index - 1] < speeds[index] >= speeds[index + 1]
            if (
                is_peak
                and speeds[index] - trough > _UNIT_RISE_M_S
                and index - last_peak >= _UNIT_SPACING_S * RATE_HZ
            ):
                count, trough, last_peak = count + 1, speeds[index], index
        return count

    def summary(self, start: int, end: int) -> dict[str, float]:
        span = slice(start, max(end, start + 1))
        return {
            "trunk_travel_m": float(self.trunk_travel_m[span].max()),
            "trunk_lean_deg": float(self.lean_deg[span].max()),
            "shoulder_hike_m": float(self.hike_m[span].max()),
            "abduction_deg": float(self.abduction_deg[span].max()),
            "least_elbow_flexion_deg": float(self.elbow_flexion_deg[span].min()),
            "elbow_range_deg": float(np.ptp(self.elbow_flexion_deg[span])),
            "wrist_flexion_deg": float(self.wrist_flexion_deg[span].max()),
            "head_bend_deg": float(self.head_bend_deg[span].max()),
            "peak_speed_m_s": float(self.speed_m_s[span].max()),
            "path_m": float(self.speed_m_s[span].sum() / RATE_HZ),
            "peak_aperture_m": float(self.aperture_m(hand.INDEX)[span].max()),
            "movement_units": self.movement_units(start, end),
        }

    def product_measures(self, start: int, end: int) -> dict[str, float]:
        """The true value of each measure of the movement that a result gives, under the result's name."""
        span, own = slice(start, max(end, start + 2)), self.summary(start, end)
        speed_m_s = speeds(self.palm_m, RATE_HZ)[span]
        spine = self.motion.trunk.chest[..., Z]
        raise_deg = angle_deg(self.elbow_m - self.shoulder_m, -spine)[span]
        straight_m = length(self.palm_m[span][-1] - self.palm_m[start])
        measures = {
            "trunk_displacement": own["trunk_travel_m"],
            "trunk_lean": own["trunk_lean_deg"],
            "shoulder_elevation": own["shoulder_hike_m"],
            "shoulder_abduction": own["abduction_deg"],
            "elbow_range": own["elbow_range_deg"],
            "elbow_flexion": own["least_elbow_flexion_deg"],
            "peak_aperture": own["peak_aperture_m"],
            "movement_units": own["movement_units"],
            "head_bend": own["head_bend_deg"],
            "peak_hand_speed": speed_m_s.max(),
            "path_ratio": own["path_m"] / max(straight_m, 1e-3),
            "forearm_rotation": np.median(self.palm_roll_deg[span]),
            "wrist_flexion": np.median(self.wrist_flexion_deg[span]),
        }
        if len(speed_m_s) > 2 and speed_m_s.max() > _ONSET_M_S:
            measures["sparc"], measures["ldlj"] = sparc(speed_m_s, RATE_HZ), ldlj(speed_m_s, RATE_HZ)
            measures["interjoint_coordination"] = np.corrcoef(raise_deg, -self.elbow_flexion_deg[span])[0, 1]
        return {name: float(value) for name, value in measures.items()}


def first(mask: Mask, start: int = 0, end: int | None = None) -> int | None:
    found = np.flatnonzero(mask[start:end])
    return start + int(found[0]) if len(found) else None


def end_of_approach(distances_m: Floats, start: int, end: int) -> int:
    """The frame after the last one within 1 cm of the closest: where an attempt turns into the way back."""
    part_m = distances_m[start : max(end, start + 1)]
    return start + int(np.flatnonzero(part_m < part_m.min() + 0.01)[-1]) + 1
