"""One trial of the benchmark, and what would be right for it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum

from aratlive.edge_client.sources.source import SideName, Source

# The assessment's fields.
LIFT_OFF, PUT_DOWN = "lift_off_s", "put_down_s"


class Group(StrEnum):
    OBJECT_CLIPS = "objects"
    WHOLE_ATTEMPTS = "whole-attempts"
    CAN_TO_SHELF = "can-to-shelf"
    SEATED_CUP = "seated-cup"
    SEATED_POUR = "seated-pour"
    BOTTLES = "bottles-hand-only"
    GROSS = "gross-with-3d"
    HAND_TO_FACE = "hand-to-face"
    ALREADY_AT_MOUTH = "hand-already-at-mouth"
    NO_TASK = "no-task"
    RENDERED_MISHAPS = "rendered-mishaps"


@dataclass(frozen=True)
class Expected:
    scores: tuple[int, ...] = ()
    deferral_is_right: bool = False
    error_is_right: bool = False
    questions_are_right: bool = False  # if it waits only for answers, and a yes to each gives a right score
    # By the assessment's field. None is an event that never happens; one that is left out has no label.
    events_s: Mapping[str, float | None] = field(default_factory=dict)
    # What the reasons, questions or error must contain, unless the score is that of the undisturbed trial.
    must_name: str = ""
    clean_score: int | None = None


@dataclass(frozen=True)
class Case:
    group: Group
    label: str
    item: str
    side: SideName
    open_source: Callable[[], Source]  # so that listing the cases decodes nothing
    expected: Expected
    scene: str = ""  # of the object clips and their whole attempts

    @property
    def name(self) -> str:
        return f"{self.group}/{self.label}"
