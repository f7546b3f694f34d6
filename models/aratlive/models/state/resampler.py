"""Puts frames that come at any times onto a steady 30 Hz, and filters them causally."""

import math

from aratlive.models.compiling import Buffer1, compiled, helper
from aratlive.models.state.object_path import revise_object_path
from aratlive.models.state.record import MOST_FRAMES, RATE_HZ, SMOOTHED, Motion

_MAX_GAP_S = 0.25  # what falls in a longer gap between frames counts as not seen
_TOLERANCE_S = 0.002  # containers round timestamps to the millisecond
# One-euro filter: the cut-off rises with speed, so rest is steady and fast movement barely lags.
_REST_CUTOFF_HZ, _CUTOFF_HZ_PER_M_S, _SPEED_CUTOFF_HZ = 3.0, 25.0, 3.0


@helper
def _gain(cutoff_hz: float) -> float:
    return 1 / (1 + RATE_HZ / (2 * math.pi * cutoff_hz))


@compiled
def _interpolate(before: Buffer1, after: Buffer1, share: float, row: Buffer1) -> None:
    for column in range(len(row)):
        if SMOOTHED[column]:
            row[column] = before[column] + share * (after[column] - before[column])
        else:
            row[column] = after[column] if share >= 0.5 else before[column]


@compiled
def _filter(last: Buffer1, row: Buffer1, rates: Buffer1) -> None:
    for column in range(len(row)):
        if SMOOTHED[column]:
            step = row[column] - last[column]
            rates[column] += _gain(_SPEED_CUTOFF_HZ) * (step * RATE_HZ - rates[column])
            cutoff_hz = _REST_CUTOFF_HZ + _CUTOFF_HZ_PER_M_S * abs(rates[column])
            row[column] = last[column] + _gain(cutoff_hz) * step


class Resampler:
    def __init__(self) -> None:
        self._all = Motion.blank(MOST_FRAMES)
        self._count = 0
        self._previous: tuple[float, Motion] | None = None
        self._rate = Motion.blank().values

    @property
    def motion(self) -> Motion:
        """Frame i is at i / 30 s after the trial's start."""
        return self._all[: self._count]

    def hold_until(self, time_s: float) -> None:
        """For a last frame set that came between two looks."""
        if self._previous and 0 < time_s - self._previous[0] < _MAX_GAP_S:
            self.push(time_s, self._previous[1])

    def push(self, time_s: float, frame: Motion) -> int | None:
        """Gives the first of the earlier frames that this one has caused to be rewritten, if any."""
        before_s, before = self._previous or (-_TOLERANCE_S, frame)
        revised = revise_object_path(self.motion, frame)
        if revised is not None:
            before = Motion(self.motion.values[-1].copy())
        while (grid_s := self._count / RATE_HZ) <= time_s + _TOLERANCE_S and self._count < len(self._all):
            share = min((grid_s - before_s) / (time_s - before_s), 1.0)
            row = self._all.values[self._count]
            _interpolate(before.values, frame.values, share, row)
            if time_s - before_s > _MAX_GAP_S and time_s - grid_s > _TOLERANCE_S:
                unseen = Motion(row)
                unseen.body_seen = unseen.arm_seen = unseen.hand_seen = 0
                unseen.object_seen = unseen.object_at_home = 0
            last = Motion(self._all.values[self._count - 1])
            if self._count and (last.body_seen or last.arm_seen):
                _filter(last.values, row, self._rate)
            self._count += 1
        self._previous = time_s, frame
        return revised
