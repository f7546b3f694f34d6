"""The entropy-gated product of experts: equation 1 of the xAARA paper, with a weight for each expert."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike
from pydantic import BaseModel

from aratlive.models.arrays import Floats, softmax

ENTROPY_GATE = 0.95
CORRECTION_BELOW = 0.5

Opinions = Mapping[str, Floats]  # by expert: any leading axes, then the probability of each level


def log_of(probabilities: Floats) -> Floats:
    return np.log(np.maximum(probabilities, 1e-7))


def entropy(probabilities: Floats) -> Floats:
    """Normalised: 0 when one level is certain, 1 when all are equally likely."""
    return np.asarray(
        np.abs((probabilities * log_of(probabilities)).sum(-1)) / np.log(probabilities.shape[-1])
    )


def product(opinions: Floats, weights: Floats, gated: bool = True) -> Floats:
    """Experts are on the last axis but one. Uniform if all are gated out, and NaN if none has an opinion.

    The weights of experts that have no opinion are shared among the rest, whose evidence overlaps theirs.
    """
    present = ~np.isnan(opinions[..., 0])
    total = (weights * present).sum(-1, keepdims=True)
    shares = weights * present * weights.sum() / np.where(total > 0, total, np.nan)
    if gated:
        shares = shares * (entropy(opinions) < ENTROPY_GATE)
    return softmax((shares[..., None] * np.where(present[..., None], log_of(opinions), 0.0)).sum(-2))


def _scaled(probabilities: Floats, sharpness: ArrayLike, bias: ArrayLike) -> Floats:
    return softmax(np.multiply(sharpness, log_of(probabilities)) + np.asarray(bias))


class Scaling(BaseModel):
    """Calibrates one expert: a power, and a shift towards each level."""

    sharpness: float
    bias: list[float]

    def apply(self, probabilities: Floats) -> Floats:
        return _scaled(probabilities, self.sharpness, self.bias)


class Pool(BaseModel):
    """The experts on one question."""

    scalings: dict[str, Scaling]
    weights: dict[str, float]

    def calibrated(self, opinions: Opinions) -> dict[str, Floats]:
        return {name: self.scalings[name].apply(opinions[name]) for name in self.weights}

    def fuse(self, opinions: Opinions, correct: bool = True) -> Floats:
        """Where no level reaches a half, the paper's correction step hears the gated-out experts too."""
        scalings = [self.scalings[name] for name in self.weights]
        sharpness, bias = (
            [[scaling.sharpness] for scaling in scalings],
            [scaling.bias for scaling in scalings],
        )
        stacked = _scaled(np.stack([opinions[name] for name in self.weights], axis=-2), sharpness, bias)
        weights = np.array(list(self.weights.values()))
        fused = product(stacked, weights)
        unsure = fused.max(-1, keepdims=True) < CORRECTION_BELOW + 1e-9
        return (
            np.where(unsure, product(stacked, weights, False), fused) if correct and unsure.any() else fused
        )
