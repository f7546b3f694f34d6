"""The test's items, read from items.toml."""

import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from aratlive.models.arrays import Mask
from aratlive.models.errors import InputError
from aratlive.models.protocol.definitions import GRASP, Catalogue, Fault, Goal, ItemDefinition, KitObject
from aratlive.models.protocol.elements import Element
from aratlive.models.protocol.topics import Topic
from aratlive.models.protocol.vocabulary import SCORED_PHASES, SUBSCALES, Finger, Phase, Side, TimeRule

ITEMS_FILE = Path(__file__).with_name("items.toml")


@dataclass(frozen=True, eq=False)
class Item:
    name: str
    title: str
    subscale: str
    set_up: str  # in a therapist's words
    object: KitObject | None
    finger: Finger | None  # that must oppose the thumb, in a pinch
    goal: Goal
    time_limits_s: Mapping[tuple[TimeRule, Side], float]
    faults: Mapping[str, Fault]  # those that are judged, with this item's own limits
    task_faults: tuple[str, ...]
    phase_titles: Mapping[Phase, str]
    elements: Mapping[Phase, Mapping[Element, tuple[str, ...]]]  # with the faults that impair each
    questions: Mapping[Topic, str]

    @property
    def phases(self) -> tuple[Phase, ...]:
        return tuple(self.phase_titles)

    @property
    def has_object(self) -> bool:
        return self.object is not None

    @property
    def noun(self) -> str:
        """Of what must get to the goal."""
        return self.object.noun if self.object else "hand"

    @property
    def object_size_m(self) -> float:
        return self.object.size_m if self.object else 0.0

    @property
    def object_extent_m(self) -> float:
        return self.object.extent_m if self.object else 0.0

    @property
    def object_is_unseeable(self) -> bool:
        return self.object is not None and not self.object.visible

    @property
    def object_is_put_back(self) -> bool:
        """It ends on the table that it came from, so its goal is something done on the way."""
        return self.has_object and self.goal.rise_m is None and self.goal.advance_m is None


def read_catalogue(text: str) -> Catalogue:
    return Catalogue.model_validate(tomllib.loads(text))


def items_of(catalogue: Catalogue) -> tuple[Item, ...]:
    return tuple(_item(catalogue, definition) for definition in catalogue.items)


def _item(catalogue: Catalogue, own: ItemDefinition) -> Item:
    try:
        movement = catalogue.movements[own.movement]
        faults = catalogue.faults | {
            name: catalogue.faults[name].with_limit(x) for name, x in own.limits.items()
        }
        for name in own.not_judged:
            del faults[name]

        def judged(names: list[str]) -> tuple[str, ...]:
            if unknown := set(names) - {GRASP, *catalogue.faults}:
                raise KeyError(min(unknown))
            return tuple(name for name in names if name not in own.not_judged)

        if own.subscale not in SUBSCALES:
            raise KeyError(own.subscale)
        time_limits_s = {}
        for side in Side:
            norm_s = time_limits_s[TimeRule.NORMS, side] = own.norm_s[side.value]
            time_limits_s[TimeRule.FIVE_SECONDS, side] = (
                norm_s if own.always_uses_norm else catalogue.limits.time_s
            )
        phases = {Phase[name]: phase for name, phase in movement.phases.items()}
        return Item(
            name=own.name,
            title=own.title,
            subscale=own.subscale,
            set_up=own.set_up,
            object=catalogue.objects[own.object] if own.object else None,
            finger=Finger[own.finger.upper()] if own.finger else None,
            goal=catalogue.goals[own.goal],
            time_limits_s=time_limits_s,
            faults=faults,
            task_faults=judged(movement.faults),
            phase_titles={phase: definition.title for phase, definition in phases.items()},
            elements={
                phase: {Element[name]: judged(names) for name, names in definition.elements.items()}
                for phase, definition in phases.items()
            },
            questions={Topic[name]: text for name, text in (movement.questions | own.questions).items()},
        )
    except KeyError as error:
        raise InputError(f"Item {own.name!r} needs {error}, which is not defined.") from None


CATALOGUE = read_catalogue(ITEMS_FILE.read_text(encoding="utf-8"))
ITEMS = items_of(CATALOGUE)
TRIAL_LIMIT_S = CATALOGUE.limits.trial_s
LIFT_M = CATALOGUE.limits.lift_m
SET_OUT_M = CATALOGUE.limits.set_out_m


def _judged_in(subscale: str) -> list[list[bool]]:
    items = [item for item in ITEMS if item.subscale == subscale]
    return [
        [any(element in item.elements.get(phase, ()) for item in items) for element in Element]
        for phase in SCORED_PHASES
    ]


JUDGED: Mask = np.array([_judged_in(subscale) for subscale in SUBSCALES])  # subscales x phases x elements


def find_item(name: str) -> Item:
    for item in ITEMS:
        if item.name == name:
            return item
    raise InputError(f"Unknown item {name[:40]!r}. Choose from: {', '.join(item.name for item in ITEMS)}.")
