"""The true result of a trial, and the thresholds that define it. See docs/virtual-patient.md."""

from dataclasses import dataclass

import numpy as np

from aratlive.models.arrays import Ints
from aratlive.models.protocol.vocabulary import Phase
from aratlive.simulation.figure.timeline import RATE_HZ

ELEMENTS = ("SEAFR", "TS", "ROME", "FPS", "WPAT", "HA", "DP", "SA", "SAT", "DPO", "FPO", "DMR")

TIME_LIMIT_S = 5.0
TRUNK_TRAVEL_M = 0.10
HIKE_M, OVERHEAD_HIKE_M = 0.04, 0.065
ABDUCTION_DEG = 55.0
ROUGH_UNITS = 5


@dataclass(frozen=True)
class Span:
    phase: Phase
    start: int  # frames; the end is excluded
    end: int
    finished: bool

    @property
    def frames(self) -> slice:
        return slice(self.start, max(self.end, self.start + 1))

    @property
    def start_s(self) -> float:
        return self.start / RATE_HZ

    @property
    def end_s(self) -> float:
        return self.end / RATE_HZ

    @property
    def duration_s(self) -> float:
        return (self.end - self.start) / RATE_HZ


@dataclass(frozen=True)
class Answers:
    """What cameras may not see. None where the question does not arise."""

    lifted: bool | None = None
    reached_target: bool | None = None
    placed: bool | None = None  # at the target and let go
    finger: str | None = None  # that opposed the thumb
    pads_used: bool | None = None
    correct_grasp: bool | None = None
    dropped: bool | None = None
    spilled: bool | None = None
    other_hand_helped: bool = False
    therapist_helped: bool = False
    touched: str | None = None  # the site on the head
    palm_touched: bool | None = None


@dataclass(frozen=True)
class Truth:
    score: int
    reasons: tuple[str, ...]  # why the score is not 3
    spans: tuple[Span, ...]  # every occurrence, in order
    best_spans: dict[Phase, Span]  # of the best attempt
    labels: Ints  # a Phase for each frame
    phase_scores: dict[Phase, int]  # for each phase that the item has
    time_limit_s: float
    impaired: dict[Phase, dict[str, bool]]  # quality elements of the phases begun; True is a fault
    measures: dict[str, float]
    phase_measures: dict[Phase, dict[str, float]]
    product_measures: dict[str, dict[str, float]]  # by phase's name, or "all"
    answers: Answers


def label_frames(spans: list[Span], frames: int) -> Ints:
    labels = np.full(frames, int(Phase.REST))
    for span in spans:
        labels[span.start : span.end] = span.phase
    return labels


def score_phases(
    best: dict[Phase, Span], impaired: dict[Phase, dict[str, bool]], phases: tuple[Phase, ...]
) -> dict[Phase, int]:
    def score(phase: Phase) -> int:
        if phase not in best:
            return 0
        if not best[phase].finished:
            return 1
        return 2 if any(impaired[phase].values()) else 3

    return {phase: score(phase) for phase in phases}


def named(faults: dict[str, bool]) -> tuple[str, ...]:
    return tuple(name for name, present in faults.items() if present)
