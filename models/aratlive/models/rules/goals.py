"""Whether a path of the object, or of the hand in its stead, meets an item's goal."""

import numpy as np

from aratlive.models.arrays import Floats, Mask, lengths
from aratlive.models.protocol.definitions import Pour
from aratlive.models.protocol.items import LIFT_M, Item
from aratlive.models.rules.belief import Reading, sustained
from aratlive.models.rules.progress import peak, recent_speed, touch_progress
from aratlive.models.state.kinematics import Kinematics
from aratlive.models.state.record import Motion

HELD_MARGIN_M = 0.08  # beyond the hand's nearest approach
_STILL_M_S = 0.08
_TIPPED_DEG = 30.0
_DOWN_M = 0.025  # an object within this height of its start is standing, not held up


def is_still(path_m: Floats) -> Mask:
    return np.asarray(recent_speed(path_m, 4) < _STILL_M_S)


def is_left(motion: Motion) -> Mask:
    """The frames in which the object lies still, and the hand that came to it is clear of it."""
    is_clear = motion.object_gap_m > np.minimum.accumulate(motion.object_gap_m) + HELD_MARGIN_M
    return np.asarray(is_clear & (motion.object_seen > 0) & is_still(motion.object_m))


def furthest(
    item: Item, motion: Motion, path_m: Floats, sigma_m: Floats, where: Mask
) -> tuple[float, Reading, Mask]:
    """The chance that the path met the goal, how far it went, and the frames that may be at its end."""
    goal = item.goal
    if goal.rise_m is not None:
        reached = peak(path_m[:, 2], sigma_m, where)
        return reached.above(goal.rise_m), reached, path_m[:, 2] > goal.rise_m - 3 * sigma_m
    down = path_m[:, 2] < _DOWN_M + 2 * sigma_m
    # A view from above does not show its height, but what the hand has left cannot be in the air.
    down |= is_left(motion)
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
