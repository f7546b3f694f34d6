"""What the segmenter sees of each frame. Every feature depends on the past alone."""

import math

import numpy as np

from aratlive.models.arrays import Floats
from aratlive.models.compiling import Buffer1, Buffer2, Doubles1, Doubles2, compiled, helper
from aratlive.models.protocol.items import Item
from aratlive.models.small_algebra import Triple, minus, norm, row, times
from aratlive.models.state.record import RATE_HZ, Motion, column_indices

FEATURE_COUNT = 35
_FAST_FRAMES, _SLOW_FRAMES = 2, 9
_FLAGS = column_indices(
    "arm_seen", "hand_seen", "depth_known", "object_known", "object_seen", "object_at_home"
)


def frame_features(item: Item, motion: Motion) -> Floats:
    return FeatureStream(item).push(Motion(motion.values.astype(float)))


class FeatureStream:
    """Keeps the extremes so far, so that a step reads only the newest frames."""

    def __init__(self, item: Item) -> None:
        self._has_object, self._known = item.has_object, 0
        self._of_item = np.array(
            [item.has_object, 10 * item.object_size_m, item.goal.rise_m is not None, item.object_is_put_back],
            float,
        )
        self._peaks: Floats = np.full(4, -np.inf)

    def push(self, motion: Motion) -> Floats:
        """`motion` is the whole movement so far. Gives the features of the frames that are new."""
        first, self._known = self._known, len(motion)
        goal_gap_m = motion.object_gap_m if self._has_object else motion.target_gap_m
        signals = motion.palm_m, motion.object_m, goal_gap_m, motion.aperture_m
        return _features(self._of_item, motion.values[first:].take(_FLAGS, axis=1), *signals, self._peaks)


@helper
def _squash(value: float, scale: float) -> float:
    """Linear below `scale` and logarithmic above, so that a slow patient's signal is not lost."""
    return math.asinh(value / scale) / 2


@helper
def _velocity(path_m: Floats, frame: int, span: int) -> Triple:
    return times(RATE_HZ / span, minus(row(path_m, frame), row(path_m, max(frame - span, 0))))


@helper
def _rates(
    palm_m: Floats, gap_m: Floats, aperture_m: Floats, frame: int, span: int, scale: float
) -> tuple[float, float, float, float, float]:
    velocity, before, rate_hz = _velocity(palm_m, frame, span), max(frame - span, 0), RATE_HZ / span
    return (
        _squash(norm(velocity), scale),
        _squash(velocity[2], scale),
        _squash(rate_hz * (norm(row(palm_m, frame)) - norm(row(palm_m, before))), scale),
        _squash(rate_hz * (gap_m[frame] - gap_m[before]), scale),
        _squash(rate_hz * (aperture_m[frame] - aperture_m[before]), scale),
    )


@compiled
def _features(
    of_item: Buffer1,
    flags: Buffer2,
    palm_m: Doubles2,
    object_m: Doubles2,
    gap_m: Doubles1,
    aperture_m: Doubles1,
    peaks: Buffer1,
) -> Floats:
    """Of the last frames, for which `flags` are given. It brings `peaks` up to date."""
    features = np.empty((len(flags), FEATURE_COUNT), np.float32)
    for index, seen in enumerate(flags):
        frame = len(palm_m) - len(flags) + index
        palm, lifted = row(palm_m, frame), row(object_m, frame)
        travel_m = norm(palm)
        for signal, value in enumerate((palm[2], travel_m, -gap_m[frame], lifted[2])):
            peaks[signal] = max(peaks[signal], value)
        highest_m, farthest_m, least_gap_m, highest_lift_m = peaks[0], peaks[1], -peaks[2], peaks[3]
        values = (
            *(of_item[0], of_item[1], of_item[2], of_item[3]),
            _squash(palm[0], 0.08),
            _squash(lifted[0], 0.05),
            _squash(highest_m - palm[2], 0.02),
            *(seen[0], seen[1], seen[2], seen[3], seen[4], seen[5]),
            _squash(palm[2], 0.04),
            _squash(travel_m, 0.03),
            _squash(farthest_m - travel_m, 0.03),
            _squash(gap_m[frame], 0.03),
            _squash(gap_m[frame] - least_gap_m, 0.03),
            _squash(lifted[2], 0.03),
            _squash(norm(lifted), 0.03),
            _squash(highest_lift_m, 0.05),
            10 * aperture_m[frame],
            _squash(norm(_velocity(object_m, frame, _FAST_FRAMES)), 0.06),
            _squash(_velocity(object_m, frame, _SLOW_FRAMES)[2], 0.04),
            _squash(_velocity(palm_m, frame, _SLOW_FRAMES)[0], 0.04),
            *_rates(palm_m, gap_m, aperture_m, frame, _FAST_FRAMES, 0.06),
            *_rates(palm_m, gap_m, aperture_m, frame, _SLOW_FRAMES, 0.03),
        )
        for feature, value in enumerate(values):
            features[index, feature] = value
    return features
