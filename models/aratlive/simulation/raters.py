"""Simulated clinicians. They judge time and posture by eye, overlook some faults, and now and then slip."""

from dataclasses import dataclass

import numpy as np

from aratlive.models.protocol.vocabulary import Phase
from aratlive.simulation.figure.truth import TRUNK_TRAVEL_M, Truth

RATERS, _RATERS_A_TRIAL = 5, 2
_TIME_ERROR, _TRUNK_ERROR = 0.07, 0.15  # of the logarithm of what they perceive
_OVERLOOKED, _IMAGINED, _SLIP = 0.1, 0.005, 0.015


@dataclass(frozen=True)
class Rating:
    rater: int
    score: int
    phase_scores: dict[Phase, int]
    impaired: dict[Phase, dict[str, bool]]


def rate(truth: Truth, rng: np.random.Generator, strictness: float = 0.0) -> list[Rating]:
    """By two of five raters. `strictness` takes that share off their limits for time and trunk travel."""
    raters = sorted(rng.choice(RATERS, _RATERS_A_TRIAL, replace=False).tolist())
    return [_rating(truth, rater, (1 - strictness) * (0.94 + 0.03 * rater), rng) for rater in raters]


def _rating(truth: Truth, rater: int, tolerance: float, rng: np.random.Generator) -> Rating:
    time_scale, trunk_scale = tolerance * rng.lognormal(0, [_TIME_ERROR, _TRUNK_ERROR])

    def slipped(score: int) -> int:
        return int(np.clip(score + rng.choice([-1, 1]), 0, 3)) if rng.random() < 2 * _SLIP else score

    def leans(measures: dict[str, float]) -> bool:
        return bool(measures["trunk_travel_m"] > TRUNK_TRAVEL_M * trunk_scale)

    score, phase_scores, impaired = truth.score, dict(truth.phase_scores), {}
    if score >= 2:
        noticed = [rng.random() > _OVERLOOKED for reason in truth.reasons if reason not in ("slow", "trunk")]
        slow = truth.measures["time_s"] > truth.time_limit_s * time_scale
        score = 2 if any(noticed) or slow or leans(truth.measures) else 3
    for phase, span in truth.best_spans.items():
        impaired[phase] = {
            name: leans(truth.phase_measures[phase])
            if name == "TS"
            else rng.random() < (1 - _OVERLOOKED if is_impaired else _IMAGINED)
            for name, is_impaired in truth.impaired[phase].items()
        }
        if span.finished:
            phase_scores[phase] = slipped(2 if any(impaired[phase].values()) else 3)
    return Rating(rater, slipped(score), phase_scores, impaired)
