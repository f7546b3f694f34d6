"""What the segmenter sees of each frame. Every feature depends on the past alone."""

import numpy as np

from aratlive.models.arrays import Floats, lengths
from aratlive.models.protocol.items import Item
from aratlive.models.state.record import RATE_HZ, Motion

FEATURE_COUNT = 35
_FAST_FRAMES, _SLOW_FRAMES = 2, 9


def _rate(values: Floats, span: int) -> Floats:
    earlier = values[np.maximum(np.arange(len(values)) - span, 0)]
    return (values - earlier) * (RATE_HZ / span)


def _squash(values: Floats, scale: float) -> Floats:
    """Linear below `scale` and logarithmic above, so that a slow patient's signal is not lost."""
    return np.asarray(np.arcsinh(values / scale) / 2)


def frame_features(item: Item, motion: Motion) -> Floats:
    return FeatureStream(item).push(motion)


class FeatureStream:
    """Keeps the extremes so far, so that a step reads only the newest frames."""

    def __init__(self, item: Item) -> None:
        self._item, self._known = item, 0
        self._peaks: Floats = np.full(4, -np.inf)

    def push(self, motion: Motion) -> Floats:
        """`motion` is the whole movement so far. Gives the features of the frames that are new."""
        context = min(self._known, _SLOW_FRAMES)
        recent, self._known = motion[self._known - context :], len(motion)
        goal_gap = recent.object_gap_m if self._item.has_object else recent.target_gap_m
        signals = [recent.palm_m[:, 2], lengths(recent.palm_m), -goal_gap, recent.object_m[:, 2]]
        peaks = np.maximum(np.maximum.accumulate(np.column_stack(signals)), self._peaks)
        self._peaks = peaks[-1]
        return _features(self._item, recent, goal_gap, peaks)[context:]


def _features(item: Item, motion: Motion, goal_gap: Floats, peaks: Floats) -> Floats:
    palm, lifted = motion.palm_m, motion.object_m
    travel, (highest, farthest, least_gap, highest_lift) = lengths(palm), peaks.T * [[1], [1], [-1], [1]]
    columns = [
        np.full(len(motion), float(item.has_object)),
        np.full(len(motion), 10 * item.object_size_m),
        np.full(len(motion), float(item.goal.rise_m is not None)),
        np.full(len(motion), float(item.object_is_put_back)),
        _squash(palm[:, 0], 0.08),
        _squash(lifted[:, 0], 0.05),
        _squash(highest - palm[:, 2], 0.02),
        motion.arm_seen,
        motion.hand_seen,
        motion.depth_known,
        motion.object_known,
        motion.object_seen,
        motion.object_at_home,
        _squash(palm[:, 2], 0.04),
        _squash(travel, 0.03),
        _squash(farthest - travel, 0.03),
        _squash(goal_gap, 0.03),
        _squash(goal_gap - least_gap, 0.03),
        _squash(lifted[:, 2], 0.03),
        _squash(lengths(lifted), 0.03),
        _squash(highest_lift, 0.05),
        10 * motion.aperture_m,
        _squash(lengths(_rate(lifted, _FAST_FRAMES)), 0.06),
        _squash(_rate(lifted[:, 2], _SLOW_FRAMES), 0.04),
        _squash(_rate(palm[:, 0], _SLOW_FRAMES), 0.04),
    ]
    for span, scale in ((_FAST_FRAMES, 0.06), (_SLOW_FRAMES, 0.03)):
        velocity = _rate(palm, span)
        signals = [
            lengths(velocity),
            velocity[:, 2],
            *(_rate(x, span) for x in (travel, goal_gap, motion.aperture_m)),
        ]
        columns += [_squash(signal, scale) for signal in signals]
    return np.stack(columns, axis=1).astype(np.float32)
