"""Array aliases and the vector helpers that every stage needs."""

import math
from collections.abc import Sequence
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
    return math.hypot(*vector.tolist())


def lengths(vectors: Floats) -> Floats:
    """Euclidean length along the last axis."""
    result: Floats = np.sqrt(np.einsum("...i,...i", vectors, vectors))
    return result


def unit(vectors: Floats) -> Floats:
    if vectors.ndim == 1:
        return vectors / max(length(vectors), 1e-12)
    return vectors / np.maximum(lengths(vectors), 1e-12)[..., None]


def softmax(logits: Floats) -> Floats:
    weights = np.exp(logits - logits.max(axis=-1, keepdims=True))
    result: Floats = weights / weights.sum(axis=-1, keepdims=True)
    return result


def mean_of(chosen: Sequence[int], count: int) -> Floats:
    """The weights that average those of `count` points. One product costs a fifth of indexing and `mean`."""
    return np.asarray(np.bincount(chosen, minlength=count) / len(chosen), np.float64)


def median(values: Floats) -> float:
    """Along the only axis. `np.median` takes ten times as long over a few values."""
    return quantile(values, 0.5)


def quantile(values: Floats, share: float) -> float:
    ordered = np.sort(values)
    below, fraction = divmod(share * (len(ordered) - 1), 1)
    low, high = ordered[int(below)], ordered[min(int(below) + 1, len(ordered) - 1)]
    return float(low + fraction * (high - low)) if fraction else float(low)
