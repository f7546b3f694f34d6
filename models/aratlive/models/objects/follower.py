"""Follows, in one view, a thing that has left its place."""

from collections.abc import Sequence

import numpy as np

from aratlive.models.arrays import Floats, Picture, length, lengths, unit
from aratlive.models.objects.arm import ArmOutline
from aratlive.models.objects.discovery import Departure
from aratlive.models.objects.edges import Edges, Patch
from aratlive.models.objects.matching import Ballot, Match, has_colour_of, refinement, squared_distances
from aratlive.models.objects.scene import Scene, has_other_colour

_MOST_SIDES, _MOST_TRIED, _FEWEST_SIDES = 120, 100, 4
_GROWTH_M, _GROWING_LOOKS = 0.05, 8
_AT_HOME_SHARE = 0.7
_STEP_M, _SEARCH_M = 0.02, 0.05
_HELD_M = 0.02
_SURPRISE_TO_KEEP, _SURPRISE_TO_REGAIN = 6.0, 9.0
_CLEAR_OF_ARM_M = 0.015


class Follower:
    """The object's look is kept twice: as it stood, which cannot drift, and as last seen, which can turn."""

    def __init__(self, scene: Scene, departure: Departure, time_s: float, arm: ArmOutline) -> None:
        self._scene = scene
        self._first = departure.sides
        self._recent: Edges | None = None  # about the centre
        self.home_cells, self.radius_cells = _bounds(departure.sides.cells)
        self.cells = self.home_cells + departure.shift_cells
        self.angle_rad, self._scale = 0.0, 1.0
        self.is_seen, self.at_home = departure.surprise > 0, False
        self.evidence = departure.surprise  # summed over the looks in which it was seen as it had stood
        self.farthest_m, self.surprise = 0.0, departure.surprise
        self._from_grip_cells: Floats | None = self.cells - arm.grip_cells
        self.velocity_cells_s, self._looked_s = np.zeros(2), time_s
        self._growing_looks = self.sightings = 0
        self.matched_s = time_s
        self._candidates: dict[tuple[float, ...], int] = {}
        self._last_patch: Patch | None = None
        self.how = ""

    @property
    def sides(self) -> Edges:
        """Where they stood."""
        return self._first

    def step(
        self, time_s: float, image: Picture, arm: ArmOutline, elsewhere: Sequence[tuple[Floats, float]]
    ) -> None:
        """`elsewhere` has other places to look if it is lost, each with the scale that it would have there."""
        elapsed_s, self._looked_s = time_s - self._looked_s, time_s
        before_cells, was_seen = self.cells, self.is_seen
        self.how = ""
        self.at_home = self._is_at_home(image, arm)
        if self.at_home:
            self.cells, self.angle_rad, self._scale, self._recent = self.home_cells, 0.0, 1.0, None
            self.is_seen, self._from_grip_cells = True, self.home_cells - arm.grip_cells
            self.velocity_cells_s = np.zeros(2)
            return
        expected = [self.cells + elapsed_s * self.velocity_cells_s]
        if self._from_grip_cells is not None and arm.is_seen:
            in_hand_cells = arm.grip_cells + self._from_grip_cells
            expected = [in_hand_cells, self.cells] if was_seen else [in_hand_cells]
        step_m = _STEP_M + (0.0 if arm.is_seen else 0.5 * elapsed_s)
        is_expected = was_seen or self._from_grip_cells is not None
        self.is_seen = is_expected and self._find(time_s, image, arm, np.array(expected), step_m, not was_seen)
        if not self.is_seen:
            for place_cells, scale in elsewhere:
                if self._regain(time_s, image, arm, place_cells, scale):
                    self.is_seen = True
                    break
        followed = self.is_seen and was_seen
        self.velocity_cells_s = (self.cells - before_cells) / elapsed_s if followed else np.zeros(2)
        if self.is_seen:
            self.sightings += 1
            self.farthest_m = max(self.farthest_m, length(self.cells - self.home_cells) / self._scene.cells_per_m)

    def lose(self) -> None:
        """What it last saw was something else."""
        self.is_seen, self.at_home, self._recent, self._from_grip_cells = False, False, None, None

    def _is_at_home(self, image: Picture, arm: ArmOutline) -> bool:
        if self.is_seen and length(self.cells - self.home_cells) > 0.06 * self._scene.cells_per_m:
            return False
        patch = self._scene.patch(image, self._first.cells, 6)
        return bool(patch.shows(self._first).mean() > _AT_HOME_SHARE)

    def _regain(self, time_s: float, image: Picture, arm: ArmOutline, near_cells: Floats, scale: float) -> bool:
        """Something that is put down or dropped usually stands as it stood."""
        kept = self.angle_rad, self._scale
        self.angle_rad, self._scale = 0.0, scale
        if self._find(time_s, image, arm, near_cells[None], _SEARCH_M, True):
            return True
        self.angle_rad, self._scale = kept
        return False

    def _find(
        self, time_s: float, image: Picture, arm: ArmOutline, expected: Floats, within_m: float, is_lost: bool
    ) -> bool:
        scene = self._scene
        within_cells = within_m * scene.cells_per_m + 2
        patch = scene.patch(image, expected, within_cells + self._scale * self.radius_cells + 4)
        targets = scene.new_sides(patch, arm)
        targets = targets[has_colour_of(targets, self._first)]
        if len(targets) < _FEWEST_SIDES:
            return False
        evidence = self.evidence
        least = _SURPRISE_TO_REGAIN if is_lost else _SURPRISE_TO_KEEP
        first = self._posed(self._first.thinned(_MOST_SIDES))
        model, match = first, _best_match(first, targets, expected, within_cells)
        self.how = f"f{match.surprise:.0f}" if match else ""
        as_it_stood = match is not None and match.surprise >= least
        if self._recent is not None and (match is None or match.surprise < 2 * least):
            by_recent = _best_match(self._recent, targets, expected, within_cells)
            if by_recent is not None and (match is None or by_recent.surprise > 1.5 * match.surprise):
                self.how += f"r{by_recent.surprise:.0f}"
                if match is not None and length(match.shift_cells - by_recent.shift_cells) > 3:
                    as_it_stood = False
                if as_it_stood and match is not None:
                    self.evidence += match.surprise
                model, match, as_it_stood = self._recent, by_recent, False
        if match is None or match.surprise < least:
            return self._find_by_colour(targets, arm, expected, within_cells)
        shift_cells, turn_rad, growth = refinement(
            model[match.sources], targets[match.targets].moved(-match.shift_cells)
        )
        self.cells = match.shift_cells + shift_cells
        self.surprise = match.surprise if as_it_stood else 0.8 * self.surprise
        self.angle_rad += turn_rad
        self._scale = float(np.clip(self._scale * (1 + growth), 0.6, 1.8))
        if self.evidence > evidence or as_it_stood:
            self.matched_s = time_s
        if as_it_stood:
            self.evidence += match.surprise
            if self._growing_looks < _GROWING_LOOKS:
                self._grow(time_s, image, arm)
        self._remember(targets, arm)
        return True

    def _find_by_colour(self, targets: Edges, arm: ArmOutline, expected: Floats, within_cells: float) -> bool:
        """A small or turning thing has no shape to match, but may have a colour that nothing near it has."""
        radius_cells = self._scale * self.radius_cells + 2
        near = squared_distances(expected, targets.cells).min(axis=0) < (within_cells + radius_cells) ** 2
        targets = targets[near & has_colour_of(targets, self._first, 0.6)]
        if len(targets) < _FEWEST_SIDES:
            return False
        centre_cells = np.median(targets.cells, axis=0)
        offsets_cells = centre_cells - targets.cells
        inward = (lengths(offsets_cells) < radius_cells) & ((unit(offsets_cells) * targets.normals).sum(1) > 0.3)
        from aratlive.models.objects.matching import spread_of_directions
        count = int(inward.sum())
        if count < max(_FEWEST_SIDES + 1, 0.5 * len(targets)) or spread_of_directions(targets.normals[inward]) < 1:
            return False
        if count < 0.2 * len(self._first):
            return False
        self.how += f"c{count}"
        self.cells = _bounds(targets.cells[inward])[0]
        self._remember(targets, arm)
        return True

    def _posed(self, sides: Edges) -> Edges:
        """About the centre, turned and scaled as the object is now."""
        return sides.moved(-self.home_cells).moved(np.zeros(2), self.angle_rad, self._scale)

    def _remember(self, targets: Edges, arm: ArmOutline) -> None:
        recent = targets.moved(-self.cells)
        recent = recent[lengths(recent.cells) < self._scale * self.radius_cells + 2].thinned(_MOST_SIDES)
        self._recent = recent if len(recent) >= _FEWEST_SIDES else None
        is_held = len(recent) and arm.distances_m(recent.cells + self.cells).min() < _HELD_M
        if arm.is_seen:
            self._from_grip_cells = self.cells - arm.grip_cells if is_held else None

    def _grow(self, time_s: float, image: Picture, arm: ArmOutline) -> None:
        """Takes in the neighbouring edges that have twice been found to have come along."""
        scene = self._scene
        self._growing_looks += 1
        margin_cells = _GROWTH_M * scene.cells_per_m
        patch = scene.patch(image, np.array([self.home_cells, self.cells]), self.radius_cells + margin_cells)
        within = scene.check(time_s, patch, arm)
        gone = scene.edges[within[~scene.in_place[within] & scene.apart[within]]].both_sides()
        gone = gone[squared_distances(self._first.thinned(40).cells, gone.cells).min(axis=0) < margin_cells**2]
        there = self._posed(gone).moved(self.cells)
        came = patch.shows_sides(there) & has_other_colour(there, scene.first) & ~arm.is_skin(there, patch)
        keys = [tuple(row) for row in np.column_stack([gone.cells, gone.normals])[came].tolist()]
        for key in keys:
            self._candidates[key] = self._candidates.get(key, 0) + 1
        known = {tuple(row) for row in np.column_stack([self._first.cells, self._first.normals]).tolist()}
        taken = np.array([self._candidates[key] >= max(2, 0.6 * self._growing_looks) and key not in known for key in keys], bool)
        self._first = self._first.joined(gone[came][taken])
        centre_cells, self.radius_cells = _bounds(self._first.cells)
        moved = Edges(centre_cells[None], np.zeros((1, 2)), np.zeros((1, 3)), np.zeros((1, 3)))
        self.cells = self.cells + self._posed(moved).cells[0]
        self.home_cells = centre_cells


def _bounds(cells: Floats) -> tuple[Floats, float]:
    """The centre and radius of some places, less a few strays."""
    ordered, strays = np.sort(cells, axis=0), len(cells) // 25
    centre_cells = (ordered[strays] + ordered[-1 - strays]) / 2
    return centre_cells, max(float(np.sort(lengths(cells - centre_cells))[-1 - strays]), 3.0)


def _best_match(model: Edges, targets: Edges, expected: Floats, within_cells: float) -> Match | None:
    """The expected places settle what the edges leave open, as they do along a straight one."""
    ballot = Ballot(model, targets, expected.min(axis=0) - within_cells, expected.max(axis=0) + within_cells)
    height, width = ballot.votes.shape
    nearness = np.zeros((height, width))
    for x, y in (expected - ballot.low).tolist():
        down, across = (np.exp(-(((np.arange(n) - at) / within_cells) ** 2)) for n, at in ((height, y), (width, x)))
        nearness = np.maximum(nearness, np.outer(down, across))
    return ballot.winner(1 + nearness)
