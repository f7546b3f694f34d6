"""Where the tested hand has just been, so that a view does not leap to another hand."""

from collections import deque

import numpy as np

from aratlive.models.arrays import Floats, length
from aratlive.models.geometry.camera import Camera
from aratlive.models.perception.landmarks import MID_PALM, Hand
from aratlive.models.perception.pose import Pose

_SLACK_M, _WITHOUT_DEPTH_M, _SWERVE_M_S = 0.06, 0.15, 1.0
_MEMORY = 4  # looks, over which its speed is taken
_LONGEST_LEAD_S = 0.11


class HandTrail:
    """One trial's state. It begins once the hand has been placed in depth."""

    def __init__(self) -> None:
        self._palms_m: deque[tuple[float, Floats]] = deque(maxlen=_MEMORY)
        self._slack_m = _SLACK_M

    @property
    def has_begun(self) -> bool:
        return len(self._palms_m) == _MEMORY

    def note(self, time_s: float, pose: Pose) -> None:
        if pose.hands and (pose.depth_known or self._palms_m):
            self._palms_m.append((time_s, pose.palm_m))
            self._slack_m = _SLACK_M if pose.depth_known else _WITHOUT_DEPTH_M

    def expected_step_m(self, time_s: float) -> Floats:
        """From where it last was, if it keeps its speed."""
        if len(self._palms_m) < 2 or time_s - self._palms_m[-1][0] > _LONGEST_LEAD_S:
            return np.zeros(3)
        (before_s, before_m), (last_s, last_m) = self._palms_m[-2], self._palms_m[-1]
        return (last_m - before_m) * (time_s - last_s) / (last_s - before_s)

    def could_be(self, time_s: float, camera: Camera, hand: Hand) -> bool:
        if not self.has_begun:
            return True
        (first_s, first_m), (last_s, last_m) = self._palms_m[0], self._palms_m[-1]
        speed_m_s = length(last_m - first_m) / (last_s - first_s)
        jump_px = length((MID_PALM @ hand.points_px) - camera.project(last_m[None])[0])
        most_m = self._slack_m + (speed_m_s + _SWERVE_M_S) * (time_s - last_s)
        return bool(jump_px < most_m * camera.px_per_m(last_m))
