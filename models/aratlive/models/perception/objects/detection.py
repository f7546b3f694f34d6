"""What the views show of the test object on one frame."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from aratlive.models.arrays import Floats


@dataclass(frozen=True)
class ObjectDetection:
    home_px: Mapping[int, Floats]  # by view: where it stood when the trial began
    now_px: Mapping[int, Floats]  # by view; empty while it is hidden
    at_home: bool  # seen, and not moved
    confirmed: bool  # two views agree on it, or its outline is plainly seen in its place
    size_m: float | None = None  # the greatest extent of its outline, if it could be measured
    tilt_deg: float | None = None  # how far it has turned in the picture since it left its place


def tilt_deg(turned_rad: float) -> float:
    """From 0 to 180, although the track of a round thing can spin on and on."""
    return abs(math.remainder(math.degrees(turned_rad), 360))
