"""When the object was lifted and when it was put down, from its own track."""

import numpy as np

from aratlive.models.arat.rules import LIFT_M
from aratlive.models.arrays import Mask, lengths
from aratlive.models.motion.record import RATE_HZ, Motion, frames

_GROUNDED_M = 0.008
_LIFTED_FRAMES = 2
_LONGEST_SLIDE_M, _LEAST_SLOPE = 0.08, 1.0
_AT_REST_M, _REST_FRAMES = 0.015, frames(0.2)
_LET_GO_M = 0.025
_STOOD_FRAMES = frames(0.3)


def off_the_table(motion: Motion) -> Mask:
    """The frames in which a height above the object's first place means that it is in the air.

    In one view, a thing that slides away from the camera rises in the picture too. There a rise counts only
    if it was steep, and began before the thing had gone far.
    """
    seen, height_m = motion.object_seen > 0, motion.object_m[:, 2]
    raised = seen & (height_m > LIFT_M)
    if not raised.any() or motion.depth_known[raised].mean() > 0.5:
        return np.asarray(raised)
    grounded = np.maximum.accumulate(np.where(height_m < _GROUNDED_M, np.arange(len(motion)), 0))
    from_m = motion.object_m[grounded]
    is_steep = height_m - from_m[:, 2] > _LEAST_SLOPE * lengths((motion.object_m - from_m)[:, :2])
    is_early = lengths(from_m[:, :2]) < _LONGEST_SLIDE_M
    lifts = np.convolve(raised & is_steep & is_early, np.ones(2))[: len(motion)] >= 2
    return np.asarray(raised & np.isin(grounded, grounded[lifts]))


def lift_and_put_down_s(motion: Motion) -> tuple[float | None, float | None]:
    """Of the highest lift. Either is None unless it was seen."""
    lifted = off_the_table(motion)
    if lifted.sum() < _LIFTED_FRAMES:
        return None, None
    height_m = motion.object_m[:, 2]
    top = int(np.where(lifted, height_m, 0).argmax())
    lift_off = int(np.flatnonzero(height_m[:top] < _GROUNDED_M).max(initial=-1)) + 1
    put_down = _put_down(motion, lift_off, top)
    # A thing that moves from the first frames may have been in the air already.
    has_stood = lift_off >= _STOOD_FRAMES and motion.object_at_home[:_STOOD_FRAMES].all()
    return lift_off / RATE_HZ if has_stood else None, None if put_down is None else put_down / RATE_HZ


def _put_down(motion: Motion, lift_off: int, top: int) -> int | None:
    """When it came to where the hand was then seen to leave it."""
    seen = motion.object_seen > 0
    for frame in range(top, len(motion) - _REST_FRAMES):
        coming = motion[frame : frame + _REST_FRAMES]
        if not seen[frame] or lengths(coming.object_m - coming.object_m[0]).max() > _AT_REST_M:
            continue
        there = lengths(motion.object_m[: frame + 1] - coming.object_m[0]) < _AT_REST_M
        arrival = int(np.flatnonzero(~there).max(initial=lift_off)) + 1
        held_gap_m = np.median(motion.object_gap_m[max(arrival - frames(0.5), lift_off) : arrival + 1])
        if (coming.object_gap_m > held_gap_m + _LET_GO_M)[_REST_FRAMES // 2 :].all():
            return arrival
    return None
