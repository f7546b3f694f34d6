"""Builds the shipped bundle from virtual patients.

Trials come as landmarks, which are cheap, and as renders that the real detectors have seen. Both teach the
networks. Only renders fit the detectors' errors, the calibration and the deferral rule, and give the card's
figures. One part of each teaches the segmenter and CTR-GCN, and the rest the experts, in folds.
"""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from aratlive.models.experts.bundle import Bundle
from aratlive.models.experts.evidence import Beliefs, Evidence
from aratlive.models.experts.gathering import Gatherer
from aratlive.models.experts.table import KINEMATICS, SKELETON
from aratlive.models.phases.segments import to_segments
from aratlive.models.processes import on_all_cores
from aratlive.models.protocol.vocabulary import SCORED_PHASES, SCORES, Phase, TimeRule
from aratlive.models.rules.attempts import Attempt
from aratlive.models.runtime.bundle import Card, Networks, WindowLayout
from aratlive.models.state.detector_errors import DetectorErrors
from aratlive.models.state.replay import replayed_motion
from aratlive.simulation.cohort import LabelledTrial, patient_trials, sound_trials
from aratlive.training import representations
from aratlive.training.bayesian_network import level_losses
from aratlive.training.composing import Cohort
from aratlive.training.corrections import Pair, fit_corrections, measure_pairs
from aratlive.training.detector_errors import fit_detector_errors
from aratlive.training.family import FOLDS, Family, Risks, fit_family
from aratlive.training.figures import (
    ablation_figures,
    agreement_figures,
    reported_figures,
    rounded,
    set_figures,
)
from aratlive.training.footage import film, read_footage, read_truth
from aratlive.training.replay import is_answerable, is_observable, replayed_attempt

log = logging.getLogger(__name__)

LAYOUT = WindowLayout()
# Some faults show in no view, so a lower risk to the task would defer half of the 3s.
RISKS = Risks(task=0.03, phase=0.07, task_by_rules=0.04)
_SOURCE_CHOICES = ((KINEMATICS,), (KINEMATICS, SKELETON))
_FIRST_RENDERED_PATIENT = 1_000_000  # clear of the numbers of those that are only landmarks
_RENDER_REPEATS = 4  # so that the segmenter and CTR-GCN do not learn the simulated noise alone
_LEAST_GAIN_NATS = 0.01  # that further sources must bring, over all three levels

Trials = Sequence[LabelledTrial]


@dataclass(frozen=True)
class Recipe:
    renders: int = 352
    patients: int = 360
    segmenter_steps: int = 3000
    skeleton_steps: int = 2000
    expert_steps: int = 500


def build_bundle(recipe: Recipe, grasp_graph: bytes, grasp_origin: str, footage: Path) -> Bundle:
    log.info("Rendering and tracking %d trials.", recipe.renders)
    folders = film(footage, recipe.renders, grasp_graph)
    errors = fit_detector_errors(folders)
    rendered = on_all_cores(partial(rendered_trial, errors), enumerate(folders))
    log.info("Simulating %d patients as landmarks.", recipe.patients)
    simulated = list(chain(*on_all_cores(partial(patient_trials, errors), range(recipe.patients))))
    graphs, figures = train_representations(simulated, rendered, recipe)
    networks = Networks({"grasp": grasp_graph, **graphs}, LAYOUT)
    unseen = [(trial, folder) for trial, folder in zip(rendered, folders, strict=True) if not is_early(trial)]
    errors, figures["median_boundary_error_s"] = with_corrections(networks, errors, unseen)
    later = [trial for trial in (*simulated, *rendered) if not is_early(trial)]
    patients = sorted({trial.patient for trial in later if not _is_rendered(trial)})
    later += chain(*on_all_cores(partial(sound_trials, errors), patients))
    cohort = labelled_cohort(networks, errors, later)
    families = [fit_family(cohort, groups, recipe.expert_steps, RISKS) for groups in _SOURCE_CHOICES]
    return finished_bundle(networks, errors, cohort, families, figures, recipe, grasp_origin)


def is_early(trial: LabelledTrial) -> bool:
    """Whether it teaches the networks that come before the experts."""
    return trial.patient % 7 < 2


def _is_rendered(trial: LabelledTrial) -> bool:
    return trial.patient >= _FIRST_RENDERED_PATIENT


def rendered_trial(errors: DetectorErrors, numbered: tuple[int, Path]) -> LabelledTrial:
    number, folder = numbered
    footage = read_footage(folder)
    motion, truth = replayed_motion(footage.setup, errors, footage.observations)[0], footage.truth
    return LabelledTrial(
        patient=_FIRST_RENDERED_PATIENT + number,
        item=footage.setup.item,
        side=footage.setup.side,
        motion=motion,
        labels=footage.true_arrays["labels"][: len(motion)].astype(int),
        score=truth["score"],
        phase_scores={Phase[name]: score for name, score in truth["phase_scores"].items()},
        impaired={Phase[name]: elements for name, elements in truth["impaired"].items()},
        true_hand_m=footage.true_arrays["hand"],
    )


def _call(job: Callable[[], Any]) -> Any:
    return job()


def train_representations(
    simulated: Trials, rendered: Trials, recipe: Recipe
) -> tuple[dict[str, bytes], dict[str, float]]:
    log.info("Training the segmenter, CTR-GCN and the imputer.")
    early, renders = list(filter(is_early, simulated)), list(filter(is_early, rendered)) * _RENDER_REPEATS
    later = [trial for trial in simulated if not is_early(trial)]
    jobs: list[Callable[[], Any]] = [
        partial(representations.skeleton_graph, [*early, *renders], recipe.skeleton_steps),
        # Nothing is calibrated on landmarks, so the segmenter may see them all.
        partial(representations.segmenter_graph, [*simulated, *renders], LAYOUT, recipe.segmenter_steps),
        partial(representations.imputer_graph, early, later[: len(early)], recipe.expert_steps),
    ]
    skeleton, segmenter, (imputer, figures) = on_all_cores(_call, jobs)
    return {"segmenter": segmenter, "skeleton": skeleton, "imputer": imputer}, figures


def attempt_of(networks: Networks, errors: DetectorErrors, trial: LabelledTrial) -> Attempt:
    limit_s = trial.item.time_limits_s[TimeRule.FIVE_SECONDS, trial.side]
    return replayed_attempt(networks, errors, trial.item, limit_s, trial.motion)


def with_corrections(
    networks: Networks, errors: DetectorErrors, rendered: Sequence[tuple[LabelledTrial, Path]]
) -> tuple[DetectorErrors, float]:
    """Also gives the median error of the phases' boundaries."""
    pairs: list[Pair] = []
    boundary_errors_s = []
    for trial, folder in rendered:
        attempt = attempt_of(networks, errors, trial)
        if is_observable(attempt, trial.motion):
            pairs += measure_pairs(attempt, read_truth(folder))
        for true in to_segments(trial.labels) if trial.score >= 2 else ():
            if found := attempt.last(true.phase):
                boundary_errors_s += [abs(found.start_s - true.start_s), abs(found.end_s - true.end_s)]
    return errors.model_copy(update={"corrections": fit_corrections(pairs)}), float(
        np.median(boundary_errors_s)
    )


def labelled_cohort(networks: Networks, errors: DetectorErrors, trials: Trials) -> Cohort:
    kept, evidence, answerable = [], [], []
    for trial in trials:
        attempt = attempt_of(networks, errors, trial)
        if is_observable(attempt, trial.motion):
            kept.append(trial)
            evidence.append(Gatherer(networks, _SOURCE_CHOICES[-1], {}).whole(attempt))
            answerable.append(is_answerable(attempt))
    truth = Beliefs.none(len(kept))
    for row, trial in enumerate(kept):
        truth.task[row] = np.eye(SCORES)[trial.score]
        for phase, score in trial.phase_scores.items():
            truth.phases[row, SCORED_PHASES.index(phase)] = np.eye(SCORES)[score]
            truth.elements[row, SCORED_PHASES.index(phase)] = representations.true_elements(trial, phase)
    patients, calibrates = (
        np.array([trial.patient for trial in kept]),
        np.array(list(map(_is_rendered, kept))),
    )
    return Cohort(Evidence.joined(evidence), patients, truth, truth, calibrates, np.array(answerable))


def finished_bundle(
    networks: Networks,
    errors: DetectorErrors,
    cohort: Cohort,
    families: Sequence[Family],
    figures: dict[str, float],
    recipe: Recipe,
    grasp_origin: str,
) -> Bundle:
    """Takes a family for each of `_SOURCE_CHOICES`, and keeps the larger only if it is plainly better."""
    real = cohort.calibrates
    renders, totals = cohort[real], []
    for groups, family in zip(_SOURCE_CHOICES, families, strict=True):
        losses = level_losses(family.held_out[real], renders.shares)
        figures |= {f"{'_and_'.join(groups)}_family/{level}_log_loss": loss for level, loss in losses.items()}
        totals.append(sum(losses.values()) + _LEAST_GAIN_NATS * len(groups))
    family = families[int(np.argmin(totals))]
    held_out, composition = family.held_out[real], family.composition
    every_expert = {name: beliefs[real] for name, beliefs in families[-1].learned.items()}
    card = Card(
        name="simulated",
        rated_by="simulation",
        trained_on=f"Virtual patients: {recipe.renders} rendered trials, and {recipe.patients} patients as "
        f"landmarks, with their true scores. {grasp_origin} No real person.",
        checked_on=f"{real.sum()} of those renders, through the real detectors, in {FOLDS} folds. "
        "No clinical validation.",
        layout=LAYOUT,
        figures=rounded(
            agreement_figures(held_out, renders.shares)
            | reported_figures(
                held_out.task, renders.shares.task, renders.answerable, composition.deferral.task.with_experts
            )
            | set_figures(held_out.task, renders.shares.task, composition.conformal_threshold)
            | figures
            | ablation_figures(renders, every_expert, families[-1].composition.hierarchy, RISKS.task)
        ),
    )
    return Bundle(card, {**networks.graphs, **family.graphs}, composition, errors)
