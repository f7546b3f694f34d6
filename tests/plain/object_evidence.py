import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from aratlive.models.arrays import lengths
from aratlive.models.phases.object_evidence import (
    _AT_OBJECT_M,
    _JUST_LIFTED_M,
    _LEAST_STEP_M,
    _ONWARD_FRAMES,
    _ONWARD_M,
    _SLOWED_SHARE,
    _SPEED_FRAMES,
    _STAYING_FRAMES,
    _UNLIKELY_COST,
)
from aratlive.models.protocol.items import LIFT_M
from aratlive.models.protocol.vocabulary import Phase
from aratlive.models.state.object_events import NEAR_HOME_M
from aratlive.models.state.record import RATE_HZ


def with_object_evidence(item, logits, motion):
    """`logits` are those of the movement's newest frames."""
    first = len(motion) - len(logits)
    now = motion[first:]
    if not now.object_seen.any():
        return logits
    is_reaching, is_carrying = _still_on_its_way(motion, first)
    # A glass is set down where it stood. Anything else that is put back there has not been placed.
    is_located = (now.object_seen > 0) | ((now.object_known > 0) & (now.object_gap_m < 2 * _AT_OBJECT_M))
    is_put_back = is_located & (lengths(now.object_m) < NEAR_HOME_M)
    is_put_back &= not item.object_is_put_back
    logits = logits.copy()
    logits[is_reaching, Phase.T] -= _UNLIKELY_COST
    logits[_is_a_failed_try(now), Phase.MTR] -= _UNLIKELY_COST
    logits[is_carrying | _has_further_to_go(now) | is_put_back, Phase.PR] -= _UNLIKELY_COST
    ruled_out = _is_rising(motion, first)[:, None] & (np.arange(len(Phase)) != Phase.MTR)
    return np.where(ruled_out, -np.inf, logits)


def _is_a_failed_try(motion):
    """The hand is at the object, which is seen to stay in its place for some time yet."""
    is_at_it = (motion.object_at_home > 0) & (motion.object_gap_m < _AT_OBJECT_M)
    ahead = np.pad(is_at_it, (0, _STAYING_FRAMES - 1))
    return np.asarray(sliding_window_view(ahead, _STAYING_FRAMES).all(axis=1))


def _has_further_to_go(motion):
    """A carry slows at the top of its arc, and the hand is then seen to take the object on from there."""
    later = (np.arange(len(motion)) + _ONWARD_FRAMES).clip(max=len(motion) - 1)
    object_step_m, palm_step_m = (
        motion.object_m[later] - motion.object_m,
        motion.palm_m[later] - motion.palm_m,
    )
    goes_along = lengths(object_step_m - palm_step_m) < lengths(object_step_m) / 3
    is_seen = motion.object_seen * motion.object_seen[later] > 0
    return np.asarray(is_seen & goes_along & (lengths(object_step_m) > _ONWARD_M))


def _is_rising(motion, first):
    """An object that is seen leaving its place, higher than it has been, is being carried."""
    height_m, earlier_m = motion[first:].object_m[:, 2], motion[:first].object_m[:, 2].max(initial=LIFT_M)
    is_highest = (height_m > LIFT_M) & (height_m >= np.maximum(np.maximum.accumulate(height_m), earlier_m))
    return np.asarray((motion[first:].object_seen > 0) & is_highest & (height_m < _JUST_LIFTED_M))


def _still_on_its_way(motion, first):
    """The frames of a reach, and of a carry. The network sees the end of each coming, and calls it early."""
    context = min(first, RATE_HZ + _SPEED_FRAMES)
    recent = motion[first - context :]
    every = np.arange(len(recent))
    before = (every - _SPEED_FRAMES).clip(0)
    steps_m = recent.palm_m - recent.palm_m[before]
    object_steps_m = recent.object_m - recent.object_m[before]
    step_m = lengths(steps_m)
    longest_m = step_m[(every[:, None] - np.arange(0, RATE_HZ, _SPEED_FRAMES)).clip(0)].max(axis=1)
    is_moving = (step_m > np.maximum(_LEAST_STEP_M, _SLOWED_SHARE * longest_m)) & (recent.object_seen > 0)
    is_nearing = (recent.object_at_home > 0) & (recent.object_gap_m < recent.object_gap_m[before])
    goes_along = (lengths(object_steps_m) > _LEAST_STEP_M) & (recent.object_m[:, 2] > LIFT_M)
    goes_along &= lengths(object_steps_m - steps_m) < (step_m + _LEAST_STEP_M) / 2
    return (is_moving & is_nearing)[context:], (is_moving & goes_along)[context:]
