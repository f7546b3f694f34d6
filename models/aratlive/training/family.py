"""Trains the model family on a rated cohort, in five folds grouped by patient.

Each expert is trained once for every fold, to get opinions of unseen patients, and once on everything, to
be served. The composition is fitted to those opinions, and is itself cross-fitted for the held-out beliefs.
"""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from sklearn.model_selection import GroupKFold

from aratlive.models.arrays import Ints
from aratlive.models.experts.bundle import Bundle
from aratlive.models.experts.composition import COVERAGE, ByExpert, Composition
from aratlive.models.experts.evidence import HIERARCHY, Beliefs, Evidence
from aratlive.models.experts.table import KINEMATICS, SAFT, experts_for
from aratlive.models.experts.uncertainty.conformal import fit_threshold
from aratlive.models.experts.uncertainty.deferral import Confidences, Deferral, least_confidence
from aratlive.models.experts.vocabulary import C4, contradictions, learn_vocabulary
from aratlive.models.processes import on_all_cores
from aratlive.training.composing import Cohort, fit_composition
from aratlive.training.experts import TrainingJob, expert_beliefs, fit_expert
from aratlive.training.export import export_expert

log = logging.getLogger(__name__)

FOLDS = 5
_LEAST_RATED_PHASES = 100


class Risks(NamedTuple):
    """The shares of reported scores that may be wrong."""

    task: float
    phase: float
    task_by_rules: float  # where no learned expert is heard, as with one camera


@dataclass(frozen=True)
class Family:
    graphs: dict[str, bytes]
    composition: Composition
    held_out: Beliefs  # of each trial, by models that did not see its patient
    learned: ByExpert  # likewise


def _trained(work: tuple[TrainingJob, Evidence | None]) -> Beliefs | bytes:
    job, unseen = work
    model = fit_expert(job)
    if unseen is None:
        return export_expert(model, job.evidence.network_inputs(job.sources))
    return expert_beliefs(model, job.sources, unseen)


def _in_order(parts: Sequence[Beliefs], folds: Sequence[tuple[Ints, Ints]]) -> Beliefs:
    return Beliefs.joined(parts)[np.argsort(np.concatenate([unseen for _, unseen in folds]))]


def _folds(cohort: Cohort) -> list[tuple[Ints, Ints]]:
    return list(GroupKFold(FOLDS).split(cohort.patients, groups=cohort.patients))


def _rows(heard: ByExpert, rows: Ints) -> ByExpert:
    return {name: beliefs[rows] for name, beliefs in heard.items()}


def fit_family(
    cohort: Cohort, groups: Sequence[str], steps: int, risks: Risks, base: Bundle | None = None
) -> Family:
    """With `base`, its experts are fine-tuned and its composition is the prior."""
    experts = experts_for(groups)
    sources = {expert.name: read for expert, read in experts.items()}
    folds = _folds(cohort)
    log.info("Training %s, in %d folds of patients.", ", ".join(sources), FOLDS)
    jobs: list[tuple[TrainingJob, Evidence | None]] = []
    for expert, read in experts.items():
        start = base.graphs.get(f"expert_{expert.name}") if base else None
        whole = TrainingJob(expert.architecture, read, cohort.evidence, cohort.labels, steps, start)
        jobs.append((whole, None))
        jobs += [
            (
                replace(whole, evidence=cohort.evidence[seen], targets=cohort.labels[seen]),
                cohort.evidence[unseen],
            )
            for seen, unseen in folds
        ]
    results = on_all_cores(_trained, jobs)
    graphs = dict(zip(sources, (result for result in results if isinstance(result, bytes)), strict=True))
    beliefs = [result for result in results if isinstance(result, Beliefs)]
    learned = {name: _in_order(beliefs[FOLDS * i :][:FOLDS], folds) for i, name in enumerate(sources)}
    return composed_family(cohort, graphs, learned, sources, risks, base)


def composed_family(
    cohort: Cohort,
    graphs: Mapping[str, bytes],
    learned: ByExpert,
    sources: Mapping[str, list[str]],
    risks: Risks,
    base: Bundle | None,
) -> Family:
    log.info("Calibrating and composing them.")
    folds = _folds(cohort)
    earlier = base.composition if base else None
    composition = fit_composition(cohort, learned, sources, earlier)
    members = {question: list(pool.weights) for question, pool in composition.pools.items()}
    held_out = _in_order(
        [
            fit_composition(cohort[seen], _rows(learned, seen), sources, earlier, members)
            .compose(cohort.evidence[unseen], _rows(learned, unseen))
            .final
            for seen, unseen in folds
        ],
        folds,
    )
    real = cohort.calibrates
    composition.conformal_threshold = fit_threshold(held_out.task[real], cohort.shares.task[real], COVERAGE)
    composition.deferral = _fit_deferral(cohort[real], held_out[real], risks, earlier)
    composition.vocabulary = learn_vocabulary(
        (int(patient), C4.of(subscale, held_out[row : row + 1]))
        for row, (patient, subscale) in enumerate(zip(cohort.patients, cohort.evidence.subscale, strict=True))
        if not any(contradictions(subscale, held_out[row : row + 1]))
    )
    used = {KINEMATICS if name == HIERARCHY else name for names in members.values() for name in names}
    kept = {name: read for name, read in sources.items() if name in used or name == SAFT}
    read = {source for names in kept.values() for source in names}
    familiarity = {source: known for source, known in composition.familiarity.items() if source in read}
    composition = composition.model_copy(update={"experts": kept, "familiarity": familiarity})
    return Family({f"expert_{name}": graphs[name] for name in kept}, composition, held_out, learned)


def _fit_deferral(cohort: Cohort, held_out: Beliefs, risks: Risks, earlier: Composition | None) -> Deferral:
    """A site does not change the rules, so it keeps what they need alone."""
    rules, shares, asked = cohort.evidence.rules, cohort.shares, cohort.answerable
    task = Confidences(
        risk=risks.task,
        with_experts=least_confidence(held_out.task[asked], shares.task[asked], risks.task),
        risk_by_rules=risks.task_by_rules,
        by_rules=least_confidence(rules.task[asked], shares.task[asked], risks.task_by_rules),
    )
    phase = Confidences(
        risk=risks.phase,
        with_experts=least_confidence(held_out.phases, shares.phases, risks.phase),
        risk_by_rules=risks.phase,
        by_rules=least_confidence(rules.phases, shares.phases, risks.phase),
    )
    if earlier is None:
        return Deferral(task=task, phase=phase)
    for ours, theirs in ((task, earlier.deferral.task), (phase, earlier.deferral.phase)):
        ours.risk_by_rules, ours.by_rules = theirs.risk_by_rules, theirs.by_rules
    if np.isfinite(shares.phases[..., 0]).sum() < _LEAST_RATED_PHASES:
        phase = earlier.deferral.phase
    return Deferral(task=task, phase=phase)
