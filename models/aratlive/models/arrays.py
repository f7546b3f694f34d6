"""Array aliases and the vector helpers that every stage needs."""

from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]
Pixels = NDArray[np.uint8]  # height x width x RGB


class Picture(Protocol):
    """Pixels, which may be on a GPU. Slicing by rows and columns fetches that window alone."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    def __getitem__(self, window: tuple[slice, slice], /) -> Pixels: ...


def length(vector: Floats) -> float:
    return float(np.sqrt(vector @ vector))


def lengths(vectors: Floats) -> Floats:
    """Euclidean length along the last axis."""
    result: Floats = np.sqrt(np.einsum("...i,...i", vectors, vectors))
    return result


def unit(vectors: Floats) -> Floats:
    return vectors / np.maximum(lengths(vectors), 1e-12)[..., None]


def softmax(logits: Floats) -> Floats:
    weights = np.exp(logits - logits.max(axis=-1, keepdims=True))
    result: Floats = weights / weights.sum(axis=-1, keepdims=True)
    return result
