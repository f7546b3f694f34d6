"""From each frame's phase probabilities to spans, and from spans to attempts."""

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from aratlive.models.arrays import Floats, Ints, lengths
from aratlive.models.compiling import Buffer2, Doubles2, Indices1, Indices2, compiled
from aratlive.models.phases.metrics import runs
from aratlive.models.protocol.items import LIFT_M
from aratlive.models.protocol.vocabulary import Phase
from aratlive.models.state.record import MOST_FRAMES, RATE_HZ, Motion, frames

# In nats. A change of phase must be paid for by the frames after it, so flicker is ignored.
_USUAL_CHANGE_COST, _UNUSUAL_CHANGE_COST, _SKIP_COST = 3.0, 7.0, 12.0
_MAX_FRAME_COST = 3.0  # frames are far from independent, so none may settle the matter alone
_RULED_OUT_COST = 9.0
_BACK_AT_REST_M = 0.06
_MIN_REST_S = 0.4
_PHASES = tuple(Phase)


def _change_costs(phases: tuple[Phase, ...]) -> Floats:
    """From each phase to each. An object cannot be carried without being reached for and grasped."""
    costs = np.full((len(Phase), len(Phase)), _UNUSUAL_CHANGE_COST)
    for before, after in pairwise((Phase.REST, *phases)):
        costs[before, after], costs[before, after + 1 :] = _USUAL_CHANGE_COST, _SKIP_COST
    costs[:, Phase.REST] = _USUAL_CHANGE_COST
    costs[:, [phase for phase in Phase if phase not in (Phase.REST, *phases)]] = np.inf
    np.fill_diagonal(costs, 0)
    return costs


class Segment(NamedTuple):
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


@compiled
def _decode(
    logits: Doubles2, first: int, change_costs: Buffer2, costs: Buffer2, came_from: Indices2, labels: Indices1
) -> None:
    """Works on from the frame `first`. `costs` has a row for before the first frame."""
    count, phases = first + len(logits), len(change_costs)
    for frame in range(first, count):
        own, best = logits[frame - first], -math.inf
        for logit in own:
            best = max(best, logit)
        for after in range(phases):
            least, source = math.inf, 0
            for before in range(phases):
                if costs[frame, before] + change_costs[before, after] < least:
                    least, source = costs[frame, before] + change_costs[before, after], before
            cost = _RULED_OUT_COST if math.isinf(own[after]) else min(best - own[after], _MAX_FRAME_COST)
            costs[frame + 1, after], came_from[frame, after] = least + cost, source
    label = 0
    for phase in range(phases):
        if costs[count, phase] < costs[count, label]:
            label = phase
    for frame in range(count - 1, -1, -1):
        if frame < first and labels[frame] == label:
            break  # the path has joined the one found last time
        labels[frame], label = label, came_from[frame, label]


class PhaseDecoder:
    """The cheapest sequence of phases (Viterbi). Only frames whose logits changed are worked again."""

    def __init__(self, phases: tuple[Phase, ...]) -> None:
        self._change_costs = _change_costs(phases)
        self._costs = np.full((MOST_FRAMES + 1, len(Phase)), np.inf)
        self._costs[0, Phase.REST] = 0
        self._came_from = np.zeros((MOST_FRAMES, len(Phase)), np.intp)
        self._labels = np.zeros(MOST_FRAMES, np.intp)

    def update(self, first_frame: int, logits: Floats) -> list[Segment]:
        count = first_frame + len(logits)
        assert count <= MOST_FRAMES
        _decode(logits, first_frame, self._change_costs, self._costs, self._came_from, self._labels)
        return to_segments(self._labels[:count])


def to_segments(labels: Ints) -> list[Segment]:
    """The runs of each phase other than rest."""
    seen = [0] * len(_PHASES)
    segments = []
    for label, start, stop in runs(labels):
        seen[label] += 1
        segments.append(Segment(_PHASES[label], seen[label], start, stop))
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
