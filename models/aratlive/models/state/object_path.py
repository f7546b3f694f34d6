"""Fills in the object's past once it is found again.

The object is known only when the hand has come to it, and the hand often hides it. If it was seen in one
place and is now in another, and the hand went from the one to the other, then it went with the hand.
"""

import numpy as np

from aratlive.models.arrays import Floats, Ints, length, lengths
from aratlive.models.state.record import Motion, frames

_ANOTHER_HOME_M, _ANOTHER_STOP_M, _SAME_JOURNEY_M = 0.02, 0.01, 0.08
_SHORT_LAPSE_FRAMES, _MOST_STARTS = 3, frames(5.0)
_IN_HAND_M = 0.03  # beyond the gap at which it was taken
LONGEST_HOLD_M = 0.18  # from the grip to the part of a large thing that is followed
_TURNING_SHARE = 0.25  # of its journey: what a thing gains on the hand by turning in it
_LANDING_M = 0.09  # how far from the hand's path it may be found, having fallen or rolled
_AT_HOME_SIGMA_M = 0.01
_AS_GOOD_M, _SAME_MOMENT_M = 0.012, 0.004
_LONGEST_BLIND_FRAMES = frames(0.4)


def revise_object_path(past: Motion, now: Motion) -> int | None:
    """Rewrites `past` in the light of the newest frame. Gives the first frame that changed."""
    if not len(past) or not now.object_known:
        return None
    is_new = not past.object_known[-1] or _is_another_thing(past, now)
    if is_new:
        is_under_way = now.object_seen and not now.object_at_home
        if not is_under_way and lengths(past.object_m).max() > _ANOTHER_HOME_M:
            return None  # a thing that has not moved is no reason to forget one that was seen to
        _begin_again(past, now)
    elif past.object_seen[-_SHORT_LAPSE_FRAMES - 1 :].any():
        return None
    seen = np.flatnonzero(past.object_seen)
    is_bridged = bool(now.object_seen and len(seen)) and _bridge(past[int(seen[-1]) :], now)
    if is_new:
        return 0
    return int(seen[-1]) + 1 if is_bridged else None


def _is_another_thing(past: Motion, now: Motion) -> bool:
    # The stage may have changed its mind while nothing was seen.
    last = len(past) - 1 - int(past.object_seen[::-1].argmax()) if now.object_seen else -1
    moved_m = length(now.object_home_m - past.object_home_m[last])
    if moved_m <= _ANOTHER_STOP_M:
        return False
    if now.object_at_home and not past.object_m.any():  # it is only where the hand has stopped
        return True
    step_m, farthest_m = length(now.object_m - past.object_m[-1]), lengths(past.object_m).max()
    if now.depth_known:
        # A home that only one of several views has seen is uncertain along that view's line of sight.
        has_gone_on = step_m < _IN_HAND_M < farthest_m
        return moved_m > (_LANDING_M if has_gone_on else _ANOTHER_HOME_M)
    # Another part of a large thing has another home, but has made the same journey.
    is_in_step = not past.object_seen[-1] or step_m < _SAME_JOURNEY_M
    is_same_journey = is_in_step and farthest_m > _SAME_JOURNEY_M
    return moved_m > (LONGEST_HOLD_M if is_same_journey else _ANOTHER_HOME_M)


def _begin_again(past: Motion, now: Motion) -> None:
    """It stood at home until the hand was first at its nearest."""
    gaps_m = lengths(past.grip_m - now.object_home_m)
    seen_gaps_m = np.where(past.arm_seen > 0, gaps_m, gaps_m.max())
    reached = int((seen_gaps_m < seen_gaps_m.min() + _IN_HAND_M / 2).argmax())
    if len(holds := _same_holds(past, now)):
        reached = int(holds[-1])
    at_home = np.arange(len(past)) <= reached
    if now.object_at_home:
        at_home |= past.object_at_home > 0
    # The hand may have stopped earlier at something that it then took. If it stopped at nothing, and has
    # now stopped again, it has only gone on with its reach.
    hidden = np.flatnonzero(past.object_known[:reached] > past.object_seen[:reached])
    gone_m = lengths(past.grip_m[hidden] - past.grip_m[hidden[:1]])
    at_home[hidden[gone_m > (_LANDING_M if now.object_at_home else _IN_HAND_M)]] = False
    past.object_known, past.object_confirmed = 1, now.object_confirmed
    past.object_seen = past.object_at_home = at_home
    past.object_home_m, past.object_m, past.object_gap_m = now.object_home_m, 0, gaps_m
    past.object_height_sigma_m = min(float(now.object_height_sigma_m), _AT_HOME_SIGMA_M)


def _same_holds(past: Motion, now: Motion) -> Ints:
    """The frames in which the hand was placed to the resting object as it is to the moving one now.

    A lone view may follow a part of a large thing that the hand comes nearest to only as it lifts it.
    """
    misses_m = lengths(past.grip_m + now.object_m - now.grip_m)
    is_held = not now.depth_known and not now.object_at_home and now.object_gap_m < LONGEST_HOLD_M
    most_m = min(misses_m.min() + _SAME_MOMENT_M, _IN_HAND_M + _TURNING_SHARE * length(now.object_m))
    return np.flatnonzero((misses_m < most_m) & is_held)


def _bridge(lapse: Motion, now: Motion) -> bool:
    """`lapse` begins with the last frame in which it was seen. False if the hand does not explain it."""
    every = np.arange(len(lapse))
    # In one view, the wrist that stands in for a lost hand may be far from it.
    last_placed = np.maximum.accumulate(every * np.maximum(lapse.hand_seen, lapse.depth_known).astype(int))
    grip_m = np.vstack([lapse.grip_m[last_placed], now.grip_m])
    from_m, to_m = lapse.object_m[0] + now.object_home_m, now.object_m + now.object_home_m
    was_at_home = bool(lapse.object_at_home[0])
    if now.object_at_home and was_at_home:
        # Seen in its place with the hand at its furthest, it cannot have gone that way with the hand.
        gaps_m = lengths(grip_m - from_m)
        if gaps_m[-1] < gaps_m.max() - _IN_HAND_M / 2:
            return False
        lapse.object_seen = lapse.object_at_home = 1
        return True
    if was_at_home and len(holds := _same_holds(lapse, now)):
        taken, let_go = int(holds[-1]), len(lapse)
    else:
        taken, let_go = _carried_span(grip_m, from_m, to_m, was_at_home)
    blind_frames = (lapse.arm_seen[taken:let_go] == 0).sum()
    miss_m = length(from_m + grip_m[let_go] - grip_m[taken] - to_m)
    if blind_frames > _LONGEST_BLIND_FRAMES or miss_m > _LANDING_M:
        return False
    path_m = from_m + grip_m[every.clip(taken, let_go)] - grip_m[taken]
    path_m[let_go + 1 :] = to_m
    lapse.object_m, lapse.object_gap_m = path_m - now.object_home_m, lengths(path_m - grip_m[:-1])
    lapse.object_height_sigma_m = np.maximum(lapse.object_height_sigma_m, now.object_height_sigma_m)
    # A hand that went away and came back before then may have had it already.
    is_explained = (every >= taken) | (lapse.object_gap_m < lapse.object_gap_m[0] + _IN_HAND_M)
    lapse.object_seen = is_explained
    lapse.object_at_home = is_explained & (every <= taken) & was_at_home
    return True


def _carried_span(grip_m: Floats, from_m: Floats, to_m: Floats, was_resting: bool) -> tuple[int, int]:
    """The frames between which the hand made the object's journey."""
    gaps_m = lengths(grip_m - from_m)
    at_start = np.flatnonzero(gaps_m < gaps_m.min() + _IN_HAND_M) if was_resting else np.array([0])
    at_start = at_start[-_MOST_STARTS:]
    misses_m = lengths(grip_m[None] - grip_m[at_start, None] - (to_m - from_m))
    misses_m[np.arange(len(grip_m)) < at_start[:, None]] = np.inf
    if length(grip_m[-1] - to_m) < gaps_m[at_start].min() + _IN_HAND_M:  # it is in the hand still
        misses_m[:, :-1] = np.inf
    # Of equally good spans, the one that starts last and ends first: a still hand moves nothing.
    best_m = misses_m.min(axis=1)
    start = int(np.flatnonzero(best_m < best_m.min() + _AS_GOOD_M)[-1])
    return int(at_start[start]), int((misses_m[start] < best_m[start] + _SAME_MOMENT_M).argmax())
