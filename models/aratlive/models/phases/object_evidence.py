"""What the object's own track says of the phase, laid over the segmenter's logits."""

import numpy as np

from aratlive.models.arat.items import Item, Phase, Target
from aratlive.models.arat.rules import LIFT_M, PEG_ADVANCE_M
from aratlive.models.arrays import Floats, Mask, lengths
from aratlive.models.motion.record import RATE_HZ, Motion

_UNLIKELY_COST = 8.0  # in nats
_JUST_LIFTED_M = 0.1
_ON_ITS_WAY_M_S, _SLOWED_SHARE, _SPEED_FRAMES = 0.05, 0.2, 3
_LEAST_STEP_M = _ON_ITS_WAY_M_S * _SPEED_FRAMES / RATE_HZ


def with_object_evidence(item: Item, logits: Floats, motion: Motion) -> Floats:
    """`logits` are those of the movement's newest frames."""
    first = len(motion) - len(logits)
    now = motion[first:]
    if not now.object_seen.any():
        return logits
    is_reaching, is_carrying = _still_on_its_way(motion, first)
    # A glass is set down where it stood. Anything else that is put back there has not been placed.
    is_put_back = (now.object_seen > 0) & (lengths(now.object_m) < PEG_ADVANCE_M / 2)
    is_put_back &= item.target is not Target.GLASS
    logits = logits.copy()
    logits[is_reaching, Phase.T] -= _UNLIKELY_COST
    logits[is_carrying | is_put_back, Phase.PR] -= _UNLIKELY_COST
    ruled_out = _is_rising(motion, first)[:, None] & (np.arange(len(Phase)) != Phase.MTR)
    return np.where(ruled_out, -np.inf, logits)


def _is_rising(motion: Motion, first: int) -> Mask:
    """An object that is seen leaving its place, higher than it has been, is being carried."""
    height_m, earlier_m = motion[first:].object_m[:, 2], motion[:first].object_m[:, 2].max(initial=LIFT_M)
    is_highest = (height_m > LIFT_M) & (height_m >= np.maximum(np.maximum.accumulate(height_m), earlier_m))
    return np.asarray((motion[first:].object_seen > 0) & is_highest & (height_m < _JUST_LIFTED_M))


def _still_on_its_way(motion: Motion, first: int) -> tuple[Mask, Mask]:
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
