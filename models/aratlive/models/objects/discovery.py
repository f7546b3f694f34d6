"""Finds the object in one view: it is what stood still as the hand came, and then left.

Either it is seen to leave with the hand, or, if the hand hides it, its place is seen empty afterwards.
"""

from collections import deque
from dataclasses import dataclass
from enum import Enum, auto

import cv2
import numpy as np

from aratlive.models.arrays import Floats, Ints, Mask, Picture, length, lengths
from aratlive.models.landmarks import THUMB_TIP
from aratlive.models.objects.appearance import facing_the_object
from aratlive.models.objects.arm import ArmOutline, is_like_skin
from aratlive.models.objects.edges import Edges, Patch, is_shade_of
from aratlive.models.objects.matching import Ballot, has_colour_of, spread_of_directions, squared_distances
from aratlive.models.objects.scene import CHANGED_COLOUR, Scene, has_other_colour

_MEMORY_S = 1.2
_RECENTLY_S = 0.8
_MOST_SOURCES, _MOST_TARGETS, _FEWEST_EDGES = 180, 500, 5
_LEAST_SHIFT_CELLS = 2
_SLACK_M, _SLACK_SHARE = 0.015, 0.35  # between the object's shift and the hand's
_TOUCHING_M = 0.025
_LEAST_SURPRISE, _LEAST_ACROSS = 8.0, 2.0
_CLEAR_OF_ARM_M = 0.012
_EMPTY_LOOKS = 2
_EARLY_M = 0.07
_STRAY_SHARE = 0.25


class Place(Enum):
    UNCHANGED = auto()
    COVERED = auto()
    DISTURBED = auto()


@dataclass(frozen=True)
class Departure:
    sides: Edges  # of the object, where they stood
    shift_cells: Floats  # seen, or else that of the hand since it was there
    surprise: float  # of the match; 0 if the object itself was not seen


class Discovery:
    """One view's state."""

    def __init__(self, scene: Scene, size_m: float, reach_m: float) -> None:
        self._scene, self._reach_cells = scene, reach_m * scene.cells_per_m
        self._grasp_cells = (size_m / 2 + _TOUCHING_M) * scene.cells_per_m
        self._path: deque[tuple[float, Floats]] = deque()
        self._slow_s = -np.inf
        self._touched = np.zeros(len(scene.edges), bool)
        self._nearest_grips = np.full((len(scene.edges), 2), np.inf)
        self._empty_looks = np.zeros(len(scene.edges), int)
        self._last_colours = np.zeros((len(scene.edges), 3), np.float32)
        self._is_disturbed = False
        self._skin: Floats | None = None

    def place_at(self, point_px: Floats) -> Place:
        """What has become of the things that stood round that point."""
        scene = self._scene
        if self._is_disturbed:
            return Place.DISTURBED
        touched = np.flatnonzero(self._touched)
        there = touched[lengths(scene.edges.cells[touched] - scene.to_cells(point_px)) < self._grasp_cells]
        missing = int((~scene.in_place[there]).sum())
        return Place.UNCHANGED if missing < max(_FEWEST_EDGES, _STRAY_SHARE * len(there)) else Place.COVERED

    def step(self, time_s: float, image: Picture, arm: ArmOutline, may_grasp: bool) -> Departure | None:
        scene = self._scene
        patch = scene.patch(image, arm.grip_cells[None], self._reach_cells)
        near = scene.check(time_s, patch, arm)
        if arm.is_seen:
            self._note_hand(time_s, arm, near, may_grasp)
        if arm.is_seen:
            self._skin = arm.skin(patch)
        emptied = self._emptied_place(time_s, image, arm)
        if held := self._held_from_the_start(near, patch, arm):
            return held
        gone = near[scene.apart[near] & ~scene.in_place[near]]
        recently_gone = scene.in_place_s[gone] > time_s - _RECENTLY_S
        if recently_gone.sum() < _FEWEST_EDGES or time_s - self._slow_s > _RECENTLY_S:
            return emptied
        return self._seen_leaving(gone, patch, arm) or emptied

    def _held_from_the_start(self, near: Ints, patch: Patch, arm: ArmOutline) -> Departure | None:
        """A thing that was never apart from the hand may be the patient's own, so much more is asked of it."""
        scene, first_arm = self._scene, self._scene.first_arm
        if first_arm is None or not len(first_arm.shoulder_cells) or not len(arm.shoulder_cells):
            return None
        travel_cells = length(arm.grip_cells - first_arm.grip_cells)
        trunk_cells = lengths(arm.shoulder_cells - first_arm.shoulder_cells).mean()
        if travel_cells > _EARLY_M * scene.cells_per_m or trunk_cells > travel_cells / 3:
            return None
        gone = near[scene.beside_first_hand[near] & ~scene.in_place[near] & ~scene.apart[near]]
        departure = self._seen_leaving(gone, patch, arm) if len(gone) > 4 * _FEWEST_EDGES else None
        return departure if departure and departure.surprise > 2 * _LEAST_SURPRISE else None

    def _note_hand(self, time_s: float, arm: ArmOutline, near: Ints, may_grasp: bool) -> None:
        scene, grip_cells = self._scene, arm.grip_cells
        while self._path and self._path[0][0] < time_s - _MEMORY_S:
            self._path.popleft()
        self._path.append((time_s, grip_cells))
        if not may_grasp:
            return
        self._slow_s = time_s
        near = near[scene.apart[near]]
        cells = scene.edges.cells[near]
        distances_cells = lengths(cells - grip_cells)
        from_thumb_cells = lengths(cells - arm.hand_cells[THUMB_TIP])
        self._touched[near[np.minimum(distances_cells, from_thumb_cells) < self._grasp_cells]] = True
        self._nearest_grips[near[distances_cells < lengths(cells - self._nearest_grips[near])]] = grip_cells

    def _emptied_place(self, time_s: float, image: Picture, arm: ArmOutline) -> Departure | None:
        """Looks again at the touched edges that were last found missing."""
        scene = self._scene
        self._empty_looks[scene.in_place] = 0
        missing = np.flatnonzero(self._touched & scene.apart & ~scene.in_place)
        self._is_disturbed = False
        if len(missing) < _FEWEST_EDGES:
            return None
        patch = scene.patch(image, scene.edges.cells[missing], 6)
        edges = scene.edges[missing]
        scene.in_place[missing] = patch.shows(edges)
        uncovered = arm.distances_m(edges.cells) > _CLEAR_OF_ARM_M
        uncovered &= ~arm.is_near_other_limbs(edges.cells) & ~arm.is_on_shoulders_or_head(edges.cells)
        colours = patch.colours_at(edges.cells)
        skin = self._skin
        steady = lengths(colours - self._last_colours[missing]) < CHANGED_COLOUR
        self._last_colours[missing] = colours
        bare = uncovered & has_vanished(edges, patch) & ~_shows_skin(edges, patch, skin)
        self._empty_looks[missing] = np.where(bare & steady, self._empty_looks[missing] + 1, 0)
        empty = self._densest(missing[self._empty_looks[missing] >= _EMPTY_LOOKS - 1])
        if len(empty) < _FEWEST_EDGES:
            return None
        if spread_of_directions(scene.edges.normals[empty]) < 1.0 and len(empty) < 3 * _FEWEST_EDGES:
            return None
        self._is_disturbed = True
        if (self._empty_looks[empty] >= _EMPTY_LOOKS).mean() < 0.6:
            return None
        sides = scene.edges[empty].both_sides()
        sides = sides[has_other_colour(sides, patch)]
        solid = sides[~is_shade_of(sides.inner, patch.colours_beside(sides))]
        sides = solid if len(solid) >= max(_FEWEST_EDGES, len(sides) / 4) else sides
        if len(sides) < _FEWEST_EDGES:
            return None
        return Departure(sides, arm.grip_cells - np.median(self._nearest_grips[empty], axis=0), 0.0)

    def _densest(self, indices: Ints) -> Ints:
        """Those that could belong to one object."""
        if not len(indices):
            return indices
        cells = self._scene.edges.cells[indices]
        together = squared_distances(cells[:: len(cells) // 40 + 1], cells) < self._grasp_cells**2
        return np.asarray(indices[together[together.sum(axis=1).argmax()]])

    def _seen_leaving(self, gone: Ints, patch: Patch, arm: ArmOutline) -> Departure | None:
        scene = self._scene
        cells = scene.edges.cells[gone]
        sources = scene.edges[gone[~arm.is_behind_wrist(cells) & ~arm.is_on_shoulders_or_head(cells)]].both_sides()
        targets = scene.new_sides(patch, arm, like=sources)
        # The hand's shadow moves with the hand too, and looks like any other.
        is_shadow = is_shade_of(targets.inner, scene.first.colours_beside(targets))
        targets = targets[~is_shadow & ~arm.is_behind_wrist(targets.cells)].nearest(arm.grip_cells, _MOST_TARGETS)
        if len(targets) < _FEWEST_EDGES:
            return None
        sources = sources[has_colour_of(sources, targets)].thinned(_MOST_SOURCES)
        reach_cells = np.full(2, 0.8 * self._reach_cells)
        ballot = Ballot(sources, targets, -reach_cells, reach_cells)
        match = ballot.winner(self._shifts_with_hand(ballot, arm))
        if match is None or match.surprise < _LEAST_SURPRISE * (1.0 if match.votes_across > _LEAST_ACROSS else 1.6):
            return None
        if arm.distances_m(targets.cells[match.targets]).min() > _TOUCHING_M:
            return None
        return Departure(facing_the_object(sources[match.sources], match.shift_cells, patch), match.shift_cells, match.surprise)

    def _shifts_with_hand(self, ballot: Ballot, arm: ArmOutline) -> Floats:
        """1 for each shift that the hand has made since some recent moment."""
        prior = np.full(ballot.votes.shape, 0.0 if arm.is_seen else 1.0, np.float32)
        for _, earlier_cells in self._path:
            shift_cells = arm.grip_cells - earlier_cells
            slack_cells = _SLACK_M * self._scene.cells_per_m + _SLACK_SHARE * length(shift_cells)
            centre = np.rint(shift_cells - ballot.low).astype(int).tolist()
            cv2.circle(prior, centre, round(slack_cells), 1, -1)
        cv2.circle(prior, (-ballot.low).tolist(), _LEAST_SHIFT_CELLS, 0, -1)
        return prior


def _shows_skin(edges: Edges, patch: Patch, skin: Floats | None) -> Mask:
    """Landmarks miss a finger now and then, so the hand may be there after all."""
    if skin is None:
        return np.zeros(len(edges), bool)
    sides = edges.both_sides()
    is_skin_now = is_like_skin(patch.colours_beside(sides), skin) & has_other_colour(sides, patch)
    was_around = is_like_skin(sides.outer, skin)  # a table of that colour
    return np.asarray((is_skin_now & ~was_around).reshape(2, -1).any(axis=0))


def has_vanished(edges: Edges, patch: Patch) -> Mask:
    """There is no step there now, and that is not because a shadow has fallen on its lighter side."""
    sides = edges.both_sides()
    colours = patch.colours_beside(sides)
    is_kept = is_shade_of(colours, sides.inner) | (lengths(colours - sides.inner) < CHANGED_COLOUR)
    inner, outer = colours.reshape(2, -1, 3)
    is_flat = lengths(inner - outer) < 0.5 * lengths(edges.inner - edges.outer)
    return np.asarray(is_flat & ~is_kept.reshape(2, -1).all(axis=0))
