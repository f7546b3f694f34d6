"""What the views show of the test object on one frame."""

from collections.abc import Mapping
from dataclasses import dataclass

from aratlive.models.arrays import Floats


@dataclass(frozen=True)
class ObjectSighting:
    home_px: Mapping[int, Floats]  # by view: where it stood when the trial began
    now_px: Mapping[int, Floats]  # by view; empty while it is hidden
    at_home: bool  # seen, and not moved
    confirmed: bool  # two views agree that it is like the item's object
    size_m: float | None = None  # its measured width, if it could be measured
    tilt_deg: float | None = None  # how far it has turned in the picture since it left its place
