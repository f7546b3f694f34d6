"""Departures from the standard set-up that real recordings have and the scripted patient has not."""

from dataclasses import replace

import numpy as np

from aratlive.models.perception.landmarks import ARMS
from aratlive.models.protocol.vocabulary import Phase, Side
from aratlive.simulation.figure.performance import Performance

_ELSEWHERE_SHARE, _LATE_START_SHARE = 0.3, 0.2


def vary(performance: Performance, rng: np.random.Generator) -> Performance:
    spans = performance.truth.spans
    if spans and spans[0].phase is Phase.IP and rng.random() < _ELSEWHERE_SHARE:
        performance = _from_elsewhere(performance, rng)
    if spans and rng.random() < _LATE_START_SHARE:
        performance = _from_frame(performance, max(spans[0].start + int(rng.integers(-6, 5)), 0))
    return performance


def _from_elsewhere(performance: Performance, rng: np.random.Generator) -> Performance:
    """The hand starts further back, to one side, or in the lap, and its reach makes up the difference."""
    reach, arm = performance.truth.spans[0], ARMS[performance.side]
    outward = 1 if performance.side is Side.RIGHT else -1
    start_m = rng.uniform([-0.15, -0.25, -0.2], [0.1, 0.0, 0.05]) * [outward, 1, 1]
    share = np.clip((np.arange(len(performance.hand_m)) - reach.start) / (reach.end - reach.start + 2), 0, 1)
    offset_m = np.outer(1 - share**2 * (3 - 2 * share), start_m)[:, None]
    pose_m = performance.pose_m.copy()
    pose_m[:, list(arm[2:])] += offset_m
    pose_m[:, [arm.elbow]] += offset_m / 2
    return replace(performance, pose_m=pose_m, hand_m=performance.hand_m + offset_m)


def _from_frame(performance: Performance, first: int) -> Performance:
    """The recording begins as the movement does."""
    return replace(
        performance,
        pose_m=performance.pose_m[first:],
        hand_m=performance.hand_m[first:],
        object_m=None if performance.object_m is None else performance.object_m[first:],
        truth=replace(performance.truth, labels=performance.truth.labels[first:]),
    )
