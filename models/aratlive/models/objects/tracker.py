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
from aratlive.models.objects.discovery import Place
from aratlive.models.objects.follower import Follower
from aratlive.models.objects.grip_path import GripPath
from aratlive.models.objects.sighting import ObjectSighting
from aratlive.models.objects.view import ObjectView
from aratlive.models.trial_setup import TrialSetup

_LOOK_PERIOD_S = 0.05  # every second frame at 30 frames/s
_RESCALE = 1.6  # a view is prepared again if the hand's size shows its scale to be this far out
_AGREEMENT_M, _AT_HAND_M = 0.02, 0.05


class ObjectTracker:
    """One trial's state. The object must be in view at the start."""

    def __init__(self, setup: TrialSetup) -> None:
        self._setup = setup
        self._first_images: dict[int, Picture] = {}
        self._views: dict[int, ObjectView] = {}
        self._hand_scales: deque[float] = deque(maxlen=15)
        self._grip, self._placements = GripPath(), 0
        self._stop_is_hidden = False
        self._start_pose: Pose | None = None
        self._looked_s, self._looks = -math.inf, 0
        self._home_m: Floats | None = None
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
        return self._found(time_s - self._looked_s) if self._agreeing else self._undisturbed()

    def _note_hand(self, time_s: float, pose: Pose) -> None:
        if pose.placements != self._placements:
            self._grip, self._placements, self._start_pose = GripPath(), pose.placements, None
        self._hand_scales.extend(map(hand_px_per_m, pose.hands.values()))
        self._grip.step(time_s, pose, self._stop_is_hidden)
        if self._grip.start_m is not None and (self._start_pose is None or not self._grip.has_stirred):
            self._start_pose = pose

    def _look(self, time_s: float, images: Mapping[int, Picture], pose: Pose) -> None:
        self._prepare_views(images, pose)
        self._lookers = sorted(self._views.keys() & images.keys())
        places_m = self._places_m(pose)
        for index in self._lookers:
            view = self._views[index]
            arm = view.outline(pose)
            view.follow(time_s, images[index], arm, places_m, pose.grip_m if self._home_m is None else self._home_m)
            if not view.is_proven:
                view.discover(time_s, images[index], arm, self._grip.may_grasp)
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
            return [pose.grip_m]
        up = pose.axes.up
        fallen_m = [from_m - up * ((from_m - self._home_m) @ up) for from_m in (self._last_m, pose.grip_m)]
        if any(self._follower(index).is_seen for index in self._agreeing):
            return [self._last_m]
        return [pose.grip_m, [self._last_m, *fallen_m][self._looks % 3]]

    def _follower(self, index: int) -> Follower:
        follower = self._views[index].follower
        assert follower is not None
        return follower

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
            near_m = slow_m[lengths(slow_m @ sights[group[0]].across - sights[group[0]].across_origin_m).argmin()]
            home_m, miss_m = meeting_point([sights[index] for index in group], near_m)
            radius_m = max(self._follower(i).first.radius_cells / self._views[i].scene.cells_per_m for i in group)
            is_at_hand = len(self._views) == 1 or lengths(slow_m - home_m).min() < _AT_HAND_M + radius_m
            merit = sum(self._merit(index) for index in group) - miss_m
            is_plain = len(group) > 1 or len(self._lookers) == 1 or self._follower(group[0]).farthest_m > 0.03
            if miss_m < _AGREEMENT_M + radius_m / 2 and is_at_hand and is_plain and merit > best_merit:
                best_merit, self._agreeing, self._home_m = merit, list(group), home_m
        if best_merit > 2.5:
            for index in set(found) - set(self._agreeing):
                self._views[index].reject()
        if self._home_m is None:
            self._last_m = None

    def _merit(self, index: int) -> float:
        follower = self._follower(index)
        return 1.0 + min(follower.farthest_m / 0.05, 1.0) + min(follower.evidence / 200, 0.5)

    def _agree_on_place(self, pose: Pose) -> None:
        """A view that puts the object elsewhere than the rest has slipped to something else."""
        if self._home_m is None:
            return
        seeing = [index for index in self._agreeing if index in self._lookers and self._follower(index).is_seen]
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
            if miss_m < tolerance_m and merit > best_merit:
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
        seeing = [index for index in self._agreeing if index in self._lookers and self._follower(index).is_seen]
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
        return float(np.median(extents_m)) if len(extents_m) > 1 else None

    def _undisturbed(self) -> ObjectSighting | None:
        """Nothing has left its place, so the object is taken to be where the hand stopped."""
        stop_m = self._grip.stop_m
        if stop_m is None or not self._views:
            return None
        home_px = {index: self._setup.cameras[index].project(stop_m[None])[0] for index in self._views}
        places = [self._views[index].discovery.place_at(home_px[index]) for index in self._lookers]
        unchanged = places.count(Place.UNCHANGED)
        at_home = unchanged > places.count(Place.DISTURBED) and 2 * unchanged >= len(places)
        self._stop_is_hidden = unchanged == 0
        return ObjectSighting(home_px, home_px if at_home else {}, at_home, confirmed=unchanged > 1)


def _groups(views: list[int]) -> list[tuple[int, ...]]:
    return [group for count in (1, 2, 3) for group in itertools.combinations(views, count)]
