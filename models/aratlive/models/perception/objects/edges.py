"""Edges, each side of which is a feature with a direction and a colour.

Plain things have an outline and textured things have more, so edges serve for any object. One side of an
outline keeps its colour as the object moves, whatever passes behind it.
"""

import math

import numpy as np

from aratlive.models.arrays import Floats, Ints, Mask, lengths, median
from aratlive.models.compiling import Buffer2, Doubles1, compiled
from aratlive.models.perception.objects.colours import is_shade_of

_FAINT_STEP = 16.0
# The columns of an edge's row.
X, Y, NORMAL_X, NORMAL_Y, INNER, OUTER, COLUMNS = 0, 1, 2, 3, 4, 7, 10


class Edges:
    """One row each. Places are in cells, which are pooled pixels, counted from the whole picture's corner."""

    def __init__(self, rows: Floats) -> None:
        self.rows = rows

    @property
    def cells(self) -> Floats:
        return self.rows[:, :NORMAL_X]

    @property
    def normals(self) -> Floats:
        """Towards the side that `inner` describes."""
        return self.rows[:, NORMAL_X:INNER]

    @property
    def inner(self) -> Floats:
        return self.rows[:, INNER:OUTER]

    @property
    def outer(self) -> Floats:
        return self.rows[:, OUTER:]

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, chosen: Mask | Ints) -> "Edges":
        if chosen.dtype == bool:
            return Edges(self.rows.compress(chosen, axis=0))
        return Edges(self.rows.take(chosen, axis=0))

    @property
    def steps(self) -> Floats:
        """How much the colour changes across each."""
        return lengths(self.inner - self.outer)

    def is_faint(self) -> bool:
        """On the whole, like the grain of a table or a soft shadow."""
        return bool(median(self.steps) < _FAINT_STEP)

    def is_shading(self) -> Mask:
        """Whether each could be a shadow's."""
        return is_shade_of(self.inner, self.outer) | is_shade_of(self.outer, self.inner)

    def flipped(self) -> "Edges":
        return Edges(self.both_sides().rows[len(self) :])

    def both_sides(self) -> "Edges":
        return Edges(_both_sides(self.rows))

    def thinned(self, most: int) -> "Edges":
        if len(self) <= most:
            return self
        return self[np.arange(most) * len(self) // most]

    def nearest(self, centre_cells: Floats, most: int) -> "Edges":
        if len(self) <= most:
            return self
        return self[np.sort(np.argpartition(lengths(self.cells - centre_cells), most)[:most])]

    def joined(self, others: "Edges") -> "Edges":
        return Edges(np.concatenate([self.rows, others.rows]))

    def moved(self, shift_cells: Floats, angle_rad: float = 0.0, scale: float = 1.0) -> "Edges":
        """Turned and scaled about the origin, and then shifted."""
        return Edges(_moved(self.rows, shift_cells, angle_rad, scale))


@compiled
def _both_sides(edges: Buffer2) -> Floats:
    sides = np.empty((2 * len(edges), COLUMNS))
    for i, edge in enumerate(edges):
        own, other = sides[i], sides[len(edges) + i]
        for column in range(COLUMNS):
            own[column] = other[column] = edge[column]
        other[NORMAL_X], other[NORMAL_Y] = -edge[NORMAL_X], -edge[NORMAL_Y]
        for channel in range(3):
            other[INNER + channel], other[OUTER + channel] = edge[OUTER + channel], edge[INNER + channel]
    return sides


@compiled
def _moved(edges: Buffer2, shift_cells: Doubles1, angle_rad: float, scale: float) -> Floats:
    cosine, sine, moved = math.cos(angle_rad), math.sin(angle_rad), edges.copy()
    for edge in moved:
        x, y, normal_x, normal_y = scale * edge[X], scale * edge[Y], edge[NORMAL_X], edge[NORMAL_Y]
        edge[X], edge[Y] = cosine * x - sine * y + shift_cells[0], sine * x + cosine * y + shift_cells[1]
        edge[NORMAL_X], edge[NORMAL_Y] = (
            cosine * normal_x - sine * normal_y,
            sine * normal_x + cosine * normal_y,
        )
    return moved
