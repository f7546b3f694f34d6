"""Follows, in one view, a thing that has left its place."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from aratlive.models.arrays import Floats, Picture, length, lengths, unit
from aratlive.models.compiling import Doubles2, compiled
from aratlive.models.perception.objects.appearance import FirstLook, bounds
from aratlive.models.perception.objects.arm import ArmOutline
from aratlive.models.perception.objects.discovery import Departure
from aratlive.models.perception.objects.edges import Edges
from aratlive.models.perception.objects.matching import (
    Ballot,
    Match,
    has_colour_of,
    least_squared_distances,
    refinement,
    spread_of_directions,
)
from aratlive.models.perception.objects.patch import Patch
from aratlive.models.perception.objects.scene import Scene

_MOST_SIDES, _MOST_TARGETS, _FEWEST_SIDES = 100, 700, 4
_STEP_M, _SEARCH_M, _FASTEST_M_S = 0.02, 0.05, 1.5
_NEAR_HOME_M, _HELD_M = 0.06, 0.02
_MOVING_CELLS = 1.5
_STILL_M_S, _LEAP_M, _LEAST_ACROSS_SHARE = 0.1, 0.025, 0.2
_SET_DOWN_S, _PASSING_HAND_S, _LONG_LAPSE_S = 0.3, 0.6, 0.8
_SURPRISE_TO_KEEP, _SURPRISE_TO_COUNT, _SURPRISE_TO_REGAIN, _PLAIN_SURPRISE = 5.0, 6.0, 9.0, 12.0
_SAME_PLACE_CELLS, _LARGE_CELLS = 3, 14
_SCALES = (0.6, 1.8)


@dataclass(frozen=True)
class _Search:
    """The edges of the object's colours round the places where it may be."""

    expected_cells: Floats
    within_cells: float
    patch: Patch
    targets: Edges

    def match(self, model: Edges) -> Match | None:
        """The expected places settle what the edges leave open, as they do along a straight one."""
        expected, within = self.expected_cells, self.within_cells
        ballot = Ballot(model, self.targets, expected.min(axis=0) - within, expected.max(axis=0) + within)
        return ballot.winner(_prior(expected - ballot.low, within, *ballot.votes.shape))


@compiled
def _prior(expected_cells: Doubles2, within_cells: float, height: int, width: int) -> Floats:
    prior, across = np.full((height, width), 0.5), np.empty(width)
    for place in expected_cells:
        for j in range(width):
            across[j] = math.exp(-(((j - place[0]) / within_cells) ** 2))
        for i in range(height):
            down = math.exp(-(((i - place[1]) / within_cells) ** 2))
            for j in range(width):
                prior[i, j] = max(prior[i, j], 0.5 + down * across[j])
    return prior


class Follower:
    """The object's look is kept twice: as it stood, which cannot drift, and as last seen, which can turn."""

    def __init__(
        self, scene: Scene, departure: Departure, time_s: float, arm: ArmOutline, most_radius_m: float
    ) -> None:
        self._scene = scene
        self.first = FirstLook(scene, departure.sides, most_radius_m)
        self._recent: Edges | None = None  # about the centre
        self.cells: Floats = self.first.centre_cells + departure.shift_cells
        self.velocity_cells_s: Floats = np.zeros(2)
        self.angle_rad, self._scale = 0.0, 1.0
        self.is_seen, self.at_home = departure.was_seen, False
        self.surprise = departure.surprise  # of late, in matching it as it stood
        self.best_surprise = departure.surprise
        self.evidence = departure.surprise  # the sum of those
        self.matched_s = time_s  # when that last grew
        # A false match stays where it is, so a thing that was seen to leave counts its travel from there.
        self._first_shift_cells = departure.shift_cells if self.is_seen else np.zeros(2)
        self.farthest_m, self.detections = 0.0, 0
        self.greatest_shift_m = 0.0  # from its place, however it came there
        self._from_grip_cells: Floats | None = self.cells - arm.grip_cells  # None once it is let go
        self._first_apart_m = _HELD_M
        self._looked_s = self._moved_s = self._seen_s = time_s
        self._last_look: tuple[Patch, Floats] | None = None

    @property
    def shift_cells(self) -> Floats:
        return self.cells - self.first.centre_cells

    @property
    def is_held(self) -> bool:
        return self._from_grip_cells is not None

    @property
    def radius_m(self) -> float:
        return self.first.radius_cells / self._scene.cells_per_m

    @property
    def _radius_cells(self) -> float:
        return self._scale * self.first.radius_cells + 2

    def step(
        self, time_s: float, image: Picture, arm: ArmOutline, elsewhere: Sequence[tuple[Floats, float]]
    ) -> None:
        """`elsewhere` has other places to look if it is lost, each with the scale that it would have."""
        elapsed_s, self._looked_s = time_s - self._looked_s, time_s
        shift_cells, was_seen, evidence = self.shift_cells, self.is_seen, self.evidence
        may_be_home = not was_seen or length(shift_cells) < _NEAR_HOME_M * self._scene.cells_per_m
        self.at_home = may_be_home and self.first.is_in_place(image)
        if self.at_home:
            self.cells, self.angle_rad, self._scale, self._recent = self.first.centre_cells, 0.0, 1.0, None
            self.is_seen, self._from_grip_cells = True, self.cells - arm.grip_cells
        else:
            # Something that has been set down is more likely to be behind the hand than gone.
            is_set_down = self._seen_s - self._moved_s > _SET_DOWN_S and self.farthest_m > _NEAR_HOME_M
            is_set_down &= time_s - self._seen_s < _PASSING_HAND_S
            elsewhere = [] if is_set_down and not arm.is_seen else elsewhere
            self.is_seen = self._follow(image, arm, elapsed_s, is_set_down) or any(
                self._regain(image, arm, place_cells, scale) for place_cells, scale in elsewhere
            )
        followed = self.is_seen and was_seen and not self.at_home
        self.velocity_cells_s = (self.shift_cells - shift_cells) / elapsed_s if followed else np.zeros(2)
        if self.evidence > evidence:
            self.matched_s = time_s
        if length(self.shift_cells - shift_cells) > _MOVING_CELLS and self.is_seen:
            self._moved_s = time_s
        if self.is_seen:
            self._seen_s = time_s
            self.detections += 1
            shift_m = length(self.shift_cells) / self._scene.cells_per_m
            self.greatest_shift_m = max(self.greatest_shift_m, shift_m)
            travel_m = length(self.shift_cells - self._first_shift_cells) / self._scene.cells_per_m
            self.farthest_m = max(self.farthest_m, travel_m if self.is_held and not self.at_home else 0.0)

    def lose(self) -> None:
        """What it last saw was something else."""
        self.is_seen, self.at_home, self._recent, self._from_grip_cells = False, False, None, None

    def take_in(self, sides: Edges | None) -> None:
        """More of the object as it stood. Its centre moves, but not its shift."""
        if sides is None:
            return
        centre_cells = self.first.centre_cells
        self.first.add(sides)
        step_cells = self.first.centre_cells - centre_cells
        self.cells = self.cells + step_cells
        self._recent = None if self._recent is None else self._recent.moved(-step_cells)
        self._last_look = None
        if self._from_grip_cells is not None:
            self._from_grip_cells = self._from_grip_cells + step_cells

    def _follow(self, image: Picture, arm: ArmOutline, elapsed_s: float, is_set_down: bool) -> bool:
        """Where it was, or where the hand or its own speed would have taken it."""
        expected = [self.cells] if self.is_seen or is_set_down else []
        within_m = _STEP_M
        if self._from_grip_cells is not None and arm.is_seen:
            expected.append(arm.grip_cells + self._from_grip_cells)
        elif self.is_seen:
            expected.append(self.cells + elapsed_s * self.velocity_cells_s)
            if self._from_grip_cells is not None and not is_set_down:  # it is held by a hand that is lost
                within_m += _FASTEST_M_S * elapsed_s
        if not expected:
            return False
        if not self.is_seen:
            self.cells = expected[0]
        # After a long lapse the hand may be empty, and would sooner or later pass for a faint match.
        is_in_hand = arm.is_seen and self._looked_s - self._seen_s < _LONG_LAPSE_S
        least = _SURPRISE_TO_KEEP if self.is_seen or is_in_hand else _SURPRISE_TO_REGAIN
        return self._find(image, arm, self._search(image, arm, np.array(expected), within_m), least)

    def _regain(self, image: Picture, arm: ArmOutline, near_cells: Floats, scale: float) -> bool:
        """Something that is put down or dropped usually stands as it stood."""
        kept = self.angle_rad, self._scale
        self.angle_rad, self._scale = 0.0, float(np.clip(scale, *_SCALES))
        search = self._search(image, arm, near_cells[None], _SEARCH_M if arm.is_seen else 3 * _SEARCH_M)
        if self._find(image, arm, search, _SURPRISE_TO_REGAIN):
            return True
        self.angle_rad, self._scale = kept
        return False

    def _search(self, image: Picture, arm: ArmOutline, expected_cells: Floats, within_m: float) -> _Search:
        within_cells = within_m * self._scene.cells_per_m + 2
        patch = self._scene.patch(image, expected_cells, within_cells + self._radius_cells + 2)
        targets = self._scene.new_sides(patch, arm, like=self.first.model)
        return _Search(
            expected_cells, within_cells, patch, targets.nearest(expected_cells[-1], _MOST_TARGETS)
        )

    def _find(self, image: Picture, arm: ArmOutline, search: _Search, least_surprise: float) -> bool:
        if len(search.targets) < _FEWEST_SIDES:
            return False
        model = self.first.model.moved(np.zeros(2), self.angle_rad, self._scale)
        match = by_first = search.match(model)
        if self._recent is not None and (by_first is None or by_first.surprise < _PLAIN_SURPRISE):
            by_recent = search.match(self._recent)
            if by_recent is not None and (by_first is None or by_recent.surprise > 1.5 * by_first.surprise):
                model, match = self._recent, by_recent
        if match is None or match.surprise < least_surprise:
            if not self._find_by_colour(search):
                return False
        elif not self._has_slipped(model, match):
            has_moved = self._move(model, match, search.targets) > _MOVING_CELLS
            self._weigh(match, by_first, has_moved)
            if match is by_first:
                pose = self.cells, self.angle_rad, self._scale
                self.take_in(self.first.neighbours(self._looked_s, image, arm, *pose))
        self._remember(search, arm)
        return True

    def _has_slipped(self, model: Edges, match: Match) -> bool:
        """A straight edge matches anywhere along itself, so it cannot show that a still thing has leapt."""
        was_still = self.is_seen and length(self.velocity_cells_s) < _STILL_M_S * self._scene.cells_per_m
        step_cells = match.shift_cells - self.cells
        if not was_still or length(step_cells) < _LEAP_M * self._scene.cells_per_m:
            return False
        across = model.normals[match.sources] @ unit(step_cells)
        return bool((across**2).mean() < _LEAST_ACROSS_SHARE)

    def _move(self, model: Edges, match: Match, targets: Edges) -> float:
        """Gives the length of the step, in cells."""
        shift_cells, turn_rad, growth = refinement(
            model[match.sources], targets[match.targets].moved(-match.shift_cells)
        )
        step_cells = length(match.shift_cells + shift_cells - self.cells)
        self.cells = match.shift_cells + shift_cells
        self.angle_rad += turn_rad
        self._scale = float(np.clip(self._scale * (1 + growth), *_SCALES))
        return step_cells

    def _weigh(self, match: Match, by_first: Match | None, has_moved: bool) -> None:
        """A thing that turns as it is lifted soon looks different, so being followed counts too."""
        agrees = by_first is not None and length(by_first.shift_cells - match.shift_cells) < _SAME_PLACE_CELLS
        if by_first is not None and agrees and by_first.surprise >= _SURPRISE_TO_COUNT:
            self.surprise, self.best_surprise = by_first.surprise, max(by_first.surprise, self.best_surprise)
            self.evidence += by_first.surprise
            return
        self.surprise *= 0.8
        if has_moved:
            self.evidence += min(match.surprise / 4, _SURPRISE_TO_KEEP)

    def _find_by_colour(self, search: _Search) -> bool:
        """A small or turning thing has no shape to match, but may have a colour that nothing near it has."""
        targets = search.targets
        nearest = least_squared_distances(search.expected_cells, targets.cells)
        near = nearest < (search.within_cells + self._radius_cells) ** 2
        targets = targets[near & has_colour_of(targets, self.first.model, 0.6)]
        if len(targets) <= _FEWEST_SIDES:
            return False
        inwards_cells = np.median(targets.cells, axis=0) - targets.cells
        faces_centre = (unit(inwards_cells) * targets.normals).sum(axis=1) > 0.3
        outline = targets[faces_centre & (lengths(inwards_cells) < self._radius_cells)]
        if len(outline) <= max(_FEWEST_SIDES, len(targets) / 2, len(self.first.sides) / 5):
            return False
        if spread_of_directions(outline.normals) < 1:
            return False
        centre_cells, _ = bounds(outline.cells)
        expected_cells = search.expected_cells[lengths(search.expected_cells - centre_cells).argmin()]
        # Of a large thing, the part that shows need not be the part that was followed.
        is_part = (
            self._radius_cells > _LARGE_CELLS and length(centre_cells - expected_cells) < self._radius_cells
        )
        self.cells = expected_cells if is_part else centre_cells
        return True

    def _keep(self, sides: Edges, patch: Patch) -> None:
        self._last_look = patch, self.cells
        self._recent = sides.thinned(_MOST_SIDES).moved(-self.cells) if len(sides) >= _FEWEST_SIDES else None

    def _remember(self, search: _Search, arm: ArmOutline) -> None:
        own = search.targets[lengths(search.targets.cells - self.cells) < self._radius_cells]
        own = own[~self.first.covered(own)]
        if self._recent is None or self._last_look is None:
            self._keep(own, search.patch)
        elif length(step_cells := self.cells - self._last_look[1]) > _MOVING_CELLS:
            earlier = self._last_look[0]  # only what has come along is the object's
            came_along = earlier.shows_sides(own.moved(-step_cells)) & ~earlier.shows_sides(own)
            self._keep(own[came_along] if came_along.sum() >= 2 * _FEWEST_SIDES else own, search.patch)
        if arm.is_seen:
            # The part of a large thing that is followed may be some way from the hand.
            apart_m = float(arm.distances_m(np.vstack([own.cells, self.cells])).min())
            self._first_apart_m = min(self._first_apart_m, max(apart_m, 0.0))
            is_held = apart_m < self._first_apart_m + _HELD_M
            self._from_grip_cells = self.cells - arm.grip_cells if is_held else None
