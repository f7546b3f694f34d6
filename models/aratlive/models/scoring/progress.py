"""How far a stretch of movement got with its task, as probabilities that allow for what was hidden."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from aratlive.models.arat import rules
from aratlive.models.arat.items import Item
from aratlive.models.arrays import Floats, Mask, lengths
from aratlive.models.motion.record import RATE_HZ, Motion, frames
from aratlive.models.scoring.belief import Reading, sustained

_GLITCH_FRAMES, _TOUCH_FRAMES = 3, 4
_STILL_M_S = 0.08
_TOUCH_SPEED_M_S = 0.35
_HELD_MARGIN_M = 0.07
_CLEAR_M = 0.025  # how much further from the object than when holding it a hand is, once it has let go
_LINGER_S = 0.6
_SHELF_ODDS = 10  # against something else, of any height up to the shelf's


@dataclass(frozen=True)
class Progress:
    begun: float  # the object was held and lifted, or the hand set out
    arrived: float  # at the target, given that it had begun
    finished: float  # and let go there, or touched, given that it had begun
    arrival_frame: int | None
    finish_frame: int | None  # the hand is clear, or is touching
    achieved: Reading  # the object's rise, or the hand's closest approach, in metres
    hidden: bool  # some of the doubt comes from the object or hand being out of sight


def assess_progress(item: Item, motion: Motion) -> Progress:
    return _object_progress(item, motion) if item.has_object else _gross_progress(item, motion)


def _speed(positions_m: Floats, span: int) -> Floats:
    return (
        lengths(positions_m - positions_m[np.maximum(np.arange(len(positions_m)) - span, 0)]) * RATE_HZ / span
    )


def _lasting(flags: Mask, count: int) -> Mask:
    return np.convolve(flags, np.ones(count))[: len(flags)] >= count


def _peak(values: Floats, sigmas: Floats, where: Mask) -> Reading:
    steady = sustained(np.where(where, values, 0.0), _GLITCH_FRAMES)
    frame = int(steady.argmax())
    return Reading(float(steady[frame]), max(float(sigmas[frame]), 0.003))


def _first(flags: Mask) -> int | None:
    return int(flags.argmax()) if flags.any() else None


def _rests_on_shelf(rise: Reading) -> float:
    """For a roughly measured height: there is little but the shelf for a released object to rest on."""
    on_shelf = _SHELF_ODDS * NormalDist(rules.SHELF_HEIGHT_M, rise.sigma).pdf(rise.value)
    on_table = _SHELF_ODDS * NormalDist(0, rise.sigma).pdf(rise.value)
    return on_shelf / (on_shelf + on_table + 1 / rules.SHELF_HEIGHT_M)


def _object_progress(item: Item, motion: Motion) -> Progress:
    seen, height_m, sigma_m = motion.object_seen > 0, motion.object_m[:, 2], motion.object_height_sigma_m
    held = seen & (motion.object_gap_m < item.object_size_m / 2 + _HELD_MARGIN_M)
    rise = _peak(height_m, sigma_m, seen)
    moved = seen & (motion.object_at_home == 0)
    lifted = _peak(height_m, sigma_m, held).above(rules.LIFT_M)
    if moved.any():  # it may have risen along a line of sight, or in a hand that was not followed
        lifted = max(lifted, 0.5 * Reading(rise.value, float(sigma_m[moved].max())).above(rules.LIFT_M))

    # While it is hidden, the object may have gone wherever the hand went.
    last_seen = np.maximum.accumulate(np.where(seen, np.arange(len(motion)), 0))
    palm_rise_m = motion.palm_m[:, 2] - motion.palm_m[last_seen, 2]
    possible = _peak(height_m[last_seen] + palm_rise_m, motion.palm_height_sigma_m + 0.015, ~seen)
    maybe_lifted = possible.above(3 * rules.LIFT_M) if (~seen).any() else 0.0

    high = seen & (height_m > rules.SHELF_RISE_M - 3 * sigma_m) & moved
    resting = high & (_speed(motion.object_m, 4) < _STILL_M_S)
    arrival = _first(_lasting(resting, 2))
    finish, placed = None, 0.0
    if arrival is not None:
        after = np.arange(len(motion)) >= arrival
        grip_gap_m = np.median(motion.object_gap_m[max(arrival - frames(0.5), 0) : arrival + 1])
        finish = _first(_lasting(after & resting & (motion.object_gap_m > grip_gap_m + _CLEAR_M), 2))
    if finish is not None:
        rise = Reading(float(height_m[finish]), float(sigma_m[finish]))
        placed = max(rise.above(rules.SHELF_RISE_M), _rests_on_shelf(rise))
        if (seen & (height_m < rise.value / 2))[finish : finish + frames(0.7)].any():
            finish, placed = None, 0.0  # it fell off
    # Held still at that height, it may be on the shelf or in mid-air; so may one that is there at the end.
    lingered = _lasting(resting, frames(_LINGER_S)).any() or high[-1]
    maybe_arrived = 0.5 * rise.above(rules.SHELF_RISE_M) if lingered and finish is None else 0.0
    maybe_placed = 0.5 * possible.above(rules.SHELF_RISE_M) if finish is None else 0.0
    finished = max(placed, maybe_placed)
    return Progress(
        begun=lifted + (1 - lifted) * 0.6 * maybe_lifted,
        arrived=max(finished, maybe_arrived),
        finished=finished,
        arrival_frame=arrival,
        finish_frame=finish,
        achieved=rise,
        hidden=max(maybe_lifted * (1 - lifted), maybe_placed) > 0.1,
    )


def _gross_progress(item: Item, motion: Motion) -> Progress:
    assert item.target is not None
    seen = motion.arm_seen > 0
    travel = _peak(lengths(motion.palm_m), np.full(len(motion), 0.015), seen)
    # A hand that only passes the target is moving too fast, for too short a time, to count.
    settled = seen & (_speed(motion.palm_m, 2) < _TOUCH_SPEED_M_S)
    gap_m = -sustained(-(motion.target_gap_m + 0.1 * ~settled), _TOUCH_FRAMES)
    margins = (rules.CONTACT_M[item.target] - gap_m) / np.maximum(motion.target_sigma_m, 0.005)
    best = int(margins.argmax())
    closest = Reading(float(gap_m[best]), max(float(motion.target_sigma_m[best]), 0.005))
    touched = closest.below(rules.CONTACT_M[item.target])
    # A hand lost near the head may have gone on to touch it.
    lost = bool((_lasting(~seen, frames(0.2)) & (motion.target_gap_m < 0.2)).any()) and touched < 0.5
    touched = max(touched, 0.5 * lost)
    touch = _first(margins > min(margins[best] / 2, 1.0)) if margins[best] > 0 else None
    return Progress(travel.above(rules.GROSS_ONSET_M), touched, touched, touch, touch, closest, lost)
