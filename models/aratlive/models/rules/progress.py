"""How far a stretch of movement got with its task, as probabilities that allow for what was hidden."""

from dataclasses import dataclass

import numpy as np

from aratlive.models.arrays import Floats, Mask, lengths
from aratlive.models.protocol import limits
from aratlive.models.protocol.items import Item
from aratlive.models.rules.belief import Reading, sustained
from aratlive.models.state.record import RATE_HZ, Motion, frames

GLITCH_FRAMES = 3
_TOUCH_FRAMES, _SETTLING_FRAMES, _RAISED_FRAMES = 4, 8, 6
_SMOOTH_RISE_M, _ANY_RISE_M, _WEAK_ARM_M_S = 0.04, 0.18, 1.5
_TOUCH_SPEED_M_S, _JUMP_M_S = 0.35, 2.5
_NEAR_HEAD_M, _NEAR_MISS = 0.2, 2.2
_BLIND_SIGMA_M, _HEAD_HIGH_M, _ASTRAY_M = 0.1, 0.3, 0.3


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
    seen, sigma_m = motion.arm_seen > 0, np.full(len(motion), 0.012)
    travelled = peak(lengths(motion.palm_m), sigma_m, seen).above(limits.GROSS_ONSET_M)
    later = motion[min(_SETTLING_FRAMES, len(motion) - 1) :]
    height_m = later.palm_m[:, 2]
    rise_m = sustained(height_m * later.arm_seen, _RAISED_FRAMES).max() - max(height_m.min(), 0)
    smooth = bool(recent_speed(later.palm_m, 1).max() < _WEAK_ARM_M_S)
    needed_m = _SMOOTH_RISE_M if smooth else _ANY_RISE_M
    return travelled * (0.5 + 0.5 * Reading(float(rise_m), 0.008).above(needed_m))


def gross_progress(item: Item, motion: Motion) -> Progress:
    seen, contact_m = motion.arm_seen > 0, limits.CONTACT_M[item.target]
    # A hand that only passes the target is moving too fast, for too short a time, to count.
    settled = seen & (recent_speed(motion.palm_m, 2) < _TOUCH_SPEED_M_S)
    gap_m = -sustained(-(motion.target_gap_m + 0.1 * ~settled), _TOUCH_FRAMES)
    sigma_m = np.maximum(motion.target_sigma_m, 0.005)
    margins = (contact_m - gap_m) / sigma_m
    best = int(margins.argmax())
    closest = Reading(float(gap_m[best]), float(sigma_m[best]))
    # A hand lost near the head may have gone on to touch it.
    # So may one whose track jumped from there, faster than an arm moves.
    near = np.convolve(motion.target_gap_m < _NEAR_HEAD_M, np.ones(frames(0.2)))[: len(motion)] > 0
    broken = lasting(~seen, frames(0.2)) | (recent_speed(motion.palm_m, 1) > _JUMP_M_S)
    blind = closest.sigma > _BLIND_SIGMA_M and margins[best] > -1
    # A hand as high as the head, yet far from it, may be the examiner's.
    astray = sustained(motion.palm_m[:, 2], _RAISED_FRAMES).max() > _HEAD_HIGH_M and closest.value > _ASTRAY_M
    lost = bool(((broken & near).any() or blind or astray) and margins[best] < 0)
    # The hand hides the head and the head the hand, so a near miss is never told from a touch for sure.
    touched = max(closest.below(contact_m), 0.5 * lost, 0.4 * (closest.value < _NEAR_MISS * contact_m))
    touch = first(gap_m < gap_m[best] + 0.015) if touched > 0.3 and not lost else None
    begun = max(_set_out(motion), touched if touched > 0.5 else 0.0)
    return Progress(begun, touched, touched, touch, touch, closest, bool(lost))
