"""How the object looked where it stood, learned as it is seen to move."""

from collections import Counter

import numpy as np

from aratlive.models.arrays import Floats, Mask, Picture, lengths
from aratlive.models.perception.objects.arm import ArmOutline
from aratlive.models.perception.objects.edges import Edges
from aratlive.models.perception.objects.matching import (
    is_in_palette,
    least_squared_distances,
    squared_distances,
)
from aratlive.models.perception.objects.patch import Patch
from aratlive.models.perception.objects.scene import Scene

_MOST_SIDES, _FAINT_SHARE = 120, 0.3
_GROWTH_M, _GROWING_LOOKS, _LEAST_GROWTH_SHARE = 0.05, 6, 0.6
_AT_HOME_SHARE, _VACATED_SHARE, _CLEAR_OF_ARM_M = 0.7, 0.5, 0.012


def bounds(cells: Floats) -> tuple[Floats, float]:
    """The centre and radius of some places, less a few strays."""
    ordered, strays = np.sort(cells, axis=0), len(cells) // 25
    centre_cells = (ordered[strays] + ordered[-1 - strays]) / 2
    return centre_cells, max(float(np.sort(lengths(cells - centre_cells))[-1 - strays]), 3.0)


def facing_the_object(sides: Edges, shift_cells: Floats, now: Patch) -> Edges:
    """A trailing edge is matched by the background that it uncovers, so its other side is the object's."""
    is_background = (sides.normals @ shift_cells < 0) & ~now.has_other_colour(sides)
    return sides[~is_background].joined(sides[is_background].flipped())


class FirstLook:
    """The sides of the first picture's edges that belong to the object."""

    def __init__(self, scene: Scene, sides: Edges, most_radius_m: float) -> None:
        self._scene, self._most_radius_cells = scene, most_radius_m * scene.cells_per_m
        self._set(sides)
        self._looks = 0
        self._times_along: Counter[bytes] = Counter()

    def _set(self, sides: Edges) -> None:
        """Faint edges beside strong ones, and those far from the rest, are seldom the object's."""
        steps = sides.steps
        sides = sides[steps > _FAINT_SHARE * np.sort(steps)[len(steps) * 4 // 5]]
        together = squared_distances(sides.thinned(40).cells, sides.cells) < self._most_radius_cells**2
        self.sides = sides = sides[together[together.sum(axis=1).argmax()]]
        self.centre_cells, self.radius_cells = bounds(sides.cells)
        self.model = sides.thinned(_MOST_SIDES).moved(-self.centre_cells)  # about the centre

    def add(self, sides: Edges) -> None:
        is_new = least_squared_distances(self.sides.cells, sides.cells) > 0.5
        self._set(self.sides.joined(sides[is_new]))

    def is_in_place(self, image: Picture) -> bool:
        patch = self._scene.patch(image, self.sides.cells, 6)
        return bool(patch.shows(self.sides).mean() > _AT_HOME_SHARE)

    def is_vacated(self, image: Picture, arm: ArmOutline) -> bool:
        """Gone, rather than hidden by the arm."""
        patch = self._scene.patch(image, self.sides.cells, 6)
        is_clear = arm.distances_m(self.sides.cells) > _CLEAR_OF_ARM_M
        return bool((is_clear & ~patch.shows(self.sides)).mean() > _VACATED_SHARE)

    def covered(self, sides: Edges) -> Mask:
        """Whether the object stood there. What it uncovers is new to the picture too, but stays behind."""
        is_near = lengths(sides.cells - self.centre_cells) < 1.3 * self.radius_cells + 2
        return is_near & is_in_palette(self._scene.first.colours_at(sides.cells), self.model)

    def neighbours(
        self,
        time_s: float,
        image: Picture,
        arm: ArmOutline,
        now_cells: Floats,
        angle_rad: float,
        scale: float,
    ) -> Edges | None:
        """The edges beside it that have usually been found to come along, in its first few looks."""
        if self._looks >= _GROWING_LOOKS:
            return None
        self._looks += 1
        scene, margin_cells = self._scene, _GROWTH_M * self._scene.cells_per_m
        patch = scene.patch(image, np.array([self.centre_cells, now_cells]), self.radius_cells + margin_cells)
        within = scene.check(time_s, patch, arm)
        gone = scene.edges[within[~scene.in_place[within] & ~scene.is_ruled_out(within)]]
        nearest = least_squared_distances(self.sides.thinned(_MOST_SIDES).cells, gone.cells)
        gone = gone[(nearest < margin_cells**2) & (nearest > 0.5)]
        if self.sides.is_shading().mean() < 0.5:  # its shadow comes along too
            gone = gone[~gone.is_shading()]
        gone = gone.both_sides()
        there = gone.moved(-self.centre_cells).moved(now_cells, angle_rad, scale)
        came = patch.shows_sides(there) & scene.first.has_other_colour(there)
        gone, there = gone[came], there[came]
        gone = gone[~arm.is_skin(there, patch)]
        keys = [row.tobytes() for row in np.column_stack([gone.cells, gone.normals])]
        self._times_along.update(keys)
        needed = max(2, _LEAST_GROWTH_SHARE * self._looks)
        usual = np.array([self._times_along[key] >= needed for key in keys], bool)
        return facing_the_object(gone[usual], now_cells - self.centre_cells, patch) if usual.any() else None
