"""What a trial gives back. Each record has a message of the same name in the wire contract."""

from collections.abc import Sequence
from dataclasses import dataclass

from aratlive.models.arrays import Floats
from aratlive.models.experts.panel import Opinion, Reliance
from aratlive.models.experts.uncertainty.fusion import entropy
from aratlive.models.protocol.elements import Element
from aratlive.models.protocol.reasons import Reason
from aratlive.models.protocol.topics import Question
from aratlive.models.protocol.vocabulary import Phase

OBSERVABILITY = "observability"  # the gate that a trial fails when too little of it was seen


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
class Gate:
    name: str
    passed: bool
    advisory: bool = False  # failing it does not defer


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

    @property
    def was_observable(self) -> bool:
        return Gate(OBSERVABILITY, True) in self.gates


Event = PhaseStarted | PhaseScore | Completed
