"""From each frame's phase probabilities to spans, and from spans to attempts."""

from collections import Counter
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from aratlive.models.arat.items import Phase
from aratlive.models.arat.rules import LIFT_M
from aratlive.models.arrays import Floats, Ints, lengths
from aratlive.models.motion.record import RATE_HZ, Motion, frames

# In nats. A change of phase must be paid for by the frames after it, so flicker is ignored.
_USUAL_CHANGE_COST, _UNUSUAL_CHANGE_COST, _SKIP_COST = 3.0, 7.0, 12.0
_JUST_LIFTED_M = 0.1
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


def with_object_evidence(logits: Floats, motion: Motion) -> Floats:
    """For the movement's newest frames. An object seen rising from its place is being carried."""
    height_m = motion.object_m[:, 2]
    rising = (motion.object_seen > 0) & (height_m > LIFT_M) & (height_m >= np.maximum.accumulate(height_m))
    lifting = (rising & (height_m < _JUST_LIFTED_M))[len(motion) - len(logits) :]
    return np.where(lifting[:, None] & (np.arange(len(Phase)) != Phase.MTR), -np.inf, logits)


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


class PhaseDecoder:
    """The cheapest sequence of phases (Viterbi). Only frames whose logits changed are worked again."""

    def __init__(self, phases: tuple[Phase, ...]) -> None:
        self._change_costs = _change_costs(phases)
        self._costs: list[Floats] = [np.where(np.arange(len(Phase)) == Phase.REST, 0, np.inf)]
        self._came_from: list[list[int]] = []

    def update(self, first_frame: int, logits: Floats) -> list[Segment]:
        del self._costs[first_frame + 1 :], self._came_from[first_frame:]
        frame_costs = np.minimum(logits.max(axis=1, keepdims=True) - logits, _MAX_FRAME_COST)
        frame_costs[np.isinf(logits)] *= 3
        for frame_cost in frame_costs:
            options = self._costs[-1][:, None] + self._change_costs
            self._came_from.append(options.argmin(axis=0).tolist())
            self._costs.append(options.min(axis=0) + frame_cost)
        labels = [int(self._costs[-1].argmin())]
        for came_from in self._came_from[:0:-1]:
            labels.append(came_from[labels[-1]])
        return to_segments(np.array(labels[::-1]))


def to_segments(labels: Ints) -> list[Segment]:
    """The runs of each phase other than rest."""
    edges = [0, *(np.flatnonzero(np.diff(labels)) + 1).tolist(), len(labels)]
    seen: Counter[Phase] = Counter()
    segments = []
    for start, stop in pairwise(edges):
        if (phase := Phase(labels[start])) is not Phase.REST:
            seen[phase] += 1
            segments.append(Segment(phase, seen[phase], start, stop))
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
