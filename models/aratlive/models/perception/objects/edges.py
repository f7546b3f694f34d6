"""Edges, each side of which is a feature with a direction and a colour.

Plain things have an outline and textured things have more, so edges serve for any object. One side of an
outline keeps its colour as the object moves, whatever passes behind it.
"""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from aratlive.models.arrays import Floats, Ints, Mask, Picture, lengths

# Shading changes lightness far more than hue, so lightness counts for less.
_LAB_WEIGHTS = np.array([0.5, 1.2, 1.2], np.float32)
_TO_COLOUR = np.diag(_LAB_WEIGHTS)
_BLACK = _LAB_WEIGHTS * np.array([-41, 128, 128], np.float32)  # where lightness and hue both vanish
_DEEPEST_SHADE = 0.55
_BLUR_CELLS = 0.7
_WEAK_GRADIENT, _STRONG_GRADIENT = 12, 20
SIDE_CELLS = 1.8  # how far from an edge its sides' colours are read
_PLAIN_STEP = 5.5  # fainter edges are grain and compression, which come and go with the light
_ECHO_SHARE, _ECHO_REACH = 0.25, np.ones((11, 11), np.uint8)
_FAINT_STEP = 16.0
_SAME_SIDE = 9.0
_SAME_STEP = 0.62  # of a step's size: how much it may change and still be the same edge


@dataclass(frozen=True)
class Edges:
    """Places are in cells, which are pooled pixels, counted from the whole picture's corner."""

    cells: Floats  # n x 2
    normals: Floats  # n x 2, towards the side that `inner` describes
    inner: Floats  # n x 3 colours
    outer: Floats

    def __len__(self) -> int:
        return len(self.cells)

    def __getitem__(self, chosen: Mask | Ints) -> "Edges":
        rows = chosen.nonzero()[0] if chosen.dtype == bool else chosen  # `take` is several times faster
        return Edges(
            *(part.take(rows, axis=0) for part in (self.cells, self.normals, self.inner, self.outer))
        )

    @property
    def steps(self) -> Floats:
        """How much the colour changes across each."""
        return lengths(self.inner - self.outer)

    def is_faint(self) -> bool:
        """On the whole, like the grain of a table or a soft shadow."""
        return bool(np.median(self.steps) < _FAINT_STEP)

    def is_shading(self) -> Mask:
        """Whether each could be a shadow's."""
        return is_shade_of(self.inner, self.outer) | is_shade_of(self.outer, self.inner)

    def flipped(self) -> "Edges":
        return Edges(self.cells, -self.normals, self.outer, self.inner)

    def both_sides(self) -> "Edges":
        return self.joined(self.flipped())

    def thinned(self, most: int) -> "Edges":
        if len(self) <= most:
            return self
        return self[np.arange(most) * len(self) // most]

    def nearest(self, centre_cells: Floats, most: int) -> "Edges":
        if len(self) <= most:
            return self
        return self[np.sort(np.argpartition(lengths(self.cells - centre_cells), most)[:most])]

    def joined(self, others: "Edges") -> "Edges":
        return Edges(
            np.concatenate([self.cells, others.cells]),
            np.concatenate([self.normals, others.normals]),
            np.concatenate([self.inner, others.inner]),
            np.concatenate([self.outer, others.outer]),
        )

    def moved(self, shift_cells: Floats, angle_rad: float = 0.0, scale: float = 1.0) -> "Edges":
        """Turned and scaled about the origin, and then shifted."""
        cosine, sine = np.cos(angle_rad), np.sin(angle_rad)
        turn = np.array([[cosine, sine], [-sine, cosine]], np.float32)
        return Edges(scale * self.cells @ turn + shift_cells, self.normals @ turn, self.inner, self.outer)


def is_shade_of(
    colours: Floats, lit: Floats, tolerance: float = 1.0, deepest: float = _DEEPEST_SHADE
) -> Mask:
    """Whether each could be the other with less light on it, which moves a colour straight towards black."""
    from_black, lit_from_black = colours - _BLACK, lit - _BLACK
    share = from_black[:, 0] / lit_from_black[:, 0]
    hue_error = lengths(from_black[:, 1:] - share[:, None] * lit_from_black[:, 1:])
    return np.asarray((share < 0.98) & (share > deepest) & (hue_error < tolerance * (2 + 12 * (1 - share))))


class Patch:
    """A window of a picture, pooled into cells. It is clipped to the picture, and may be empty."""

    def __init__(self, image: Picture, cell_px: int, low_cells: Floats, high_cells: Floats) -> None:
        size_cells = np.array(image.shape[1::-1]) // cell_px
        self.low = np.clip(low_cells, 0, size_cells).astype(int)
        self.high = np.clip(high_cells, self.low, size_cells).astype(int)
        self.is_empty = bool((self.high - self.low).min() < 8)
        self._colours = np.zeros((1, 1, 3), np.float32) if self.is_empty else self._read(image, cell_px)
        self._flat_colours = self._colours.reshape(-1, 3)
        self._origin = (self.low - 0.5).astype(np.float32)  # so that cutting off the fraction rounds
        self._last = np.array(self._colours.shape[1::-1], np.float32) - 1

    def _read(self, image: Picture, cell_px: int) -> Floats:
        (left, top), (right, bottom) = (self.low * cell_px).tolist(), (self.high * cell_px).tolist()
        pixels = image[top:bottom, left:right]
        if cell_px > 1:
            size = (self.high - self.low).tolist()
            pixels = np.asarray(cv2.resize(pixels, size, interpolation=cv2.INTER_AREA), np.uint8)
        lab = cv2.cvtColor(pixels, cv2.COLOR_RGB2Lab).astype(np.float32)
        return np.asarray(cv2.GaussianBlur(cv2.transform(lab, _TO_COLOUR), (3, 3), _BLUR_CELLS))

    def contains(self, cells: Floats) -> Mask:
        x, y = cells.T
        (left, top), (right, bottom) = self.low + 2, self.high - 3
        return np.asarray((x >= left) & (x <= right) & (y >= top) & (y <= bottom) & (not self.is_empty))

    def colours_at(self, cells: Floats) -> Floats:
        """Outside the window, the nearest colour within it."""
        width = self._colours.shape[1]
        local = np.minimum(np.maximum(cells - self._origin, 0), self._last).astype(np.intp)
        colours: Floats = self._flat_colours.take(local[:, 1] * width + local[:, 0], axis=0)
        return colours

    def colours_beside(self, sides: Edges) -> Floats:
        """Where each side's own colour was read."""
        return self.colours_at(sides.cells + SIDE_CELLS * sides.normals)

    def shows(self, edges: Edges) -> Mask:
        """Whether each is here too, as the same step in colour. A shadow leaves most of a step."""
        step = edges.inner - edges.outer
        across = SIDE_CELLS * edges.normals
        step_here = self.colours_at(edges.cells + across) - self.colours_at(edges.cells - across)
        larger = np.maximum(lengths(step), lengths(step_here))
        return np.asarray(lengths(step_here - step) < _SAME_STEP * larger)

    def shows_sides(self, sides: Edges) -> Mask:
        """Whether each side's colour is here, and ends at its edge, whatever lies beyond."""
        across = SIDE_CELLS * sides.normals
        inner, outer = self.colours_at(sides.cells + across), self.colours_at(sides.cells - across)
        misfit = lengths(inner - sides.inner)
        return np.asarray(
            self.contains(sides.cells)
            & (misfit < _SAME_SIDE)
            & (lengths(outer - inner) > np.maximum(misfit, _PLAIN_STEP))
        )

    @cached_property
    def edges(self) -> Edges:
        if self.is_empty:
            return Edges(np.zeros((0, 2)), np.zeros((0, 2)), np.zeros((0, 3)), np.zeros((0, 3)))
        across, down = (cv2.Sobel(self._colours, cv2.CV_32F, *order) for order in ((1, 0), (0, 1)))
        ridges = cv2.Canny(
            across.astype(np.int16), down.astype(np.int16), _WEAK_GRADIENT, _STRONG_GRADIENT, L2gradient=True
        )
        rows, columns = np.nonzero(ridges[2:-2, 2:-2])
        places = (rows + 2) * ridges.shape[1] + columns + 2
        by_channel = np.stack([part.reshape(-1, 3).take(places, axis=0) for part in (across, down)], axis=-1)
        strongest = (by_channel[..., 0] ** 2 + by_channel[..., 1] ** 2).argmax(axis=1)
        gradients = by_channel[np.arange(len(places)), strongest]
        normals = gradients / lengths(gradients)[:, None]
        cells = (np.column_stack([columns, rows]) + self.low + 2).astype(np.float32)
        sides = [self.colours_at(cells + sign * SIDE_CELLS * normals) for sign in (1, -1)]
        steps = lengths(sides[0] - sides[1])
        # Compression puts faint echoes beside a strong edge.
        drawn = np.zeros(ridges.shape, np.float32)
        drawn.ravel()[places] = steps
        nearby_steps = cv2.dilate(drawn, _ECHO_REACH).ravel()[places]
        return Edges(cells, normals, *sides)[steps > np.maximum(_PLAIN_STEP, _ECHO_SHARE * nearby_steps)]
