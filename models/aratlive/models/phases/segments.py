"""From each frame's phase probabilities to spans, and from spans to attempts."""

from collections import Counter
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from aratlive.models.arrays import Floats, Ints, lengths
from aratlive.models.phases.metrics import runs
from aratlive.models.protocol.items import LIFT_M
from aratlive.models.protocol.vocabulary import Phase
from aratlive.models.state.record import RATE_HZ, Motion, frames

# In nats. A change of phase must be paid for by the frames after it, so flicker is ignored.
_USUAL_CHANGE_COST, _UNUSUAL_CHANGE_COST, _SKIP_COST = 3.0, 7.0, 12.0
_MAX_FRAME_COST = 3.0  # frames are far from independent, so none may settle the matter alone
_BACK_AT_REST_M = 0.06
_MIN_REST_S = 0.4


def _change_costs(phases: tuple[Phase, ...]) -> Floats:
    """From each phase to each. An object cannot be carried without being reached for and grasped."""
    costs = np.full((len(Phase), len(Phase)), _UNUSUAL_CHANGE_COST)
    for before, after in pairwise((Phase.REST, *phases)):
        costs[before, after], costs[before, after + 1 :] = _USUAL_CHANGE_COST, _SKIP_COST
    costs[:, Phase.REST] = _USUAL_CHANGE_COST
    costs[:, [phase for phase in Phase if phase not in (Phase.REST, *phases)]] = np.inf
    np.fill_diagonal(costs, 0)
    return costs


@dataclass(frozen=True)
class Segment:
    phase: Phase
    occurrence: int  # 1 the first time that this phase happens
    start: int
    stop: int

    @property
    def span(self) -> slice:
        return slice(self.start, self.stop)

    @property
    def start_s(self) -> float:
        return self.start / RATE_HZ

    @property
    def end_s(self) -> float:
        return self.stop / RATE_HZ


@dataclass(frozen=True)
class Boundary:
    """Where a rater put a phase's start or its end."""

    phase: Phase
    is_start: bool
    time_s: float


class PhaseDecoder:
    """The cheapest sequence of phases (Viterbi). Only frames whose logits changed are worked again."""

    def __init__(self, phases: tuple[Phase, ...]) -> None:
        self._change_costs = _change_costs(phases)
        self._costs = [[0.0 if phase is Phase.REST else np.inf for phase in Phase]]
        self._came_from: list[list[int]] = []
        self._labels: Ints = np.zeros(0, np.int8)

    def update(self, first_frame: int, logits: Floats) -> list[Segment]:
        del self._costs[first_frame + 1 :], self._came_from[first_frame:]
        frame_costs = np.minimum(logits.max(axis=1, keepdims=True) - logits, _MAX_FRAME_COST)
        frame_costs[np.isinf(logits)] *= 3
        costs = np.empty((len(logits) + 1, len(Phase)))
        costs[0] = self._costs[-1]
        for before, after, frame_cost in zip(costs, costs[1:], frame_costs, strict=False):
            np.add(np.minimum.reduce(before[:, None] + self._change_costs), frame_cost, out=after)
        self._costs += costs[1:].tolist()
        self._came_from += (costs[:-1, :, None] + self._change_costs).argmin(axis=1).tolist()
        # Traced back only until the path joins the one found last time.
        frame, path = len(self._came_from) - 1, [int(costs[-1].argmin())]
        while frame and (frame > first_frame or self._labels[frame - 1] != self._came_from[frame][path[-1]]):
            path.append(self._came_from[frame][path[-1]])
            frame -= 1
        self._labels = np.concatenate([self._labels[:frame], np.array(path[::-1], np.int8)])
        return to_segments(self._labels)


def to_segments(labels: Ints) -> list[Segment]:
    """The runs of each phase other than rest."""
    seen: Counter[int] = Counter()
    segments = []
    for label, start, stop in runs(labels):
        seen[label] += 1
        segments.append(Segment(Phase(label), seen[label], start, stop))
    return segments


def attempt_starts(segments: list[Segment], motion: Motion) -> list[int]:
    """A new attempt, with its own clock, begins only after the hand has come back and rested."""
    starts = [0]
    for before, after in pairwise(segments):
        between = motion[before.stop : after.start]
        farthest_m = lengths(motion[starts[-1] : before.stop].palm_m).max()
        resting = (lengths(between.palm_m) < min(_BACK_AT_REST_M, farthest_m / 2)) & (between.arm_seen > 0)
        object_down = between.object_m[:, 2] < LIFT_M
        if (resting & object_down).sum() >= frames(_MIN_REST_S):
            starts.append(before.stop + int(np.median(np.flatnonzero(resting))))
    return starts
