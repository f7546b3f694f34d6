"""When the object was lifted, put down and let go. The rules, the events and the modes all ask here."""

from dataclasses import dataclass, replace

import numpy as np

from aratlive.models.arrays import Floats, Mask, lengths, median
from aratlive.models.protocol.items import LIFT_M
from aratlive.models.state.record import RATE_HZ, Motion, frames
from aratlive.models.state.smoothness import smoothed

NUDGED_M = 0.045  # in one view, a thing that has gone less far without rising was not carried
NEAR_HOME_M = 0.11  # a thing that is set down nearer than this to where it stood was put back
_GROUNDED_M = 0.008
_LIFTED_FRAMES, _LET_GO_FRAMES = 2, 3
_LONGEST_SLIDE_M, _LEAST_SLOPE = 0.08, 0.75
_AT_REST_M, _REST_FRAMES, _LEAST_REST_FRAMES = 0.013, frames(0.4), frames(0.15)
_LET_GO_M, _WITHDRAWN_M, _OPENED_M, _FALLEN_M = 0.025, 0.03, 0.015, 0.03
_JOSTLED_M = 0.035
_HEIGHT_DRIFT_M = 0.015
_STOOD_FRAMES = _LONE_SIGHT_FRAMES = frames(0.3)
_WATCHED_FRAMES = frames(0.4)


@dataclass(frozen=True)
class Lift:
    """In frames. The object counts as put down only once the hand has been seen to leave it."""

    lift_off: int
    put_down: int | None = None
    let_go: int | None = None
    has_fallen: bool = False


def lift_heights_m(motion: Motion) -> Floats:
    """The object's height over its first place, as far as the hand's own rise bears it out."""
    height_m, moved = motion.object_m[:, 2].copy(), (motion.object_seen > 0) & (motion.object_at_home == 0)
    if moved.any():
        start = max(int(moved.argmax()) - frames(0.5), 0)
        height_m[start:] = _height_by_hand_m(motion[start:], has_depth=motion.depth_known[moved].mean() > 0.5)
    return height_m


def _height_by_hand_m(motion: Motion, has_depth: bool) -> Floats:
    """Nothing rises further than the hand that lifts it. One that rises only to leave lifts nothing."""
    height_m, hand_m = motion.object_m[:, 2], motion.grip_m[:, 2]
    if has_depth:  # fingers that close on a pushed thing also seem to rise
        hand_m = (hand_m + motion.palm_m[:, 2]) / 2
    rise_m = hand_m - np.minimum.accumulate(hand_m)
    if has_depth:
        nearly_there = np.searchsorted(np.maximum.accumulate(height_m), height_m - _HEIGHT_DRIFT_M)
        rise_m = np.minimum(rise_m, rise_m[nearly_there] + _HEIGHT_DRIFT_M / 2)
    return np.asarray(np.minimum(height_m, rise_m + 0.005))


def off_the_table(motion: Motion) -> Mask:
    """The frames in which a height above the object's first place means that it is in the air.

    In one view, a thing that slides away from the camera rises in the picture too. There a rise counts only
    if it was steep, and began before the thing had gone far.
    """
    seen, height_m = motion.object_seen > 0, motion.object_m[:, 2]
    raised = seen & (lift_heights_m(motion) > LIFT_M)
    if not raised.any() or motion.depth_known[raised].mean() > 0.5:
        return np.asarray(raised)
    grounded = np.maximum.accumulate(np.where(height_m < _GROUNDED_M, np.arange(len(motion)), 0))
    from_m = motion.object_m[grounded]
    is_steep = height_m - from_m[:, 2] > _LEAST_SLOPE * lengths((motion.object_m - from_m)[:, :2])
    is_early = np.maximum.accumulate(lengths(from_m[:, :2])) < _LONGEST_SLIDE_M
    lifts = (
        np.convolve(raised & is_steep & is_early, np.ones(_LIFTED_FRAMES))[: len(motion)] >= _LIFTED_FRAMES
    )
    return np.asarray(raised & np.isin(grounded, grounded[lifts]))


def lift_frames(motion: Motion) -> Lift | None:
    """The highest lift, if there was one."""
    lifted = off_the_table(motion)
    if lifted.sum() < _LIFTED_FRAMES:
        return None
    path_m = motion.object_m
    top = int(np.where(lifted, path_m[:, 2], 0).argmax())
    if not motion.depth_known[top] and path_m[top, 2] < LIFT_M + _GROUNDED_M:
        return None  # within one view's error, as when a push rocks the thing
    lift_off = int(np.flatnonzero(path_m[:top, 2] < _GROUNDED_M).max(initial=-1)) + 1
    return first_landing(motion, lift_off, top)


def first_landing(motion: Motion, lift_off: int, top: int) -> Lift:
    """Where it is first let go after the frame `top`, if it is."""
    path_m = motion.object_m
    stays = lengths(path_m[_LEAST_REST_FRAMES:] - path_m[:-_LEAST_REST_FRAMES]) <= _AT_REST_M
    earlier_rests: list[slice] = []
    for start in (top + np.flatnonzero(stays[top:])).tolist():
        away = np.flatnonzero(lengths(path_m[start:] - path_m[start + _LEAST_REST_FRAMES]) > _AT_REST_M)
        rest = slice(start, start + int(away[0]) if len(away) else len(motion))
        has_rested = rest.stop - start >= _REST_FRAMES or rest.stop == len(motion)
        if rest.stop - start < _LEAST_REST_FRAMES or not _was_seen_there(motion, rest):
            continue
        lift = _landing(motion, lift_off, top, rest)
        if lift is None or not (has_rested or lift.has_fallen):  # what falls may roll on
            earlier_rests += [rest] if has_rested else []
            continue
        # Fingers that open can jostle the object, or its track, after it is down.
        for earlier in () if lift.has_fallen else earlier_rests:
            moves_m = lengths(path_m[earlier.start : rest.stop] - path_m[rest.stop - 1])
            has_come_back = (
                moves_m[0] < _JOSTLED_M and moves_m[0] + _AT_REST_M < moves_m.max() < 2 * _JOSTLED_M
            )
            if earlier.stop <= start and has_come_back:
                return replace(lift, put_down=_settled(motion, earlier))
        return lift
    return Lift(lift_off)


def _was_seen_there(motion: Motion, rest: slice) -> bool:
    """A lone view has no other to contradict a false match, so it must see the thing land, or stay."""
    seen_frames, before = motion.object_seen[rest].sum(), _lead_up(motion, rest)
    # What seems to land below the table that it came from is more likely something else.
    has_landed = _has_fallen(before) and before.object_seen.all() and before.object_m[-1, 2] > -LIFT_M
    if motion.depth_known[rest.start] or has_landed:
        return bool(seen_frames > 0)
    return bool(seen_frames >= min(_LONE_SIGHT_FRAMES, 0.6 * (rest.stop - rest.start)))


def _lead_up(motion: Motion, rest: slice) -> Motion:
    return motion[max(rest.start - frames(0.5), 0) : rest.start + 1]


def _has_fallen(before: Motion) -> bool:
    """It went down, and the hand did not. One end of a thing that is tipped only fails to rise."""
    fall_m = before.object_m[0, 2] - before.object_m[-1, 2]
    hand_fall_m = max(before.grip_m[0, 2] - before.grip_m[-1, 2], 0)
    return bool(fall_m - hand_fall_m > _FALLEN_M and before.hand_seen.all())


def _settled(motion: Motion, rest: slice) -> int:
    """The first frame in which it was seen where it then stayed."""
    path_m = motion.object_m[rest]
    misses_m = np.where(motion.object_seen[rest] > 0, lengths(path_m - np.median(path_m, axis=0)), np.inf)
    return int(rest.start + (misses_m <= max(_AT_REST_M / 2, misses_m.min())).argmax())


def _landing(motion: Motion, lift_off: int, top: int, rest: slice) -> Lift | None:
    """None if the hand was not seen to let go during this rest."""
    before, during = _lead_up(motion, rest), motion[rest]
    # A hand that was lost on the way is taken to have held it as it did at first.
    held = before if before.arm_seen.any() else motion[lift_off : lift_off + 1]
    has_withdrawn = (lengths(during.grip_m - during.grip_m[0]) > _WITHDRAWN_M) & (during.arm_seen > 0)
    has_withdrawn &= during.object_gap_m > median(held.object_gap_m) + _LET_GO_M
    # A hand may also open and stay, once it has brought the thing down on to something.
    has_opened = during.aperture_m * during.hand_seen > median(before.aperture_m) + _OPENED_M
    has_opened &= motion.object_m[top, 2] - during.object_m[0, 2] > LIFT_M
    has_fallen = _has_fallen(before)
    is_let_go = has_withdrawn | has_opened
    if is_let_go.sum() < _LET_GO_FRAMES and not has_fallen:
        return None
    put_down = _settled(motion, rest)
    let_go = put_down if has_fallen else max(put_down, rest.start + int(is_let_go.argmax()))
    return Lift(lift_off, put_down, let_go, has_fallen)


def lift_and_put_down_s(motion: Motion) -> tuple[float | None, float | None]:
    """Either is None unless it was seen."""
    lift = lift_frames(motion)
    if lift is None:
        return None, None
    put_down_s = None if lift.put_down is None else _time_if_watched_s(motion, lift.put_down)
    # A thing that moves from the first frames may have been in the air already.
    if lift.lift_off < _STOOD_FRAMES or lengths(motion.object_m[:_STOOD_FRAMES]).max() > _GROUNDED_M:
        return None, put_down_s
    return _time_if_watched_s(motion, lift.lift_off), put_down_s


def _time_if_watched_s(motion: Motion, frame: int) -> float | None:
    """If the object was out of sight until then, the event may have been much earlier."""
    was_watched = motion.object_seen[max(frame - _WATCHED_FRAMES, 0) : frame].any()
    return frame / RATE_HZ if was_watched else None


def fingers_open(motion: Motion, span: slice) -> int:
    """The frame in which the fingers were half-way to their widest, during a release."""
    aperture_m = smoothed(motion.aperture_m, 5)[span]
    opening_m = aperture_m[: int(aperture_m.argmax()) + 1]
    return int(span.start + np.flatnonzero(opening_m <= (opening_m.min() + opening_m[-1]) / 2)[-1])
