"""Finds where a set of edges has gone: each pair of like edges votes for the shift between them.

The work is of bounded size, and has no state.
"""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from aratlive.models.arrays import Floats, Ints, Mask
from aratlive.models.compiling import (
    Buffer1,
    Buffer2,
    Doubles1,
    Doubles2,
    Indices1,
    Indices2,
    Singles2,
    compiled,
    helper,
)
from aratlive.models.perception.objects.colours import SAME_COLOUR
from aratlive.models.perception.objects.edges import INNER, NORMAL_X, NORMAL_Y, OUTER, Edges, X, Y
from aratlive.models.small_algebra import cholesky, dot, minus, row, solve

_SAME_DIRECTION = 0.6  # between unit normals: about 35 degrees
_AGREEMENT_CELLS = 1.8
_PALETTE_COLOURS = 48
_CHANCE_CELLS, _LEAST_VARIANCE = 4.0, 25.0
_LEAST_CHANCE, _MOST_CHANCE = 0.003, 0.5
_STIFFNESS = np.array([1.0, 1.0, 150.0, 600.0])  # against turning and scaling on little evidence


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


def squared_distances(a: Floats, b: Floats) -> Floats:
    """Between every row of `a` and every row of `b`."""
    distances: Floats = (-2 * a) @ b.T
    distances += np.einsum("ij,ij->i", a, a)[:, None]
    distances += np.einsum("ij,ij->i", b, b)
    return distances


@compiled
def least_squared_distances(from_cells: Doubles2, cells: Doubles2) -> Floats:
    """For each of `cells`, to the nearest of `from_cells`."""
    least, x, y = np.full(len(cells), np.inf), cells[:, 0].copy(), cells[:, 1].copy()
    for other in range(len(from_cells)):
        from_x, from_y = from_cells[other, 0], from_cells[other, 1]
        for i in range(len(cells)):
            least[i] = min(least[i], (x[i] - from_x) ** 2 + (y[i] - from_y) ** 2)
    return least


def has_colour_of(sides: Edges, others: Edges, tolerance: float = 1.0) -> Mask:
    """Whether each side's colour is among the others'."""
    return is_in_palette(sides.inner, others, tolerance)


def is_in_palette(colours: Floats, sides: Edges, tolerance: float = 1.0) -> Mask:
    return _is_in_palette(colours, sides.inner, tolerance * SAME_COLOUR)


@compiled
def _is_in_palette(colours: Doubles2, palette: Doubles2, within: float) -> Mask:
    """A long palette is thinned evenly."""
    found, count = np.zeros(len(colours), np.bool_), min(len(palette), _PALETTE_COLOURS)
    lightness, a, b = colours[:, 0].copy(), colours[:, 1].copy(), colours[:, 2].copy()
    for entry in range(count):
        known = row(palette, entry * len(palette) // count)
        for i in range(len(colours)):
            difference = minus((lightness[i], a[i], b[i]), known)
            found[i] |= dot(difference, difference) < within**2
    return found


def spread_of_directions(normals: Floats) -> float:
    """How many face the way that fewest do. A straight edge has none, and could be anywhere along itself."""
    (xx, xy), (_, yy) = (normals.T @ normals).tolist()
    return float((xx + yy) / 2 - math.hypot((xx - yy) / 2, xy))


class Ballot:
    """The votes for every shift from `low_cells` up to `high_cells`."""

    def __init__(self, sources: Edges, targets: Edges, low_cells: Floats, high_cells: Floats) -> None:
        self._sources, self._targets = sources, targets
        self.low = np.floor(low_cells).astype(np.intp)
        width, height = (np.ceil(high_cells).astype(np.intp) - self.low + 1).tolist()
        counts = np.zeros((height, width), np.float32)
        self._pairs, self._likeness, self._chances = _vote(sources.rows, targets.rows, self.low, counts)
        self.votes: Floats = np.asarray(cv2.GaussianBlur(counts, (5, 5), 0.9), np.float32)

    def winner(self, prior: Floats | float = 1.0) -> Match | None:
        """`prior` weighs each shift, and has the shape of `votes`."""
        weighted = self.votes * prior
        best_row, best_column = divmod(int(weighted.argmax()), weighted.shape[1])
        if weighted[best_row, best_column] <= 0:
            return None
        shift_cells = self.low + np.array([best_column, best_row], float)
        chosen = _agreeing(self._sources.rows, self._targets.rows, self._pairs, shift_cells)
        if not len(chosen):
            return None
        (sources, targets), likeness = self._pairs[:, chosen], self._likeness[chosen]
        across = spread_of_directions(self._sources.normals[sources] * np.sqrt(likeness)[:, None])
        surprise = _surprise(self._chances, self._chances[sources], likeness)
        return Match(shift_cells, sources, targets, float(likeness.sum()), surprise, across)


@helper
def _weight(chance: float) -> float:
    """A source that is like many targets says little."""
    return -math.log(min(max(chance, _LEAST_CHANCE), _MOST_CHANCE))


@helper
def _area_cells2(edges: Floats) -> float:
    left, top, right, bottom = math.inf, math.inf, -math.inf, -math.inf
    for edge in edges:
        left, top, right, bottom = (
            min(left, edge[X]),
            min(top, edge[Y]),
            max(right, edge[X]),
            max(bottom, edge[Y]),
        )
    return max((right - left + 8) * (bottom - top + 8), 400.0)


@helper
def _features(edges: Floats) -> Floats:
    """A row for each of the direction's and the colour's values, in units of what counts as alike."""
    features = np.empty((OUTER - NORMAL_X, len(edges)), np.float32)
    for feature, i in np.ndindex(features.shape):
        column = NORMAL_X + feature
        features[feature, i] = edges[i, column] / (SAME_COLOUR if column >= INNER else _SAME_DIRECTION)
    return features


@compiled
def _vote(sources: Buffer2, targets: Buffer2, low: Indices1, counts: Singles2) -> tuple[Ints, Floats, Floats]:
    """Gives the sources and the targets of the pairs that voted, their likeness, and each source's chance
    of agreeing with any one shift."""
    of_sources, of_targets, area_cells2 = _features(sources), _features(targets), _area_cells2(targets)
    pairs = np.empty((len(sources) * len(targets), 2), np.intp)
    likeness, chances = np.empty(len(pairs)), np.empty(len(sources))
    distances, count = np.empty(len(targets), np.float32), 0
    for source in range(len(sources)):
        distances.fill(0)
        for feature in range(len(of_sources)):
            own, others = of_sources[feature, source], of_targets[feature]
            for target in range(len(targets)):
                distances[target] += (others[target] - own) * (others[target] - own)
        alike = 0
        for distance in distances:
            alike += 1 if distance < 1 else 0
        chances[source] = alike * _CHANCE_CELLS / area_cells2
        weight = _weight(chances[source])
        for target in range(len(targets)):
            if distances[target] < 1:
                x = np.rint(targets[target, X] - sources[source, X] - low[0])
                y = np.rint(targets[target, Y] - sources[source, Y] - low[1])
                if 0 <= x < counts.shape[1] and 0 <= y < counts.shape[0]:
                    pairs[count, 0], pairs[count, 1] = source, target
                    likeness[count] = 1 - distances[target] ** 2
                    counts[int(y), int(x)] += likeness[count] * weight
                    count += 1
    return pairs[:count].T.copy(), likeness[:count].copy(), chances


@compiled
def _agreeing(sources: Buffer2, targets: Buffer2, pairs: Indices2, shift_cells: Doubles1) -> Ints:
    """Of each source's pairs, the nearest to the shift, if that is near."""
    chosen, count, last_source, least = np.empty(len(sources), np.intp), 0, -1, 0.0
    for pair in range(pairs.shape[1]):
        source, target = pairs[0, pair], pairs[1, pair]
        miss_x = targets[target, X] - sources[source, X] - shift_cells[0]
        miss_y = targets[target, Y] - sources[source, Y] - shift_cells[1]
        squared = miss_x**2 + miss_y**2
        if squared < (least if source == last_source else _AGREEMENT_CELLS**2):
            count += source != last_source
            chosen[count - 1], last_source, least = pair, source, squared
    return chosen[:count]


@compiled
def _surprise(chances: Buffer1, of_agreeing: Buffer1, likeness: Buffer1) -> float:
    excess, variance = 0.0, _LEAST_VARIANCE
    for i in range(len(likeness)):
        excess += likeness[i] * _weight(of_agreeing[i])
    for chance in chances:
        excess -= min(chance, _MOST_CHANCE) * _weight(chance)
        variance += min(chance, _MOST_CHANCE) * _weight(chance) ** 2
    return excess / math.sqrt(variance)


def refinement(sources: Edges, targets: Edges) -> tuple[Floats, float, float]:
    """The small shift, turn and growth about the origin that best lay each source on its target's line."""
    change = _refinement(sources.rows, targets.rows)
    return change[:2], float(change[2]), float(change[3])


@compiled
def _refinement(sources: Buffer2, targets: Buffer2) -> Floats:
    curvature, pull = np.zeros((4, 4)), np.zeros(4)
    for pair in range(len(sources)):
        source, target = sources[pair], targets[pair]
        x, y, normal_x, normal_y = source[X], source[Y], source[NORMAL_X], source[NORMAL_Y]
        effects = normal_x, normal_y, x * normal_y - y * normal_x, x * normal_x + y * normal_y
        for i in range(4):
            pull[i] += effects[i] * ((target[X] - x) * normal_x + (target[Y] - y) * normal_y)
            for j in range(4):
                curvature[i, j] += effects[i] * effects[j]
    return solve(cholesky(curvature, _STIFFNESS.copy()), pull)
