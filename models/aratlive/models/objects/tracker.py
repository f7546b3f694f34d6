"""The object stage: what the views show of the thing that the hand handles, whatever that thing is."""

import itertools
import math
from collections import deque
from collections.abc import Mapping

import numpy as np

from aratlive.models.arrays import Floats, Picture, length, lengths
from aratlive.models.geometry.hand_shape import hand_px_per_m
from aratlive.models.geometry.triangulation import Sight, meeting_point
from aratlive.models.motion.reconstruction import Pose
from aratlive.models.objects.follower import Follower
from aratlive.models.objects.grip_path import GripPath, Pace
from aratlive.models.objects.places import Place
from aratlive.models.objects.sighting import ObjectSighting
from aratlive.models.objects.view import ObjectView
from aratlive.models.trial_setup import TrialSetup

_LOOK_PERIOD_S = 0.05  # every second frame at 30 frames/s
_RESCALE = 1.6  # a view is prepared again if the hand's size shows its scale to be this far out
_UNSUPPORTED_EVIDENCE = 60.0
_LONGEST_HOLD_M, _ASTRAY_M = 0.12, 0.13
_AGREEMENT_M, _AT_HAND_M, _CARRIED_M = 0.02, 0.05, 0.04


class ObjectTracker:
    """One trial's state. The object must be in view at the start."""

    def __init__(self, setup: TrialSetup) -> None:
        self._setup = setup
        self._first_images: dict[int, Picture] = {}
        self._views: dict[int, ObjectView] = {}
        self._hand_scales: deque[float] = deque(maxlen=15)
        self._grip, self._placements = GripPath(), 0
        self._stop_is_hidden = self._is_certain = False
        self._last_stop_m: Floats | None = None
        self._pace = Pace.PASSING  # the slowest since the last look
        self._start_pose: Pose | None = None
        self._looked_s, self._looks = -math.inf, 0
        self._home_m: Floats | None = None
        self._from_grip_m: Floats = np.zeros(3)  # to the object, as it was taken
        self._last_m: Floats | None = None
        self._agreeing: list[int] = []  # the views that have found the same thing
        self._lookers: list[int] = []  # those that had a picture at the last look

    def step(self, time_s: float, images: Mapping[int, Picture], pose: Pose | None) -> ObjectSighting | None:
        """None until the hand has come to something."""
        if self._setup.item.object_is_unseeable:
            return None
        for view, image in images.items():
            self._first_images.setdefault(view, image)
        if pose is None or not (pose.hands or self._hand_scales):
            return None
        self._note_hand(time_s, pose)
        if self._grip.has_stirred and time_s - self._looked_s >= _LOOK_PERIOD_S:
            self._looked_s, self._looks = time_s, self._looks + 1
            self._look(time_s, images, pose)
            self._pace = Pace.PASSING
        if self._agreeing:
            return self._found(time_s - self._looked_s)
        return self._undisturbed()

    def _note_hand(self, time_s: float, pose: Pose) -> None:
        if pose.placements != self._placements:
            self._grip, self._placements, self._start_pose = GripPath(), pose.placements, None
        self._hand_scales.extend(map(hand_px_per_m, pose.hands.values()))
        self._grip.step(time_s, pose, self._stop_is_hidden)
        self._pace = max(self._pace, self._grip.pace)
        if self._grip.start_m is not None and (self._start_pose is None or self._grip.is_at_start):
            self._start_pose = pose

    def _look(self, time_s: float, images: Mapping[int, Picture], pose: Pose) -> None:
        self._prepare_views(images, pose)
        self._lookers = sorted(self._views.keys() & images.keys())
        places_m = self._places_m(pose)
        for index in self._lookers:
            view = self._views[index]
            arm = view.outline(pose)
            view.follow(time_s, images[index], arm, places_m, pose.grip_m if self._home_m is None else self._home_m)
            if not view.is_proven and not (self._is_certain and index in self._agreeing):
                view.discover(time_s, images[index], arm, self._pace)
        if self._is_certain:
            self._admit_views()
        else:
            self._agree_on_home(pose)
        self._agree_on_place(pose)

    def _prepare_views(self, images: Mapping[int, Picture], pose: Pose) -> None:
        setup = self._setup
        is_rig = setup.calibrated and len(setup.cameras) > 1
        for index in images if is_rig else pose.hands.keys() & images.keys():
            px_per_m = (
                setup.cameras[index].px_per_m(pose.palm_m) if is_rig else float(np.median(self._hand_scales))
            )
            known = self._views.get(index)
            if known is not None and (known.is_found or 1 / _RESCALE < px_per_m / known.px_per_m < _RESCALE):
                continue
            self._views[index] = view = ObjectView(setup, index, self._first_images[index], px_per_m)
            if self._start_pose is not None:
                view.scene.note_first_arm(view.outline(self._start_pose))

    def _places_m(self, pose: Pose) -> list[Floats]:
        """At the hand, and in turn where it was last seen and where it could have fallen."""
        if self._home_m is None or self._last_m is None:
            return []
        up = pose.axes.up
        fallen_m = [from_m - up * ((from_m - self._home_m) @ up) for from_m in (self._last_m, pose.grip_m)]
        if any(self._follower(index).is_seen for index in self._agreeing):
            return [self._last_m]
        return [pose.grip_m + self._from_grip_m, [self._last_m, *fallen_m][self._looks % 3]]

    def _follower(self, index: int) -> Follower:
        follower = self._views[index].follower
        assert follower is not None
        return follower

    def _seeing(self) -> list[int]:
        is_rig = len(self._views) > 1
        return [i for i in self._agreeing if i in self._lookers and self._views[i].shows(self._looked_s, is_rig)]

    def _sight(self, index: int, cells: Floats) -> Sight:
        camera, point_px = self._setup.cameras[index], self._views[index].scene.to_px(cells)
        return Sight(camera.position_m, camera.rays(point_px[None])[0])

    def _agree_on_home(self, pose: Pose) -> None:
        """The most views whose things stood in one place, and where the hand has been."""
        found = [index for index, view in self._views.items() if view.is_found]
        sights = {index: self._sight(index, self._follower(index).first.centre_cells) for index in found}
        slow_m = np.array(self._grip.slow_places_m or [pose.grip_m])
        best_merit, self._agreeing, self._home_m = 0.0, [], None
        for group in _groups(found):
            # A lone line of sight is met where the hand was slow near it, and lowest, as a table is.
            misses_m = lengths(slow_m @ sights[group[0]].across - sights[group[0]].across_origin_m)
            near_m = min(slow_m[misses_m < misses_m.min() + _AGREEMENT_M], key=lambda m: m @ pose.axes.up)
            home_m, miss_m = meeting_point([sights[index] for index in group], near_m)
            radius_m = max(self._follower(i).first.radius_cells / self._views[i].scene.cells_per_m for i in group)
            is_at_hand = len(self._views) == 1 or lengths(slow_m - home_m).min() < _AT_HAND_M + radius_m
            merit = sum(self._merit(index) for index in group) - miss_m
            do_meet = miss_m < _AGREEMENT_M + radius_m / 2
            if merit > best_merit and do_meet and is_at_hand and self._is_believed(group, home_m):
                best_merit, self._agreeing, self._home_m = merit, list(group), home_m
        if self._home_m is None:
            self._last_m = None
        elif self._grip.stop_m is not None:
            from_grip_m = self._home_m - self._grip.stop_m
            self._from_grip_m = from_grip_m if length(from_grip_m) < _LONGEST_HOLD_M else np.zeros(3)
        carried = [index for index in self._agreeing if self._follower(index).farthest_m > _CARRIED_M]
        is_proven = any(self._views[index].is_proven for index in self._agreeing)
        self._is_certain = bool(carried) and (len(self._agreeing) > 1 or (is_proven and len(self._views) == 1))
        for index in self._views.keys() - self._agreeing if self._is_certain else ():
            self._views[index].discovery.places.narrow_to(self._home_px(index))

    def _admit_views(self) -> None:
        """Once the object's place is certain, a view must find its thing there."""
        self._agreeing = [index for index in self._agreeing if self._views[index].is_found]
        for index in self._views.keys() - self._agreeing:
            view = self._views[index]
            if view.follower is None:
                continue
            apart_px = length(view.scene.to_px(view.follower.first.centre_cells) - self._home_px(index))
            if apart_px / view.px_per_m > _AGREEMENT_M + self._setup.item.object_size_m / 2:
                view.follower = None
            elif view.is_found:
                self._agreeing.append(index)

    def _is_believed(self, group: tuple[int, ...], home_m: Floats) -> bool:
        """One view of several needs more than two do, and none may go against a plain sight of it in place."""
        views = [self._views[index] for index in group]
        if len(self._views) == 1 or sum(view.is_proven for view in views) > 1:
            return True
        others = [index for index in self._lookers if index not in group]
        places = self._places_at(home_m, others)
        if Place.OCCUPIED in places:
            return False
        is_unsupported = len(places) > 1 and set(places) == {Place.UNCHANGED}
        if len(group) == 1 and is_unsupported:
            return self._follower(group[0]).evidence > _UNSUPPORTED_EVIDENCE and views[0].is_proven
        return len(group) > 1 or views[0].is_proven or views[0].place_was_empty

    def _merit(self, index: int) -> float:
        follower = self._follower(index)
        return 1.0 + min(follower.farthest_m / 0.05, 1.0) + min(follower.evidence / 200, 0.5)

    def _agree_on_place(self, pose: Pose) -> None:
        """A view that puts the object elsewhere than the rest has slipped to something else."""
        if self._home_m is None:
            return
        seeing = self._seeing()
        last_m = self._home_m if self._last_m is None else self._last_m
        sights = {index: self._sight(index, self._now_cells(index)) for index in seeing}
        tolerance_m = _AGREEMENT_M + self._setup.item.object_size_m / 4
        best_merit, best = -math.inf, ()
        for group in _groups(seeing):
            options = [meeting_point([sights[i] for i in group], near_m) for near_m in (last_m, pose.grip_m)]
            is_left = length(options[0][0] - last_m) < 0.012 and length(last_m - pose.grip_m) > 0.05
            place_m, miss_m = options[0 if is_left else 1]
            astray_m = min(length(place_m - last_m), length(place_m - pose.grip_m))
            merit = sum(1 + min(self._follower(i).surprise / 20, 1) for i in group) - 10 * astray_m
            # By itself, a view is believed only about where the thing was, is held, or could have fallen.
            fall_m = place_m - last_m
            has_fallen = length(fall_m + length(fall_m) * pose.axes.up) < _ASTRAY_M
            is_possible = len(group) > 1 or len(self._views) == 1 or astray_m < _ASTRAY_M or has_fallen
            if miss_m < tolerance_m and is_possible and merit > best_merit:
                best_merit, best, self._last_m = merit, group, place_m
        for index in set(seeing) - set(best):
            self._follower(index).lose()
        if self._last_m is None:
            self._last_m = last_m

    def _home_px(self, index: int) -> Floats:
        assert self._home_m is not None
        return np.asarray(self._setup.cameras[index].project(self._home_m[None])[0])

    def _now_cells(self, index: int, ahead_s: float = 0.0) -> Floats:
        """Each view may follow another part of the object, so its shift is applied to the common centre."""
        follower = self._follower(index)
        shift_cells = follower.shift_cells + ahead_s * follower.velocity_cells_s
        return np.asarray(self._views[index].scene.to_cells(self._home_px(index)) + shift_cells)

    def _found(self, ahead_s: float) -> ObjectSighting:
        seeing = self._seeing()
        return ObjectSighting(
            {index: self._home_px(index) for index in self._views},
            {index: self._views[index].scene.to_px(self._now_cells(index, ahead_s)) for index in seeing},
            at_home=bool(seeing) and all(self._follower(index).at_home for index in seeing),
            confirmed=len(self._agreeing) > 1,
            size_m=self._size_m(),
            tilt_deg=max((abs(math.degrees(self._follower(index).angle_rad)) for index in seeing), default=None),
        )

    def _size_m(self) -> float | None:
        """Only views that can be combined give a length."""
        assert self._home_m is not None
        extents_m = [
            extent_px / self._setup.cameras[index].px_per_m(self._home_m)
            for index in self._agreeing
            if (extent_px := self._views[index].extent_px) is not None
        ]
        if len(extents_m) < 2:
            return None
        # An outline may be partly unseen or joined to something else, so the item has the benefit of the doubt.
        return min(extents_m, key=lambda extent_m: abs(math.log(extent_m / self._setup.item.object_extent_m)))

    def _places_at(self, point_m: Floats, views: list[int]) -> list[Place]:
        cameras = self._setup.cameras
        return [self._views[i].discovery.places.at(cameras[i].project(point_m[None])[0]) for i in views]

    def _undisturbed(self) -> ObjectSighting | None:
        """Nothing has left its place, so the object is taken to be where the hand stopped."""
        stop_m = self._grip.stop_m
        if stop_m is None or not self._views:
            return None
        home_px = {index: self._setup.cameras[index].project(stop_m[None])[0] for index in self._views}
        places = self._places_at(stop_m, self._lookers)
        occupied = places.count(Place.OCCUPIED)
        unchanged = occupied + places.count(Place.UNCHANGED)
        # A flat or small thing may show in one view alone, so only a plain sight of it outweighs a change.
        changes = 2 * places.count(Place.DOUBTFUL) + 3 * places.count(Place.EMPTIED)
        at_home = occupied >= changes and unchanged > 0 and (occupied > 0 or 2 * unchanged >= len(places))
        # A hand that creeps on has not yet come to anything.
        at_home |= changes == 0 and stop_m is not self._last_stop_m
        self._last_stop_m = stop_m
        self._stop_is_hidden = unchanged == 0 and Place.HIDDEN in places
        return ObjectSighting(home_px, home_px if at_home else {}, at_home, confirmed=at_home and occupied > 0)


def _groups(views: list[int]) -> list[tuple[int, ...]]:
    return [group for count in (1, 2, 3) for group in itertools.combinations(views, count)]
