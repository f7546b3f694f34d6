"""Figures with 95% intervals. Trials are resampled whole, because a trial's phases are not independent."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from aratlive.models.protocol.items import find_item
from aratlive.study.evaluation.comparison import Comparison, always_asks
from aratlive.study.evaluation.conditions import Condition

TWIN_SUFFIX = "-twin"
ERRORS = ("wrist_mm", "elbow_deg", "trunk_mm", "aperture_mm")
_Z = 1.96
_RESAMPLES = 1000


@dataclass(frozen=True)
class Figure:
    value: float
    low: float
    high: float
    count: int

    def __str__(self) -> str:
        return f"{self.value:.1f} ({self.low:.1f} to {self.high:.1f}), n={self.count}"


def percentage(flags: Sequence[bool]) -> Figure | None:
    """With Wilson's interval."""
    if not (count := len(flags)):
        return None
    share, pad = sum(flags) / count, _Z**2 / count
    centre, half = share + pad / 2, math.sqrt(pad * share * (1 - share) + pad**2 / 4)
    return Figure(100 * share, 100 * (centre - half) / (1 + pad), 100 * (centre + half) / (1 + pad), count)


def bootstrap(
    by_trial: Sequence[Sequence[float]], statistic: Callable[..., float], scale: float = 1
) -> Figure | None:
    groups = [np.array(values, float) * scale for values in by_trial if len(values)]
    if not groups:
        return None
    draws = np.random.default_rng(0).integers(len(groups), size=(_RESAMPLES, len(groups)))
    low, high = np.percentile(
        [statistic(np.concatenate([groups[i] for i in draw])) for draw in draws], [2.5, 97.5]
    )
    return Figure(float(statistic(np.concatenate(groups))), float(low), float(high), sum(map(len, groups)))


def main_trials(comparisons: Sequence[Comparison]) -> list[Comparison]:
    return [
        c
        for c in comparisons
        if c.condition == Condition.AS_RENDERED.value and not c.trial.endswith(TWIN_SUFFIX)
    ]


def score_figures(comparisons: Sequence[Comparison]) -> dict[str, dict[str, Figure | None]]:
    """By group of trials."""
    main = main_trials(comparisons)
    groups = {"all": main} | {
        s: [c for c in main if c.subscale == s] for s in ("grasp", "grip", "pinch", "gross")
    }
    groups["all but pouring and bearings"] = [c for c in main if not always_asks(find_item(c.item))]
    groups["with a bystander"] = [c for c in main if c.bystander]
    for condition in (Condition.VIEW_COVERED, Condition.FRAMES_LOST):
        groups[condition.value] = [c for c in comparisons if c.condition == condition.value]
    pairs = _twins(comparisons)
    groups["lighter twin"], groups["darker twin"] = [pair[0] for pair in pairs], [pair[1] for pair in pairs]
    return {
        name: {
            "reported": percentage([c.score is not None for c in group]),
            "reported and right": percentage([c.score == c.true_score for c in group if c.score is not None]),
            "phase scores right": bootstrap([c.phases_right for c in group], np.mean, 100),
        }
        for name, group in groups.items()
        if group
    }


def answered_figures(comparisons: Sequence[Comparison]) -> tuple[Figure | None, Figure | None]:
    """The shares that have a score, and that are right, if the truth answers the routine questions."""
    main = main_trials(comparisons)
    scores = [c.score_if_answered if c.score is None else c.score for c in main]
    right = [score == c.true_score for score, c in zip(scores, main, strict=True) if score is not None]
    return percentage([score is not None for score in scores]), percentage(right)


def other_figures(comparisons: Sequence[Comparison]) -> dict[str, Figure | None]:
    main = main_trials(comparisons)
    scored = [[index < len(c.phases_right) for index in range(c.phase_count)] for c in main]
    gaps = [
        [(light.score == light.true_score) - (dark.score == dark.true_score)]
        for light, dark in _twins(comparisons)
    ]
    return {
        "phases given a score, %": bootstrap(scored, np.mean, 100),
        "trials scored right, lighter less darker twin, points": bootstrap(gaps, np.mean, 100),
        "median boundary error, ms": bootstrap([c.boundary_errors_ms for c in main], np.median),
        "mean edit score": bootstrap([[c.edit_score] for c in main if c.edit_score is not None], np.mean),
    } | {
        f"median error, {name.replace('_', ', ')}": bootstrap(
            [[c.errors[name]] for c in main if name in c.errors], np.median
        )
        for name in ERRORS
    }


def coverage_figures(comparisons: Sequence[Comparison]) -> dict[str, Figure | None]:
    """By measure: the percentage of its errors that lie within two of its sigmas."""
    main = main_trials(comparisons)
    names = sorted({name for c in main for name in c.within_two_sigmas})
    return {
        name: bootstrap([c.within_two_sigmas.get(name, []) for c in main], np.mean, 100) for name in names
    }


def _twins(comparisons: Sequence[Comparison]) -> list[list[Comparison]]:
    """Each movement that was rendered in two skin tones, the lighter first."""
    twins = {c.trial: c for c in comparisons if c.trial.endswith(TWIN_SUFFIX)}
    pairs = [
        [c, twins[c.trial + TWIN_SUFFIX]] for c in main_trials(comparisons) if c.trial + TWIN_SUFFIX in twins
    ]
    return [sorted(pair, key=lambda c: c.skin_tone or 0) for pair in pairs]
