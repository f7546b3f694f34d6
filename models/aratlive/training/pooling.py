"""Calibrates experts and fits their weights, from opinions on cases that they were not trained on."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import minimize

from aratlive.models.arrays import Floats, softmax
from aratlive.models.experts.uncertainty.agreement import log_loss
from aratlive.models.experts.uncertainty.fusion import Opinions, Pool, Scaling, log_of, product

_PRIOR_PRECISION = 4.0  # so that a few cases move a parameter only a little from its prior
_MIN_WEIGHT = 0.01  # an expert that is the only one with an opinion must still be heard


def most_probable(loss: Callable[[Floats], float], cases: int, prior: Floats, lowest: Floats) -> list[float]:
    """The parameters with the lowest mean loss, under a Gaussian prior."""
    if not cases:
        return [float(value) for value in prior]
    result = minimize(
        lambda values: loss(values) + _PRIOR_PRECISION / 2 * np.sum((values - prior) ** 2) / cases,
        prior,
        bounds=[(low, None) for low in lowest],
        options={"ftol": 1e-6},
    )
    return [round(float(value), 3) for value in result.x]


def fit_scaling(probabilities: Floats, targets: Floats, prior: Scaling | None = None) -> Scaling:
    levels, known = targets.shape[-1], ~np.isnan(probabilities + targets)[..., 0]
    logits, targets = log_of(probabilities[known]), targets[known]
    sharpness, *bias = most_probable(
        lambda values: log_loss(softmax(values[0] * logits + values[1:]), targets),
        len(targets),
        np.array([prior.sharpness, *prior.bias] if prior else [1.0] + [0.0] * levels),
        np.array([0.0] + [-np.inf] * levels),
    )
    return Scaling(sharpness=sharpness, bias=bias)


def fit_pool(opinions: Opinions, targets: Floats, prior: Pool | None = None) -> Pool:
    scalings = {
        name: fit_scaling(opinion, targets, prior.scalings.get(name) if prior else None)
        for name, opinion in opinions.items()
    }
    return fit_weights(scalings, opinions, targets, prior)


def fit_weights(
    scalings: dict[str, Scaling], opinions: Opinions, targets: Floats, prior: Pool | None = None
) -> Pool:
    stacked = np.stack([scaling.apply(opinions[name]) for name, scaling in scalings.items()], axis=-2)
    known = ~np.isnan(targets[..., 0]) & ~np.isnan(stacked[..., 0]).all(-1)
    stacked, targets = stacked[known], targets[known]
    start = [prior.weights.get(name, _MIN_WEIGHT) if prior else 1 / len(scalings) for name in scalings]
    weights = most_probable(
        lambda values: log_loss(product(stacked, values), targets),
        len(targets),
        np.array(start),
        np.full(len(start), _MIN_WEIGHT),
    )
    return Pool(scalings=scalings, weights=dict(zip(scalings, weights, strict=True)))
