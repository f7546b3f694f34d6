"""Builds a bundle: simulates a cohort, trains, fits the fusion's weights and measures the result."""

import itertools
import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import torch

from aratlive.models.arrays import Floats, Ints, softmax
from aratlive.models.phases.features import frame_features
from aratlive.models.phases.segments import PhaseDecoder, Segment, to_segments
from aratlive.models.phases.stream import WindowLayout, run_offline
from aratlive.models.runtime.bundle import Bundle, Card, checksums
from aratlive.models.scoring.attempts import Attempt, split_attempts
from aratlive.models.scoring.decision import decide
from aratlive.models.scoring.experts import LEARNED, PROTOCOL, Experts, Verdict
from aratlive.models.scoring.fusion import passes_gate
from aratlive.models.scoring.protocol import best_attempt
from aratlive.models.scoring.tokens import SCORED_PHASES, SOURCE_WIDTHS, Tokens, task_tokens
from aratlive.models.simulation.cohort import LabelledTrial, simulate_cohort
from aratlive.models.training import fitting
from aratlive.models.training.export import export_expert, export_segmenter

log = logging.getLogger(__name__)

_PROTOCOL_WEIGHTS = np.arange(
    0.5, 1.01, 0.05
)  # never under a half: only the rules have meaning off simulation
_LEARNED_WEIGHTS = np.arange(0.0, 1.51, 0.05)


@dataclass(frozen=True)
class Recipe:
    seed: int = 0
    patients: int = 600
    segmenter_steps: int = 4000
    expert_steps: int = 1500


Case = tuple[LabelledTrial, Attempt]
Judged = list[tuple[Verdict, int]]


def build_bundle(recipe: Recipe) -> Bundle:
    torch.manual_seed(recipe.seed)
    rng, layout = np.random.default_rng(recipe.seed), WindowLayout()
    log.info("Simulating %d patients.", recipe.patients)
    cohort = simulate_cohort(recipe.seed, recipe.patients)
    # By patient: four fifths to train on, a tenth to fit the weights, a tenth to measure.
    training, fitting_set, test = (
        [t for t in cohort if t.patient % 10 in fold] for fold in (range(2, 10), [1], [0])
    )
    card = Card(
        name="simulated",
        trained_on=f"{len(training)} trials of simulated patients, as landmarks. No real person.",
        checked_on=f"{len(test)} trials of other simulated patients. No clinical validation.",
        layout=layout,
        task_weights={PROTOCOL: 1, LEARNED: 1},
        phase_weights={PROTOCOL: 1, LEARNED: 1},
        token_ranges={},
        figures={},
        sha256={},
    )
    graphs = {
        "segmenter": export_segmenter(
            fitting.fit_segmenter(training, layout, recipe.segmenter_steps, rng), layout
        )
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
    return Bundle(card.model_copy(update={"figures": _figures(Bundle(card, graphs), test)}), graphs)


def _segments(bundle: Bundle, trial: LabelledTrial) -> list[Segment]:
    logits = run_offline(bundle.segment, bundle.card.layout, frame_features(trial.item, trial.motion))
    return PhaseDecoder(trial.item.phases).update(0, logits)


def _cases(bundle: Bundle, trials: Sequence[LabelledTrial]) -> list[Case]:
    return [(t, best_attempt(split_attempts(t.item, t.motion, _segments(bundle, t)))) for t in trials]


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
    """The weights with the lowest log loss, over the cases in which both experts spoke."""
    both = [(verdict.opinions, score) for verdict, score in judged if LEARNED in verdict.opinions]
    scores = np.array([score for _, score in both])
    evidence = np.array(
        [[np.log(p + 1e-12) * passes_gate(p) for p in (o[PROTOCOL], o[LEARNED])] for o, _ in both]
    )
    best = min(
        itertools.product(_PROTOCOL_WEIGHTS, _LEARNED_WEIGHTS),
        key=lambda weights: _log_loss(softmax(np.array(weights) @ evidence), scores),
    )
    return {PROTOCOL: round(float(best[0]), 2), LEARNED: round(float(best[1]), 2)}


def _log_loss(probabilities: Floats, scores: Ints) -> float:
    return float(-np.log(probabilities[np.arange(len(scores)), scores] + 1e-12).mean())


def _boundary_errors_s(cases: Sequence[Case]) -> Iterator[float]:
    for trial, attempt in cases:
        for phase, true in {segment.phase: segment for segment in to_segments(trial.labels)}.items():
            if found := attempt.last(phase):
                yield from (abs(found.start_s - true.start_s), abs(found.end_s - true.end_s))


def _figures(bundle: Bundle, trials: Sequence[LabelledTrial]) -> Mapping[str, float]:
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
    return {name: round(float(value), 3) for name, value in figures.items()}
