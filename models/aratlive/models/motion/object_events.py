"""When the object was lifted and when it was put down, from its own track."""

import numpy as np

from aratlive.models.arat.rules import LIFT_M
from aratlive.models.arrays import lengths
from aratlive.models.motion.record import RATE_HZ, Motion, frames

_GROUNDED_M = 0.008
_AT_REST_M, _REST_FRAMES = 0.012, frames(0.4)
_LET_GO_M = 0.025


def lift_and_put_down_s(motion: Motion) -> tuple[float | None, float | None]:
    """Of the highest lift. An object counts as put down only once the hand has been seen to leave it."""
    height_m, seen = motion.object_m[:, 2], motion.object_seen > 0
    if (seen & (height_m > LIFT_M)).sum() < 3:
        return None, None
    top = int(np.where(seen, height_m, 0).argmax())
    lift_off = int(np.flatnonzero(height_m[:top] < _GROUNDED_M).max(initial=-1)) + 1
    for frame in range(top, len(motion) - _REST_FRAMES):
        coming = motion[frame : frame + _REST_FRAMES]
        if seen[frame] and lengths(coming.object_m - coming.object_m[0]).max() < _AT_REST_M:
            later = motion[frame:]
            held_gap_m = np.median(motion.object_gap_m[lift_off : frame + 1])
            stayed = lengths(later.object_m - later.object_m[0]) < 0.1
            if (stayed & (later.object_seen > 0) & (later.object_gap_m > held_gap_m + _LET_GO_M)).any():
                return lift_off / RATE_HZ, frame / RATE_HZ
    return lift_off / RATE_HZ, None
