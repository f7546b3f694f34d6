"""What a trial gives back. Each record has a message of the same name in the wire contract."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto

from aratlive.models.arat.elements import Element
from aratlive.models.arat.items import Phase
from aratlive.models.arrays import Floats
from aratlive.models.uncertainty.fusion import entropy


class ReasonCode(Enum):
    SLOW = auto()
    TRUNK_LEAN = auto()
    HEAD_BENT = auto()
    SHOULDER_HIKE = auto()
    ABDUCTION = auto()
    ELBOW_NOT_EXTENDED = auto()
    FUMBLED_RELEASE = auto()
    OTHER_HAND_HELPED = auto()
    NEEDS_ANSWER = auto()
    NO_MOVEMENT = auto()
    OBJECT_NOT_LIFTED = auto()
    TARGET_NOT_REACHED = auto()
    COMPLETED = auto()
    STANDING = auto()
    SINGLE_VIEW = auto()
    INTERRUPTED = auto()
    TOO_SHORT = auto()
    PATIENT_NOT_SEEN = auto()
    HAND_NOT_SEEN = auto()
    OBJECT_NOT_SEEN = auto()
    START_NOT_SEEN = auto()
    OTHER_ARM_MOVED = auto()
    CALIBRATION_MISMATCH = auto()
    UNCERTAIN = auto()
    EXPERTS_DISAGREE = auto()
    INCOMPATIBLE = auto()
    UNFAMILIAR_PATTERN = auto()
    EXPERTS_LEFT_OUT = auto()
    SITE_STANDARD = auto()
    VIEW_MISSING = auto()
    LOW_FRAME_RATE = auto()
    WRONG_OBJECT = auto()
    PICTURE_FROZEN = auto()
    TOO_DARK = auto()
    CAMERA_MOVED = auto()
    ENDED_EARLY = auto()
    STARTED_LATE = auto()


class Topic(Enum):
    """What a question is about."""

    BEGUN = auto()
    FINGER = auto()
    TARGET = auto()
    RELEASE = auto()
    GRASP = auto()
    SPILL = auto()
    POSTURE = auto()
    TIME = auto()
    OBJECT = auto()


@dataclass(frozen=True)
class Reason:
    code: ReasonCode
    text: str


@dataclass(frozen=True)
class Estimate:
    score: int | None  # None where there is no result
    probabilities: Floats

    @property
    def entropy(self) -> float:
        return float(entropy(self.probabilities))


@dataclass(frozen=True)
class PhaseStarted:
    phase: Phase
    occurrence: int
    start_s: float


@dataclass(frozen=True)
class PhaseScore:
    phase: Phase
    occurrence: int  # 0 for a phase that was not found
    revision: int
    start_s: float
    end_s: float
    estimate: Estimate


@dataclass(frozen=True)
class Completed:
    time_s: float
    timed_out: bool


@dataclass(frozen=True)
class Measure:
    name: str
    value: float
    sigma: float
    unit: str
    phase: Phase | None = None  # None for the whole attempt


@dataclass(frozen=True)
class Question:
    topic: Topic
    text: str
    score_if_yes: int
    score_if_no: int


@dataclass(frozen=True)
class Gate:
    name: str
    passed: bool
    advisory: bool = False  # failing it does not defer


@dataclass(frozen=True)
class Opinion:
    expert: str
    probabilities: Floats | None  # calibrated; None if it was left out
    weight: float
    unfamiliar_sources: Sequence[str] = ()


@dataclass(frozen=True)
class Reliance:
    phase: Phase
    source: str
    share: float


@dataclass(frozen=True)
class ElementRating:
    element: Element
    phase: Phase
    probability: float
    implicated: bool
    measures: Sequence[Measure]


@dataclass(frozen=True)
class Focus:
    text: str
    priority: float
    start_s: float
    end_s: float
    phase: Phase | None = None


@dataclass(frozen=True)
class Entropy:
    name: str
    value: float


@dataclass(frozen=True)
class Assessment:
    task: Estimate
    phases: list[PhaseScore]
    reasons: list[Reason]
    questions: list[Question]
    gates: list[Gate]
    plausible_scores: Sequence[int] = (0, 1, 2, 3)
    opinions: Sequence[Opinion] = ()
    reliance: Sequence[Reliance] = ()
    corrected: bool = False
    layer_entropies: Sequence[Entropy] = ()
    stage_entropies: Sequence[Entropy] = ()
    measures: Sequence[Measure] = ()
    elements: Sequence[ElementRating] = ()
    look_at: Sequence[Focus] = ()

    @property
    def deferred(self) -> bool:
        return self.task.score is None


Event = PhaseStarted | PhaseScore | Completed
