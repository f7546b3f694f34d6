"""Finds the object in one view: it is what stood still as the hand came, and then left.

Either it is seen to leave with the hand, or, if the hand hides it, its place is seen empty afterwards.
"""

import math
from collections import deque
from dataclasses import dataclass

import cv2
import numpy as np

from aratlive.models.arrays import Floats, Ints, Picture, length, lengths
from aratlive.models.perception.objects.appearance import facing_the_object
from aratlive.models.perception.objects.arm import ArmOutline
from aratlive.models.perception.objects.colours import is_shade_of
from aratlive.models.perception.objects.edges import Edges
from aratlive.models.perception.objects.grip_path import Pace
from aratlive.models.perception.objects.matching import Ballot, has_colour_of, least_squared_distances
from aratlive.models.perception.objects.patch import Patch
from aratlive.models.perception.objects.places import FEWEST_EDGES, TOUCHING_M, Places
from aratlive.models.perception.objects.scene import Scene

_SWING_M = 0.04  # of a thing that turns in a still hand
_MEMORY_S, _RECENTLY_S, _JUST_NOW_S = 1.2, 0.8, 0.4
_MOST_SOURCES, _MOST_TARGETS = 160, 450
_LEAST_SHIFT_CELLS, _LEAST_ACROSS = 2, 2.0
_SLACK_M, _SLACK_SHARE = 0.015, 0.35  # between the object's shift and the hand's
_EARLY_M, _STILL_M = 0.07, 0.006
# The surprise that a match needs. The fewer the shifts that are tried, the less can be chance.
_FROM_STOP, _USUAL, _UNUSUAL, _NEVER_APART = 6.5, 8.5, 14.0, 14.0
_FROM_STOP_M, _FROM_STOP_SLACK_M, _FROM_STOP_SLACK_SHARE = (0.025, 0.12), 0.008, 0.12


@dataclass(frozen=True)
class Departure:
    sides: Edges  # of the object, where they stood
    shift_cells: Floats  # seen, or else that of the hand since it was there
    surprise: float  # of the match; 0 if the object itself was not seen

    @property
    def was_seen(self) -> bool:
        return self.surprise > 0


class Discovery:
    """One view's state. It looks within `reach_m` of the grip."""

    def __init__(self, scene: Scene, places: Places, reach_m: float) -> None:
        self._scene, self._reach_m = scene, reach_m
        self.places = places
        self._path: deque[tuple[float, Floats]] = deque()
        self._slow_s = -math.inf
        self._stop_cells: Floats | None = None  # of the grip, at its latest stop

    @property
    def _reach_cells(self) -> float:
        return self._reach_m * self._scene.cells_per_m

    def step(self, time_s: float, image: Picture, arm: ArmOutline, pace: Pace) -> Departure | None:
        seen = None if self.places.is_narrowed else self._watch_hand(time_s, image, arm, pace)
        emptied = self.places.emptied(image, arm)
        if seen is not None or emptied is None:
            return seen
        sides, grip_cells = emptied
        return Departure(sides, arm.grip_cells - grip_cells, 0.0)

    def _watch_hand(self, time_s: float, image: Picture, arm: ArmOutline, pace: Pace) -> Departure | None:
        scene = self._scene
        patch = scene.patch(image, arm.grip_cells[None], self._reach_cells)
        near = scene.check(time_s, patch, arm)
        if arm.is_seen:
            self.places.note_hand(arm, pace, patch, near)
            self._note_path(time_s, arm, pace)
        missing = near[~scene.in_place[near]]
        if held := self._held_from_the_start(missing, patch, arm):
            return held
        gone = missing[scene.apart[missing]]
        if time_s - self._slow_s > _RECENTLY_S or len(gone) < FEWEST_EDGES:
            return None
        from_stop = self._taken_from_stop(time_s, image, arm)
        if from_stop is not None and from_stop.surprise > _UNUSUAL:
            return from_stop
        if (scene.in_place_s[gone] > time_s - _RECENTLY_S / 3).sum() < FEWEST_EDGES:
            return from_stop
        least_surprise = max(_USUAL, from_stop.surprise if from_stop else 0)
        leaving = self._seen_leaving(gone, patch, arm, least_surprise)
        # A small thing is outvoted by all that the hand has covered, so what has just gone is tried alone.
        just_gone = gone[scene.in_place_s[gone] > time_s - _JUST_NOW_S]
        if leaving is None and len(just_gone) < len(gone):
            leaving = self._seen_leaving(just_gone, patch, arm, least_surprise)
        return leaving or from_stop

    def _note_path(self, time_s: float, arm: ArmOutline, pace: Pace) -> None:
        while self._path and self._path[0][0] < time_s - _MEMORY_S:
            self._path.popleft()
        self._path.append((time_s, arm.grip_cells))
        if pace >= Pace.SLOW:
            self._slow_s = time_s
        if pace is Pace.STOPPED:
            self._stop_cells = arm.grip_cells

    def _held_from_the_start(self, missing: Ints, patch: Patch, arm: ArmOutline) -> Departure | None:
        """A thing that was never apart from the hand may be the patient's own, so more is asked of it."""
        scene, first_arm = self._scene, self._scene.first_arm
        if first_arm is None or not len(first_arm.shoulder_cells) or not len(arm.shoulder_cells):
            return None
        travel_cells = length(arm.grip_cells - first_arm.grip_cells)
        trunk_cells = lengths(arm.shoulder_cells - first_arm.shoulder_cells).mean()
        if travel_cells > _EARLY_M * scene.cells_per_m or trunk_cells > max(
            travel_cells / 3, _STILL_M * scene.cells_per_m
        ):
            return None
        gone = missing[scene.beside_first_hand[missing] & ~scene.apart[missing]]
        if len(gone) < 4 * FEWEST_EDGES:
            return None
        return self._seen_leaving(gone, patch, arm, _NEVER_APART, slack_m=_SWING_M)

    def _taken_from_stop(self, time_s: float, image: Picture, arm: ArmOutline) -> Departure | None:
        """Tries just the hand's own shift since it stopped, and so can trust even faint or grey edges."""
        scene, stop_cells = self._scene, self._stop_cells
        if stop_cells is None or not arm.is_seen:
            return None
        shift_cells = arm.grip_cells - stop_cells
        travel_m = length(shift_cells) / scene.cells_per_m
        if not _FROM_STOP_M[0] < travel_m < _FROM_STOP_M[1]:
            return None
        patch = scene.patch(image, np.array([stop_cells, arm.grip_cells]), 0.8 * self._reach_cells)
        near = scene.check(time_s, patch, arm)
        gone = near[scene.apart[near] & ~scene.in_place[near]]
        gone = gone[lengths(scene.edges.cells[gone] - stop_cells) < 0.8 * self._reach_cells]
        sources, targets = self._sources_and_targets(gone, patch, arm)
        slack_cells = (_FROM_STOP_SLACK_M + _FROM_STOP_SLACK_SHARE * travel_m) * scene.cells_per_m
        match = Ballot(sources, targets, shift_cells - slack_cells, shift_cells + slack_cells).winner()
        if match is None or match.surprise < _FROM_STOP:
            return None
        if arm.distances_m(targets.cells[match.targets]).min() > TOUCHING_M:
            return None
        sides = facing_the_object(sources[match.sources], match.shift_cells, patch)
        return Departure(sides, match.shift_cells, match.surprise)

    def _sources_and_targets(self, gone: Ints, patch: Patch, arm: ArmOutline) -> tuple[Edges, Edges]:
        edges = self._scene.edges[gone]
        edges = edges[~arm.is_behind_wrist(edges.cells) & ~arm.is_on_shoulders_or_head(edges.cells)]
        sources = edges.both_sides()
        is_other_hand = arm.is_near_other_limbs(sources.cells) & arm.is_skin(sources, patch)
        sources = sources[~np.tile(is_other_hand.reshape(2, -1).any(axis=0), 2)]
        targets = self._scene.new_sides(patch, arm, like=sources)
        targets = targets[~arm.is_behind_wrist(targets.cells)].nearest(arm.grip_cells, _MOST_TARGETS)
        return sources[has_colour_of(sources, targets)].thinned(_MOST_SOURCES), targets

    def _seen_leaving(
        self, gone: Ints, patch: Patch, arm: ArmOutline, least_surprise: float, slack_m: float = _SLACK_M
    ) -> Departure | None:
        """Tries every shift that is roughly one of the hand's."""
        scene = self._scene
        sources, targets = self._sources_and_targets(gone, patch, arm)
        # The hand's shadow moves with the hand too, and looks like any other.
        before = scene.first.colours_beside(targets)
        targets = targets[~is_shade_of(targets.inner, before) & ~is_shade_of(before, targets.inner)]
        if len(targets) < FEWEST_EDGES:
            return None
        reach_cells = np.full(2, 0.8 * self._reach_cells)
        ballot = Ballot(sources, targets, -reach_cells, reach_cells)
        match = ballot.winner(self._shifts_with_hand(ballot, arm, slack_m))
        if match is None or match.surprise < least_surprise:
            return None
        sides = sources[match.sources]
        stop_cells = scene.edges.cells[gone[self.places.at_stop[gone]]]
        is_at_stop = (least_squared_distances(stop_cells, sides.cells) < 1).mean() > 0.3
        is_usual = is_at_stop and not sides.is_faint() and match.votes_across > _LEAST_ACROSS
        if not is_usual and match.surprise < _UNUSUAL:
            return None
        if arm.distances_m(targets.cells[match.targets]).min() > TOUCHING_M:
            return None
        return Departure(
            facing_the_object(sides, match.shift_cells, patch), match.shift_cells, match.surprise
        )

    def _shifts_with_hand(self, ballot: Ballot, arm: ArmOutline, slack_m: float) -> Floats:
        """1 for each shift that the hand has made since some recent moment."""
        prior = np.full(ballot.votes.shape, 0.0 if arm.is_seen else 1.0, np.float32)
        for _, earlier_cells in self._path:
            shift_cells = arm.grip_cells - earlier_cells
            slack_cells = slack_m * self._scene.cells_per_m + _SLACK_SHARE * length(shift_cells)
            centre = np.rint(shift_cells - ballot.low).astype(int).tolist()
            cv2.circle(prior, centre, round(slack_cells), 1, -1)
        cv2.circle(prior, (-ballot.low).tolist(), _LEAST_SHIFT_CELLS, 0, -1)
        return prior
