"""What the object's own track says of the phase, laid over the segmenter's logits."""

import math
from typing import NamedTuple

import numpy as np

from aratlive.models.arrays import Floats
from aratlive.models.compiling import Buffer2, Doubles1, Doubles2, compiled, helper
from aratlive.models.protocol.items import LIFT_M, Item
from aratlive.models.protocol.vocabulary import Phase
from aratlive.models.small_algebra import Triple, minus, norm, row
from aratlive.models.state.object_events import NEAR_HOME_M
from aratlive.models.state.record import RATE_HZ, Motion, frames

_UNLIKELY_COST = 8.0  # in nats
_JUST_LIFTED_M = 0.1
_ONWARD_M, _ONWARD_FRAMES = 0.025, frames(0.5)  # a carry ends this near to the object's place
_AT_OBJECT_M, _STAYING_FRAMES = 0.06, frames(0.4)
_ON_ITS_WAY_M_S, _SLOWED_SHARE, _SPEED_FRAMES = 0.05, 0.35, 3
_LEAST_STEP_M = _ON_ITS_WAY_M_S * _SPEED_FRAMES / RATE_HZ


class _Track(NamedTuple):
    """The columns of a movement that are read here."""

    palm_m: Floats
    object_m: Floats
    gap_m: Floats
    seen: Floats
    at_home: Floats


def with_object_evidence(item: Item, logits: Floats, motion: Motion) -> Floats:
    """`logits` are those of the movement's newest frames."""
    motion, weighed = Motion(np.asarray(motion.values, float)), logits.astype(float)
    track = _Track(
        motion.palm_m, motion.object_m, motion.object_gap_m, motion.object_seen, motion.object_at_home
    )
    if track.seen[len(motion) - len(logits) :].any():
        _weigh(weighed, *track, motion.object_known, item.object_is_put_back)
    return weighed


@helper
def _step_m(path_m: Floats, start: int, stop: int) -> Triple:
    return minus(row(path_m, max(stop, 0)), row(path_m, max(start, 0)))


@helper
def _is_a_failed_try(track: _Track, frame: int) -> bool:
    """The hand is at the object, which is seen to stay in its place for some time yet."""
    for later in range(frame, frame + _STAYING_FRAMES):
        if later >= len(track.seen) or not (track.at_home[later] > 0 and track.gap_m[later] < _AT_OBJECT_M):
            return False
    return True


@helper
def _has_further_to_go(track: _Track, frame: int) -> bool:
    """A carry slows at the top of its arc, and the hand is then seen to take the object on from there."""
    later = min(frame + _ONWARD_FRAMES, len(track.seen) - 1)
    step_m = _step_m(track.object_m, frame, later)
    goes_along = norm(minus(step_m, _step_m(track.palm_m, frame, later))) < norm(step_m) / 3
    return track.seen[frame] * track.seen[later] > 0 and goes_along and norm(step_m) > _ONWARD_M


@helper
def _still_on_its_way(track: _Track, frame: int) -> tuple[bool, bool]:
    """Whether it is in a reach, and in a carry. The network sees each end coming, and calls it early."""
    before, longest_m = frame - _SPEED_FRAMES, 0.0
    for earlier in range(frame, frame - RATE_HZ, -_SPEED_FRAMES):
        longest_m = max(longest_m, norm(_step_m(track.palm_m, earlier - _SPEED_FRAMES, earlier)))
    step_m, object_step_m = _step_m(track.palm_m, before, frame), _step_m(track.object_m, before, frame)
    is_moving = norm(step_m) > max(_LEAST_STEP_M, _SLOWED_SHARE * longest_m) and track.seen[frame] > 0
    is_nearing = track.at_home[frame] > 0 and track.gap_m[frame] < track.gap_m[max(before, 0)]
    is_carried = norm(object_step_m) > _LEAST_STEP_M and track.object_m[frame, 2] > LIFT_M
    goes_along = norm(minus(object_step_m, step_m)) < (norm(step_m) + _LEAST_STEP_M) / 2
    return is_moving and is_nearing, is_moving and is_carried and goes_along


@compiled
def _weigh(
    logits: Buffer2,
    palm_m: Doubles2,
    object_m: Doubles2,
    gap_m: Doubles1,
    seen: Doubles1,
    at_home: Doubles1,
    known: Doubles1,
    belongs_at_home: bool,
) -> None:
    track, first = _Track(palm_m, object_m, gap_m, seen, at_home), len(seen) - len(logits)
    highest_m = LIFT_M
    for frame in range(first):
        highest_m = max(highest_m, object_m[frame, 2])
    for frame in range(first, len(seen)):
        own, height_m = logits[frame - first], object_m[frame, 2]
        is_reaching, is_carrying = _still_on_its_way(track, frame)
        # A glass is set down where it stood. Anything else that is put back there has not been placed.
        is_located = seen[frame] > 0 or (known[frame] > 0 and gap_m[frame] < 2 * _AT_OBJECT_M)
        is_put_back = is_located and norm(row(object_m, frame)) < NEAR_HOME_M and not belongs_at_home
        if is_reaching:
            own[Phase.T.value] -= _UNLIKELY_COST
        if _is_a_failed_try(track, frame):
            own[Phase.MTR.value] -= _UNLIKELY_COST
        if is_carrying or is_put_back or _has_further_to_go(track, frame):
            own[Phase.PR.value] -= _UNLIKELY_COST
        # An object that is seen leaving its place, higher than it has been, is being carried.
        if seen[frame] > 0 and height_m >= highest_m and LIFT_M < height_m < _JUST_LIFTED_M:
            for phase in range(len(own)):
                if phase != Phase.MTR.value:
                    own[phase] = -math.inf
        highest_m = max(highest_m, height_m)
