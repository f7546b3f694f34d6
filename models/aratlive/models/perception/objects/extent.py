"""The whole outline of the object in one view, which shows once it has left its place."""

import cv2
import numpy as np

from aratlive.models.arrays import Picture, length
from aratlive.models.perception.objects.arm import ArmOutline
from aratlive.models.perception.objects.edges import Edges
from aratlive.models.perception.objects.follower import Follower
from aratlive.models.perception.objects.matching import (
    has_colour_of,
    least_squared_distances,
    squared_distances,
)
from aratlive.models.perception.objects.places import has_vanished, own_sides
from aratlive.models.perception.objects.scene import Scene

_LOOKED_AT_M, _CLEAR_M = 0.13, 0.16
_GAP_M = 0.015  # in an outline, where the object matched what was behind it
_FEWEST_SIDES = 10


def is_clear_of_its_place(scene: Scene, follower: Follower, arm: ArmOutline) -> bool:
    if not follower.is_seen or length(follower.shift_cells) < _CLEAR_M * scene.cells_per_m:
        return False
    return bool(arm.distances_m(follower.first.sides.thinned(20).cells).min() > 0)


def left_outline(scene: Scene, follower: Follower, image: Picture) -> Edges | None:
    """The vanished edges, of the object's colours, that join up with those already known."""
    home_cells, cells_per_m = follower.first.centre_cells, scene.cells_per_m
    patch = scene.patch(image, home_cells[None], _LOOKED_AT_M * cells_per_m)
    within = scene.within(patch)
    edges = scene.edges[within[scene.apart[within]]]
    sides = own_sides(edges[has_vanished(edges, patch)], patch)
    sides = sides[has_colour_of(sides, follower.first.model, 0.6)]
    cells = sides.cells
    if len(cells) < _FEWEST_SIDES:
        return None
    columns, rows = (cells - patch.low).astype(int).T
    drawn = np.zeros((patch.high - patch.low)[::-1], np.uint8)
    drawn[rows, columns] = 1
    gap_cells = max(round(_GAP_M * cells_per_m), 3)
    _, pieces = cv2.connectedComponents(cv2.dilate(drawn, np.ones((gap_cells, gap_cells), np.uint8)))
    piece = np.asarray(pieces)[rows, columns]
    known = least_squared_distances(follower.first.sides.thinned(60).cells, cells) < 3
    outline = sides[np.isin(piece, np.flatnonzero(np.bincount(piece[known], minlength=1) > 2))]
    return outline if len(outline) >= _FEWEST_SIDES else None


def extent_cells(outline: Edges) -> float:
    corners = np.asarray(cv2.convexHull(outline.cells.astype(np.float32)), np.float32)[:, 0]
    return float(np.sqrt(squared_distances(corners, corners).max()))
