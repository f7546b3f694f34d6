"""Builds the shipped bundle from virtual patients.

Three groups of patients are kept apart: one teaches the representations, one the experts and their
composition, and one is only measured on.
"""

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain

import numpy as np
import torch

from aratlive.models.experts.bundle import Bundle
from aratlive.models.experts.evidence import Evidence
from aratlive.models.experts.family import run_experts
from aratlive.models.experts.gathering import shows_skeleton
from aratlive.models.experts.kinematic_tokens import with_aftermath
from aratlive.models.experts.ratings import Ratings
from aratlive.models.experts.skeleton_clips import skeleton_clips
from aratlive.models.phases.segments import to_segments
from aratlive.models.processes import on_all_cores
from aratlive.models.protocol.elements import SCORED_PHASES, SUBSCALES, Element
from aratlive.models.protocol.limits import TimeRule, time_limit_s
from aratlive.models.rules.attempts import Attempt, split_attempts
from aratlive.models.runtime.bundle import Card, Networks, WindowLayout
from aratlive.simulation.cohort import LabelledTrial, patient_trials
from aratlive.simulation.grasp_crops import grasp_crops
from aratlive.simulation.object_crops import object_crops
from aratlive.simulation.raters import RATERS
from aratlive.training import export
from aratlive.training.bayesian_network import level_losses
from aratlive.training.composing import Cohort
from aratlive.training.ctr_gcn import fit_ctr_gcn
from aratlive.training.family import fit_family
from aratlive.training.figures import ablation_figures, agreement_figures, rounded, set_figures
from aratlive.training.grasp import fit_grasp
from aratlive.training.imputer import fit_imputer, imputer_figures
from aratlive.training.replay import observable_evidence, replayed_attempt
from aratlive.training.segmenter import fit_segmenter
from aratlive.training.spotter import fit_spotter

log = logging.getLogger(__name__)

LAYOUT = WindowLayout()
_OBJECT_SCENES, _SPOTTER_STEPS = 540, 12_000
_GRASP_SCENES, _GRASP_STEPS = 640, 6000
_SOURCE_CHOICES = (("kinematics",), ("kinematics", "skeleton"))

Trials = Sequence[LabelledTrial]


@dataclass(frozen=True)
class Recipe:
    patients: int = 1100
    segmenter_steps: int = 3000
    skeleton_steps: int = 2500
    expert_steps: int = 900


def train_picture_networks() -> dict[str, bytes]:
    """The grasp network. It learns from renders, and takes most of a full build's time."""
    log.info("Rendering %d scenes of objects and %d of grasps.", _OBJECT_SCENES, _GRASP_SCENES)
    torch.manual_seed(0)
    crops = list(chain(*on_all_cores(object_crops, range(_OBJECT_SCENES))))
    spotter = fit_spotter(crops, _SPOTTER_STEPS, np.random.default_rng(0))
    torch.manual_seed(0)
    hands = list(chain(*on_all_cores(grasp_crops, range(_GRASP_SCENES))))
    grasp = fit_grasp(spotter, hands, _GRASP_STEPS, np.random.default_rng(0))
    return {"grasp": export.export_crop_network(grasp, 3)}


def simulate_groups(recipe: Recipe) -> list[Trials]:
    log.info("Simulating %d patients.", recipe.patients)
    trials = list(chain(*on_all_cores(patient_trials, range(recipe.patients))))
    return [[t for t in trials if t.patient // 2 % 10 in group] for group in (range(3), range(3, 8), (8, 9))]


def build_bundle(recipe: Recipe, picture_networks: Mapping[str, bytes]) -> Bundle:
    first, second, test = simulate_groups(recipe)
    graphs, figures = train_representations(first, test, recipe)
    networks = Networks({**picture_networks, **graphs}, LAYOUT)
    figures["median_boundary_error_s"] = float(np.median(list(_boundary_errors_s(networks, test))))
    return with_experts(
        networks, rated_cohort(networks, second), rated_cohort(networks, test), recipe, figures
    )


def train_representations(
    trials: Trials, test: Trials, recipe: Recipe
) -> tuple[dict[str, bytes], dict[str, float]]:
    log.info("Training the segmenter, CTR-GCN and the imputer.")
    jobs = [("segmenter", trials, ()), ("skeleton", trials, test)]
    (first, _), (second, figures) = on_all_cores(partial(_representation, recipe), jobs)
    return first | second, figures


def _representation(
    recipe: Recipe, job: tuple[str, Trials, Trials]
) -> tuple[dict[str, bytes], dict[str, float]]:
    (name, trials, test), rng = job, np.random.default_rng(0)
    torch.manual_seed(0)
    if name == "segmenter":
        return {
            name: export.export_segmenter(fit_segmenter(trials, LAYOUT, recipe.segmenter_steps, rng), LAYOUT)
        }, {}
    labels, clips, rows = _ratings(trials).consensus(), [], []
    for row, trial in enumerate(trials):
        segments = to_segments(trial.labels)
        attempt = split_attempts(trial.item, 5.0, trial.motion, segments)[-1]
        for segment in {segment.phase: segment for segment in attempt.segments}.values():
            if shows_skeleton(attempt, segment):
                clips.append(skeleton_clips(with_aftermath(attempt, segment)))
                rows.append((row, SCORED_PHASES.index(segment.phase), SUBSCALES.index(trial.item.subscale)))
    trial_rows, phases, subscales = np.array(rows).T
    targets = labels.phases[trial_rows, phases], labels.elements[trial_rows, phases]
    skeleton = fit_ctr_gcn(
        np.array(clips), subscales * len(SCORED_PHASES) + phases, *targets, recipe.skeleton_steps, rng
    )
    imputer = fit_imputer([trial.true_hand_m for trial in trials], recipe.expert_steps, rng)
    graphs = {name: export.export_ctr_gcn(skeleton), "imputer": export.export_imputer(imputer)}
    return graphs, imputer_figures(imputer, [trial.true_hand_m for trial in test], rng)


def with_experts(
    networks: Networks, cohort: Cohort, test: Cohort, recipe: Recipe, figures: dict[str, float]
) -> Bundle:
    """Keeps the sources whose family has the lowest held-out loss. The test patients play no part in that."""
    card = Card(
        name="simulated",
        rated_by="simulation",
        trained_on=(
            "Virtual patients, as renders and as landmarks, rated by simulated raters. No real person."
        ),
        checked_on=(
            f"{len(test.patients)} trials of other virtual patients, as landmarks. No clinical validation."
        ),
        layout=LAYOUT,
    )
    choices = []
    for groups in _SOURCE_CHOICES:
        family = fit_family(cohort, groups, recipe.expert_steps)
        bundle = Bundle(card, {**networks.graphs, **family.graphs}, family.composition)
        final = bundle.composition.compose(test.evidence, run_experts(bundle, test.evidence).learned).final
        figures |= {
            f"{'_and_'.join(groups)}_family/{k}": v for k, v in level_losses(final, test.shares).items()
        }
        choices.append((sum(level_losses(family.held_out, cohort.shares).values()), bundle, final))
    _, bundle, final = min(choices, key=lambda choice: choice[0])
    figures = (
        agreement_figures(final, test.shares)
        | set_figures(final.task, test.shares.task, bundle.composition.conformal_threshold)
        | figures
        | ablation_figures(bundle, test)
    )
    return Bundle(card.model_copy(update={"figures": rounded(figures)}), bundle.graphs, bundle.composition)


def _attempt(networks: Networks, trial: LabelledTrial) -> Attempt:
    limit_s = time_limit_s(trial.item, trial.side, TimeRule.FIVE_SECONDS)
    return replayed_attempt(networks, trial.item, limit_s, trial.motion)


def rated_cohort(networks: Networks, trials: Trials) -> Cohort:
    found = [
        observable_evidence(networks, _SOURCE_CHOICES[-1], _attempt(networks, t), t.motion, {})
        for t in trials
    ]
    kept = [trial for trial, evidence in zip(trials, found, strict=True) if evidence is not None]
    ratings, evidence = (
        _ratings(kept),
        Evidence.joined([evidence for evidence in found if evidence is not None]),
    )
    return Cohort(
        evidence, np.array([trial.patient for trial in kept]), ratings.consensus(), ratings.shares()
    )


def _ratings(trials: Trials) -> Ratings:
    ratings = Ratings.blank(len(trials), RATERS)
    for row, trial in enumerate(trials):
        for rating in trial.ratings:
            ratings.task[row, rating.rater] = rating.score
            for phase, score in rating.phase_scores.items():
                ratings.phases[row, SCORED_PHASES.index(phase), rating.rater] = score
                for name, impaired in rating.impaired.get(phase, {}).items():
                    ratings.elements[row, SCORED_PHASES.index(phase), Element[name], rating.rater] = impaired
    return ratings


def _boundary_errors_s(networks: Networks, trials: Trials) -> Iterator[float]:
    for trial in trials:
        attempt = _attempt(networks, trial)
        for phase, true in {segment.phase: segment for segment in to_segments(trial.labels)}.items():
            if found := attempt.last(phase):
                yield from (abs(found.start_s - true.start_s), abs(found.end_s - true.end_s))
