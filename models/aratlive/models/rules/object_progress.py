"""Whether the object was lifted, reached its target and was let go there."""

import numpy as np

from aratlive.models.arrays import Mask, lengths
from aratlive.models.phases.metrics import runs
from aratlive.models.protocol.items import LIFT_M, Item
from aratlive.models.rules.belief import Reading
from aratlive.models.rules.delivery import LOW_SHELF_M, delivery
from aratlive.models.rules.goals import HELD_MARGIN_M, furthest
from aratlive.models.rules.progress import Progress, lasting, peak
from aratlive.models.state.object_events import NUDGED_M, lift_heights_m, off_the_table
from aratlive.models.state.object_path import LONGEST_HOLD_M
from aratlive.models.state.record import Motion, frames

_UNWATCHED_S, _DOWN_AND_UP_S = 0.7, 1.5
_LEFT_BEHIND_M = 0.1
_HAND_FOR_OBJECT_SIGMA_M = 0.008  # what the object's height adds to that of the hand which holds it


def object_progress(item: Item, motion: Motion, grasp_frame: int | None) -> Progress:
    """`grasp_frame` is when the hand closed, by the segmenter; it matters when the object is not seen."""
    seen = motion.object_seen > 0
    moved = seen & (motion.object_at_home == 0)
    has_depth = not moved.any() or motion.depth_known[moved].mean() > 0.5
    lifted = _seen_lifted(item, motion, moved, has_depth)
    delivered = delivery(item, motion)
    arrived, placed, finish = delivered.arrived, delivered.placed, delivered.finish_frame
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
        arrival_frame=delivered.arrival_frame,
        finish_frame=finish,
        achieved=delivered.achieved,
        hidden=max(maybe_lifted * (1 - lifted), maybe_placed) > 0.1 or (finish is None and placed > 0.5),
    )


def _seen_lifted(item: Item, motion: Motion, moved: Mask, has_depth: bool) -> float:
    seen, sigma_m = motion.object_seen > 0, motion.object_height_sigma_m
    if not moved.any():
        return 0.0
    taken = int(moved.argmax())
    height_m = lift_heights_m(motion)
    # People test with whatever is to hand, so the object may be larger than the item's.
    reach_m = max(item.object_size_m / 2, min(float(motion.object_gap_m[taken]), LONGEST_HOLD_M) - 0.025)
    held = seen & (motion.object_gap_m < reach_m + HELD_MARGIN_M)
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
    return bool((motion.object_m[came_home, 2] * motion.object_seen[came_home] > LONGEST_HOLD_M).any())


def _sank(motion: Motion) -> bool:
    """It went on with the hand to below the table, as a path does that was filled in from an empty hand's."""
    with_the_hand = (motion.object_seen * motion.depth_known > 0) & (motion.object_gap_m < HELD_MARGIN_M)
    return bool(lasting(with_the_hand & (motion.object_m[:, 2] < -LOW_SHELF_M), frames(0.3)).any())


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
    sigma_m = motion.palm_height_sigma_m + _HAND_FOR_OBJECT_SIGMA_M
    maybe_lifted = peak(carried_m[:, 2], sigma_m, within_reach).above(2 * LIFT_M)
    if seen.any() and not motion.depth_known.any():  # or low over the table, in any direction
        travel = peak(lengths(hand_travel_m), np.full(len(motion), 0.005), within_reach)
        maybe_lifted = max(maybe_lifted, travel.above(NUDGED_M))
    return maybe_lifted, 0.5 * furthest(item, motion, carried_m, sigma_m, within_reach)[0]


def _went_unwatched(motion: Motion, moved: Mask) -> bool:
    """Both it and the hand were out of sight for long enough to put it down, and take it up if they did."""
    seen = motion.object_seen > 0
    out_of_sight = ~seen & (motion.arm_seen == 0) & np.logical_or.accumulate(moved)
    in_the_hand = moved & (motion.object_m[:, 2] > LIFT_M) & (motion.object_gap_m < LONGEST_HOLD_M)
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
    taken = int((gaps_m < gaps_m.min() + HELD_MARGIN_M / 2).argmax())
    later = (np.arange(len(motion)) > taken) & (motion.arm_seen > 0)
    path_m, sigma_m = (
        motion.palm_m - motion.palm_m[taken],
        motion.palm_height_sigma_m + _HAND_FOR_OBJECT_SIGMA_M,
    )
    left_behind = later & (lengths(path_m - motion.object_m) > _LEFT_BEHIND_M)
    return furthest(item, motion, path_m, sigma_m, left_behind)[0]
