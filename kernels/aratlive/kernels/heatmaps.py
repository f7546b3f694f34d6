"""Sharpens regressed landmarks with the heat maps that the same network draws."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]

_RADIUS_CELLS = 3
_MIN_PEAK = 0.5


def sigmoid(logits: Floats) -> Floats:
    result: Floats = 0.5 + 0.5 * np.tanh(0.5 * logits)
    return result


def refine_landmarks(points: Floats, logits: Floats) -> Floats:
    """Moves each point (n x 2, in 0-1) to the weighted centre of its 7 x 7 cells of map (h x w x n).

    A point stays where it is if it lies off the map or its neighbourhood has no clear peak.
    """
    height, width, count = logits.shape
    cells = np.floor(points * [width, height]).astype(np.int64)
    offsets = np.arange(-_RADIUS_CELLS, _RADIUS_CELLS + 1)
    columns, rows = cells[:, 0, None, None] + offsets, cells[:, 1, None, None] + offsets[:, None]
    on_map = (columns >= 0) & (columns < width) & (rows >= 0) & (rows < height)
    weights = on_map * sigmoid(
        logits[rows.clip(0, height - 1), columns.clip(0, width - 1), np.arange(count)[:, None, None]]
    )
    sums = np.stack([(weights * columns).sum((1, 2)) / width, (weights * rows).sum((1, 2)) / height], 1)
    usable = on_map[:, _RADIUS_CELLS, _RADIUS_CELLS] & (weights.max((1, 2)) >= _MIN_PEAK)
    return np.where(usable[:, None], sums / np.maximum(weights.sum((1, 2)), 1e-9)[:, None], points)
