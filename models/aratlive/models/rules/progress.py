"""How far a stretch of movement got with its task, as probabilities that allow for what was hidden."""

import math
from dataclasses import dataclass

import numpy as np

from aratlive.models.arrays import Floats, Mask, lengths
from aratlive.models.phases.metrics import runs
from aratlive.models.protocol.definitions import Touch
from aratlive.models.protocol.items import SET_OUT_M
from aratlive.models.rules.belief import Reading, sustained
from aratlive.models.state.record import RATE_HZ, Motion, frames
from aratlive.models.state.smoothness import without_glitches

GLITCH_FRAMES = 3
_TOUCH_FRAMES, _SETTLING_FRAMES, _RAISED_FRAMES = 4, 8, 6
_SMOOTH_RISE_M, _ANY_RISE_M, _WEAK_ARM_M_S = 0.04, 0.18, 1.5
_TOUCH_SPEED_M_S, _LEAP_M_S = 0.35, 2.0
_RAISED_M, _NEAR_HEAD_M, _BLIND_SIGMA_M, _LOST_FRAMES = 0.15, 0.3, 0.1, frames(0.5)
_MISSES_SPREAD_M = 0.25


@dataclass(frozen=True)
class Progress:
    begun: float  # the object was held and lifted, or the hand set out
    arrived: float  # at the target, given that it had begun
    finished: float  # and let go there, or touched, given that it had begun
    arrival_frame: int | None
    finish_frame: int | None  # the hand is clear, or is touching
    achieved: Reading  # the object's rise or advance, or the hand's closest approach, in metres
    hidden: bool  # some of the doubt comes from the object or hand being out of sight


def recent_speed(positions_m: Floats, span: int) -> Floats:
    return (
        lengths(positions_m - positions_m[np.maximum(np.arange(len(positions_m)) - span, 0)]) * RATE_HZ / span
    )


def lasting(flags: Mask, count: int) -> Mask:
    return np.convolve(flags, np.ones(count))[: len(flags)] >= count


def peak(values: Floats, sigmas: Floats, where: Mask) -> Reading:
    steady = sustained(np.where(where, values, 0.0), GLITCH_FRAMES)
    frame = int(steady.argmax())
    return Reading(float(steady[frame]), max(float(sigmas[frame]), 0.003))


def first(flags: Mask) -> int | None:
    return int(flags.argmax()) if flags.any() else None


def _set_out(motion: Motion) -> float:
    """A track that settles, or slips to another hand in the lap, also travels. Only a rise is sure."""
    seen, sigma_m = motion.arm_seen > 0, np.where(motion.hand_seen > 0, 0.012, 0.05)
    travelled = peak(lengths(motion.palm_m), sigma_m, seen).above(SET_OUT_M)
    later = motion[min(_SETTLING_FRAMES, len(motion) - 1) :]
    height_m = later.palm_m[:, 2]
    rise_m = sustained(height_m * later.arm_seen, _RAISED_FRAMES).max() - max(height_m.min(), 0)
    smooth = bool(recent_speed(later.palm_m, 1).max() < _WEAK_ARM_M_S)
    needed_m = _SMOOTH_RISE_M if smooth else _ANY_RISE_M
    return travelled * (0.5 + 0.5 * Reading(float(rise_m), 0.008).above(needed_m))


def _leaps(motion: Motion, path_m: Floats) -> Mask:
    """The frames in which it moved faster than a patient's hand does. One view is too rough to say."""
    return np.asarray((recent_speed(path_m, 1) > _LEAP_M_S) & motion.depth_known.any())


def leapt_away_and_back(motion: Motion) -> bool:
    """And stayed away for longer than a glitch does. One that catches up with a brisk hand leaps one way."""
    path_m = without_glitches(motion.palm_m, _LOST_FRAMES)
    leaps_m = np.diff(path_m, axis=0, prepend=path_m[:1])[_leaps(motion, path_m)]
    return bool((leaps_m @ leaps_m.T < 0).any())


def _was_lost_on_the_way(motion: Motion) -> bool:
    """Over the head, the body network often leaves the arm hanging, and the fingers' track can pass to
    another hand. A hand that was on its way up then may have gone on to touch."""
    gap_m = motion.target_gap_m
    is_on_its_way = (motion.palm_m[:, 2] > _RAISED_M) & (
        gap_m < gap_m[np.maximum(np.arange(len(motion)) - 5, 0)] + 0.03
    )
    for _, start, stop in runs((motion.hand_seen == 0).astype(int)):
        if start and stop - start >= _LOST_FRAMES and is_on_its_way[start - 1]:
            return True
    return bool((_leaps(motion, motion.palm_m)[1:] & is_on_its_way[:-1] & (gap_m[:-1] < _NEAR_HEAD_M)).any())


def _touch_chance(closest: Reading, contact_m: float) -> float:
    """Touches crowd at no gap at all, whereas a hand that stops short may stop anywhere."""
    scale_m = math.hypot(closest.sigma, contact_m / 3)
    # The density of half a Student's t with three degrees of freedom, since a track is now and then far out.
    if_touched = 4 / (math.pi * math.sqrt(3) * scale_m) / (1 + (closest.value / scale_m) ** 2 / 3) ** 2
    if_missed = closest.above(contact_m) / _MISSES_SPREAD_M
    return if_touched / (if_touched + if_missed)


def touch_progress(touch: Touch, motion: Motion) -> Progress:
    seen, contact_m = motion.arm_seen > 0, touch.within_m
    # A hand that only passes the target is moving too fast, for too short a time, to count.
    settled = seen & (recent_speed(motion.palm_m, 2) < _TOUCH_SPEED_M_S)
    gap_m = -sustained(-(motion.target_gap_m + 0.1 * ~settled), _TOUCH_FRAMES)
    best = int(gap_m.argmin())
    closest = Reading(float(gap_m[best]), max(float(motion.target_sigma_m[best]), 0.005))
    is_blind = closest.sigma > _BLIND_SIGMA_M and closest.value < contact_m + closest.sigma
    lost = is_blind or (closest.value > contact_m and _was_lost_on_the_way(motion))
    touched = 0.5 if lost else _touch_chance(closest, contact_m)
    arrival = None
    if touched > 0.3 and not lost:
        arrival = first(seen & (motion.target_gap_m < max(closest.value + 0.015, contact_m / 2)))
    begun = max(_set_out(motion), touched if touched > 0.5 else 0.0)
    return Progress(begun, touched, touched, arrival, arrival, closest, bool(lost))
