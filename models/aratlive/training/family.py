"""Trains the model family on a rated cohort, in five folds grouped by patient.

Each expert is trained once for every fold, to get opinions of unseen patients, and once on everything, to
be served. The composition is fitted to those opinions, and is itself cross-fitted for the held-out beliefs.
"""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from sklearn.model_selection import GroupKFold

from aratlive.models.arrays import Ints
from aratlive.models.experts.bundle import Bundle
from aratlive.models.experts.composition import COVERAGE, ByExpert, Composition
from aratlive.models.experts.evidence import HIERARCHY, KINEMATICS, SAFT, Beliefs, Evidence
from aratlive.models.experts.gathering import SOURCE_GROUPS
from aratlive.models.experts.uncertainty.conformal import fit_threshold
from aratlive.models.experts.vocabulary import C4, contradictions, learn_vocabulary
from aratlive.models.processes import on_all_cores
from aratlive.training.composing import Cohort, fit_composition
from aratlive.training.experts import TrainingJob, expert_beliefs, fit_expert
from aratlive.training.export import export_expert

log = logging.getLogger(__name__)

FOLDS = 5
FUSED = "fused"


@dataclass(frozen=True)
class Family:
    graphs: dict[str, bytes]
    composition: Composition
    held_out: Beliefs  # of each trial, by models that did not see its patient


def _trained(work: tuple[TrainingJob, Evidence | None]) -> Beliefs | bytes:
    job, unseen = work
    model = fit_expert(job)
    if unseen is None:
        return export_expert(model, job.evidence.network_inputs(job.sources))
    return expert_beliefs(model, job.sources, unseen)


def _in_order(parts: Sequence[Beliefs], folds: Sequence[tuple[Ints, Ints]]) -> Beliefs:
    return Beliefs.joined(parts)[np.argsort(np.concatenate([unseen for _, unseen in folds]))]


def _rows(heard: ByExpert, rows: Ints) -> ByExpert:
    return {name: beliefs[rows] for name, beliefs in heard.items()}


def fit_family(cohort: Cohort, groups: Sequence[str], steps: int, base: Bundle | None = None) -> Family:
    """With `base`, its experts are fine-tuned and its composition is the prior."""
    everything = [source for group in groups for source in SOURCE_GROUPS[group]]
    sources = {SAFT: everything} | {group: SOURCE_GROUPS[group] for group in groups}
    sources |= {FUSED: everything} if len(groups) > 1 else {}
    folds = list(GroupKFold(FOLDS).split(cohort.patients, groups=cohort.patients))
    log.info("Training %s, in %d folds of patients.", ", ".join(sources), FOLDS)
    jobs: list[tuple[TrainingJob, Evidence | None]] = []
    for name, read in sources.items():
        start = base.graphs.get(f"expert_{name}") if base else None
        whole = TrainingJob(name, read, cohort.evidence, cohort.labels, steps, start)
        jobs.append((whole, None))
        jobs += [
            (
                replace(whole, evidence=cohort.evidence[seen], targets=cohort.labels[seen]),
                cohort.evidence[unseen],
            )
            for seen, unseen in folds
        ]
    results = on_all_cores(_trained, jobs)
    graphs = {
        f"expert_{job[0].name}": r for job, r in zip(jobs, results, strict=True) if isinstance(r, bytes)
    }
    beliefs = [result for result in results if isinstance(result, Beliefs)]
    learned = {name: _in_order(beliefs[FOLDS * i :][:FOLDS], folds) for i, name in enumerate(sources)}

    log.info("Calibrating and composing them.")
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
    composition.conformal_threshold = fit_threshold(held_out.task, cohort.shares.task, COVERAGE)
    composition.vocabulary = learn_vocabulary(
        (int(patient), C4.of(subscale, held_out[row : row + 1]))
        for row, (patient, subscale) in enumerate(zip(cohort.patients, cohort.evidence.subscale, strict=True))
        if not any(contradictions(subscale, held_out[row : row + 1]))
    )
    used = {KINEMATICS if name == HIERARCHY else name for names in members.values() for name in names}
    kept = composition.model_copy(update={"experts": {k: v for k, v in sources.items() if k in used}})
    return Family({f"expert_{name}": graphs[f"expert_{name}"] for name in kept.experts}, kept, held_out)
