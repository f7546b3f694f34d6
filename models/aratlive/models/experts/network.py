"""The dynamic Bayesian network, unrolled over the four phases and served from its exported tables.

The environment (the subscale) is a parent of every node, the task of every phase, and each phase of the
next phase and of its own elements. The fused opinions enter as virtual evidence.
"""

from functools import cached_property

import numpy as np
from pydantic import BaseModel

from aratlive.models.arrays import Floats, Ints
from aratlive.models.experts.evidence import Beliefs
from aratlive.models.protocol.vocabulary import SCORES

Powers = tuple[float, float, float]  # for the task, a phase and an element


def _normalised(values: Floats) -> Floats:
    return np.asarray(values / values.sum(-1, keepdims=True))


def _odds(probabilities: Floats) -> Floats:
    probabilities = probabilities.clip(1e-6, 1 - 1e-6)
    return np.asarray(probabilities / (1 - probabilities))


class Network(BaseModel):
    task: list[list[float]]  # environment x task
    phases: list[list[list[list[list[float]]]]]  # environment x phase x task x score before x score
    elements: list[list[list[list[float]]]]  # environment x phase x element x phase's score: impaired
    # The experts on different questions share their evidence, so an opinion is tempered when it bears
    # on another question, and is heard in full on its own.
    context_powers: Powers = (1.0, 1.0, 1.0)
    own_powers: Powers = (1.0, 1.0, 1.0)

    @cached_property
    def _tables(self) -> tuple[Floats, Floats, Floats]:
        return np.array(self.task), np.array(self.phases), np.array(self.elements)

    @cached_property
    def _priors(self) -> Beliefs:
        environments = np.arange(len(self.task))
        ones = Beliefs(*(np.ones_like(level) for level in Beliefs.none(len(environments)).levels))
        return self.marginals(environments, ones)

    def marginals(self, environment: Ints, likelihoods: Beliefs) -> Beliefs:
        """Exact, by the forward-backward algorithm. An element's likelihood is a ratio, impaired to not."""
        task, moves, impaired = (table[environment] for table in self._tables)
        ratios = likelihoods.elements[..., None]
        messages = 1 - impaired + impaired * ratios
        moves = moves * (likelihoods.phases * messages.prod(axis=2))[:, :, None, None]
        forward = [(task * likelihoods.task)[..., None] * np.eye(SCORES)[0]]
        backward = [np.ones_like(forward[0])]
        for phase in range(moves.shape[1]):
            forward.append((forward[-1][..., None, :] @ moves[:, phase])[..., 0, :])
            backward.insert(0, (moves[:, -1 - phase] @ backward[0][..., None])[..., 0])
        joint = np.stack(forward[1:], axis=1) * np.stack(backward[1:], axis=1)
        phases = _normalised(joint.sum(axis=2))
        elements = (impaired * ratios / messages * phases[:, :, None]).sum(-1)
        return Beliefs(_normalised(joint[:, 0].sum(-1)), phases, elements)

    def reconcile(
        self, environment: Ints, fused: Beliefs, powers: tuple[Powers, Powers] | None = None
    ) -> Beliefs:
        """What has no opinion, such as a phase still to come, gives no evidence and gets no answer."""
        context, own = powers or (self.context_powers, self.own_powers)
        prior = self._priors[environment]
        ratios = [
            fused.task / prior.task,
            fused.phases / prior.phases,
            _odds(fused.elements) / _odds(prior.elements),
        ]
        tempered = [
            np.nan_to_num(ratio**power, nan=1.0) for ratio, power in zip(ratios, context, strict=True)
        ]
        found = self.marginals(environment, Beliefs(*tempered))
        task, phases, elements = (
            np.where(np.isnan(ratio), np.nan, ratio ** (full - part))
            for ratio, full, part in zip(ratios, own, context, strict=True)
        )
        odds = _odds(found.elements) * elements
        return Beliefs(_normalised(found.task * task), _normalised(found.phases * phases), odds / (1 + odds))
