"""Finds the object in one view: it is what stood still as the hand came, and then left.

Either it is seen to leave with the hand, or, if the hand hides it, its place is seen empty afterwards.
"""

from collections import deque
from dataclasses import dataclass
from enum import Enum, auto

import cv2
import numpy as np

from aratlive.models.arrays import Floats, Ints, Picture, length, lengths
from aratlive.models.objects.arm import ArmOutline
from aratlive.models.objects.edges import SIDE_CELLS, Edges, Patch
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
_PLAIN_STEP = 7.0  # fainter edges come and go with the light
_EMPTY_LOOKS = 2


class Place(Enum):
    """Of wherever the hand has been slow enough to take something."""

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
        self._plain = lengths(scene.edges.inner - scene.edges.outer) > _PLAIN_STEP
        self._touched = np.zeros(len(scene.edges), bool)
        self._nearest_grips = np.full((len(scene.edges), 2), np.inf)
        self._empty_looks = np.zeros(len(scene.edges), int)
        self._last_colours = np.zeros((len(scene.edges), 3), np.float32)
        self.place = Place.COVERED

    def step(self, time_s: float, image: Picture, arm: ArmOutline) -> Departure | None:
        scene = self._scene
        patch = scene.patch(image, arm.grip_cells[None], self._reach_cells)
        near = scene.check(time_s, patch, arm)
        if arm.is_seen:
            self._note_hand(time_s, arm, near)
        emptied = self._emptied_place(time_s, image, arm)
        gone = near[scene.apart[near] & ~scene.in_place[near]]
        recently_gone = scene.in_place_s[gone] > time_s - _RECENTLY_S
        if recently_gone.sum() < _FEWEST_EDGES or time_s - self._slow_s > _RECENTLY_S:
            return emptied
        return self._seen_leaving(gone, patch, arm) or emptied

    def _note_hand(self, time_s: float, arm: ArmOutline, near: Ints) -> None:
        scene, grip_cells = self._scene, arm.grip_cells
        while self._path and self._path[0][0] < time_s - _MEMORY_S:
            self._path.popleft()
        self._path.append((time_s, grip_cells))
        if not arm.may_grasp:
            return
        self._slow_s = time_s
        near = near[scene.apart[near] & self._plain[near]]
        cells = scene.edges.cells[near]
        distances_cells = lengths(cells - grip_cells)
        self._touched[near[distances_cells < self._grasp_cells]] = True
        self._nearest_grips[near[distances_cells < lengths(cells - self._nearest_grips[near])]] = grip_cells

    def _emptied_place(self, time_s: float, image: Picture, arm: ArmOutline) -> Departure | None:
        """Looks again at the touched edges that were last found missing."""
        scene = self._scene
        self._empty_looks[scene.in_place] = 0
        missing = np.flatnonzero(self._touched & ~scene.in_place)
        if len(missing) < _FEWEST_EDGES:
            self.place = Place.UNCHANGED
            return None
        patch = scene.patch(image, scene.edges.cells[missing], 6)
        edges = scene.edges[missing]
        scene.in_place[missing] = back = patch.shows(edges)
        uncovered = arm.distances_m(edges.cells) > _CLEAR_OF_ARM_M
        colours = patch.colours_at(edges.cells)
        steady = lengths(colours - self._last_colours[missing]) < CHANGED_COLOUR
        self._last_colours[missing] = colours
        bare = uncovered & ~back & ~_is_shaded(edges, patch)
        self._empty_looks[missing] = np.where(bare & steady, self._empty_looks[missing] + 1, 0)
        self.place = Place.COVERED if (~back & ~uncovered).sum() >= _FEWEST_EDGES else Place.UNCHANGED
        empty = self._densest(missing[self._empty_looks[missing] >= _EMPTY_LOOKS - 1])
        if len(empty) < _FEWEST_EDGES or spread_of_directions(scene.edges.normals[empty]) < 1.0:
            return None
        self.place = Place.DISTURBED
        if (self._empty_looks[empty] >= _EMPTY_LOOKS).mean() < 0.6:
            return None
        sides = scene.edges[empty].both_sides()
        sides = sides[has_other_colour(sides, patch)]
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
        targets = scene.new_sides(patch, arm)
        targets = targets[~arm.is_behind_wrist(targets.cells)].nearest(arm.grip_cells, _MOST_TARGETS)
        if len(targets) < _FEWEST_EDGES:
            return None
        sources = scene.edges[gone[~arm.is_behind_wrist(scene.edges.cells[gone])]].both_sides()
        sources = sources[has_colour_of(sources, targets)].thinned(_MOST_SOURCES)
        reach_cells = np.full(2, 0.8 * self._reach_cells)
        ballot = Ballot(sources, targets, -reach_cells, reach_cells)
        match = ballot.winner(self._shifts_with_hand(ballot, arm))
        if match is None or match.surprise < _LEAST_SURPRISE or match.votes_across < _LEAST_ACROSS:
            return None
        if arm.distances_m(targets.cells[match.targets]).min() > _TOUCHING_M:
            return None
        return Departure(sources[match.sources], match.shift_cells, match.surprise)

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


def _is_shaded(edges: Edges, patch: Patch) -> np.ndarray:
    """Darker on both sides, in about the same hue."""
    shaded = np.ones(len(edges), bool)
    for before, sign in ((edges.inner, 1), (edges.outer, -1)):
        change = patch.colours_at(edges.cells + sign * SIDE_CELLS * edges.normals) - before
        shaded &= (change[:, 0] < -2) & (lengths(change[:, 1:]) < 0.5 * -change[:, 0])
    return shaded
