"""Not seen is not zero: the reasons for which the cameras' evidence cannot carry any score."""

from collections.abc import Iterator

import numpy as np

from aratlive.models.arrays import Floats, Mask, lengths
from aratlive.models.phases.metrics import runs
from aratlive.models.protocol.items import LIFT_M, Item
from aratlive.models.protocol.reasons import Reason, ReasonCode
from aratlive.models.rules.attempts import Attempt
from aratlive.models.rules.belief import MIN_SEEN_SHARE, poorly_seen, sustained
from aratlive.models.rules.progress import leapt_away_and_back, recent_speed
from aratlive.models.state.record import RATE_HZ, Motion, frames

_MIN_TRIAL_S = 1.0
_MIN_WATCH_FOR_ZERO_S = 2.0
_LEAP_M, _LEAP_FRAMES = 0.15, 3  # faster than a seated trunk moves
_LEFT_THE_SEAT_M = 0.5
_OTHER_ARM_RISE_M = 0.15
_TOUCH_MARGIN_M = 0.05
_MIN_REACH_M, _BESIDE_M, _BACK_SHARE = 0.05, 0.15, 0.6
_OTHER_SIDEDNESS = 0.3
_PAUSED_M_S = 0.06
_SAME_PLACE_M, _STOP_FRAMES = 0.01, frames(0.3)
_HIGH_HAND_M, _RAISED_HAND_M = 0.2, 0.05


def blind_spots(trial: Motion, attempt: Attempt, score: int) -> Iterator[Reason]:
    """A finished task needs only its own span in view. A failure needs the whole trial, since the
    patient may have succeeded while nobody was looking."""
    item, finished = attempt.item, score >= 2 and attempt.finish_frame is not None
    watched = attempt.motion[attempt.active] if finished else trial
    duration_s = len(trial) / RATE_HZ
    if reason := _out_of_sight(watched, item, score):
        yield reason
    elif duration_s < (_MIN_WATCH_FOR_ZERO_S if score == 0 else _MIN_TRIAL_S):
        yield Reason(ReasonCode.TOO_SHORT, f"The trial lasted only {duration_s:.1f} s.")
    elif finished and _has_leapt(attempt):
        text = "The track of the patient leapt, so it may have passed to somebody else."
        yield Reason(ReasonCode.PATIENT_NOT_SEEN, text)
    elif leapt_away_and_back(watched):
        text = "The track of the hand leapt away and back, so it may have passed to another hand."
        yield Reason(ReasonCode.HAND_NOT_SEEN, text)
    else:
        yield from _other_arm(trial, item, score)
        if item.has_object and score == 0 and not _object_stayed(trial, item):
            text = "The object was not seen well enough to be sure that it stayed on the table."
            yield Reason(ReasonCode.OBJECT_NOT_SEEN, text)


def _out_of_sight(watched: Motion, item: Item, score: int) -> Reason | None:
    followed = _followed(watched)
    # For an item with an object, the body says only whether the posture was normal, and that can be asked.
    patient_seen = watched.body_seen
    if item.has_object and watched.hand_seen.any():
        patient_seen = np.maximum(patient_seen, followed)
    if poorly_seen(patient_seen):
        share = np.maximum(watched.body_seen, watched.hand_seen).mean()
        text = f"The patient was in view for {share:.0%} of the time. Check the cameras and the lighting."
        return Reason(ReasonCode.PATIENT_NOT_SEEN, text)
    if watched.trunk_travel_m.max() > _LEFT_THE_SEAT_M and not poorly_seen(watched.body_seen):
        return Reason(ReasonCode.PATIENT_NOT_SEEN, "The person in view did not stay in one place.")
    if not watched.hand_seen.any():
        return Reason(ReasonCode.HAND_NOT_SEEN, "The fingers of the tested hand were never in view.")
    if poorly_seen(followed):
        return Reason(ReasonCode.HAND_NOT_SEEN, "The tested hand was out of sight for part of the trial.")
    if score == 0 and _at_work(watched).hand_seen.mean() < MIN_SEEN_SHARE:
        return Reason(ReasonCode.HAND_NOT_SEEN, "The tested hand was not in plain view throughout.")
    return None


def _has_leapt(attempt: Attempt) -> bool:
    motion = attempt.motion[attempt.active.start : attempt.active.stop + frames(0.3)]
    was_followed = motion.body_seen[:-_LEAP_FRAMES] * motion.body_seen[_LEAP_FRAMES:]
    steps_m = motion.trunk_travel_m[_LEAP_FRAMES:] - motion.trunk_travel_m[:-_LEAP_FRAMES]
    return bool((steps_m * was_followed > _LEAP_M).any())


def _other_arm(trial: Motion, item: Item, score: int) -> Iterator[Reason]:
    # An object that the tested hand lifted shows which arm was meant.
    arm_in_doubt = score < (1 if item.has_object else 2)
    own_m = lengths(trial.palm_m).max() if item.has_object else trial.palm_m[:, 2].max()
    if arm_in_doubt and sustained(trial.other_hand_rise_m, 5).max() > _OTHER_ARM_RISE_M + own_m:
        yield Reason(ReasonCode.OTHER_ARM_MOVED, "The other arm did the moving. Check the tested side.")
    elif trial.other_sidedness[trial.hand_seen > 0].mean() > _OTHER_SIDEDNESS:
        text = "The hand in view looks like the other one. Check the side, and for a mirrored view."
        yield Reason(ReasonCode.OTHER_ARM_MOVED, text)


def _at_work(motion: Motion) -> Motion:
    """From when the hand came into view until it left again the way that it came."""
    seen = np.flatnonzero(motion.hand_seen)
    if not len(seen):
        return motion
    return motion[seen[0] : seen[-1] + 1] if _went_back(motion) else motion


def _went_back(motion: Motion) -> bool:
    path_m, gaps_m = motion.palm_m[motion.hand_seen > 0], motion.object_gap_m[motion.hand_seen > 0]
    travel_m = lengths(path_m - path_m[0])
    # With the object plainly still there, a hand may go another way, or have been seen only beside it.
    is_still_there = motion.object_confirmed[-1] and motion.object_at_home[-1]
    if is_still_there and (travel_m.max() <= _BESIDE_M or gaps_m[-1] > gaps_m.min() + _BESIDE_M):
        return True
    return bool(travel_m.max() > _MIN_REACH_M and travel_m[-1] < _BACK_SHARE * travel_m.max())


def _followed(motion: Motion) -> Floats:
    """The frames in which the task cannot have gone on unseen, or in which that becomes a question."""
    has_moved = np.maximum.accumulate(motion.object_seen * (1 - motion.object_at_home))
    followed = np.maximum(motion.arm_seen, has_moved)
    seen = np.flatnonzero(motion.hand_seen)
    if has_moved.any():  # it was where it began until it was seen to move
        followed[: int(has_moved.argmax())] = 1
    elif len(seen) and _went_back(motion):  # a hand may rest out of the picture, or under the table
        followed[: seen[0]] = followed[seen[-1] :] = 1
    return np.asarray(followed)


def _greatest_rise_m(trial: Motion) -> float:
    return float(sustained(trial.palm_m[:, 2] + trial.palm_height_sigma_m, 3).max())


def hand_rose(trial: Motion) -> bool:
    """Far enough that it may have lifted something."""
    travel_m = float(sustained(lengths(trial.palm_m), 3).max())
    return min(travel_m, _greatest_rise_m(trial)) >= _RAISED_HAND_M


def _came_back_to_it(trial: Motion) -> bool:
    """The hand stopped at the object, left, and stopped there again, as it does to put something back."""
    later = trial[_STOP_FRAMES:]
    has_stopped = lengths(later.grip_m - trial.grip_m[:-_STOP_FRAMES]) < _SAME_PLACE_M
    has_stopped &= (later.object_known * later.hand_seen > 0) & (later.object_gap_m < _TOUCH_MARGIN_M)
    if not has_stopped.any():
        return False
    away_m = lengths(later.grip_m - later.grip_m[has_stopped.argmax()])
    visits = np.flatnonzero(has_stopped & (away_m < 2 * _SAME_PLACE_M))
    return bool((away_m[visits[0] : visits[-1]] > LIFT_M + _SAME_PLACE_M / 2).sum() > _STOP_FRAMES)


def _would_be_lifts(trial: Motion) -> Iterator[tuple[int, Mask]]:
    """Each time that the hand paused away from rest and then went up or on, as it would with the object: the
    frame of the pause, and the frames in which it was up."""
    travel_m, every = lengths(trial.palm_m), np.arange(len(trial))
    is_paused = (recent_speed(trial.palm_m, _STOP_FRAMES // 2) < _PAUSED_M_S) & (trial.hand_seen > 0)
    for _, start, stop in runs((travel_m > _MIN_REACH_M).astype(int)):
        if len(pauses := start + np.flatnonzero(is_paused[start:stop])):
            pause = int(pauses[0])
            from_pause_m = trial.palm_m - trial.palm_m[pause]
            has_gone_on = (from_pause_m[:, 2] > 2 * LIFT_M) | (from_pause_m[:, 0] > _BESIDE_M)
            is_up = has_gone_on & (travel_m > travel_m[pause]) & (every > pause) & (every < stop)
            if is_up.sum() >= _STOP_FRAMES:
                yield pause, is_up


def _stayed_during(trial: Motion, item: Item, pause: int, is_up: Mask) -> bool:
    """The thing that the hand paused at was plainly in its place meanwhile.

    A lid stays either way, and so does a twin, which the side views see behind or through the object.
    """
    if item.object and (item.object.holder == "lid" or item.object.has_twin):
        return False
    was_at_it = (
        trial.object_gap_m[pause : int(is_up.argmax()) + 1].min() < item.object_size_m / 2 + _TOUCH_MARGIN_M
    )
    return bool(was_at_it and (trial.object_at_home * trial.object_confirmed)[is_up].mean() > MIN_SEEN_SHARE)


def _object_stayed(trial: Motion, item: Item) -> bool:
    """The thing that stayed put may not be the object, so the higher the hand went, the more is asked."""
    size_m = item.object_size_m
    if trial.depth_known.any() and not all(
        _stayed_during(trial, item, *lift) for lift in _would_be_lifts(trial)
    ):
        return False
    if not trial.depth_known.any() and _came_back_to_it(trial):
        return False
    if not hand_rose(trial):
        return True
    rise_m = _greatest_rise_m(trial)
    if not trial.depth_known.any() and np.median(trial.palm_height_sigma_m) > _HIGH_HAND_M:
        return False  # from above, an object lifted straight up seems to stay where it is
    # A plain thing on a table of its own colour leaves no trace, so a hand that went on up needs more.
    reached = int(np.where(trial.object_known > 0, trial.object_gap_m, np.inf).argmin())
    went_higher_m = trial.palm_m[reached:, 2].max() - trial.palm_m[: reached + 1, 2].max()
    if went_higher_m > _RAISED_HAND_M and not (
        trial.depth_known.any() or trial.object_confirmed[reached:].any()
    ):
        return False
    low = trial.palm_m[:, 2] < _HIGH_HAND_M / 2 + size_m
    touched = (
        (trial.object_gap_m < size_m / 2 + _TOUCH_MARGIN_M) & low & (trial.object_known > 0)
    ).sum() >= 5
    plausible = touched or (rise_m < _HIGH_HAND_M and trial.object_confirmed[-1] > 0)
    # One view's sight of it in place is believed only if nothing ever suggested otherwise.
    stirred = lengths(trial.object_m).max() > size_m / 2
    if rise_m > _HIGH_HAND_M and stirred and not trial.object_confirmed[-1]:
        return False
    return bool(plausible and trial.object_seen[-frames(0.5) :].any())
