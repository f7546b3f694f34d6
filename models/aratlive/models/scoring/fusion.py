"""The entropy-gated product of experts: equation 1 of the xAARA paper, with a weight for each expert."""

from collections.abc import Mapping

import numpy as np

from aratlive.models.arrays import Floats, softmax
from aratlive.models.scoring.belief import normalised_entropy

ENTROPY_GATE = 0.95


def passes_gate(probabilities: Floats) -> bool:
    return normalised_entropy(probabilities) < ENTROPY_GATE


def fuse(opinions: Mapping[str, Floats], weights: Mapping[str, float]) -> Floats | None:
    """With all weights at one this is the paper's product. None if every expert is gated out."""
    terms = [
        weights[name] * np.log(np.maximum(probabilities, 1e-12))
        for name, probabilities in opinions.items()
        if passes_gate(probabilities)
    ]
    return softmax(np.sum(terms, axis=0)) if terms else None
