"""Joint angles and hand shape over time, from the recorded joints. They need depth to mean anything."""

from functools import cached_property

import numpy as np

from aratlive.models.arrays import Floats, lengths, unit
from aratlive.models.perception.landmarks import PALM
from aratlive.models.state.record import BODY_JOINTS, JOINTS, Motion, frames

UP = np.array([0.0, 0.0, 1.0])
_BASELINE_FRAMES = frames(0.35)


def _dot(a: Floats, b: Floats) -> Floats:
    return np.asarray((a * b).sum(axis=-1))


def angle_deg(a: Floats, b: Floats) -> Floats:
    return np.asarray(np.degrees(np.arccos(_dot(unit(a), unit(b)).clip(-1, 1))))


class Kinematics:
    """Series with one value for each frame. Changes count from the first frames in which there was depth."""

    def __init__(self, motion: Motion) -> None:
        self._joints_m = motion.joints_m
        self.hand_m = self._joints_m[:, len(BODY_JOINTS) :]
        first = int(motion.body_depth_known.argmax())
        self._baseline = slice(first, first + _BASELINE_FRAMES)

    def joint_m(self, name: str) -> Floats:
        return self._joints_m[:, JOINTS.index(name)]

    def _change(self, series: Floats) -> Floats:
        return np.asarray(series - np.median(series[self._baseline], axis=0))

    @cached_property
    def _shoulder_line_m(self) -> Floats:
        return self.joint_m("shoulder") - self.joint_m("other_shoulder")

    @cached_property
    def _spine_m(self) -> Floats:
        """The hips stay on the seat, and are often hidden, so their first position is kept."""
        shoulders_m = (self.joint_m("shoulder") + self.joint_m("other_shoulder")) / 2
        return np.asarray(
            self._change(shoulders_m) + UP * np.median(lengths(shoulders_m - self.joint_m("hips")))
        )

    @cached_property
    def trunk_lean_deg(self) -> Floats:
        return angle_deg(self._spine_m, UP)

    @cached_property
    def shoulder_elevation_m(self) -> Floats:
        """The tested shoulder's rise over the other."""
        return self._change(self._shoulder_line_m[:, 2])

    @cached_property
    def head_bend_deg(self) -> Floats:
        """Forward and down, on the trunk."""
        return self._change(angle_deg(self.joint_m("nose") - self.joint_m("head"), self._spine_m))

    @cached_property
    def _upper_arm_m(self) -> Floats:
        return self.joint_m("elbow") - self.joint_m("shoulder")

    @cached_property
    def _forearm_m(self) -> Floats:
        return self.joint_m("wrist") - self.joint_m("elbow")

    @cached_property
    def abduction_deg(self) -> Floats:
        """The upper arm's angle out of the trunk's sagittal plane."""
        spine = unit(self._spine_m)
        return 90 - angle_deg(
            self._upper_arm_m, self._shoulder_line_m - _dot(self._shoulder_line_m, spine)[:, None] * spine
        )

    @cached_property
    def arm_raise_deg(self) -> Floats:
        return angle_deg(self._upper_arm_m, -self._spine_m)

    @cached_property
    def elbow_flexion_deg(self) -> Floats:
        """0 is straight."""
        return angle_deg(self._upper_arm_m, self._forearm_m)

    @cached_property
    def _knuckles_m(self) -> Floats:
        return self.hand_m[:, 5] - self.hand_m[:, 17]

    @cached_property
    def palm_normal(self) -> Floats:
        """Out of the palm. These axes are a mirror image of a right hand's world."""
        return unit(np.cross(self.hand_m[:, 9] - self.hand_m[:, 0], self._knuckles_m))

    @cached_property
    def forearm_rotation_deg(self) -> Floats:
        """The slope of the line of knuckles: 0 with the palm down and 90 with the thumb up."""
        return 90 - angle_deg(self._knuckles_m, UP)

    @cached_property
    def wrist_flexion_deg(self) -> Floats:
        return angle_deg(self._forearm_m, self.palm_normal) - 90

    def held_tilt_deg(self, span: slice) -> Floats:
        """Of something in the hand, which stood upright as the span began."""
        across, normal = unit(self._knuckles_m[span]), self.palm_normal[span]
        axes = np.stack([across, normal, np.cross(across, normal)], axis=1)
        return angle_deg(axes @ UP, np.median(axes[: _BASELINE_FRAMES // 2] @ UP, axis=0))

    @cached_property
    def palm_to_head_deg(self) -> Floats:
        return angle_deg(self.palm_normal, self.joint_m("head") - self.hand_m[:, PALM].mean(axis=1))

    @cached_property
    def other_hand_gap_m(self) -> Floats:
        """From the other hand to the tested forearm."""
        offset_m, forearm = self.joint_m("other_hand") - self.joint_m("elbow"), unit(self._forearm_m)
        return lengths(
            offset_m - _dot(offset_m, forearm).clip(0, lengths(self._forearm_m))[:, None] * forearm
        )
