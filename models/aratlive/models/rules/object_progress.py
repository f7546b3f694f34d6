"""Whether the object was lifted, reached its target and was let go there."""

from statistics import NormalDist

import numpy as np

from aratlive.models.arrays import Floats, Mask, lengths
from aratlive.models.phases.metrics import runs
from aratlive.models.protocol.definitions import Pour
from aratlive.models.protocol.items import LIFT_M, Item
from aratlive.models.rules.belief import Reading, sustained
from aratlive.models.rules.progress import Progress, first, lasting, peak, recent_speed, touch_progress
from aratlive.models.state.kinematics import Kinematics
from aratlive.models.state.object_events import NUDGED_M, first_landing, lift_heights_m, off_the_table
from aratlive.models.state.record import Motion, frames

_STILL_M_S = 0.08
_HELD_MARGIN_M = 0.08
_LINGER_S, _UNWATCHED_S, _DOWN_AND_UP_S = 0.8, 0.7, 1.5
_APPROACH_S = 1.0
_LARGEST_GAP_M = 0.18
_LOW_SHELF_M, _LEFT_BEHIND_M = 0.08, 0.1
_SLID_M = 0.03
_TIPPED_DEG = 30.0
_SHELF_ODDS = 10  # against something else, of any height up to the shelf's
_DOWN_M = 0.025  # an object within this height of its start is standing, not held up


def object_progress(item: Item, motion: Motion, grasp_frame: int | None) -> Progress:
    """`grasp_frame` is when the hand closed, by the segmenter; it matters when the object is not seen."""
    seen = motion.object_seen > 0
    moved = seen & (motion.object_at_home == 0)
    has_depth = not moved.any() or motion.depth_known[moved].mean() > 0.5
    lifted = _seen_lifted(item, motion, moved, has_depth)
    arrived, placed, arrival, finish, achieved = _delivery(
        item, motion, motion.object_m, motion.object_height_sigma_m, seen
    )
    maybe_lifted, maybe_placed = _while_hidden(item, motion, moved, grasp_frame)
    if finish is not None:
        maybe_placed = 0.0
    elif lifted > 0.5:
        maybe_placed = max(maybe_placed, 0.5 * _hand_went_on(item, motion, moved) * (1 - arrived))
    if has_depth or lifted > 0.5:
        lifted = max(lifted, placed)
    if _leapt_home(motion) or _sank(motion):  # so what was followed may have been something else
        lifted, maybe_lifted = min(lifted, 0.5), 1.0
    return Progress(
        begun=lifted + (1 - lifted) * 0.6 * maybe_lifted,
        arrived=max(arrived, maybe_placed),
        finished=max(placed, maybe_placed),
        arrival_frame=arrival,
        finish_frame=finish,
        achieved=achieved,
        hidden=max(maybe_lifted * (1 - lifted), maybe_placed) > 0.1,
    )


def _seen_lifted(item: Item, motion: Motion, moved: Mask, has_depth: bool) -> float:
    seen, sigma_m = motion.object_seen > 0, motion.object_height_sigma_m
    if not moved.any():
        return 0.0
    taken = int(moved.argmax())
    height_m = lift_heights_m(motion)
    # People test with whatever is to hand, so the object may be larger than the item's.
    reach_m = max(item.object_size_m / 2, min(float(motion.object_gap_m[taken]), _LARGEST_GAP_M) - 0.025)
    held = seen & (motion.object_gap_m < reach_m + _HELD_MARGIN_M)
    in_the_air = held if has_depth else held & off_the_table(motion)
    lifted = peak(height_m, sigma_m, in_the_air).above(LIFT_M) if in_the_air.any() else 0.0
    # One view cannot tell a low carry from a push, nor a nudge from a track that the object left behind.
    if not has_depth:
        hand_travel_m = lengths(motion.grip_m[moved] - motion.grip_m[taken])
        if max(lengths(motion.object_m[moved]).max(), hand_travel_m.max()) > NUDGED_M:
            lifted = max(lifted, 0.5)
    # It may have risen along a line of sight, or in a hand that was not followed.
    rise = Reading(peak(height_m, sigma_m, seen).value, float(sigma_m[moved].max()))
    return max(lifted, 0.5 * rise.above(LIFT_M))


def _leapt_home(motion: Motion) -> bool:
    """It is in its place again, from high up, with no fall between."""
    came_home = np.flatnonzero(np.diff(motion.object_at_home) > 0)
    return bool((motion.object_m[came_home, 2] * motion.object_seen[came_home] > _LARGEST_GAP_M).any())


def _sank(motion: Motion) -> bool:
    """It went on with the hand to below the table, as a path does that was filled in from an empty hand's."""
    with_the_hand = (motion.object_seen * motion.depth_known > 0) & (motion.object_gap_m < _HELD_MARGIN_M)
    return bool(lasting(with_the_hand & (motion.object_m[:, 2] < -_LOW_SHELF_M), frames(0.3)).any())


def _while_hidden(item: Item, motion: Motion, moved: Mask, grasp_frame: int | None) -> tuple[float, float]:
    """The chances that it was lifted and placed unseen: it may have gone wherever the hand went."""
    seen, every = motion.object_seen > 0, np.arange(len(motion))
    if _went_unwatched(motion, moved):
        return 1.0, 0.5
    last_seen = np.maximum.accumulate(every * seen) if seen.any() else np.minimum(every, grasp_frame or 0)
    hand_travel_m = motion.palm_m - motion.palm_m[last_seen]
    carried_m = motion.object_m[last_seen] + hand_travel_m
    within_reach = ~seen & ((motion.object_gap_m[last_seen] < 0.2) | (lengths(carried_m) > 0.2) | ~seen.any())
    if not within_reach.any():
        return 0.0, 0.0
    sigma_m = motion.palm_height_sigma_m + 0.008
    maybe_lifted = peak(carried_m[:, 2], sigma_m, within_reach).above(2 * LIFT_M)
    if seen.any() and not motion.depth_known.any():  # or low over the table, in any direction
        travel = peak(lengths(hand_travel_m), np.full(len(motion), 0.005), within_reach)
        maybe_lifted = max(maybe_lifted, travel.above(NUDGED_M))
    return maybe_lifted, 0.5 * _furthest(item, motion, carried_m, sigma_m, within_reach)[0]


def _went_unwatched(motion: Motion, moved: Mask) -> bool:
    """Both it and the hand were out of sight for long enough to put it down, and take it up if they did."""
    seen = motion.object_seen > 0
    out_of_sight = ~seen & (motion.arm_seen == 0) & np.logical_or.accumulate(moved)
    in_the_hand = moved & (motion.object_m[:, 2] > LIFT_M) & (motion.object_gap_m < _LARGEST_GAP_M)
    for _, start, stop in runs(out_of_sight.astype(int)):
        came_back_held = in_the_hand[stop : stop + frames(_UNWATCHED_S)].any()
        if stop - start >= frames(_DOWN_AND_UP_S if came_back_held else _UNWATCHED_S):
            return True
    return False


def _hand_went_on(item: Item, motion: Motion, moved: Mask) -> float:
    """The chance that the hand alone reached the target. The track may have been left behind."""
    if item.object_is_put_back:
        return 0.0
    # In a later try it is already out of its place, long before the hand comes.
    gaps_m = np.where(moved, motion.object_gap_m, np.inf)
    taken = int((gaps_m < gaps_m.min() + _HELD_MARGIN_M / 2).argmax())
    later = (np.arange(len(motion)) > taken) & (motion.arm_seen > 0)
    path_m, sigma_m = motion.palm_m - motion.palm_m[taken], motion.palm_height_sigma_m + 0.008
    left_behind = later & (lengths(path_m - motion.object_m) > _LEFT_BEHIND_M)
    return _furthest(item, motion, path_m, sigma_m, left_behind)[0]


def _furthest(
    item: Item, motion: Motion, path_m: Floats, sigma_m: Floats, where: Mask
) -> tuple[float, Reading, Mask]:
    """The chance that the path met the goal, how far it went, and the frames that may be at its end."""
    goal = item.goal
    if goal.rise_m is not None:
        reached = peak(path_m[:, 2], sigma_m, where)
        return reached.above(goal.rise_m), reached, path_m[:, 2] > goal.rise_m - 3 * sigma_m
    down = path_m[:, 2] < _DOWN_M + 2 * sigma_m
    # A view from above does not show its height, but what the hand has left cannot be in the air.
    is_left = motion.object_gap_m > np.minimum.accumulate(motion.object_gap_m) + _HELD_MARGIN_M
    down |= is_left & (motion.object_seen > 0) & (recent_speed(motion.object_m, 4) < _STILL_M_S)
    level_sigma_m = np.where(motion.depth_known > 0, 0.012, 0.1)
    if goal.advance_m is not None:
        # Far enough in another direction may mean that the patient's own forward was misjudged.
        reached, any_way_m = peak(path_m[:, 0], level_sigma_m, where), lengths(path_m[:, :2])
        astray = 0.5 * peak(any_way_m, level_sigma_m, where & down).above(goal.advance_m)
        there = down & (any_way_m > goal.advance_m - 3 * level_sigma_m)
        return max(reached.above(goal.advance_m), astray), reached, there
    raised = where & (path_m[:, 2] > LIFT_M)
    if goal.pour:
        chance, reached, doing_it = _poured(goal.pour, motion, path_m, level_sigma_m, raised)
    else:
        assert goal.touch is not None
        touch = touch_progress(goal.touch, motion)
        chance, reached = touch.arrived, touch.achieved
        doing_it = np.arange(len(motion)) == touch.arrival_frame
    return chance, reached, down & np.logical_or.accumulate(doing_it)


def _poured(
    pour: Pour, motion: Motion, path_m: Floats, level_sigma_m: Floats, raised: Mask
) -> tuple[float, Reading, Mask]:
    """The chance that it was, how far across it went, and the frames in which it may have been."""
    reached = peak(-path_m[:, 1], level_sigma_m, raised)
    across = raised & (-path_m[:, 1] > pour.across_m - 2 * level_sigma_m)
    if not motion.depth_known.any():
        # One view may look along the way across, and sees only as much of the tilt as lies in its picture.
        is_tipped = motion.object_tilt_deg > _TIPPED_DEG
        chance = 0.8 if is_tipped.any() else 0.5
        return chance if raised.any() else 0.0, reached, across | (raised & is_tipped)
    thumb_deg = -sustained(-np.where(across, Kinematics(motion).forearm_rotation_deg, 90), 5)
    tipped = Reading(float(thumb_deg.min()), 12.0).below(pour.thumb_below_deg)
    return reached.above(pour.across_m) * tipped, reached, across


def _delivery(
    item: Item, motion: Motion, path_m: Floats, sigma_m: Floats, seen: Mask
) -> tuple[float, float, int | None, int | None, Reading]:
    """The chances that it arrived and that it was left there, the frames of each, and how far it went."""
    far_enough, achieved, at_target = _furthest(item, motion, path_m, sigma_m, seen)
    at_target &= seen & ((lengths(path_m) > 0) | item.object_is_put_back)
    resting = at_target & (recent_speed(path_m, 4) < _STILL_M_S)
    arrival = first(lasting(resting, 2))
    if arrival is None:
        # It may have been set down as the recording ended.
        return (
            0.5 * far_enough * bool(at_target[-1] or item.object_is_put_back),
            0.0,
            None,
            None,
            achieved,
        )
    finish = _let_go_there(motion, at_target, arrival)
    rest = int(np.flatnonzero(resting)[-1]) if finish is None else finish
    there, goal = far_enough, item.goal
    if goal.rise_m is not None and goal.height_m is not None:
        achieved = Reading(float(path_m[rest, 2]), float(sigma_m[rest]))
        # On the way, the track may have slid to another part of the object, or to the fingers.
        roughly = Reading(achieved.value, max(achieved.sigma, _SLID_M))
        there = max(achieved.above(goal.rise_m), _rests_at(goal.height_m, roughly))
        if lasting(seen & (path_m[:, 2] < achieved.value / 2), 3)[rest : rest + frames(0.7)].any() and finish:
            return 0.3 * there, 0.0, arrival, None, achieved  # it fell off
        if finish is not None and achieved.value > _LOW_SHELF_M and not motion.depth_known[rest]:
            there = max(there, 0.5)  # it was left on something, whose height one view only guesses
    if finish is not None:
        return there, there, arrival, finish, achieved
    if resting[arrival:].sum() >= frames(_LINGER_S):
        # Held still for that long it is probably down, if its height says so; it may be in mid-air.
        exact = there if goal.height_m is None else _rests_at(goal.height_m, achieved)
        return there * (0.5 + 0.45 * exact * (sigma_m[rest] < 0.03)), 0.0, arrival, None, achieved
    unresolved = 0.5 * there * bool(at_target[-frames(0.3) :].any())
    return unresolved, unresolved, arrival, None, achieved


def _let_go_there(motion: Motion, at_target: Mask, arrival: int) -> int | None:
    left_home = int(np.flatnonzero(motion.object_at_home[:arrival]).max(initial=0))
    came_from = max(arrival - frames(_APPROACH_S), left_home)
    top = came_from + int(motion.object_m[came_from : arrival + 1, 2].argmax())
    landing = first_landing(motion, left_home, top)
    if (
        landing.put_down is None
        or landing.let_go is None
        or not at_target[landing.put_down : landing.let_go + 1].any()
    ):
        return None
    return max(landing.let_go, arrival)


def _rests_at(shelf_m: float, rise: Reading) -> float:
    """For a roughly measured height: there is little but the shelf for an object to rest on."""
    on_shelf = _SHELF_ODDS * NormalDist(shelf_m, rise.sigma).pdf(rise.value)
    on_table = _SHELF_ODDS * NormalDist(0, rise.sigma).pdf(rise.value)
    return on_shelf / (on_shelf + on_table + 1 / shelf_m)
