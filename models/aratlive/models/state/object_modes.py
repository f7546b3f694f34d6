"""What was happening to the object on each frame, in words that a clinician would use."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from aratlive.models.arrays import Ints, lengths
from aratlive.models.state.object_events import NUDGED_M, lift_frames, off_the_table
from aratlive.models.state.record import RATE_HZ, Motion, frames

_TOUCHING_M = 0.04  # beyond the hand's nearest approach, if that was near
_NEAR_M = 0.12
_CARRIED_M = 0.1
_SHORTEST_FRAMES = frames(0.1)


class ObjectMode(IntEnum):
    UNKNOWN = 0  # hidden, or moved in a way that one view cannot tell from a low carry
    RESTING = 1
    TOUCHED = 2
    PUSHED = 3
    LIFTED = 4
    CARRIED = 5
    PUT_DOWN = 6
    LET_GO = 7
    DROPPED = 8


@dataclass(frozen=True)
class ObjectSpan:
    mode: ObjectMode
    start_s: float
    end_s: float


def object_modes(motion: Motion) -> Ints:
    seen, travel_m = motion.object_seen > 0, lengths(motion.object_m)
    modes = np.full(len(motion), ObjectMode.UNKNOWN)
    if not seen.any():
        return modes
    touching_m = min(float(motion.object_gap_m[seen].min()), _NEAR_M - _TOUCHING_M) + _TOUCHING_M
    is_in_place = travel_m < NUDGED_M
    modes[is_in_place] = ObjectMode.RESTING
    modes[is_in_place & (motion.object_gap_m < touching_m)] = ObjectMode.TOUCHED
    modes[~is_in_place & (motion.depth_known > 0)] = ObjectMode.PUSHED
    modes[off_the_table(motion)] = ObjectMode.LIFTED
    if lift := lift_frames(motion):
        landing = len(motion) if lift.put_down is None else lift.put_down
        modes[lift.lift_off : landing] = ObjectMode.LIFTED
        is_under_way = np.logical_or.accumulate(travel_m[lift.lift_off : landing] > _CARRIED_M)
        modes[lift.lift_off : landing][is_under_way] = ObjectMode.CARRIED
        if lift.put_down is not None and lift.let_go is not None:
            lies_there = lengths(motion.object_m[landing:] - motion.object_m[landing]) < NUDGED_M
            stop = landing + int(np.logical_and.accumulate(lies_there).sum())
            modes[landing : lift.let_go] = ObjectMode.PUT_DOWN
            modes[lift.let_go : stop] = ObjectMode.DROPPED if lift.has_fallen else ObjectMode.LET_GO
    return np.where(seen, modes, ObjectMode.UNKNOWN)


def object_spans(motion: Motion) -> list[ObjectSpan]:
    """In order, without gaps. A flicker is given to the span before it."""
    modes = object_modes(motion)
    starts = np.flatnonzero(np.diff(modes, prepend=-1)).tolist()
    spans: list[ObjectSpan] = []
    for start, stop in zip(starts, [*starts[1:], len(modes)], strict=False):
        mode = ObjectMode(int(modes[start]))
        if spans and (spans[-1].mode is mode or stop - start < _SHORTEST_FRAMES):
            spans[-1] = ObjectSpan(spans[-1].mode, spans[-1].start_s, stop / RATE_HZ)
        else:
            spans.append(ObjectSpan(mode, start / RATE_HZ, stop / RATE_HZ))
    return spans
