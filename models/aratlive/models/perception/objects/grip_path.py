"""Where the hand has stopped, since that is where it may have taken something."""

import math
from collections import deque
from enum import IntEnum

from aratlive.models.arrays import Floats, length
from aratlive.models.perception.pose import Pose

_SETTLING_S = 0.35  # until then, a better sight of the hand moves its estimate more than it moves itself
_STIRRED_M, _SET_OUT_M = 0.015, 0.04
_SPEED_SPAN_S = 0.12
_SLOW_M_S, _STOPPED_M_S = 0.3, 0.12  # a hand that passes faster than the first takes nothing
_SAME_LEVEL_M, _RISEN_M = 0.03, 0.05
_SHORTEST_REACH_M = 0.08
_DWELL_S, _LONG_DWELL_S = 0.15, 0.4


class Pace(IntEnum):
    """Of a hand that has left its resting place. One that has not is taken to be passing."""

    PASSING = 0
    SLOW = 1
    STOPPED = 2


class GripPath:
    """One trial's state."""

    def __init__(self) -> None:
        self.start_m: Floats | None = None  # None if the hand was out of sight when the trial began
        self.has_stirred = self._has_set_out = False
        self.is_at_start = True
        self.pace = Pace.PASSING
        self.slow_places_m: list[Floats] = []  # one for each frame, so that a long stop counts for more
        self.stop_m: Floats | None = None  # the likeliest place of an object that has not moved
        self._origin_m: Floats | None = None
        self._recent: deque[tuple[float, Floats, Floats]] = deque(maxlen=8)
        self._speeds_m_s = (0.0, 0.0)
        self._first_palm_m: Floats | None = None
        self._stopped_s = self._moved_s = 0.0
        self._has_passed_stop = False

    def step(self, time_s: float, pose: Pose, stop_is_hidden: bool) -> None:
        grip_m = pose.grip_m
        if self._origin_m is None or (time_s < _SETTLING_S and pose.depth_known):
            self._origin_m, self._first_palm_m = grip_m, pose.palm_m
            self.has_stirred = self._has_set_out = False
            self.start_m = grip_m if time_s < _SETTLING_S else None
        from_start_m = math.inf if self.start_m is None else length(grip_m - self.start_m)
        # One view misses a hand that sets out towards it, so there only the first moments are the start.
        can_tell = pose.depth_known or time_s < _SETTLING_S
        self.is_at_start = can_tell and from_start_m < _STIRRED_M / 2 and not self.has_stirred
        self.has_stirred |= from_start_m > _STIRRED_M
        self._has_set_out |= from_start_m > _SET_OUT_M
        earlier = [entry for entry in self._recent if entry[0] <= time_s - _SPEED_SPAN_S]
        self._recent.append((time_s, grip_m, pose.palm_m))
        self.pace = Pace.PASSING
        if not earlier or not self._has_set_out:
            self._moved_s = time_s
            return
        # The fingers close while the palm is still, and the palm turns while the fingers are.
        earlier_s, earlier_grip_m, earlier_palm_m = earlier[-1]
        travel_m = min(length(grip_m - earlier_grip_m), length(pose.palm_m - earlier_palm_m))
        speed_m_s = travel_m / (time_s - earlier_s)
        if speed_m_s < _SLOW_M_S:
            # A brisk grasp never quite stops, so the slowest moment counts as well.
            was_slowest = self._speeds_m_s[0] > self._speeds_m_s[1] < speed_m_s
            self.pace = Pace.STOPPED if speed_m_s < _STOPPED_M_S or was_slowest else Pace.SLOW
        self._speeds_m_s = self._speeds_m_s[1], speed_m_s
        if speed_m_s >= _STOPPED_M_S:
            self._moved_s = time_s
        # Several views see the hand's shadow and its empty resting place leave too. But they also show every
        # stop, so there nothing is taken without one, which must last if the hand has hardly set out.
        is_a_hitch = from_start_m < _SHORTEST_REACH_M and time_s - self._moved_s < _DWELL_S
        if pose.depth_known and (self.pace is Pace.SLOW or is_a_hitch):
            self.pace = Pace.PASSING
        if self.pace >= Pace.SLOW:
            self.slow_places_m.append(grip_m)
        if self.stop_m is not None and length(self.stop_m - self._origin_m) > _SHORTEST_REACH_M:
            rise_m = float((grip_m - self.stop_m) @ pose.axes.up)
            self._has_passed_stop |= rise_m > _RISEN_M and self._stopped_s >= _DWELL_S
            # What stood at a long stop, and is hidden as the hand goes on, may be in the hand.
            self._has_passed_stop |= stop_is_hidden and self._stopped_s >= _LONG_DWELL_S
        if self.pace is Pace.STOPPED and pose.arm_seen and not self._has_passed_stop:
            self._note_stop(grip_m, self._origin_m, time_s - self._recent[-2][0], pose)

    def _note_stop(self, grip_m: Floats, origin_m: Floats, elapsed_s: float, pose: Pose) -> None:
        """A hesitant reach stops several times. The object is at the last, which is further on or lower."""
        assert self._first_palm_m is not None
        if min(length(grip_m - origin_m), length(pose.palm_m - self._first_palm_m)) < _SET_OUT_M:
            return
        if self.stop_m is not None:
            rise_m = float((grip_m - self.stop_m) @ pose.axes.up)
            further_m = length(grip_m - origin_m) - length(self.stop_m - origin_m)
            if length(grip_m - self.stop_m) < _SAME_LEVEL_M / 2:
                self._stopped_s += elapsed_s
                return
            # In one view, a reach away from the camera rises too.
            was_a_hitch = self._stopped_s < _DWELL_S and length(self.stop_m - origin_m) < _SHORTEST_REACH_M
            most_rise_m = max(_SAME_LEVEL_M, further_m if was_a_hitch else 0) / 2
            if rise_m > most_rise_m or (further_m < 0 and rise_m > -_SAME_LEVEL_M / 2):
                return
            if further_m < -_SAME_LEVEL_M:
                return
        self.stop_m, self._stopped_s = grip_m, 0.0
