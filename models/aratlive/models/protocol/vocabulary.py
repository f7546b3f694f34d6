"""The names that the test is written in."""

from enum import Enum, IntEnum

SCORES = 4
SUBSCALES = ("grasp", "grip", "pinch", "gross")


class Side(Enum):
    LEFT = "left"
    RIGHT = "right"

    @property
    def other(self) -> "Side":
        return Side.LEFT if self is Side.RIGHT else Side.RIGHT


class Phase(IntEnum):
    REST = 0  # also the way back
    IP = 1  # initial positioning: from onset until the hand is at the object
    T = 2  # grasp: until lift-off
    MTR = 3  # manipulation and transport: until the target
    PR = 4  # placement and release: until the hand is clear


SCORED_PHASES = (Phase.IP, Phase.T, Phase.MTR, Phase.PR)


class Finger(IntEnum):
    INDEX = 1
    MIDDLE = 2
    RING = 3


class TimeRule(Enum):
    """What a 3 must beat, from movement onset to release or touch."""

    FIVE_SECONDS = "5 s"  # except for an item that always uses its norm
    NORMS = "per-item norms"
