"""The 19 items, and the phases of a movement."""

from dataclasses import dataclass
from enum import Enum, IntEnum

from aratlive.models.errors import InputError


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


class Target(Enum):
    SHELF = "shelf"
    MOUTH = "mouth"
    TOP_OF_HEAD = "top of the head"
    BACK_OF_HEAD = "back of the head"


@dataclass(frozen=True)
class Item:
    name: str
    title: str
    subscale: str
    target: Target | None = None  # None while the item cannot be scored
    object_size_m: float = 0.0  # the side of a square that looks as large as the object

    @property
    def has_object(self) -> bool:
        return self.subscale != "gross"

    @property
    def phases(self) -> tuple[Phase, ...]:
        return (Phase.IP, Phase.T, Phase.MTR, Phase.PR) if self.has_object else (Phase.MTR, Phase.PR)


ITEMS = (
    Item("block-10cm", "10 cm block to the shelf", "grasp", Target.SHELF, 0.10),
    Item("block-2.5cm", "2.5 cm block to the shelf", "grasp", Target.SHELF, 0.025),
    Item("block-5cm", "5 cm block to the shelf", "grasp", Target.SHELF, 0.05),
    Item("block-7.5cm", "7.5 cm block to the shelf", "grasp", Target.SHELF, 0.075),
    Item("ball", "Ball to the shelf", "grasp", Target.SHELF, 0.065),
    Item("stone", "Sharpening stone to the shelf", "grasp", Target.SHELF, 0.04),
    Item("pour", "Pour water from glass to glass", "grip"),
    Item("tube-2.25cm", "2.25 cm tube to the far peg", "grip"),
    Item("tube-1cm", "1 cm tube to the far peg", "grip"),
    Item("washer", "Washer over the bolt", "grip"),
    Item("bearing-ring", "Ball bearing, thumb and ring finger", "pinch"),
    Item("marble-index", "Marble, thumb and index finger", "pinch"),
    Item("bearing-middle", "Ball bearing, thumb and middle finger", "pinch"),
    Item("bearing-index", "Ball bearing, thumb and index finger", "pinch"),
    Item("marble-ring", "Marble, thumb and ring finger", "pinch"),
    Item("marble-middle", "Marble, thumb and middle finger", "pinch"),
    Item("hand-behind-head", "Hand behind the head", "gross", Target.BACK_OF_HEAD),
    Item("hand-on-head", "Hand on top of the head", "gross", Target.TOP_OF_HEAD),
    Item("hand-to-mouth", "Hand to the mouth", "gross", Target.MOUTH),
)
SCORED_ITEMS = tuple(item for item in ITEMS if item.target is not None)


def find_item(name: str) -> Item:
    item = next((item for item in ITEMS if item.name == name), None)
    if item is not None and item.target is not None:
        return item
    problem = f"Unknown item {name[:40]!r}" if item is None else f"The item {name!r} cannot be scored yet"
    raise InputError(f"{problem}. Choose from: {', '.join(item.name for item in SCORED_ITEMS)}.")
