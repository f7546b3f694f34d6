"""Finds where a set of edges has gone: each pair of like edges votes for the shift between them.

The work is one matrix product and one histogram, of bounded size, with no state.
"""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from aratlive.models.arrays import Floats, Ints, Mask, lengths
from aratlive.models.perception.objects.edges import Edges

SAME_COLOUR = 15.0
_SAME_DIRECTION = 0.6  # between unit normals: about 35 degrees
_AGREEMENT_CELLS = 1.8
_PALETTE_COLOURS = 48
_CHANCE_CELLS, _LEAST_VARIANCE = 4.0, 25.0
_STIFFNESS = 150.0  # against turning and scaling on little evidence, in cells squared


@dataclass(frozen=True)
class Match:
    shift_cells: Floats
    sources: Ints  # those that agree with the shift
    targets: Ints  # the one that each became
    votes: float  # the agreeing sources, each counted by its likeness
    surprise: float  # by how many standard deviations they outnumber what chance would give
    votes_across: (
        float  # in their weakest direction; a straight edge has none, and could be anywhere along it
    )


def _features(edges: Edges) -> Floats:
    return np.column_stack([edges.normals / _SAME_DIRECTION, edges.inner / SAME_COLOUR]).astype(np.float32)


def squared_distances(a: Floats, b: Floats) -> Floats:
    """Between every row of `a` and every row of `b`."""
    distances: Floats = (-2 * a) @ b.T
    distances += np.einsum("ij,ij->i", a, a)[:, None]
    distances += np.einsum("ij,ij->i", b, b)
    return distances


def has_colour_of(sides: Edges, others: Edges, tolerance: float = 1.0) -> Mask:
    """Whether each side's colour is among the others'."""
    distances = squared_distances(others.thinned(_PALETTE_COLOURS).inner, sides.inner)
    return np.asarray(distances.min(axis=0, initial=np.inf) < (tolerance * SAME_COLOUR) ** 2)


def spread_of_directions(normals: Floats) -> float:
    """How many face the way that fewest do. A straight edge has none, and could be anywhere along itself."""
    (xx, xy), (_, yy) = (normals.T @ normals).tolist()
    return float((xx + yy) / 2 - math.hypot((xx - yy) / 2, xy))


class Ballot:
    """The votes for every shift from `low_cells` up to `high_cells`."""

    def __init__(self, sources: Edges, targets: Edges, low_cells: Floats, high_cells: Floats) -> None:
        self._sources = sources
        self._target_area = (
            max(float(np.prod(np.ptp(targets.cells, axis=0) + 8)), 400.0) if len(targets) else 1.0
        )
        self.low = np.floor(low_cells).astype(int)
        width, height = (np.ceil(high_cells).astype(int) - self.low + 1).tolist()
        distances = squared_distances(_features(sources), _features(targets)).ravel()
        pairs = np.flatnonzero(distances < 1)
        source, target = np.divmod(pairs, max(len(targets), 1))
        self._chances = np.bincount(source, minlength=len(sources)) * _CHANCE_CELLS / self._target_area
        shifts = targets.cells.take(target, axis=0) - sources.cells.take(source, axis=0)
        x, y = np.rint(shifts - self.low).astype(np.intp).T
        inside = (x >= 0) & (x < width) & (y >= 0) & (y < height)
        self._source, self._target, self._shifts = source[inside], target[inside], shifts[inside]
        self._likeness = 1 - distances[pairs[inside]] ** 2
        self._weights = -np.log(self._chances.clip(0.003, 0.5))
        weights = self._likeness * self._weights.take(self._source)
        counts = np.bincount((y * width + x)[inside], weights, width * height)
        spread = cv2.GaussianBlur(counts.reshape(height, width).astype(np.float32), (5, 5), 0.9)
        self.votes: Floats = np.asarray(spread, np.float32)

    def winner(self, prior: Floats | float = 1.0) -> Match | None:
        """`prior` weighs each shift, and has the shape of `votes`."""
        weighted = self.votes * prior
        row, column = divmod(int(weighted.argmax()), weighted.shape[1])
        if weighted[row, column] <= 0:
            return None
        shift_cells = self.low + np.array([column, row], float)
        misses = lengths(self._shifts - shift_cells)
        agreeing = np.flatnonzero(misses < _AGREEMENT_CELLS)
        agreeing = agreeing[np.argsort(misses[agreeing], kind="stable")]
        sources, first = np.unique(self._source[agreeing], return_index=True)
        if not len(sources):
            return None
        pairs = agreeing[first]
        likeness, normals = self._likeness[pairs], self._sources.normals[sources]
        across = spread_of_directions(normals * np.sqrt(likeness)[:, None])
        chances = self._chances.clip(0, 0.5)
        excess = likeness @ self._weights[sources] - chances @ self._weights
        surprise = excess / np.sqrt(chances @ self._weights**2 + _LEAST_VARIANCE)
        return Match(
            shift_cells, sources, self._target[pairs], float(likeness.sum()), float(surprise), float(across)
        )


def refinement(sources: Edges, targets: Edges) -> tuple[Floats, float, float]:
    """The small shift, turn and growth about the origin that best lay each source on its target's line."""
    (x, y), (normal_x, normal_y) = sources.cells.T, sources.normals.T
    effects = np.column_stack([normal_x, normal_y, x * normal_y - y * normal_x, x * normal_x + y * normal_y])
    misses = ((targets.cells - sources.cells) * sources.normals).sum(axis=1)
    stiffness = np.diag([1.0, 1.0, _STIFFNESS, 4 * _STIFFNESS])
    change = np.linalg.solve(effects.T @ effects + stiffness, effects.T @ misses)
    return change[:2], float(change[2]), float(change[3])
