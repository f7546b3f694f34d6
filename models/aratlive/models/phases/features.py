"""What the segmenter sees of each frame. Every feature depends on the past alone."""

import numpy as np

from aratlive.models.arat.items import Item, Target
from aratlive.models.arrays import Floats, lengths
from aratlive.models.motion.record import RATE_HZ, Motion

FEATURE_COUNT = 35
_FAST_FRAMES, _SLOW_FRAMES = 2, 9


def _rate(values: Floats, span: int) -> Floats:
    earlier = values[np.maximum(np.arange(len(values)) - span, 0)]
    return (values - earlier) * (RATE_HZ / span)


def _squash(values: Floats, scale: float) -> Floats:
    """Linear below `scale` and logarithmic above, so that a slow patient's signal is not lost."""
    return np.asarray(np.arcsinh(values / scale) / 2)


def frame_features(item: Item, motion: Motion) -> Floats:
    palm, lifted = motion.palm_m, motion.object_m
    travel = lengths(palm)
    goal_gap = motion.object_gap_m if item.has_object else motion.target_gap_m
    columns = [
        np.full(len(motion), float(item.has_object)),
        np.full(len(motion), 10 * item.object_size_m),
        np.full(len(motion), float(item.target is Target.SHELF)),
        np.full(len(motion), float(item.target is Target.GLASS)),
        _squash(palm[:, 0], 0.08),
        _squash(lifted[:, 0], 0.05),
        _squash(np.maximum.accumulate(palm[:, 2]) - palm[:, 2], 0.02),
        motion.arm_seen,
        motion.hand_seen,
        motion.depth_known,
        motion.object_known,
        motion.object_seen,
        motion.object_at_home,
        _squash(palm[:, 2], 0.04),
        _squash(travel, 0.03),
        _squash(np.maximum.accumulate(travel) - travel, 0.03),
        _squash(goal_gap, 0.03),
        _squash(goal_gap - np.minimum.accumulate(goal_gap), 0.03),
        _squash(lifted[:, 2], 0.03),
        _squash(lengths(lifted), 0.03),
        _squash(np.maximum.accumulate(lifted[:, 2]), 0.05),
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
