"""Fits a composition to what the experts said of patients that they were not trained on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from aratlive.models.arrays import Floats, Ints, Mask
from aratlive.models.experts.composition import (
    ByExpert,
    Composition,
    Familiarity,
    by_question,
    fuse,
    has_opinion,
    with_model_experts,
)
from aratlive.models.experts.evidence import PROTOCOL, TASK, Beliefs, Evidence
from aratlive.models.experts.hierarchy import (
    PHASE_STATE_SCORES,
    TASK_STATE_SCORES,
    Hierarchy,
    phase_states,
    task_states,
)
from aratlive.models.experts.table import KINEMATICS, SAFT, source_names
from aratlive.models.experts.uncertainty.agreement import log_loss
from aratlive.models.experts.uncertainty.fusion import Opinions, Pool
from aratlive.models.protocol.elements import Element
from aratlive.models.protocol.vocabulary import SCORED_PHASES, SCORES, SUBSCALES
from aratlive.training.bayesian_network import fit_powers, fit_tables
from aratlive.training.pooling import fit_pool, fit_weights

LEVELS = {
    "task": [TASK],
    "phases": [phase.name for phase in SCORED_PHASES],
    "elements": [element.name for element in Element],
}
_UNSEEN_SURPRISES = 2  # a hundred trials cannot show that an error is rarer than one in a hundred
_MIN_GAIN_NATS = 0.0005  # an expert whose removal costs less than this does not help
_GROUP_PRIOR_CASES, _OVERALL_PRIOR_CASES, _ITERATIONS = 20.0, 4.0, 8


@dataclass(frozen=True)
class Cohort:
    evidence: Evidence
    patients: Ints
    labels: Beliefs  # soft, and filled in where a site did not rate
    shares: Beliefs  # of the ratings that were really given
    calibrates: Mask  # the trials that came through the real detectors; the others only teach the networks
    answerable: Mask  # those that leave no question for a clinician

    def __getitem__(self, rows: Ints | Mask) -> "Cohort":
        return Cohort(
            self.evidence[rows],
            self.patients[rows],
            self.labels[rows],
            self.shares[rows],
            self.calibrates[rows],
            self.answerable[rows],
        )


def _pooled_tables(states: Floats, labels: Floats, nominal: Sequence[int]) -> Floats:
    """Each group's table has a Dirichlet prior at the table of all groups. Takes cases x groups x levels."""
    prior = 0.9 * np.eye(SCORES)[list(nominal)] + 0.1 / SCORES
    tables, states, labels = prior[None], np.nan_to_num(states), np.nan_to_num(labels)
    for _ in range(_ITERATIONS):
        joint = states[..., None] * tables
        counts = (joint / (joint.sum(2, keepdims=True) + 1e-12) * labels[:, :, None]).sum(0)
        overall = counts.sum(0) + _OVERALL_PRIOR_CASES * prior
        tables = counts + _GROUP_PRIOR_CASES * overall / overall.sum(-1, keepdims=True)
        tables /= tables.sum(-1, keepdims=True)
    return np.asarray(tables.round(5))


def fit_hierarchy(cohort: Cohort, kinematics: Beliefs) -> Hierarchy:
    states = phase_states(kinematics)
    phases = _pooled_tables(states, cohort.labels.phases, PHASE_STATE_SCORES)
    of_subscale = np.eye(len(SUBSCALES))[cohort.evidence.subscale][..., None]
    states = task_states(np.einsum("nps,psk->npk", states, phases))[:, None] * of_subscale
    task = _pooled_tables(states, cohort.labels.task[:, None] * of_subscale, TASK_STATE_SCORES)
    return Hierarchy(phases=phases.tolist(), task=task.tolist())


def fit_composition(
    cohort: Cohort,
    learned: ByExpert,
    sources: Mapping[str, list[str]],
    earlier: Composition | None,
    members: Mapping[str, Sequence[str]] | None = None,
) -> Composition:
    """`members` names each question's experts. Without it, those that help are chosen."""
    familiarity = {
        name: Familiarity.of(
            cohort.evidence.tokens[name][cohort.calibrates],
            name not in source_names([KINEMATICS]),
            earlier.familiarity.get(name) if earlier else None,
        )
        for name in dict.fromkeys(name for names in sources.values() for name in names)
    }
    rows = np.any([has_opinion(beliefs) for beliefs in learned.values()], axis=0)
    cohort, learned = cohort[rows], {name: beliefs[rows] for name, beliefs in learned.items()}
    hierarchy = fit_hierarchy(cohort, learned.get(KINEMATICS, cohort.evidence.rules))
    network = fit_tables(cohort.evidence.subscale, cohort.labels, earlier.network if earlier else None)
    learned = {name: beliefs[cohort.calibrates] for name, beliefs in learned.items()}
    cohort = cohort[cohort.calibrates]
    heard = with_model_experts(cohort.evidence, learned, hierarchy)
    opinions, targets = by_question(heard), cohort.shares.answers()
    pools: dict[str, Pool] = {}
    for questions in LEVELS.values():
        able = [
            e for e in heard if e == PROTOCOL or any(np.isfinite(opinions[q][e]).any() for q in questions)
        ]
        level = {
            q: fit_pool(
                {expert: opinions[q][expert] for expert in (members[q] if members else able)},
                targets[q],
                earlier.pools[q] if earlier else None,
            )
            for q in questions
        }
        # A site has too few cases to judge an expert by, and there the weights' prior does that work.
        pools |= level if members or earlier else _pruned(level, opinions, targets)
    return Composition(
        experts=dict(sources),
        familiarity=familiarity,
        hierarchy=hierarchy,
        pools=pools,
        doubt=_UNSEEN_SURPRISES / (len(cohort.patients) + _UNSEEN_SURPRISES) if earlier else 0.0,
        network=fit_powers(
            network,
            cohort.evidence.subscale,
            fuse(pools, heard),
            cohort.shares,
            earlier.network if earlier else None,
        ),
    )


def level_loss(
    pools: Mapping[str, Pool], opinions: Mapping[str, Opinions], targets: Mapping[str, Floats]
) -> float:
    fused = [pool.fuse(opinions[question]) for question, pool in pools.items()]
    return log_loss(np.concatenate(fused), np.concatenate([targets[question] for question in pools]))


def _pruned(
    pools: dict[str, Pool], opinions: Mapping[str, Opinions], targets: Mapping[str, Floats]
) -> dict[str, Pool]:
    """Drops the least useful expert until each helps.

    The rules stay, since they need no training data. So does SAFT, which says what a result leaned on.
    """
    while experts := [name for name in next(iter(pools.values())).weights if name not in (PROTOCOL, SAFT)]:
        options = [
            {
                q: fit_weights(
                    {k: v for k, v in pool.scalings.items() if k != expert}, opinions[q], targets[q]
                )
                for q, pool in pools.items()
            }
            for expert in experts
        ]
        best = min(options, key=lambda option: level_loss(option, opinions, targets))
        if level_loss(best, opinions, targets) > level_loss(pools, opinions, targets) + _MIN_GAIN_NATS:
            break
        pools = best
    return pools
