"""How well probabilities match ratings. `targets` holds the share of each case's ratings at each level."""

import numpy as np

from aratlive.models.arrays import Floats, Ints
from aratlive.models.experts.uncertainty.fusion import log_of

_BINS = 10


def log_loss(probabilities: Floats, targets: Floats) -> float:
    """In nats, over the cases that have both an opinion and a rating."""
    losses = -(targets * log_of(probabilities)).sum(-1)
    return float(np.nanmean(losses)) if np.isfinite(losses).any() else np.nan


def hits(probabilities: Floats, targets: Floats) -> Floats:
    """For each case, the share of its ratings that equal the likeliest level."""
    return np.take_along_axis(targets, probabilities.argmax(-1)[..., None], -1)[..., 0]


def kappa(given: Ints, targets: Floats, quadratic: bool = False) -> float:
    """Cohen's. NaN if chance alone would give full agreement."""
    levels = np.arange(targets.shape[-1])
    table = np.eye(len(levels))[given].T @ targets
    costs = (levels - levels[:, None]) ** 2 if quadratic else levels != levels[:, None]
    by_chance = (costs * np.outer(table.sum(1), table.sum(0))).sum()
    return float(1 - (costs * table).sum() * table.sum() / by_chance) if by_chance else np.nan


def reliability(probabilities: Floats, targets: Floats) -> tuple[Floats, Floats, Floats]:
    """For each occupied tenth of the top probability: its mean, how often it was right, and the count."""
    confidence = probabilities.max(-1)
    bins = np.minimum((confidence * _BINS).astype(int), _BINS - 1)
    counts = np.bincount(bins).astype(float)
    claimed, right = (
        np.bincount(bins, values)[counts > 0] / counts[counts > 0]
        for values in (confidence, hits(probabilities, targets))
    )
    return claimed, right, counts[counts > 0]


def calibration_error(probabilities: Floats, targets: Floats) -> float:
    """The expected calibration error of the top probability."""
    claimed, right, counts = reliability(probabilities, targets)
    return float(np.average(np.abs(claimed - right), weights=counts))


def risk_coverage(probabilities: Floats, targets: Floats) -> tuple[Floats, Floats]:
    """Taking cases from the surest down: the share taken, and the share of those that are wrong."""
    misses = 1 - hits(probabilities, targets)[np.argsort(-probabilities.max(-1), kind="stable")]
    taken = np.arange(1.0, len(misses) + 1)
    return taken / len(misses), np.cumsum(misses) / taken


def posterior_median(probabilities: Floats) -> Ints:
    return np.asarray((np.cumsum(probabilities, -1) < 0.5).sum(-1))
