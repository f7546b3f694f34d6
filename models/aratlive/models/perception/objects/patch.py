"""A window of a picture, pooled into cells: its colours, its edges, and which other edges it shows."""

import math
from functools import cached_property

import cv2
import numpy as np

from aratlive.models.arrays import Floats, Ints, Mask, Picture
from aratlive.models.compiling import (
    Buffer2,
    Doubles1,
    Doubles2,
    Indices1,
    Levels,
    Singles2,
    Singles3,
    compiled,
    helper,
)
from aratlive.models.perception.objects.colours import CHANGED_COLOUR, apart, colours_of, is_lit_skin
from aratlive.models.perception.objects.edges import COLUMNS, INNER, NORMAL_X, NORMAL_Y, OUTER, Edges, X, Y
from aratlive.models.small_algebra import Triple, minus, norm, set_row, triple

_LEAST_CELLS = 8
_WEAK_GRADIENT, _STRONG_GRADIENT = 12, 20
_SIDE_CELLS = 1.8  # how far from an edge its sides' colours are read
_PLAIN_STEP = 5.5  # fainter edges are grain and compression, which come and go with the light
_ECHO_SHARE, _ECHO_REACH = 0.25, np.ones((11, 11), np.uint8)
_SAME_SIDE = 9.0
_SAME_STEP = 0.62  # of a step's size: how much it may change and still be the same edge


class Patch:
    """It is clipped to the picture, and may be empty."""

    def __init__(self, image: Picture, cell_px: int, low_cells: Floats, high_cells: Floats) -> None:
        width, height = image.shape[1] // cell_px, image.shape[0] // cell_px
        (left, top), (right, bottom) = low_cells.tolist(), high_cells.tolist()
        left, top = int(min(max(left, 0), width)), int(min(max(top, 0), height))
        right, bottom = int(min(max(right, left), width)), int(min(max(bottom, top), height))
        self.low, self.high = np.array([left, top]), np.array([right, bottom])
        self.is_empty = min(right - left, bottom - top) < _LEAST_CELLS
        if self.is_empty:
            self._colours: Floats = np.zeros((1, 1, 3), np.float32)
            return
        pixels = image[top * cell_px : bottom * cell_px, left * cell_px : right * cell_px]
        if cell_px > 1:
            size = right - left, bottom - top
            pixels = np.asarray(cv2.resize(pixels, size, interpolation=cv2.INTER_AREA), np.uint8)
        self._colours = colours_of(pixels)

    def contains(self, cells: Floats) -> Mask:
        return _contains(self._colours, self.low, cells)

    def colours_at(self, cells: Floats) -> Floats:
        """Outside the window, the nearest colour within it."""
        return _colours_at(self._colours, self.low, cells)

    def colours_beside(self, sides: Edges) -> Floats:
        """Where each side's own colour was read."""
        return self.colours_at(sides.cells + _SIDE_CELLS * sides.normals)

    def has_other_colour(self, sides: Edges) -> Mask:
        """Whether something else is here, where each side's colour was read."""
        return _has_other_colour(self._colours, self.low, sides.rows)

    def shows(self, edges: Edges) -> Mask:
        """Whether each is here too, as the same step in colour. A shadow leaves most of a step."""
        return _shows(self._colours, self.low, edges.rows)

    def shows_sides(self, sides: Edges) -> Mask:
        """Whether each side's colour is here, and ends at its edge, whatever lies beyond."""
        return _shows_sides(self._colours, self.low, sides.rows)

    def has_hand_behind(self, edges: Edges, skin: Floats) -> Mask:
        """One side is as it was, and the other has become the hand, or has ceased to be."""
        return _has_hand_behind(self._colours, self.low, edges.rows, skin)

    @cached_property
    def edges(self) -> Edges:
        if self.is_empty:
            return Edges(np.zeros((0, COLUMNS)))
        across, down = (
            np.asarray(cv2.Sobel(self._colours, cv2.CV_32F, *order), np.float32) for order in ((1, 0), (0, 1))
        )
        ridges = cv2.Canny(
            across.astype(np.int16), down.astype(np.int16), _WEAK_GRADIENT, _STRONG_GRADIENT, L2gradient=True
        )
        rows, steps = _on_ridges(self._colours, self.low, across, down, np.asarray(ridges, np.uint8))
        # Compression puts faint echoes beside a strong edge.
        nearby_steps = np.asarray(cv2.dilate(steps, _ECHO_REACH), np.float32)
        return Edges(rows)[_is_plain(rows, self.low, steps, nearby_steps)]


@helper
def _index(place: float, count: int) -> int:
    return int(min(place + 0.5, count - 1)) if place > 0 else 0


@helper
def _colour(colours: Floats, low: Ints, x: float, y: float) -> Triple:
    i, j = _index(y - low[1], colours.shape[0]), _index(x - low[0], colours.shape[1])
    return np.float64(colours[i, j, 0]), np.float64(colours[i, j, 1]), np.float64(colours[i, j, 2])


@helper
def _sides(colours: Floats, low: Ints, edge: Floats) -> tuple[Triple, Triple]:
    """The colours that are here on an edge's inner and outer sides."""
    across, down = _SIDE_CELLS * edge[NORMAL_X], _SIDE_CELLS * edge[NORMAL_Y]
    return (
        _colour(colours, low, edge[X] + across, edge[Y] + down),
        _colour(colours, low, edge[X] - across, edge[Y] - down),
    )


@helper
def _is_inside(colours: Floats, low: Ints, x: float, y: float) -> bool:
    return bool(2 <= x - low[0] <= colours.shape[1] - 3 and 2 <= y - low[1] <= colours.shape[0] - 3)


@compiled
def _contains(colours: Singles3, low: Indices1, cells: Doubles2) -> Mask:
    found = np.empty(len(cells), np.bool_)
    for i in range(len(cells)):
        found[i] = _is_inside(colours, low, cells[i, 0], cells[i, 1])
    return found


@compiled
def _colours_at(colours: Singles3, low: Indices1, cells: Doubles2) -> Floats:
    found = np.empty((len(cells), 3))
    for i in range(len(cells)):
        set_row(found, i, _colour(colours, low, cells[i, 0], cells[i, 1]))
    return found


@compiled
def _has_other_colour(colours: Singles3, low: Indices1, sides: Buffer2) -> Mask:
    found = np.empty(len(sides), np.bool_)
    for i, side in enumerate(sides):
        found[i] = apart(_sides(colours, low, side)[0], triple(side, INNER)) > CHANGED_COLOUR
    return found


@compiled
def _shows(colours: Singles3, low: Indices1, edges: Buffer2) -> Mask:
    found = np.empty(len(edges), np.bool_)
    for i, edge in enumerate(edges):
        step, step_here = minus(triple(edge, INNER), triple(edge, OUTER)), minus(*_sides(colours, low, edge))
        found[i] = apart(step_here, step) < _SAME_STEP * max(norm(step), norm(step_here))
    return found


@compiled
def _shows_sides(colours: Singles3, low: Indices1, sides: Buffer2) -> Mask:
    found = np.empty(len(sides), np.bool_)
    for i, side in enumerate(sides):
        inner, outer = _sides(colours, low, side)
        misfit = apart(inner, triple(side, INNER))
        ends_here = apart(outer, inner) > max(misfit, _PLAIN_STEP)
        found[i] = _is_inside(colours, low, side[X], side[Y]) and misfit < _SAME_SIDE and ends_here
    return found


@compiled
def _has_hand_behind(colours: Singles3, low: Indices1, edges: Buffer2, skin: Doubles1) -> Mask:
    found, hand = np.zeros(len(edges), np.bool_), triple(skin, 0)
    for i, edge in enumerate(edges):
        before, now = (triple(edge, INNER), triple(edge, OUTER)), _sides(colours, low, edge)
        for side in range(2):
            is_kept = apart(now[side], before[side]) < CHANGED_COLOUR and not is_lit_skin(before[side], hand)
            is_hand = is_lit_skin(now[1 - side], hand) or is_lit_skin(before[1 - side], hand)
            if is_kept and is_hand and apart(now[0], now[1]) > 2 * CHANGED_COLOUR:
                found[i] = True
    return found


@compiled
def _on_ridges(
    colours: Singles3, low: Indices1, across: Singles3, down: Singles3, ridges: Levels
) -> tuple[Floats, Floats]:
    """The edges, each facing as its strongest channel does, and a picture of their steps."""
    height, width = ridges.shape
    count = 0
    for level in ridges.reshape(-1):
        count += 1 if level else 0
    edges, steps, count = np.empty((count, COLUMNS)), np.zeros((height, width), np.float32), 0
    for i in range(2, height - 2):
        for j in range(2, width - 2):
            if not ridges[i, j]:
                continue
            edge, strongest = edges[count], 0.0
            edge[X], edge[Y] = j + low[0], i + low[1]
            for channel in range(3):
                gradient = math.sqrt(across[i, j, channel] ** 2 + down[i, j, channel] ** 2)
                if gradient > strongest:
                    strongest = gradient
                    edge[NORMAL_X], edge[NORMAL_Y] = (
                        across[i, j, channel] / gradient,
                        down[i, j, channel] / gradient,
                    )
            inner, outer = _sides(colours, low, edge)
            for channel in range(3):
                edge[INNER + channel], edge[OUTER + channel] = inner[channel], outer[channel]
            steps[i, j] = apart(inner, outer)
            count += 1
    return edges[:count], steps


@compiled
def _is_plain(edges: Buffer2, low: Indices1, steps: Singles2, nearby_steps: Singles2) -> Mask:
    found = np.empty(len(edges), np.bool_)
    for index, edge in enumerate(edges):
        at = int(edge[Y]) - low[1], int(edge[X]) - low[0]
        found[index] = steps[at] > max(_PLAIN_STEP, _ECHO_SHARE * nearby_steps[at])
    return found
