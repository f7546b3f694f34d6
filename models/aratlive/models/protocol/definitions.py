"""What an item is made of, as items.toml writes it. docs/extending.md explains each field."""

from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, model_validator

GRASP = "grasp"  # stands among an element's faults for a no to the question about the grasp

Site = Literal["mouth", "crown", "occiput"]


class Definition(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Limits(Definition):
    trial_s: float
    time_s: float
    lift_m: float
    set_out_m: float


class KitObject(Definition):
    noun: str
    size_m: float
    extent_m: float
    size_ratios: tuple[float, float] = (0.2, 4.0)  # most outlines are seen end on, or in part
    holder: Literal["lid", "peg"] | None = None  # it stays behind when the object is taken
    # A large object must not be raked against the palm. The grasp network says whether the pads are used.
    grasp: Literal["large", "pads"] | None = None
    visible: bool = True
    has_twin: bool = False  # another like it stands beside it


class Touch(Definition):
    site: Site
    within_m: float  # from the hand, or from the surface of the object that it holds


class Pour(Definition):
    across_m: float
    thumb_below_deg: float  # the slope of the line of knuckles


class Goal(Definition):
    place: str
    touch: Touch | None = None
    pour: Pour | None = None
    rise_m: float | None = None
    height_m: float | None = None  # of what the object is left on
    advance_m: float | None = None

    @model_validator(mode="after")
    def _can_be_met(self) -> Self:
        if [self.touch, self.pour, self.rise_m, self.advance_m].count(None) != 3:
            raise ValueError("a goal needs exactly one of touch, pour, rise_m and advance_m")
        if (self.rise_m is None) != (self.height_m is None):
            raise ValueError("rise_m and height_m go together")
        return self


class Fault(Definition):
    measure: str
    above: float | None = None
    below: float | None = None
    during: Literal["whole", "end", "since_onset"] = "whole"
    reason: str | None = None
    text: str = ""
    question: Literal["POSTURE", "GRASP", "RELEASE"] = "POSTURE"  # asked where a rig does not show it

    @model_validator(mode="after")
    def _has_one_limit(self) -> Self:
        if (self.above is None) == (self.below is None):
            raise ValueError("a fault needs exactly one of above and below")
        return self

    @property
    def limit(self) -> float:
        return self.above if self.above is not None else self.below or 0.0

    def with_limit(self, limit: float) -> "Fault":
        return self.model_copy(update={"below" if self.above is None else "above": limit})


class PhaseDefinition(Definition):
    title: str
    elements: dict[str, list[str]]


class Movement(Definition):
    faults: list[str]
    questions: dict[str, str]
    phases: dict[str, PhaseDefinition]


class ItemDefinition(Definition):
    name: str
    title: str
    subscale: str
    object: str | None = None
    goal: str
    movement: str
    norm_s: dict[str, float]
    always_uses_norm: bool = False
    set_up: str
    finger: Literal["index", "middle", "ring"] | None = None
    limits: dict[str, float] = {}
    not_judged: list[str] = []
    questions: dict[str, str] = {}


class Catalogue(Definition):
    limits: Limits
    objects: dict[str, KitObject]
    goals: dict[str, Goal]
    faults: dict[str, Fault]
    movements: dict[str, Movement]
    items: list[ItemDefinition]
