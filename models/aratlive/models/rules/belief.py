"""Measured quantities with their uncertainty, and distributions over the four scores."""

import math
from dataclasses import dataclass

import numpy as np

from aratlive.models.arrays import Floats
from aratlive.models.protocol.vocabulary import SCORES
from aratlive.models.state.record import RATE_HZ

MIN_SEEN_SHARE, _MAX_BLIND_S = 0.7, 0.7
UNIFORM = np.full(SCORES, 1 / SCORES)


@dataclass(frozen=True)
class Reading:
    value: float
    sigma: float

    def above(self, threshold: float) -> float:
        """The probability that the true value is above the threshold."""
        return 0.5 * math.erfc((threshold - self.value) / (self.sigma * math.sqrt(2)))

    def below(self, threshold: float) -> float:
        return 1 - self.above(threshold)


def sustained(values: Floats, count: int) -> Floats:
    """At each frame, the lowest of the last `count` values, so that a brief glitch is no peak."""
    lowest = values.copy()
    for lag in range(1, count):
        np.minimum(lowest[lag:], values[:-lag], out=lowest[lag:])
    lowest[: count - 1] = values.min()
    return lowest


def poorly_seen(seen: Floats) -> bool:
    """For too little of the time, or with too long a gap."""
    longest_gap_s = float(np.diff(np.flatnonzero(np.concatenate([[1], seen, [1]]))).max() - 1) / RATE_HZ
    return bool(seen.mean() < MIN_SEEN_SHARE or longest_gap_s > _MAX_BLIND_S)


def ladder(begun: float, finished: float, flawless: float) -> Floats:
    """Scores 0 to 3, from the chance of each step given the one before."""
    reached = np.cumprod([1.0, begun, finished, flawless, 0.0])
    return -np.diff(reached)
