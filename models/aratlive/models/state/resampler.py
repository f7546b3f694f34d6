"""Puts frames that come at any times onto a steady 30 Hz, and filters them causally."""

import math

import numpy as np

from aratlive.models.arrays import Floats
from aratlive.models.protocol.items import TRIAL_LIMIT_S
from aratlive.models.state.object_path import revise_object_path
from aratlive.models.state.record import RATE_HZ, SMOOTHED, Motion, frames

_MAX_GAP_S = 0.25  # what falls in a longer gap between frames counts as not seen
_TOLERANCE_S = 0.002  # containers round timestamps to the millisecond
# One-euro filter: the cut-off rises with speed, so rest is steady and fast movement barely lags.
_REST_CUTOFF_HZ, _CUTOFF_HZ_PER_M_S, _SPEED_CUTOFF_HZ = 3.0, 25.0, 3.0


def _gain(cutoff_hz: Floats | float) -> Floats | float:
    return 1 / (1 + RATE_HZ / (2 * math.pi * cutoff_hz))


class Resampler:
    def __init__(self) -> None:
        self._all = Motion.blank(frames(TRIAL_LIMIT_S) + 1)
        self._count = 0
        self._previous: tuple[float, Motion] | None = None
        self._rate = Motion.blank().values

    @property
    def motion(self) -> Motion:
        """Frame i is at i / 30 s after the first frame pushed."""
        return self._all[: self._count]

    def push(self, time_s: float, frame: Motion) -> int | None:
        """Gives the first of the earlier frames that this one has caused to be rewritten, if any."""
        before_s, before = self._previous or (time_s - 1, frame)
        revised = revise_object_path(self.motion, frame)
        if revised is not None:
            before = Motion(self.motion.values[-1].copy())
        while (grid_s := self._count / RATE_HZ) <= time_s + _TOLERANCE_S and self._count < len(self._all):
            share = min((grid_s - before_s) / (time_s - before_s), 1.0)
            nearest = frame if share >= 0.5 else before
            row = Motion(
                np.where(SMOOTHED, before.values + share * (frame.values - before.values), nearest.values)
            )
            if time_s - before_s > _MAX_GAP_S and time_s - grid_s > _TOLERANCE_S:
                row.body_seen = row.arm_seen = row.hand_seen = row.object_seen = row.object_at_home = 0
            self._all.values[self._count] = self._filtered(row.values)
            self._count += 1
        self._previous = time_s, frame
        return revised

    def _filtered(self, row: Floats) -> Floats:
        last = self._all.values[self._count - 1]
        if self._count == 0 or not (Motion(last).body_seen or Motion(last).arm_seen):
            return row
        self._rate = self._rate + _gain(_SPEED_CUTOFF_HZ) * ((row - last) * RATE_HZ - self._rate)
        gain = _gain(_REST_CUTOFF_HZ + _CUTOFF_HZ_PER_M_S * np.abs(self._rate))
        return np.where(SMOOTHED, last + gain * (row - last), row)
