import numpy as np

from aratlive.models.arrays import lengths
from aratlive.models.phases.features import _FAST_FRAMES, _SLOW_FRAMES
from aratlive.models.state.record import RATE_HZ


def _rate(values, span):
    earlier = values[np.maximum(np.arange(len(values)) - span, 0)]
    return (values - earlier) * (RATE_HZ / span)


def _squash(values, scale):
    """Linear below `scale` and logarithmic above, so that a slow patient's signal is not lost."""
    return np.asarray(np.arcsinh(values / scale) / 2)


def frame_features(item, motion):
    goal_gap = motion.object_gap_m if item.has_object else motion.target_gap_m
    signals = [motion.palm_m[:, 2], lengths(motion.palm_m), -goal_gap, motion.object_m[:, 2]]
    return _features(item, motion, goal_gap, np.maximum.accumulate(np.column_stack(signals)))


def _features(item, motion, goal_gap, peaks):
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
