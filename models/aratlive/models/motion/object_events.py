"""When the object was lifted and when it was put down, from its own track."""

import numpy as np

from aratlive.models.arat.rules import LIFT_M
from aratlive.models.arrays import Mask, lengths
from aratlive.models.motion.record import RATE_HZ, Motion, frames

_GROUNDED_M = 0.008
_LIFTED_FRAMES = 2
_LONGEST_SLIDE_M, _LEAST_SLOPE = 0.08, 0.75
_AT_REST_M, _REST_FRAMES, _LEAST_REST_FRAMES = 0.013, frames(0.4), frames(0.15)
_LET_GO_M, _WITHDRAWN_M, _OPENED_M = 0.025, 0.03, 0.015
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
    is_early = np.maximum.accumulate(lengths(from_m[:, :2])) < _LONGEST_SLIDE_M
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
    put_down = _put_down(motion, top)
    # A thing that moves from the first frames may have been in the air already.
    has_stood = lift_off >= _STOOD_FRAMES and not motion.object_m[:_STOOD_FRAMES].any()
    has_stood = has_stood and motion.object_seen[lift_off - _STOOD_FRAMES : lift_off].any()
    return lift_off / RATE_HZ if has_stood else None, None if put_down is None else put_down / RATE_HZ


def _put_down(motion: Motion, top: int) -> int | None:
    """When it came to where the hand was then seen to leave it."""
    path_m, frame = motion.object_m, top
    while frame < len(motion) - _LEAST_REST_FRAMES:
        away = np.flatnonzero(lengths(path_m[frame:] - path_m[frame + _LEAST_REST_FRAMES]) > _AT_REST_M)
        stop = frame + int(away[0]) if len(away) else len(motion)
        has_rested = stop - frame >= _REST_FRAMES or stop == len(motion)
        if has_rested and motion.object_seen[frame:stop].any() and _was_let_go(motion, top, slice(frame, stop)):
            misses_m = lengths(path_m[frame:stop] - np.median(path_m[frame:stop], axis=0))
            return frame + int((misses_m <= max(_AT_REST_M / 2, misses_m.min())).argmax())
        frame += 1
    return None


def _was_let_go(motion: Motion, top: int, rest: slice) -> bool:
    before, during = motion[max(rest.start - frames(0.5), 0) : rest.start + 1], motion[rest]
    has_withdrawn = lengths(during.grip_m - during.grip_m[0]) > _WITHDRAWN_M
    has_withdrawn &= during.object_gap_m > np.median(before.object_gap_m) + _LET_GO_M
    # A hand may also open and stay, once it has brought the thing down on to something.
    has_opened = during.aperture_m * during.hand_seen > np.median(before.aperture_m) + _OPENED_M
    has_opened &= motion.object_m[top, 2] - during.object_m[0, 2] > LIFT_M
    fall_m = before.object_m[0, 2] - before.object_m[-1, 2] - (before.grip_m[0, 2] - before.grip_m[-1, 2])
    has_fallen = fall_m > _WITHDRAWN_M and before.hand_seen.all()
    return bool((has_withdrawn | has_opened).sum() >= _LIFTED_FRAMES + 1 or has_fallen)
