"""Dawid and Skene's model of raters who disagree, with a prior that a slip is usually by one level."""

from dataclasses import dataclass

import numpy as np

from aratlive.models.arrays import Floats, softmax

_PRIOR_RATINGS, _SLIP_ODDS = 8.0, 0.06
_ITERATIONS = 30


@dataclass(frozen=True)
class RaterModel:
    posterior: Floats  # cases x levels; NaN for a case that nobody rated
    confusions: Floats  # raters x true level x level given
    prevalence: Floats

    @property
    def leanings(self) -> Floats:
        """By rater: how many levels above the consensus they rate, on average."""
        levels = np.arange(len(self.prevalence))
        return np.asarray((self.confusions @ levels - levels) @ self.prevalence)


def rating_shares(ratings: Floats, levels: int) -> Floats:
    """Raters are on the last axis, with NaN for a skip. Gives the share of ratings at each level, or NaN."""
    counts = (ratings[..., None] == np.arange(levels)).sum(-2)
    total = counts.sum(-1, keepdims=True)
    return np.asarray(counts / np.where(total, total, np.nan))


def fit_raters(ratings: Floats, levels: int) -> RaterModel:
    """`ratings` is cases x raters."""
    steps = np.arange(levels)
    given = (ratings[..., None] == steps).astype(float)
    rated = given.any(axis=(1, 2))[:, None]
    prior = _SLIP_ODDS ** np.abs(steps - steps[:, None])
    prior = _PRIOR_RATINGS * prior / prior.sum(1, keepdims=True)
    posterior = np.nan_to_num(rating_shares(ratings, levels))
    # A rating says something about its rater only if somebody else rated the case too.
    compared = given * (given.sum(axis=(1, 2)) > 1)[:, None, None]
    for _ in range(_ITERATIONS):
        counts = prior + np.einsum("nt,nrg->rtg", posterior, compared)
        confusions = counts / counts.sum(-1, keepdims=True)
        prevalence = (posterior.sum(0) + 1) / (posterior.sum() + levels)
        posterior = rated * softmax(np.log(prevalence) + np.einsum("nrg,rtg->nt", given, np.log(confusions)))
    return RaterModel(np.where(rated, posterior, np.nan), confusions, prevalence)
