"""Builds a bundle: simulates a cohort, trains, fits the fusion's weights and measures the result."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import torch

from aratlive.models.arat.rules import TimeRule, time_limit_s
from aratlive.models.arrays import Floats, Ints, softmax
from aratlive.models.phases.features import frame_features
from aratlive.models.phases.segments import PhaseDecoder, Segment, to_segments, with_object_evidence
from aratlive.models.phases.stream import WindowLayout, run_offline
from aratlive.models.runtime.bundle import Bundle, Card, checksums
from aratlive.models.scoring.attempts import Attempt, split_attempts
from aratlive.models.scoring.decision import decide
from aratlive.models.scoring.experts import LEARNED, PROTOCOL, Experts, Verdict
from aratlive.models.scoring.fusion import passes_gate
from aratlive.models.scoring.protocol import best_attempt
from aratlive.models.scoring.tokens import SCORED_PHASES, SOURCE_WIDTHS, Tokens, task_tokens
from aratlive.models.simulation.cohort import LabelledTrial, on_all_cores, patient_trials
from aratlive.models.simulation.grasp_crops import grasp_crops
from aratlive.models.simulation.object_crops import object_crops
from aratlive.models.training import fitting
from aratlive.models.training.export import (
    export_crop_network,
    export_expert,
    export_imputer,
    export_segmenter,
)
from aratlive.models.training.grasp import fit_grasp
from aratlive.models.training.imputer import fit_imputer, imputer_figures
from aratlive.models.training.spotter import fit_spotter

log = logging.getLogger(__name__)

_OBJECT_SCENES, _SPOTTER_STEPS = 540, 12_000
_GRASP_SCENES, _GRASP_STEPS = 640, 6000
_LEARNED_WEIGHTS = np.arange(0.0, 1.51, 0.05)


@dataclass(frozen=True)
class Recipe:
    patients: int = 360
    segmenter_steps: int = 3000
    expert_steps: int = 1200


Case = tuple[LabelledTrial, Attempt]
Judged = list[tuple[Verdict, int]]


def train_picture_networks() -> dict[str, bytes]:
    """The object and grasp networks. They learn from renders, and take most of a full build's time."""
    log.info("Rendering %d scenes of objects and %d of grasps.", _OBJECT_SCENES, _GRASP_SCENES)
    torch.manual_seed(0)
    spotter = fit_spotter(
        on_all_cores(object_crops, range(_OBJECT_SCENES)), _SPOTTER_STEPS, np.random.default_rng(0)
    )
    torch.manual_seed(0)
    grasp = fit_grasp(
        spotter, on_all_cores(grasp_crops, range(_GRASP_SCENES)), _GRASP_STEPS, np.random.default_rng(0)
    )
    return {"spotter": export_crop_network(spotter, 6), "grasp": export_crop_network(grasp, 3)}


def build_bundle(recipe: Recipe, picture_networks: Mapping[str, bytes]) -> Bundle:
    log.info("Simulating %d patients.", recipe.patients)
    return bundle_from(on_all_cores(patient_trials, range(recipe.patients)), recipe, picture_networks)


def bundle_from(
    cohort: Sequence[LabelledTrial], recipe: Recipe, picture_networks: Mapping[str, bytes]
) -> Bundle:
    torch.manual_seed(0)
    rng, layout = np.random.default_rng(0), WindowLayout()
    # By patient: four fifths to train on, a tenth to fit the weights, a tenth to measure.
    training, fitting_set, test = (
        [t for t in cohort if t.patient % 10 in fold] for fold in (range(2, 10), [1], [0])
    )
    card = Card(
        name="simulated",
        trained_on=f"Virtual patients: renders, and {len(training)} trials as landmarks. No real person.",
        checked_on=f"{len(test)} trials of other virtual patients, as landmarks. No clinical validation.",
        layout=layout,
        task_weights={PROTOCOL: 1, LEARNED: 1},
        phase_weights={PROTOCOL: 1, LEARNED: 1},
        token_ranges={},
        figures={},
        sha256={},
    )
    segmenter = fitting.fit_segmenter(training, layout, recipe.segmenter_steps, rng)
    imputer = fit_imputer([trial.true_hand_m for trial in training], recipe.expert_steps, rng)
    graphs = {
        **picture_networks,
        "segmenter": export_segmenter(segmenter, layout),
        "imputer": export_imputer(imputer),
    }

    # The experts learn from the segmenter's own spans, mistakes included, as they will be served.
    cases = _cases(Bundle(card, graphs), training)
    tokens = [task_tokens(attempt) for _, attempt in cases]
    phase_scores = [
        [trial.phase_scores[phase] if attempt.last(phase) else fitting.NO_LABEL for phase in SCORED_PHASES]
        for trial, attempt in cases
    ]
    graphs["saft"] = export_expert(
        fitting.fit_saft(tokens, [t.score for t in training], recipe.expert_steps, rng)
    )
    graphs["phase_experts"] = export_expert(
        fitting.fit_phase_experts(tokens, phase_scores, 2 * recipe.expert_steps, rng)
    )
    card = card.model_copy(update={"token_ranges": _ranges(tokens), "sha256": checksums(graphs)})

    bundle = Bundle(card, graphs)
    tasks, phases = _judge(bundle, _cases(bundle, fitting_set))
    card = card.model_copy(update={"task_weights": fit_weights(tasks), "phase_weights": fit_weights(phases)})
    figures = _figures(Bundle(card, graphs), test) | imputer_figures(
        imputer, [t.true_hand_m for t in test], rng
    )
    rounded = {name: round(value, 3) for name, value in figures.items()}
    return Bundle(card.model_copy(update={"figures": rounded}), graphs)


def _segments(bundle: Bundle, trial: LabelledTrial) -> list[Segment]:
    logits = run_offline(bundle.segment, bundle.card.layout, frame_features(trial.item, trial.motion))
    return PhaseDecoder(trial.item.phases).update(0, with_object_evidence(logits, trial.motion))


def _cases(bundle: Bundle, trials: Sequence[LabelledTrial]) -> list[Case]:
    return [
        (
            t,
            best_attempt(
                split_attempts(
                    t.item,
                    time_limit_s(t.item, t.side, TimeRule.FIVE_SECONDS),
                    t.motion,
                    _segments(bundle, t),
                )
            ),
        )
        for t in trials
    ]


def _ranges(tokens: Sequence[list[Tokens]]) -> dict[str, tuple[list[float], list[float]]]:
    ranges = {}
    for source in SOURCE_WIDTHS:
        values = np.array(
            [phase[source] for phases in tokens for phase in phases if source in phase], np.float64
        )
        ranges[source] = values.min(axis=0).round(3).tolist(), values.max(axis=0).round(3).tolist()
    return ranges


def _judge(bundle: Bundle, cases: Sequence[Case]) -> tuple[Judged, Judged]:
    experts = Experts(bundle)
    phases = [
        (experts.phase(attempt, segment), trial.phase_scores[phase])
        for trial, attempt in cases
        for phase in trial.item.phases
        if (segment := attempt.last(phase))
    ]
    return [(experts.task(attempt), trial.score) for trial, attempt in cases], phases


def fit_weights(judged: Judged) -> dict[str, float]:
    """The learned expert's weight with the lowest log loss. The rules alone have meaning off simulation,
    so they always count in full."""
    both = [(verdict.opinions, score) for verdict, score in judged if LEARNED in verdict.opinions]
    scores = np.array([score for _, score in both])
    evidence = np.array(
        [[np.log(p + 1e-12) * passes_gate(p) for p in (o[PROTOCOL], o[LEARNED])] for o, _ in both]
    )
    best = min(
        _LEARNED_WEIGHTS, key=lambda weight: _log_loss(softmax(np.array([1, weight]) @ evidence), scores)
    )
    return {PROTOCOL: 1.0, LEARNED: round(float(best), 2)}


def _log_loss(probabilities: Floats, scores: Ints) -> float:
    return float(-np.log(probabilities[np.arange(len(scores)), scores] + 1e-12).mean())


def _boundary_errors_s(cases: Sequence[Case]) -> Iterator[float]:
    for trial, attempt in cases:
        for phase, true in {segment.phase: segment for segment in to_segments(trial.labels)}.items():
            if found := attempt.last(phase):
                yield from (abs(found.start_s - true.start_s), abs(found.end_s - true.end_s))


def _figures(bundle: Bundle, trials: Sequence[LabelledTrial]) -> dict[str, float]:
    cases = _cases(bundle, trials)
    tasks, phases = _judge(bundle, cases)
    given = [
        decide(trial.motion, attempt, verdict, [], []).task.score
        for (trial, attempt), (verdict, _) in zip(cases, tasks, strict=True)
    ]
    right = [score == trial.score for score, trial in zip(given, trials, strict=True) if score is not None]
    scores = np.array([trial.score for trial in trials])
    figures = {
        "reported_share": len(right) / len(trials),
        "reported_right_share": np.mean(right),
        "phase_right_share": np.mean([verdict.probabilities.argmax() == score for verdict, score in phases]),
        "median_boundary_error_s": np.median(list(_boundary_errors_s(cases))),
        "task_log_loss_protocol": _log_loss(
            np.array([verdict.opinions[PROTOCOL] for verdict, _ in tasks]), scores
        ),
        "task_log_loss_fused": _log_loss(np.array([verdict.probabilities for verdict, _ in tasks]), scores),
    }
    return {name: float(value) for name, value in figures.items()}
