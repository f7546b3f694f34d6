"""Not seen is not zero: the reasons for which the cameras' evidence cannot carry any score."""

from collections.abc import Iterator

import numpy as np

from aratlive.models.arrays import Floats, lengths
from aratlive.models.motion.record import RATE_HZ, Motion, frames
from aratlive.models.scoring.attempts import Attempt
from aratlive.models.scoring.belief import sustained
from aratlive.models.scoring.results import Reason, ReasonCode

_MIN_TRIAL_S = 1.0
_MIN_WATCH_FOR_ZERO_S = 2.0
_MAX_BLIND_S = 0.7
_MIN_SEEN_SHARE = 0.7
_LEFT_THE_SEAT_M = 0.5
_OTHER_ARM_RISE_M = 0.15
_TOUCH_MARGIN_M = 0.05
_MIN_REACH_M, _BACK_SHARE = 0.05, 0.6
_OTHER_SIDEDNESS = 0.3
_HIGH_HAND_M, _RAISED_HAND_M = 0.2, 0.05


def _longest_gap_s(seen: Floats) -> float:
    return float(np.diff(np.flatnonzero(np.concatenate([[1], seen, [1]]))).max() - 1) / RATE_HZ


def _poorly_seen(seen: Floats) -> bool:
    return seen.mean() < _MIN_SEEN_SHARE or _longest_gap_s(seen) > _MAX_BLIND_S


def blind_spots(trial: Motion, attempt: Attempt, score: int) -> Iterator[Reason]:
    """A finished task needs only its own span in view. A failure needs the whole trial, since the
    patient may have succeeded while nobody was looking."""
    finished = score >= 2 and attempt.finish_frame is not None
    watched = attempt.motion[attempt.active] if finished else trial
    duration_s = len(trial) / RATE_HZ
    # For an item with an object, the body says only whether the posture was normal, and that can be asked.
    patient_seen = np.maximum(watched.body_seen, watched.arm_seen * attempt.item.has_object)
    followed = _followed(watched, attempt) if attempt.item.has_object else watched.arm_seen
    if _poorly_seen(np.maximum(patient_seen, followed * watched.hand_seen.any() * attempt.item.has_object)):
        text = f"The patient was in view for {np.maximum(trial.body_seen, trial.arm_seen).mean():.0%} of the trial."
        yield Reason(ReasonCode.PATIENT_NOT_SEEN, f"{text} Check the cameras and the lighting.")
    elif watched.trunk_travel_m.max() > _LEFT_THE_SEAT_M and not _poorly_seen(watched.body_seen):
        yield Reason(ReasonCode.PATIENT_NOT_SEEN, "The person in view did not stay in one place.")
    elif _poorly_seen(followed) or not watched.hand_seen.any():
        yield Reason(ReasonCode.HAND_NOT_SEEN, "The tested hand was out of sight for part of the trial.")
    elif score == 0 and _at_work(watched).hand_seen.mean() < _MIN_SEEN_SHARE:
        yield Reason(ReasonCode.HAND_NOT_SEEN, "The tested hand was not in plain view throughout.")
    elif duration_s < (_MIN_WATCH_FOR_ZERO_S if score == 0 else _MIN_TRIAL_S):
        yield Reason(ReasonCode.TOO_SHORT, f"The trial lasted only {duration_s:.1f} s.")
    else:
        if score == 3 and not attempt.item.has_object and not attempt.start_was_seen:
            yield Reason(
                ReasonCode.START_NOT_SEEN, "The movement was under way when first seen, so it has no time."
            )
        # An object that the tested hand lifted shows which arm was meant.
        arm_in_doubt = score < (1 if attempt.item.has_object else 2)
        own_m = lengths(trial.palm_m).max() if attempt.item.has_object else trial.palm_m[:, 2].max()
        if arm_in_doubt and sustained(trial.other_hand_rise_m, 5).max() > _OTHER_ARM_RISE_M + own_m:
            yield Reason(ReasonCode.OTHER_ARM_MOVED, "The other arm did the moving. Check the tested side.")
        elif _looks_like_other_hand(trial):
            yield Reason(ReasonCode.OTHER_ARM_MOVED, "The hand in view looks like the other one. Check the tested side.")
        if attempt.item.has_object and score == 0 and not _object_stayed(trial, attempt.item.object_size_m):
            text = "The object was not seen well enough to be sure that it stayed on the table."
            yield Reason(ReasonCode.OBJECT_NOT_SEEN, text)


def _at_work(motion: Motion) -> Motion:
    """From when the hand came into view until it left again the way that it came."""
    seen = np.flatnonzero(motion.hand_seen)
    if not len(seen):
        return motion
    return motion[seen[0] : seen[-1] + 1] if _went_back(motion) else motion


def _went_back(motion: Motion) -> bool:
    path_m = motion.palm_m[motion.hand_seen > 0]
    travel_m = lengths(path_m - path_m[0])
    if travel_m.max() <= _MIN_REACH_M:  # it came into view only at the object, which is plainly still there
        return bool(motion.object_confirmed[-1] and motion.object_at_home[-1])
    return bool(travel_m[-1] < _BACK_SHARE * travel_m.max())


def _followed(motion: Motion, attempt: Attempt) -> Floats:
    """The frames in which the task cannot have gone on unseen, or in which that becomes a question."""
    has_moved = np.maximum.accumulate(motion.object_seen * (1 - motion.object_at_home))
    followed = np.maximum(motion.arm_seen, has_moved)
    seen = np.flatnonzero(motion.hand_seen)
    if has_moved.any():  # it was where it began until it was seen to move
        followed[: int(has_moved.argmax())] = 1
    elif len(seen) and _went_back(motion):  # a hand may rest out of the picture, or under the table
        followed[: seen[0]] = followed[seen[-1] :] = 1
    return np.asarray(followed)


def _looks_like_other_hand(trial: Motion) -> bool:
    return bool(trial.other_sidedness[trial.hand_seen > 0].mean() > _OTHER_SIDEDNESS)


def _greatest_rise_m(trial: Motion) -> float:
    return float(sustained(trial.palm_m[:, 2] + trial.palm_height_sigma_m, 3).max())


def hand_rose(trial: Motion) -> bool:
    """Far enough that it may have lifted something."""
    travel_m = float(sustained(lengths(trial.palm_m), 3).max())
    return min(travel_m, _greatest_rise_m(trial)) >= _RAISED_HAND_M


def _object_stayed(trial: Motion, size_m: float) -> bool:
    """The thing that stayed put may not be the object, so the higher the hand went, the more is asked."""
    if not hand_rose(trial):
        return True
    rise_m = _greatest_rise_m(trial)
    if not trial.depth_known.any() and np.median(trial.palm_height_sigma_m) > _HIGH_HAND_M:
        return False  # from above, an object lifted straight up seems to stay where it is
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
