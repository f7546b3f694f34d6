"""One view as it was when the trial began, and what has become of its edges since."""

import math

import cv2
import numpy as np

from aratlive.models.arrays import Floats, Ints, Mask, Picture, lengths
from aratlive.models.objects.arm import ArmOutline
from aratlive.models.objects.edges import SIDE_CELLS, Edges, Patch

CHANGED_COLOUR = 5.0
_APPROACH_M = 0.025
_NEIGHBOURHOOD_M, _STILL_SHARE = 0.036, 0.8


class Scene:
    """`start_cells` is where the grip was in the first picture, if the hand was there."""

    def __init__(self, image: Picture, cell_px: int, px_per_m: float, start_px: Floats | None) -> None:
        self.cell_px, self.cells_per_m = cell_px, px_per_m / cell_px
        self.first = Patch(image, cell_px, np.zeros(2), np.array(image.shape[1::-1], float))
        self.edges = self.first.edges
        self._rows = np.ascontiguousarray(self.edges.cells[:, 1])
        self._start_distances_cells = (
            np.full(len(self.edges), math.inf)
            if start_px is None
            else lengths(self.edges.cells - self.to_cells(start_px))
        )
        # An edge that stood still while the hand came towards it is no part of the patient.
        self.apart = np.zeros(len(self.edges), bool)
        self.in_place = np.ones(len(self.edges), bool)  # when it was last looked at
        self.in_place_s = np.zeros(len(self.edges))

    def to_px(self, cells: Floats) -> Floats:
        return (cells + 0.5) * self.cell_px - 0.5

    def to_cells(self, points_px: Floats) -> Floats:
        return (points_px + 0.5) / self.cell_px - 0.5

    def patch(self, image: Picture, cells: Floats, margin_cells: float) -> Patch:
        """Around some places."""
        return Patch(image, self.cell_px, cells.min(axis=0) - margin_cells, cells.max(axis=0) + margin_cells)

    def check(self, time_s: float, patch: Patch, arm: ArmOutline) -> Ints:
        """Notes which of the first picture's edges within the patch are in place. Gives all within it."""
        start, stop = np.searchsorted(self._rows, [patch.low[1], patch.high[1]])
        within = start + np.flatnonzero(patch.contains(self.edges.cells[start:stop]))
        edges = self.edges[within]
        self.in_place[within] = in_place = patch.shows(edges)
        self.in_place_s[within[in_place]] = time_s
        approach_cells = self._start_distances_cells[within] - lengths(edges.cells - arm.grip_cells)
        approached = in_place & (approach_cells > _APPROACH_M * self.cells_per_m) & ~self.apart[within]
        if approached.any():
            # An edge that slides along itself also seems to stand still, but its neighbours do not.
            among_still = self._local_share(edges.cells - patch.low, in_place) > _STILL_SHARE
            self.apart[within[approached & among_still]] = True
        return within

    def _local_share(self, cells: Floats, flags: Mask) -> Floats:
        x, y = (cells / (_NEIGHBOURHOOD_M * self.cells_per_m / 3)).astype(np.intp).T
        width, height = int(x.max()) + 1, int(y.max()) + 1
        places = y * width + x
        flagged, total = (
            cv2.blur(np.bincount(places, weights, width * height).reshape(height, width), (3, 3)).ravel()
            for weights in (flags, np.ones(len(flags)))
        )
        return np.asarray(flagged[places] / total[places])

    def new_sides(self, patch: Patch, arm: ArmOutline) -> Edges:
        """The sides of edges that belong to something which has come there, and is not the hand."""
        sides = patch.edges[~self.first.shows(patch.edges)].both_sides()
        sides = sides[has_other_colour(sides, self.first)]
        return sides[~arm.is_skin(sides, patch)]


def has_other_colour(sides: Edges, patch: Patch) -> Mask:
    """Whether the patch shows something else where each side's colour was read."""
    there = patch.colours_at(sides.cells + SIDE_CELLS * sides.normals)
    return np.asarray(lengths(sides.inner - there) > CHANGED_COLOUR)
