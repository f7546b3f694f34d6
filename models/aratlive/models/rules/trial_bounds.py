"""Notices a trial that does not hold the whole attempt: it began too late, or ended too soon."""

from collections.abc import Iterator

import numpy as np

from aratlive.models.arrays import Floats, Ints, length, lengths
from aratlive.models.perception.pose import Pose
from aratlive.models.protocol.items import LIFT_M, SET_OUT_M, TRIAL_LIMIT_S, Item
from aratlive.models.protocol.reasons import Reason, ReasonCode
from aratlive.models.rules.attempts import Attempt
from aratlive.models.rules.belief import sustained
from aratlive.models.state.object_events import NEAR_HOME_M, lift_frames
from aratlive.models.state.record import RATE_HZ, Motion, frames
from aratlive.models.state.smoothness import without_glitches

_MIN_APPROACH_M, _AT_THE_HEAD_M = 0.12, 0.08
_STUCK_S, _STALLED_S, _PROGRESS_M = 1.8, 0.8, 0.03
_SETTING_OUT_M, _LATEST_S = 0.025, 0.3
_LONG_RETREAT_SHARE, _BRISK_RETREAT_SHARE = 0.2, 0.08  # of the furthest that the hand went
_AWAY_M, _AWAY_FRAMES = 0.08, 5
_LEFT_M, _GONE_S = 0.15, 0.5
_LATE_S, _LONG_EFFORT_S = 10.0, 10.0
_LIVE_OVERRUN_S = 3.0  # a live client stops soon after it is told that time has run out
_OVERTIME_LOOKS = 2


def began_at_target(attempt: Attempt, score: int) -> Iterator[Reason]:
    """A gross item is a movement, so a hand that was at the head from the first has not performed it."""
    motion = attempt.motion
    seen = motion.arm_seen > 0
    if attempt.item.has_object or not seen.any():
        return
    arrival = attempt.finish_frame
    if arrival is None:
        arrival = int(np.where(seen, motion.target_gap_m, np.inf).argmin())
    if score < 2 and motion.target_gap_m[seen][0] > _AT_THE_HEAD_M:
        return
    approach_m = lengths(motion.palm_m - motion.palm_m[arrival])[: arrival + 1][seen[: arrival + 1]]
    if approach_m.max(initial=0) < _MIN_APPROACH_M:
        text = f"The hand was already near the {attempt.item.goal.place} when first seen"
        yield Reason(ReasonCode.START_NOT_SEEN, f"{text}, so its movement there was not seen.")


def still_going_forward(trial: Motion, item: Item) -> bool:
    """Whether the hand, when last seen, had set out and had neither turned back nor come to a long stop."""
    seen = _steadily_seen(trial)
    if len(seen) < _AWAY_FRAMES or len(trial) - seen[-1] > frames(_STUCK_S):
        return False
    path_m = without_glitches(trial.palm_m[seen], 2)
    distances_m = lengths(path_m)
    latest_gain_m = distances_m[-1] - distances_m[seen >= seen[-1] - frames(_LATEST_S)][0]
    if distances_m[-1] < SET_OUT_M:
        return bool(distances_m.max() < SET_OUT_M and latest_gain_m > _SETTING_OUT_M)
    if _has_let_go_for_good(trial, seen, latest_gain_m):
        return False
    if _object_is_rising(trial):
        return True
    recent_m = path_m[seen >= len(trial) - frames(_STUCK_S)]
    if lengths(recent_m - path_m[-1]).max() < _PROGRESS_M:
        return False
    if _later_try_is_over(trial, path_m):
        return False
    if _object_is_on_its_way(trial):
        return True
    # A glass is brought back as part of the task, so it is under way for as long as it is in the air.
    if item.object_is_put_back and trial.object_m[-1, 2] > LIFT_M:
        return True
    if _has_turned_back(distances_m, latest_gain_m):
        return False
    return not _has_just_put_the_object_back(trial) and not _has_left_the_object(trial, int(seen[-1]))


def _steadily_seen(trial: Motion) -> Ints:
    """In one view, the wrist that stands in for a lost hand wanders, so only a long step of it counts, and
    none that keeps far from an object which is plainly there."""
    seen, with_fingers = np.flatnonzero(trial.arm_seen), np.flatnonzero(trial.hand_seen)
    if trial.depth_known.any() or not len(with_fingers) or not trial.object_known.any():
        return seen
    since_m = lengths(trial.palm_m[with_fingers[-1] :] - trial.palm_m[with_fingers[-1]])
    stays_away = (
        trial.object_gap_m[with_fingers[-1] :].min() > _LEFT_M + _AWAY_M and trial.object_confirmed[-1]
    )
    return seen if since_m.max() > _LEFT_M and not stays_away else seen[seen <= with_fingers[-1]]


def _later_try_is_over(trial: Motion, path_m: Floats) -> bool:
    """The hand has been as far before and come back, and has now stopped short or begun to withdraw."""
    distances_m = lengths(path_m)
    last_rest = np.flatnonzero(distances_m < SET_OUT_M).max(initial=0)
    has_been_as_far = distances_m[: last_rest + 1].max() > distances_m[last_rest:].max() - _PROGRESS_M
    is_still = lengths(path_m[-frames(_STALLED_S) :] - path_m[-1]).max() < _PROGRESS_M
    # A hand that withdraws over the table also rises, so only the level distance shows it.
    level_m = lengths(path_m[last_rest:, :2])
    is_withdrawing = (
        trial.depth_known[-1] and trial.object_known[-1] and level_m[-1] < level_m.max() - _SETTING_OUT_M / 2
    )
    has_given_up = is_withdrawing or (is_still and distances_m[-1] < _LEFT_M)
    return bool(has_been_as_far and has_given_up and trial.object_m[-1, 2] < LIFT_M)


def _has_turned_back(distances_m: Floats, latest_gain_m: float) -> bool:
    """A hand also sinks a little on to the object and the shelf, so a retreat must be long or brisk."""
    at_rest = np.flatnonzero(distances_m < SET_OUT_M)
    outing_m = distances_m[at_rest[-1] :] if len(at_rest) else distances_m
    farthest = int(outing_m.argmax())
    if outing_m[-1] - outing_m[farthest:].min() > SET_OUT_M:
        return False  # it has set out again
    if outing_m[farthest] < _AWAY_M and distances_m.max() > 2 * _AWAY_M:
        return True  # a hand that has come back is never placed exactly where it began
    retreat_m = outing_m[farthest] - outing_m[-1]
    share = _BRISK_RETREAT_SHARE if latest_gain_m < -_PROGRESS_M else _LONG_RETREAT_SHARE
    return bool(retreat_m > max(share * outing_m[farthest], _PROGRESS_M))


def _has_let_go_for_good(trial: Motion, seen: Ints, latest_gain_m: float) -> bool:
    """And the hand is going back, or is far from the object, or has gone out of sight."""
    lift = lift_frames(trial)
    if lift is None or lift.let_go is None or seen[-1] < lift.let_go:
        return False
    gaps_m = trial.object_gap_m[seen[seen >= lift.let_go]]
    is_far = gaps_m[-1] > max(_LEFT_M, gaps_m.max() - _PROGRESS_M)
    return bool(is_far or latest_gain_m < -_PROGRESS_M or len(trial) - seen[-1] > frames(_GONE_S))


def _object_is_rising(trial: Motion) -> bool:
    latest = trial[-frames(_LATEST_S) :]
    height_m = latest.object_m[:, 2]
    return bool(latest.object_seen.all() and height_m[-1] > max(height_m[0], 0) + LIFT_M)


def _object_is_on_its_way(trial: Motion) -> bool:
    """In the air, and about as far as it has been. The hand may meanwhile be nearer to where it began."""
    distances_m = lengths(trial.object_m)
    is_up = trial.object_m[-1, 2] * trial.object_seen[-1] > 2 * LIFT_M and trial.object_gap_m[-1] < _LEFT_M
    return bool(is_up and distances_m[-1] > (1 - _LONG_RETREAT_SHARE) * distances_m.max())


def _has_just_put_the_object_back(trial: Motion) -> bool:
    """And has not rested and begun another try since."""
    lifted = np.flatnonzero(sustained(trial.object_m[:, 2] * trial.object_seen, 3) > LIFT_M)
    if not len(lifted) or (lengths(trial[int(lifted[-1]) :].palm_m) < SET_OUT_M).any():
        return False
    latest = trial[-frames(_LATEST_S) :]
    near_home = lengths(latest.object_m) < NEAR_HOME_M
    return bool((near_home & (latest.object_seen > 0) & (latest.object_m[:, 2] < LIFT_M)).all())


def _has_left_the_object(trial: Motion, last_seen: int) -> bool:
    """The hand came to it, and has gone back the way that it came, or up or out of sight without it."""
    has_vanished = len(trial) - last_seen > frames(_GONE_S) and trial.object_confirmed[-1] > 0
    trial = trial[: last_seen + 1]
    if not trial.object_at_home[-1]:
        return False
    gaps_m = lengths(trial.grip_m - trial.object_home_m[-1])
    reached = int(gaps_m.argmin())
    if has_vanished and gaps_m[-1] > gaps_m[reached] + _AWAY_M:
        return True
    if gaps_m[-1] < max(_LEFT_M, gaps_m[reached:].max() - _PROGRESS_M):
        return False
    came_from_m, gone_to_m = trial.grip_m[[int(gaps_m[: reached + 1].argmax()), -1]] - trial.grip_m[reached]
    has_risen = gone_to_m[2] > _LEFT_M and trial.object_confirmed[-1] > 0
    return bool(has_risen or came_from_m @ gone_to_m > 0.5 * length(came_from_m) * length(gone_to_m))


class EndCheck:
    """One trial's state: what came after its time limit."""

    def __init__(self) -> None:
        self._overrun_s = 0.0
        self._palm_at_limit_m: Floats | None = None
        self._looks_away = 0
        self._moved_s: float | None = None

    @property
    def timed_out(self) -> bool:
        return self._overrun_s > 0

    def observe(self, time_s: float, pose: Pose | None) -> None:
        self._overrun_s = max(time_s - TRIAL_LIMIT_S, 0.0)
        if pose is None or not pose.arm_seen or self._moved_s is not None:
            return
        if not self.timed_out or self._palm_at_limit_m is None:
            self._palm_at_limit_m = pose.palm_m
            return
        away = length(pose.palm_m - self._palm_at_limit_m) > _AWAY_M
        self._looks_away = self._looks_away + 1 if away else 0
        if self._looks_away >= _OVERTIME_LOOKS:
            self._moved_s = time_s

    def blind_spots(self, trial: Motion, attempt: Attempt, score: int) -> Iterator[Reason]:
        if score >= 2 and attempt.finish_frame is not None:
            return
        if self.timed_out:
            yield from self._late_start(trial, attempt)
        elif still_going_forward(trial, attempt.item):
            text = f"The trial ended at {len(trial) / RATE_HZ:.1f} s, while the task was still under way."
            yield Reason(ReasonCode.ENDED_EARLY, f"{text} Record until the patient finishes or gives up.")

    def _late_start(self, trial: Motion, attempt: Attempt) -> Iterator[Reason]:
        """A patient who had their time and did not finish keeps their score."""
        away = sustained(lengths(trial.palm_m) * trial.arm_seen, _AWAY_FRAMES) > _AWAY_M
        tried_in_time = away[: frames(TRIAL_LIMIT_S - _LATE_S)].any()
        is_a_long_file = self._overrun_s > _LIVE_OVERRUN_S
        if away.sum() >= frames(_LONG_EFFORT_S) or (tried_in_time and not is_a_long_file):
            return
        if still_going_forward(trial, attempt.item):
            what = "the attempt had only just begun by then"
        elif self._moved_s is not None:
            what = f"the hand was moving at {self._moved_s:.0f} s"
        else:
            return
        yield Reason(
            ReasonCode.STARTED_LATE,
            f"Only the first {TRIAL_LIMIT_S:.0f} s are scored, and {what}. "
            "Trim the recording, or repeat the trial, so that it starts just before the attempt.",
        )
