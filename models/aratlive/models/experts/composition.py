"""From the experts' opinions to one belief about the task, each phase and each element."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from pydantic import BaseModel

from aratlive.models.arrays import Floats, Mask
from aratlive.models.experts.evidence import HIERARCHY, PROTOCOL, Beliefs, Evidence
from aratlive.models.experts.hierarchy import Hierarchy
from aratlive.models.experts.network import Network
from aratlive.models.experts.table import KINEMATICS
from aratlive.models.experts.uncertainty.deferral import Deferral
from aratlive.models.experts.uncertainty.fusion import Pool
from aratlive.models.experts.vocabulary import State
from aratlive.models.protocol.vocabulary import SCORES

COVERAGE = 0.95  # of the sets of plausible scores
_RANGE_MARGIN, _EMBEDDING_MARGIN, _SPREAD_MARGIN = 0.15, 0.5, 1.25

ByExpert = Mapping[str, Beliefs]  # by expert


class Familiarity(BaseModel):
    """Where one source's tokens lay in training."""

    low: list[float]
    high: list[float]
    margin: float  # allowed beyond those, as a share of the range
    spread_limit: float  # catches a token that is a little unusual in every feature at once

    @staticmethod
    def of(tokens: Floats, is_embedding: bool, earlier: "Familiarity | None" = None) -> "Familiarity":
        tokens = tokens[~np.isnan(tokens[..., 0])].astype(float)
        bounds = np.concatenate([tokens, [earlier.low, earlier.high]]) if earlier else tokens
        bounds = bounds if len(bounds) else np.zeros((1, tokens.shape[-1]))  # a view that this site never had
        found = Familiarity(
            low=bounds.min(axis=0).round(3).tolist(),
            high=bounds.max(axis=0).round(3).tolist(),
            margin=_EMBEDDING_MARGIN if is_embedding else _RANGE_MARGIN,
            spread_limit=earlier.spread_limit if earlier else 0,
        )
        spread = np.sqrt((found._offsets(tokens) ** 2).mean(-1)).max(initial=0)
        found.spread_limit = max(found.spread_limit, round(_SPREAD_MARGIN * float(spread), 3))
        return found

    def _offsets(self, tokens: Floats) -> Floats:
        low, high = np.array(self.low), np.array(self.high)
        return np.asarray((tokens - (low + high) / 2) / (high - low + 0.01))

    def strange(self, tokens: Floats) -> Mask:
        """For each trial."""
        offsets = self._offsets(tokens)
        far = (np.abs(offsets).max(-1) > 0.5 + self.margin) | (
            np.sqrt((offsets**2).mean(-1)) > self.spread_limit
        )
        return np.asarray(far.any(-1))


@dataclass(frozen=True)
class Composed:
    heard: ByExpert  # with the rules and the hierarchical model
    fused: Beliefs
    final: Beliefs
    learned: Mask  # trials in which a learned expert was heard; the others have the rules' beliefs


def with_model_experts(evidence: Evidence, learned: ByExpert, hierarchy: Hierarchy) -> dict[str, Beliefs]:
    heard = {PROTOCOL: evidence.rules, **learned}
    if KINEMATICS in learned:
        heard[HIERARCHY] = hierarchy.beliefs(evidence.subscale, learned[KINEMATICS])
    return heard


def has_opinion(beliefs: Beliefs) -> Mask:
    return np.asarray(~np.isnan(beliefs.task[:, 0]) | ~np.isnan(beliefs.phases[..., 0]).all(-1))


def by_question(heard: ByExpert) -> dict[str, dict[str, Floats]]:
    answers = {expert: beliefs.answers() for expert, beliefs in heard.items()}
    return {
        question: {expert: given[question] for expert, given in answers.items()}
        for question in answers[PROTOCOL]
    }


def fuse(pools: Mapping[str, Pool], heard: ByExpert, correct: bool = True) -> Beliefs:
    opinions = by_question(heard)
    return Beliefs.from_answers({name: pool.fuse(opinions[name], correct) for name, pool in pools.items()})


class Composition(BaseModel):
    """Everything that is fitted after the networks."""

    experts: dict[str, list[str]]  # the sources that each network reads
    familiarity: dict[str, Familiarity]  # by source
    hierarchy: Hierarchy
    pools: dict[str, Pool]  # by question
    network: Network
    doubt: float = 0.0  # the share of belief that is spread over every score, after a fit on few trials
    conformal_threshold: float = 0.0
    deferral: Deferral = Deferral()
    vocabulary: list[State] = []

    def compose(self, evidence: Evidence, learned: ByExpert) -> Composed:
        """Everything here was fitted with the learned experts, so without them the rules stand as they
        are."""
        heard = with_model_experts(evidence, learned, self.hierarchy)
        fused = fuse(self.pools, heard)
        final = self.network.reconcile(evidence.subscale, fused)
        task, phases = ((1 - self.doubt) * p + self.doubt / SCORES for p in (final.task, final.phases))
        final = Beliefs(task, phases, final.elements)
        rows = np.any([has_opinion(beliefs) for beliefs in learned.values()], axis=0)
        return Composed(heard, fused.where(rows, evidence.rules), final.where(rows, evidence.rules), rows)
