"""Whether the object was seen to come to rest at its goal, and to be let go there."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from aratlive.models.arrays import Mask, lengths
from aratlive.models.protocol.items import Item
from aratlive.models.rules.belief import Reading
from aratlive.models.rules.goals import furthest, is_left, is_still
from aratlive.models.rules.progress import first, lasting
from aratlive.models.state.object_events import first_landing
from aratlive.models.state.record import Motion, frames

LOW_SHELF_M = 0.08
_LINGER_S, _APPROACH_S = 0.8, 1.0
_SLID_M = 0.03  # the track may slide this far to another part of the object, or to the fingers
_SHELF_ODDS = 10  # against something else, of any height up to the shelf's


@dataclass(frozen=True)
class Delivery:
    achieved: Reading
    arrived: float
    placed: float = 0.0  # the chance that it was also left there
    arrival_frame: int | None = None
    finish_frame: int | None = None  # None unless the release itself was seen


def delivery(item: Item, motion: Motion) -> Delivery:
    path_m, sigma_m, seen = motion.object_m, motion.object_height_sigma_m, motion.object_seen > 0
    there, achieved, at_target = furthest(item, motion, path_m, sigma_m, seen)
    at_target &= seen & ((lengths(path_m) > 0) | item.object_is_put_back)
    resting = at_target & is_still(path_m)
    arrival = first(lasting(resting, 2))
    if arrival is None:  # it may have been set down as the recording ended
        return Delivery(achieved, 0.5 * there * bool(at_target[-1] or item.object_is_put_back))
    finish = _let_go_there(motion, at_target, arrival)
    rest = int(np.flatnonzero(resting)[-1]) if finish is None else finish
    goal = item.goal
    if goal.rise_m is not None and goal.height_m is not None:
        achieved = Reading(float(path_m[rest, 2]), float(sigma_m[rest]))
        roughly = Reading(achieved.value, max(achieved.sigma, _SLID_M))
        there = max(achieved.above(goal.rise_m), _rests_at(goal.height_m, roughly))
        if lasting(seen & (path_m[:, 2] < achieved.value / 2), 3)[rest : rest + frames(0.7)].any() and finish:
            return Delivery(achieved, 0.3 * there, 0.0, arrival)  # it fell off
        if finish is not None and not motion.depth_known[rest] and achieved.value > LOW_SHELF_M:
            there = max(there, 0.5)  # it was left on something, whose height one view only guesses
        if finish is not None and motion.depth_known[rest] and achieved.value > goal.height_m + 2 * _SLID_M:
            return Delivery(achieved, there, there, arrival)  # the track stayed with the fingers
    if finish is not None:
        return Delivery(achieved, there, there, arrival, finish)
    if (is_left(motion) & resting & (motion.arm_seen * motion.depth_known > 0))[-frames(0.3) :].all():
        return Delivery(achieved, there, there, arrival)
    if resting[arrival:].sum() >= frames(_LINGER_S):
        # Held still for that long it is probably down, if its height says so; it may be in mid-air.
        exact = there if goal.height_m is None else _rests_at(goal.height_m, achieved)
        return Delivery(achieved, there * (0.5 + 0.45 * exact * (sigma_m[rest] < _SLID_M)), 0.0, arrival)
    unresolved = 0.5 * there * bool(at_target[-frames(0.3) :].any())
    return Delivery(achieved, unresolved, unresolved, arrival)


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
