"""Asks the protocol expert and the learned experts, and fuses their opinions."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from aratlive.models.arrays import Floats, softmax
from aratlive.models.phases.segments import Segment
from aratlive.models.runtime.bundle import Bundle
from aratlive.models.scoring import protocol
from aratlive.models.scoring.attempts import Attempt
from aratlive.models.scoring.belief import UNIFORM
from aratlive.models.scoring.fusion import fuse
from aratlive.models.scoring.tokens import SCORED_PHASES, Tokens, phase_tokens, task_tokens, to_arrays

PROTOCOL, LEARNED = "protocol", "learned"
_RANGE_MARGIN = 0.15  # of a feature's range in training


@dataclass(frozen=True)
class Verdict:
    opinions: Mapping[str, Floats]  # by expert; one that was left out is absent
    probabilities: Floats  # uniform if every expert was gated out


def _verdict(opinions: Mapping[str, Floats], weights: Mapping[str, float]) -> Verdict:
    fused = fuse(opinions, weights)
    return Verdict(opinions, UNIFORM if fused is None else fused)


class Experts:
    def __init__(self, bundle: Bundle) -> None:
        self._bundle = bundle

    def task(self, attempt: Attempt) -> Verdict:
        opinions = {PROTOCOL: protocol.task_opinion(attempt)}
        tokens = task_tokens(attempt)
        if self._familiar(tokens):
            opinions[LEARNED] = softmax(self._bundle.run("saft", to_arrays(tokens)).astype(np.float64))
        return _verdict(opinions, self._bundle.card.task_weights)

    def phase(self, attempt: Attempt, segment: Segment) -> Verdict:
        opinions = {PROTOCOL: protocol.phase_opinion(attempt, segment)}
        own = phase_tokens(attempt, segment)
        tokens = [own if phase is segment.phase else {} for phase in SCORED_PHASES]
        if self._familiar(tokens):
            logits = self._bundle.run("phase_experts", to_arrays(tokens))[SCORED_PHASES.index(segment.phase)]
            opinions[LEARNED] = softmax(logits.astype(np.float64))
        return _verdict(opinions, self._bundle.card.phase_weights)

    def _familiar(self, phases: list[Tokens]) -> bool:
        """A network says nothing useful about no input, or input far outside what it was trained on."""
        for tokens in phases:
            for source, values in tokens.items():
                low, high = np.array(self._bundle.card.token_ranges[source])
                margin = _RANGE_MARGIN * (high - low) + 1e-6
                if (values < low - margin).any() or (values > high + margin).any():
                    return False
        return any(phases)
