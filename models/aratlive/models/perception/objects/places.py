"""Watches, in one view, the places where the hand could have taken something."""

from enum import Enum, auto

import numpy as np

from aratlive.models.arrays import Floats, Ints, Mask, Picture, length, lengths
from aratlive.models.perception.landmarks import THUMB_TIP
from aratlive.models.perception.objects.arm import ArmOutline
from aratlive.models.perception.objects.colours import CHANGED_COLOUR, is_like_skin, is_shade_of
from aratlive.models.perception.objects.edges import Edges
from aratlive.models.perception.objects.grip_path import Pace
from aratlive.models.perception.objects.matching import spread_of_directions, squared_distances
from aratlive.models.perception.objects.patch import Patch
from aratlive.models.perception.objects.scene import Scene

FEWEST_EDGES = 5
TOUCHING_M = 0.025
_CLEAR_OF_ARM_M, _CLEAR_OF_SLEEVE_M = 0.012, 0.04
_EMPTY_LOOKS = 2
_STRAY_SHARE = 0.25
_ECHO_CELLS, _ECHO_SHARE = 9, 0.45
OUTLINE_EDGES, _OUTLINE_SPREAD = 12, 0.15


class Place(Enum):
    OCCUPIED = auto()  # by something with an outline, which has not moved
    UNCHANGED = auto()
    COVERED = auto()
    HIDDEN = auto()  # covered, and something with an outline stood there
    DOUBTFUL = auto()  # something faint has gone, or something that the hand only passed
    EMPTIED = auto()


class Places:
    """One view's state."""

    def __init__(self, scene: Scene, extent_m: float) -> None:
        self._scene, self._grasp_m = scene, 0.4 * extent_m + TOUCHING_M
        count = len(scene.edges)
        self._touched = np.zeros(count, bool)
        self.at_stop = np.zeros(count, bool)
        self._grips_cells = scene.edges.cells.astype(float)  # where the grip last stopped at each
        self._empty_looks = np.zeros(count, int)
        self._last_colours = np.zeros((count, 3))
        self._skin: Floats | None = None
        self._change: Place | None = None
        self._change_cells: Floats = np.zeros(2)
        self.is_narrowed = False

    @property
    def _grasp_cells(self) -> float:
        return self._grasp_m * self._scene.cells_per_m

    def note_hand(self, arm: ArmOutline, pace: Pace, patch: Patch, near: Ints) -> None:
        self._skin = arm.skin(patch)
        if pace is Pace.PASSING:
            return
        scene = self._scene
        near = near[scene.apart[near]]
        cells = scene.edges.cells[near]
        from_hand_cells = np.minimum(
            lengths(cells - arm.grip_cells), lengths(cells - arm.hand_cells[THUMB_TIP])
        )
        self._touched[near[from_hand_cells < self._grasp_cells]] = True
        if pace is Pace.STOPPED:
            at_stop = near[from_hand_cells < self._grasp_cells + TOUCHING_M * scene.cells_per_m]
            # Once an edge is gone and the hand has moved on, a later stop is not where it was taken.
            is_at_grasp = (
                lengths(self._grips_cells[at_stop] - arm.grip_cells) < TOUCHING_M * scene.cells_per_m
            )
            self._grips_cells[at_stop[scene.in_place[at_stop] | ~self.at_stop[at_stop] | is_at_grasp]] = (
                arm.grip_cells
            )
            self.at_stop[at_stop] = True

    def narrow_to(self, point_px: Floats) -> None:
        """The other views have shown that the object stood there."""
        scene = self._scene
        self._touched = lengths(scene.edges.cells - scene.to_cells(point_px)) < self._grasp_cells
        scene.in_place[self._touched] = False  # so that they are looked at again
        self.is_narrowed = True

    def at(self, point_px: Floats) -> Place:
        """What has become of the things that stood round that point."""
        scene = self._scene
        if self._change is Place.EMPTIED:
            return self._change
        if (
            self._change is not None
            and length(self._change_cells - scene.to_cells(point_px)) < self._grasp_cells
        ):
            return self._change
        touched = np.flatnonzero(self._touched)
        there = touched[lengths(scene.edges.cells[touched] - scene.to_cells(point_px)) < self._grasp_cells]
        kept = there[scene.in_place[there]]
        if len(there) - len(kept) >= max(FEWEST_EDGES, _STRAY_SHARE * len(there)):
            return Place.HIDDEN if self._make_an_outline(there[~scene.in_place[there]]) else Place.COVERED
        return Place.OCCUPIED if self._make_an_outline(kept) else Place.UNCHANGED

    def _make_an_outline(self, indices: Ints) -> bool:
        spread = spread_of_directions(self._scene.edges.normals[indices])
        return len(indices) >= OUTLINE_EDGES and spread > _OUTLINE_SPREAD * len(indices)

    def emptied(self, image: Picture, arm: ArmOutline) -> tuple[Edges, Floats] | None:
        """The sides of something that has gone, and where the grip was when it was there."""
        scene, self._change = self._scene, None
        self._empty_looks[scene.in_place] = 0
        missing = np.flatnonzero(self._touched & scene.apart & ~scene.in_place)
        if len(missing) < FEWEST_EDGES:
            return None
        patch = scene.patch(image, scene.edges.cells[missing], 6)
        self._look_again(missing, patch, arm)
        empty = self._densest(self._without_echoes(missing[self._empty_looks[missing] > 0]))
        edges = scene.edges[empty]
        is_one_line = spread_of_directions(edges.normals) < 1 and len(empty) < 3 * FEWEST_EDGES
        if len(empty) < FEWEST_EDGES or is_one_line:
            return None
        is_plain = self.is_narrowed or (not edges.is_faint() and self.at_stop[empty].mean() > 0.5)
        self._change = Place.EMPTIED if is_plain else Place.DOUBTFUL
        self._change_cells = edges.cells.mean(axis=0)
        if not is_plain or (self._empty_looks[empty] >= _EMPTY_LOOKS).mean() < 0.6:
            return None
        sides = own_sides(edges, patch)
        return (sides, np.median(self._grips_cells[empty], axis=0)) if len(sides) >= FEWEST_EDGES else None

    def _look_again(self, missing: Ints, patch: Patch, arm: ArmOutline) -> None:
        """An edge is gone, and not just hidden, if nothing of the patient is there and nothing stirs."""
        edges = self._scene.edges[missing]
        self._scene.in_place[missing] = patch.shows(edges)
        colours = patch.colours_at(edges.cells)
        is_bare = lengths(colours - self._last_colours[missing]) < CHANGED_COLOUR
        self._last_colours[missing] = colours
        clear_m = np.where(arm.is_behind_wrist(edges.cells), _CLEAR_OF_SLEEVE_M, _CLEAR_OF_ARM_M)
        is_bare &= arm.distances_m(edges.cells) > clear_m
        if is_bare.any():
            is_bare &= has_vanished(edges, patch) & ~self._shows_skin(edges, patch)
            is_bare &= ~arm.is_near_other_limbs(edges.cells) & ~arm.is_on_shoulders_or_head(edges.cells)
        self._empty_looks[missing] = np.where(is_bare, self._empty_looks[missing] + 1, 0)

    def _shows_skin(self, edges: Edges, patch: Patch) -> Mask:
        """Landmarks miss a finger now and then, so the hand may be there after all."""
        if self._skin is None:
            return np.zeros(len(edges), bool)
        sides = edges.both_sides()
        is_skin_now = is_like_skin(patch.colours_beside(sides), self._skin, or_in_shade=False)
        is_skin_now &= patch.has_other_colour(sides)
        was_around = is_like_skin(sides.outer, self._skin, or_in_shade=False)  # a table of that colour
        return np.asarray((is_skin_now & ~was_around).reshape(2, -1).any(axis=0))

    def _without_echoes(self, gone: Ints) -> Ints:
        """A codec's first picture has faint marks round a strong edge, which later pictures lose."""
        scene = self._scene
        kept = scene.edges[np.flatnonzero(self._touched & scene.in_place)]
        if not len(gone) or not len(kept):
            return gone
        edges = scene.edges[gone]
        is_near = squared_distances(kept.cells, edges.cells) < _ECHO_CELLS**2
        strongest = (is_near * kept.steps[:, None]).max(axis=0)
        return np.asarray(gone[edges.steps > _ECHO_SHARE * strongest])

    def _densest(self, indices: Ints) -> Ints:
        """Those that could belong to one object."""
        if not len(indices):
            return indices
        cells = self._scene.edges.cells[indices]
        together = squared_distances(cells[:: len(cells) // 40 + 1], cells) < self._grasp_cells**2
        return np.asarray(indices[together[together.sum(axis=1).argmax()]])


def has_vanished(edges: Edges, patch: Patch) -> Mask:
    """There is no step there now, and that is not because a shadow has fallen on its lighter side."""
    sides = edges.both_sides()
    colours = patch.colours_beside(sides)
    is_kept = is_shade_of(colours, sides.inner, tolerance=2.0) | (
        lengths(colours - sides.inner) < CHANGED_COLOUR
    )
    inner, outer = colours.reshape(2, -1, 3)
    is_flat = lengths(inner - outer) < 0.5 * edges.steps
    return np.asarray(is_flat & ~is_kept.reshape(2, -1).all(axis=0))


def own_sides(vanished: Edges, patch: Patch) -> Edges:
    """Those that were the object's, and not the table's or, if it can be told apart, its shadow's."""
    sides = vanished.both_sides()
    sides = sides[patch.has_other_colour(sides)]
    solid = sides[~is_shade_of(sides.inner, patch.colours_beside(sides))]
    return solid if len(solid) >= max(FEWEST_EDGES, len(sides) / 4) else sides
