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
    PEG = "far peg"
    BOLT = "bolt"
    GLASS = "other glass"
    MOUTH = "mouth"
    TOP_OF_HEAD = "top of the head"
    BACK_OF_HEAD = "back of the head"


class Finger(IntEnum):
    INDEX = 1
    MIDDLE = 2
    RING = 3


OBJECT_KINDS = ("block", "ball", "stone", "glass", "tube", "washer", "marble", "bearing")
_EXTENTS_M = {"ball": 0.073, "stone": 0.103, "glass": 0.13, "tube": 0.14, "washer": 0.035, "marble": 0.015}


@dataclass(frozen=True)
class Item:
    name: str
    title: str
    subscale: str
    target: Target
    object_kind: str = ""
    object_size_m: float = 0.0  # the side of a square that looks as large as the object
    finger: Finger | None = None  # that must oppose the thumb, in a pinch

    @property
    def has_object(self) -> bool:
        return self.subscale != "gross"

    @property
    def object_is_unseeable(self) -> bool:
        """A bearing is about two pixels wide, and inside the pinch when it moves."""
        return self.object_kind == "bearing"

    @property
    def object_is_in_a_lid(self) -> bool:
        return self.object_kind in ("washer", "marble", "bearing")

    @property
    def object_has_a_holder(self) -> bool:
        """A lid or a peg, which stays behind when the object is taken."""
        return self.object_is_in_a_lid or self.object_kind == "tube"

    @property
    def object_extent_m(self) -> float:
        """The greatest, of its outline. A cube's is between its face's diagonal and its own."""
        return _EXTENTS_M.get(self.object_kind, 1.55 * self.object_size_m)

    @property
    def phases(self) -> tuple[Phase, ...]:
        return (Phase.IP, Phase.T, Phase.MTR, Phase.PR) if self.has_object else (Phase.MTR, Phase.PR)


def _block(side_cm: float) -> Item:
    return Item(
        f"block-{side_cm:g}cm",
        f"{side_cm:g} cm block to the shelf",
        "grasp",
        Target.SHELF,
        "block",
        side_cm / 100,
    )


def _pinch(kind: str, finger: Finger) -> Item:
    name, size_m = finger.name.lower(), 0.006 if kind == "bearing" else 0.014
    return Item(
        f"{kind}-{name}",
        f"{kind.title()}, thumb and {name} finger",
        "pinch",
        Target.SHELF,
        kind,
        size_m,
        finger,
    )


ITEMS = (
    *map(_block, (10, 2.5, 5, 7.5)),
    Item("ball", "Ball to the shelf", "grasp", Target.SHELF, "ball", 0.065),
    Item("stone", "Sharpening stone to the shelf", "grasp", Target.SHELF, "stone", 0.04),
    Item("pour", "Pour water from glass to glass", "grip", Target.GLASS, "glass", 0.085),
    Item("tube-2.25cm", "2.25 cm tube to the far peg", "grip", Target.PEG, "tube", 0.05),
    Item("tube-1cm", "1 cm tube to the far peg", "grip", Target.PEG, "tube", 0.04),
    Item("washer", "Washer over the bolt", "grip", Target.BOLT, "washer", 0.025),
    _pinch("bearing", Finger.RING),
    _pinch("marble", Finger.INDEX),
    _pinch("bearing", Finger.MIDDLE),
    _pinch("bearing", Finger.INDEX),
    _pinch("marble", Finger.RING),
    _pinch("marble", Finger.MIDDLE),
    Item("hand-behind-head", "Hand behind the head", "gross", Target.BACK_OF_HEAD),
    Item("hand-on-head", "Hand on top of the head", "gross", Target.TOP_OF_HEAD),
    Item("hand-to-mouth", "Hand to the mouth", "gross", Target.MOUTH),
)


def find_item(name: str) -> Item:
    for item in ITEMS:
        if item.name == name:
            return item
    raise InputError(f"Unknown item {name[:40]!r}. Choose from: {', '.join(item.name for item in ITEMS)}.")
