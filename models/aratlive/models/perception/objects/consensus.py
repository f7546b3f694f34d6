"""Settles, among the views, where the object stood and where it is now."""

import itertools
import math
from collections.abc import Mapping, Sequence

import numpy as np

from aratlive.models.arrays import Floats, length, lengths
from aratlive.models.geometry.triangulation import Ray, meeting_point
from aratlive.models.perception.objects.follower import Follower
from aratlive.models.perception.objects.places import OUTLINE_EDGES, Place
from aratlive.models.perception.objects.view import ObjectView
from aratlive.models.perception.pose import Pose
from aratlive.models.protocol.items import Item

_AGREEMENT_M, _AT_HAND_M, _CARRIED_M = 0.02, 0.05, 0.04
_STILL_M, _ASTRAY_M = 0.012, 0.13
_UNSUPPORTED_EVIDENCE = 60.0
_LARGEST_GROUP = 3
_STOP_WEIGHT = 0.1  # of a view's. Views from opposite sides say less of the depth between them than this.


class Consensus:
    """One trial's state. `views` is filled in by its owner."""

    def __init__(self, views: Mapping[int, ObjectView], item: Item) -> None:
        self._views, self._size_m = views, item.object_size_m
        self._has_holder = bool(item.object and item.object.holder)
        self.home_m: Floats | None = None
        self.last_m: Floats | None = None
        self.agreeing: list[int] = []  # the views that have found the same thing
        self.seeing: list[int] = []  # those of them that show it now
        self._highest_m = 0.0
        self.is_certain = False  # from then on, the home does not change

    def step(
        self, time_s: float, looking: Sequence[int], slow_places_m: Sequence[Floats], pose: Pose
    ) -> None:
        if self.is_certain:
            self._admit_views()
        else:
            self._agree_on_home(looking, np.array(slow_places_m or [pose.grip_m]), pose.axes.up)
        is_rig = len(self._views) > 1
        showing = [index for index in self.agreeing if index in looking]
        showing = [index for index in showing if self._views[index].shows(time_s, is_rig)]
        self.seeing = self._agree_on_place(showing, pose)
        if is_rig and self._has_sunk(pose.axes.up):
            self._start_again()

    def _has_sunk(self, up: Floats) -> bool:
        """Nothing goes through the table, so what left that place was a stripe of the wall or a shadow."""
        if self.home_m is None or self.last_m is None:
            return False
        rise_m = float((self.last_m - self.home_m) @ up)
        self._highest_m = max(self._highest_m, rise_m)
        return self._highest_m < _CARRIED_M and rise_m < -_CARRIED_M

    def _is_under_table(self, last_m: Floats, place_m: Floats, pose: Pose) -> bool:
        """A thing that was lifted and put back is the right one, so only the match can be wrong."""
        assert self.home_m is not None
        was_put_back = self._highest_m >= _CARRIED_M and length(last_m - self.home_m) < _AGREEMENT_M
        return was_put_back and bool((place_m - self.home_m) @ pose.axes.up < -_CARRIED_M)

    def _start_again(self) -> None:
        for view in self._views.values():
            view.forget()
        self.home_m = self.last_m = None
        self.agreeing, self.seeing, self.is_certain = [], [], False

    def follower(self, index: int) -> Follower:
        follower = self._views[index].follower
        assert follower is not None
        return follower

    def home_px(self, index: int) -> Floats:
        assert self.home_m is not None
        return self._views[index].project(self.home_m)

    def now_px(self, index: int, ahead_s: float = 0.0) -> Floats:
        """Each view may follow another part of the object, so its shift is applied to the common centre."""
        follower = self.follower(index)
        shift_cells = follower.shift_cells + ahead_s * follower.velocity_cells_s
        return np.asarray(self.home_px(index) + shift_cells * self._views[index].scene.cell_px)

    def _own_home_px(self, index: int) -> Floats:
        return self._views[index].scene.to_px(self.follower(index).first.centre_cells)

    def _agree_on_home(self, looking: Sequence[int], slow_places_m: Floats, up: Floats) -> None:
        """The best group of views whose things stood in one place, and where the hand has been."""
        found = [index for index, view in self._views.items() if view.is_found]
        sights = {index: self._views[index].sight(self._own_home_px(index)) for index in found}
        best_merit, self.agreeing, self.home_m = 0.0, [], None
        for group in _groups(found):
            near_m = _lowest_near(sights[group[0]], slow_places_m, up)
            home_m, miss_m = meeting_point([sights[index] for index in group], near_m, _STOP_WEIGHT)
            radius_m = max(self.follower(index).radius_m for index in group)
            do_meet = miss_m < _AGREEMENT_M + radius_m / 2
            is_at_hand = (
                len(self._views) == 1 or lengths(slow_places_m - home_m).min() < _AT_HAND_M + radius_m
            )
            merit = sum(self._merit(index) for index in group) - miss_m
            if merit > best_merit and do_meet and is_at_hand and self._is_believed(group, home_m, looking):
                best_merit, self.agreeing, self.home_m = merit, list(group), home_m
        if self.home_m is None:
            self.last_m = None
            return
        was_carried = any(self.follower(index).farthest_m > _CARRIED_M for index in self.agreeing)
        is_proven_alone = len(self._views) == 1 and self._views[self.agreeing[0]].is_proven
        self.is_certain = was_carried and (len(self.agreeing) > 1 or is_proven_alone)
        if self.is_certain:
            for index in self._views.keys() - self.agreeing:
                self._views[index].places.narrow_to(self.home_px(index))

    def _merit(self, index: int) -> float:
        follower = self.follower(index)
        return 1.0 + min(follower.farthest_m / 0.05, 1.0) + min(follower.evidence / 200, 0.5)

    def _is_believed(self, group: Sequence[int], home_m: Floats, looking: Sequence[int]) -> bool:
        """One view of several needs more than two do, and none may go against a plain sight of it."""
        views = [self._views[index] for index in group]
        if len(self._views) == 1 or sum(view.is_proven for view in views) > 1:
            return True
        places = [self._views[index].place_at(home_m) for index in looking if index not in group]
        is_plain = views[0].is_proven and self.follower(group[0]).evidence > _UNSUPPORTED_EVIDENCE
        if Place.OCCUPIED in places and not (self._has_holder and is_plain):
            return False
        if len(group) > 1:
            return True
        if len(places) > 1 and set(places) == {Place.UNCHANGED}:
            return is_plain
        # A few edges also vanish where a shadow shifts, and the reach would then be taken for their journey.
        has_an_outline = len(self.follower(group[0]).first.sides) >= OUTLINE_EDGES
        return has_an_outline and (views[0].is_proven or views[0].place_was_empty)

    def _admit_views(self) -> None:
        """Once the object's place is certain, a view must find its thing there."""
        self.agreeing = [index for index in self.agreeing if self._views[index].is_found]
        for index in sorted(self._views.keys() - self.agreeing):
            view = self._views[index]
            if view.follower is None:
                continue
            apart_m = length(self._own_home_px(index) - self.home_px(index)) / view.px_per_m
            if apart_m > _AGREEMENT_M + self._size_m / 2:
                view.follower = None
            elif view.is_found:
                self.agreeing.append(index)

    def _agree_on_place(self, showing: list[int], pose: Pose) -> list[int]:
        """A view that puts the object elsewhere than the rest has slipped to something else."""
        if self.home_m is None:
            return []
        self.last_m = last_m = self.home_m if self.last_m is None else self.last_m
        sights = {index: self._views[index].sight(self.now_px(index)) for index in showing}
        is_out_of_hand = length(last_m - pose.grip_m) > _AT_HAND_M
        best_merit, best = -math.inf, []
        for group in _groups(showing):
            lines = [sights[index] for index in group]
            place_m, miss_m = meeting_point(lines, last_m)
            if not is_out_of_hand or length(place_m - last_m) > _STILL_M:
                place_m, miss_m = meeting_point(lines, pose.grip_m)
            astray_m = min(length(place_m - last_m), length(place_m - pose.grip_m))
            # By itself, a view is believed only about where the thing was, is held, or could have fallen.
            has_fallen = length(place_m - last_m + length(place_m - last_m) * pose.axes.up) < _ASTRAY_M
            is_near = (astray_m < _ASTRAY_M or has_fallen) and not self._is_under_table(last_m, place_m, pose)
            is_possible = len(group) > 1 or len(self._views) == 1 or is_near
            merit = sum(1 + min(self.follower(index).surprise / 20, 1) for index in group) - 10 * astray_m
            if miss_m < _AGREEMENT_M + self._size_m / 4 and is_possible and merit > best_merit:
                best_merit, best, self.last_m = merit, list(group), place_m
        for index in set(showing) - set(best):
            self.follower(index).lose()
        return best


def _groups(views: Sequence[int]) -> list[tuple[int, ...]]:
    sizes = range(1, _LARGEST_GROUP + 1)
    return [group for size in sizes for group in itertools.combinations(views, size)]


def _lowest_near(sight: Ray, places_m: Floats, up: Floats) -> Floats:
    """Of the places near a line of sight, where the hand stayed longest among the lowest, as a table is."""
    offsets_m = places_m - sight.origin_m
    misses_m = lengths(offsets_m - np.outer(offsets_m @ sight.direction, sight.direction))
    near_m = places_m[misses_m < misses_m.min() + _AGREEMENT_M]
    return np.asarray(np.median(near_m[near_m @ up < (near_m @ up).min() + _AGREEMENT_M], axis=0))
