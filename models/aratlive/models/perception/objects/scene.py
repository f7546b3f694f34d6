"""One view as it was when the trial began, and what has become of its edges since."""

import math

import numpy as np

from aratlive.models.arrays import Floats, Ints, Mask, Picture, lengths, unit
from aratlive.models.compiling import Doubles2, Flags, compiled
from aratlive.models.perception.landmarks import WRIST
from aratlive.models.perception.objects.arm import ArmOutline
from aratlive.models.perception.objects.colours import is_like_skin
from aratlive.models.perception.objects.edges import Edges
from aratlive.models.perception.objects.matching import has_colour_of
from aratlive.models.perception.objects.patch import Patch

_TRAVEL_M, _LONG_TRAVEL_M = 0.02, 0.04
_ARM_LENGTH_M, _ON_ARM_M, _SHADOW_REACH_M = 0.4, 0.012, 0.1
_ACROSS_COSINE = 0.85
_NEIGHBOURHOOD_M, _STILL_SHARE = 0.036, 0.8


class Scene:
    def __init__(self, image: Picture, cell_px: int, px_per_m: float) -> None:
        self.cell_px = cell_px
        self.cells_per_m = px_per_m / cell_px  # a lone view revises this as the hand nears the object
        self.first = Patch(image, cell_px, np.zeros(2), np.array(image.shape[1::-1], float))
        self.edges = self.first.edges
        self._rows = np.ascontiguousarray(self.edges.cells[:, 1])
        self.first_arm: ArmOutline | None = None
        # An edge that stood still while the hand moved this far is no part of the patient.
        self._needed_travel_m = np.full(len(self.edges), _TRAVEL_M)
        self.apart = np.zeros(len(self.edges), bool)
        self.beside_first_hand = np.zeros(len(self.edges), bool)
        self.in_place = np.ones(len(self.edges), bool)  # when it was last looked at
        self.in_place_s = np.zeros(len(self.edges))

    def note_first_arm(self, arm: ArmOutline) -> None:
        """The arm in the first picture, and its shadow, also leave when the hand does."""
        self.first_arm = arm
        near = np.flatnonzero(lengths(self.edges.cells - arm.grip_cells) < _ARM_LENGTH_M * self.cells_per_m)
        edges = self.edges[near]
        distances_m = arm.distances_m(edges.cells)
        has_skin = arm.is_skin(edges.both_sides(), self.first).reshape(2, -1).any(axis=0)
        is_own = (has_skin & (distances_m < _ON_ARM_M)) | (
            (distances_m < 0) & ~arm.is_behind_wrist(edges.cells)
        )
        may_be_own = (
            has_skin | (distances_m < _ON_ARM_M) | (edges.is_shading() & (distances_m < _SHADOW_REACH_M))
        )
        self._needed_travel_m[near[may_be_own]] = _LONG_TRAVEL_M
        self._needed_travel_m[near[is_own]] = math.inf
        # The forearm's own edges run along it, so those across it may be of something in front.
        along = unit(arm.elbow_cells - arm.hand_cells[WRIST])
        is_across = arm.is_behind_wrist(edges.cells) & (np.abs(edges.normals @ along) > _ACROSS_COSINE)
        self._needed_travel_m[near[is_across]] = _TRAVEL_M
        is_beside = ~may_be_own & (distances_m < _SHADOW_REACH_M) & ~arm.is_behind_wrist(edges.cells)
        if (skin := arm.skin(self.first)) is not None:
            is_beside &= ~is_like_skin(edges.inner, skin, or_in_shade=True) & ~is_like_skin(
                edges.outer, skin, or_in_shade=True
            )
        self.beside_first_hand[near[is_beside]] = True

    def is_ruled_out(self, indices: Ints) -> Mask:
        return np.asarray(np.isinf(self._needed_travel_m[indices]))

    def to_px(self, cells: Floats) -> Floats:
        return (cells + 0.5) * self.cell_px - 0.5

    def to_cells(self, points_px: Floats) -> Floats:
        return (points_px + 0.5) / self.cell_px - 0.5

    def patch(self, image: Picture, cells: Floats, margin_cells: float) -> Patch:
        """Around some places."""
        return Patch(image, self.cell_px, cells.min(axis=0) - margin_cells, cells.max(axis=0) + margin_cells)

    def within(self, patch: Patch) -> Ints:
        start, stop = self._rows.searchsorted([patch.low[1], patch.high[1]])
        return np.asarray(start + np.flatnonzero(patch.contains(self.edges.cells[start:stop])))

    def check(self, time_s: float, patch: Patch, arm: ArmOutline) -> Ints:
        """Notes which of the first picture's edges within the patch are in place. Gives all within it."""
        within = self.within(patch)
        edges = self.edges[within]
        in_place = patch.shows(edges)
        if not in_place.all() and (skin := arm.skin(patch)) is not None:
            in_place[~in_place] = patch.has_hand_behind(edges[~in_place], skin)
        self.in_place[within] = in_place
        self.in_place_s[within[in_place]] = time_s
        travel_m = 1.0
        if self.first_arm is not None:
            travel_m = float(lengths(arm.hand_cells - self.first_arm.hand_cells).mean()) / self.cells_per_m
        stood = in_place & (self._needed_travel_m[within] < travel_m) & ~self.apart[within]
        # The first arm's shadow leaves as soon as the arm does, though another may fall there later.
        left = within[~in_place & (self._needed_travel_m[within] == _LONG_TRAVEL_M) & ~self.apart[within]]
        if len(left):
            self._needed_travel_m[left[arm.distances_m(self.edges.cells[left]) > _ON_ARM_M]] = math.inf
        if stood.any():
            # An edge that slides along itself also seems to stand still, but its neighbours do not.
            is_still = in_place | (self._needed_travel_m[within] > _LONG_TRAVEL_M) & (
                travel_m > _LONG_TRAVEL_M
            )
            bin_cells = _NEIGHBOURHOOD_M * self.cells_per_m / 3
            among_still = _is_among_flagged((edges.cells - patch.low) / bin_cells, is_still)
            self.apart[within[stood & among_still]] = True
        return within

    def new_sides(self, patch: Patch, arm: ArmOutline, like: Edges) -> Edges:
        """The sides of edges that belong to something which has come there, in the colours of `like`."""
        sides = patch.edges.both_sides()
        sides = sides[has_colour_of(sides, like)]
        sides = sides[self.first.has_other_colour(sides) & ~self.first.shows(sides)]
        return sides[~arm.is_skin(sides, patch)]


@compiled
def _is_among_flagged(places: Doubles2, flags: Flags) -> Mask:
    """Whether most are flagged in the 3 x 3 bins round each. `places` are in bins, and not negative."""
    width = height = 2
    for place in places:
        width, height = max(width, int(place[0]) + 1), max(height, int(place[1]) + 1)
    surplus = np.zeros((height, width))
    for index, place in enumerate(places):
        surplus[int(place[1]), int(place[0])] += flags[index] - _STILL_SHARE
    found = np.empty(len(places), np.bool_)
    for index, place in enumerate(places):
        total = 0.0
        for i in range(int(place[1]) - 1, int(place[1]) + 2):
            for j in range(int(place[0]) - 1, int(place[0]) + 2):
                # At the border, the bins inside stand for those outside.
                total += surplus[min(abs(i), 2 * height - 2 - i), min(abs(j), 2 * width - 2 - j)]
        found[index] = total > 1e-9
    return found
