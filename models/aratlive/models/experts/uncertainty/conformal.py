"""Split-conformal sets: every level that is at least as likely as the true one nearly always was."""

import numpy as np

from aratlive.models.arrays import Floats, Mask


def fit_threshold(probabilities: Floats, targets: Floats, coverage: float) -> float:
    """From held-out cases. `targets` holds the share of each case's ratings at each level."""
    scores = _conformity(probabilities).ravel()
    order = np.argsort(scores)
    allowed_misses = (1 - coverage) * (len(targets) + 1) - 1
    if allowed_misses < 0:
        return 0.0  # too few cases to rule anything out
    return float(scores[order[np.searchsorted(np.cumsum(targets.ravel()[order]), allowed_misses, "right")]])


def plausible(probabilities: Floats, threshold: float) -> Mask:
    return _conformity(probabilities) >= threshold


def _conformity(probabilities: Floats) -> Floats:
    """The likeliest level is always in the set."""
    return np.where(probabilities == probabilities.max(-1, keepdims=True), 1.0, probabilities)
