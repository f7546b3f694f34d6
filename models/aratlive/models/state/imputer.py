"""Fills short gaps in the hand's joints, for the measures and the export. They never count as seen."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from aratlive.models.arrays import Floats, Mask
from aratlive.models.runtime.bundle import Networks
from aratlive.models.state.record import BODY_JOINTS, Motion

WINDOW_FRAMES, MAX_GAP_FRAMES = 24, 10


def short_gaps(seen: Mask) -> Iterator[slice]:
    """Those with a detection on both sides."""
    frames = np.flatnonzero(seen).tolist()
    for before, after in pairwise(frames):
        if 1 < after - before <= MAX_GAP_FRAMES + 1:
            yield slice(before + 1, after)


def bridged(positions_m: Floats, seen: Mask) -> Floats:
    """Linear interpolation along the first axis."""
    known = np.flatnonzero(seen)
    place = np.interp(np.arange(len(seen)), known, np.arange(len(known)))
    before = place.astype(int)
    share = (place - before).reshape(-1, *[1] * (positions_m.ndim - 1))
    after = np.minimum(before + 1, len(known) - 1)
    return np.asarray((1 - share) * positions_m[known[before]] + share * positions_m[known[after]])


def impute(networks: Networks, motion: Motion) -> tuple[Motion, Mask]:
    """A copy with its short gaps filled, and the frames that were."""
    filled, imputed = Motion(motion.values.copy()), np.zeros(len(motion), bool)
    hand_m, seen = filled.joints_m[:, len(BODY_JOINTS) :], motion.hand_seen > 0
    for gap in short_gaps(seen):
        window = (gap.start + gap.stop - WINDOW_FRAMES) // 2 + np.arange(WINDOW_FRAMES)
        inside, window = (window >= gap.start) & (window < gap.stop), window.clip(0, len(motion) - 1)
        lines_m = bridged(hand_m[window], seen[window])
        inputs = {
            "lines_m": lines_m.swapaxes(0, 1).astype(np.float32),
            "seen": seen[window].astype(np.float32),
        }
        corrections_m = networks.run("imputer", inputs)
        hand_m[gap], imputed[gap] = (lines_m + corrections_m.swapaxes(0, 1))[inside], True
    return filled, imputed
