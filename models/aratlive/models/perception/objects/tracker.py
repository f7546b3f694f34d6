"""The object stage: what the views show of the thing that the hand handles, whatever that thing is."""

import math
import statistics
from collections import deque
from collections.abc import Mapping

import numpy as np

from aratlive.models.arrays import Floats, Picture, length
from aratlive.models.perception.hand_shape import hand_px_per_m
from aratlive.models.perception.objects.consensus import Consensus
from aratlive.models.perception.objects.detection import ObjectDetection, tilt_deg
from aratlive.models.perception.objects.grip_path import GripPath, Pace
from aratlive.models.perception.objects.places import Place
from aratlive.models.perception.objects.view import SMALL_M, ObjectView
from aratlive.models.perception.pose import Pose
from aratlive.models.perception.trial_setup import TrialSetup

_LOOK_PERIOD_S = 0.05  # every second frame at 30 frames/s
_LONGEST_HOLD_M = 0.12
_FALLEN_PLACES = 3


class ObjectTracker:
    """One trial's state. The object must be in view at the start."""

    def __init__(self, setup: TrialSetup) -> None:
        self._setup = setup
        self._first_images: dict[int, Picture] = {}
        self._views: dict[int, ObjectView] = {}
        self._consensus = Consensus(self._views, setup.item)
        self._hand_scales: deque[float] = deque(maxlen=15)  # in pixels a metre
        self._grip, self._placements = GripPath(), 0
        self._start_pose: Pose | None = None
        self._pace = Pace.PASSING  # the slowest since the last look
        self._looked_s, self._looks = -math.inf, 0
        self._looking: list[int] = []  # the views that had a picture at the last look
        self._from_grip_m: Floats = np.zeros(3)  # to the object, as it was taken
        self._last_stop_m: Floats | None = None
        self._stop_is_hidden = False

    def step(self, time_s: float, images: Mapping[int, Picture], pose: Pose | None) -> ObjectDetection | None:
        """None until the hand has come to something."""
        if self._setup.item.object_is_unseeable:
            return None
        for view, image in images.items():
            self._first_images.setdefault(view, image)
        if pose is None or not (pose.hands or self._hand_scales):
            return None
        self._note_hand(time_s, pose)
        if self._grip.has_stirred and time_s - self._looked_s >= _LOOK_PERIOD_S:
            self._look(time_s, images, pose)
        return self._found(time_s - self._looked_s) if self._consensus.agreeing else self._undisturbed()

    def _note_hand(self, time_s: float, pose: Pose) -> None:
        if pose.placements != self._placements:
            self._grip, self._placements, self._start_pose = GripPath(), pose.placements, None
        self._hand_scales.extend(map(hand_px_per_m, pose.hands.values()))
        self._grip.step(time_s, pose, self._stop_is_hidden)
        self._pace = max(self._pace, self._grip.pace)
        if self._grip.start_m is not None and (self._start_pose is None or self._grip.is_at_start):
            self._start_pose = pose

    def _look(self, time_s: float, images: Mapping[int, Picture], pose: Pose) -> None:
        consensus = self._consensus
        self._looked_s, self._looks = time_s, self._looks + 1
        self._prepare_views(images, pose)
        self._looking = sorted(self._views.keys() & images.keys())
        home_m, places_m = pose.grip_m if consensus.home_m is None else consensus.home_m, self._places_m(pose)
        for index in self._looking:
            view = self._views[index]
            arm = view.outline(pose)
            view.follow(time_s, images[index], arm, home_m, places_m)
            if not view.is_proven and not (consensus.is_certain and index in consensus.agreeing):
                view.discover(time_s, images[index], arm, self._pace)
        self._pace = Pace.PASSING
        was_certain = consensus.is_certain
        consensus.step(time_s, self._looking, self._grip.slow_places_m, pose)
        if not was_certain and consensus.home_m is not None and self._grip.stop_m is not None:
            from_grip_m = consensus.home_m - self._grip.stop_m
            self._from_grip_m = from_grip_m if length(from_grip_m) < _LONGEST_HOLD_M else np.zeros(3)

    def _prepare_views(self, images: Mapping[int, Picture], pose: Pose) -> None:
        """A lone view's scale comes from the hand, which is where the object is."""
        for index in images if self._setup.is_rig else pose.hands.keys() & images.keys():
            camera, known = self._setup.cameras[index], self._views.get(index)
            px_per_m = (
                camera.px_per_m(pose.palm_m) if self._setup.is_rig else statistics.median(self._hand_scales)
            )
            if known is not None and (known.is_found or self._setup.is_rig or known.rescale(px_per_m)):
                continue
            self._views[index] = view = ObjectView(self._setup, index, self._first_images[index], px_per_m)
            if self._start_pose is not None:
                view.scene.note_first_arm(view.outline(self._start_pose))

    def _places_m(self, pose: Pose) -> list[Floats]:
        """Where a view that has lost it should look: in the hand, and in turn where it could be lying."""
        home_m, last_m, up = self._consensus.home_m, self._consensus.last_m, pose.axes.up
        if home_m is None or last_m is None:
            return []
        lying_m = [last_m, *(from_m - up * ((from_m - home_m) @ up) for from_m in (last_m, pose.grip_m))]
        seeing = sum(self._consensus.follower(index).is_seen for index in self._consensus.agreeing)
        if seeing == 1 and self._looks % 2:  # a view from above does not show a fall
            return lying_m[1:2]
        if seeing:
            return [last_m]
        return [pose.grip_m + self._from_grip_m, lying_m[self._looks % _FALLEN_PLACES]]

    def _found(self, ahead_s: float) -> ObjectDetection:
        consensus = self._consensus
        followers = [consensus.follower(index) for index in consensus.seeing]
        tilts_deg = [tilt_deg(follower.angle_rad) for follower in followers]
        return ObjectDetection(
            {index: consensus.home_px(index) for index in self._views},
            {index: consensus.now_px(index, ahead_s) for index in consensus.seeing},
            at_home=bool(followers) and all(follower.at_home for follower in followers),
            confirmed=len(consensus.agreeing) > 1 or consensus.is_certain,
            size_m=self._size_m(),
            tilt_deg=max(tilts_deg, default=None),
        )

    def _size_m(self) -> float | None:
        """Only views that can be combined give a length."""
        home_m, own = self._consensus.home_m, self._setup.item.object
        assert home_m is not None and own is not None
        extents_m = [
            extent_px / self._setup.cameras[index].px_per_m(home_m)
            for index in self._consensus.agreeing
            if (extent_px := self._views[index].extent_px)
        ]
        if len(extents_m) < 2:
            return None
        # An outline may be partly unseen, or joined to something, so the item has the benefit of the doubt.
        return min(extents_m, key=lambda extent_m: abs(math.log(extent_m / own.extent_m)))

    def _undisturbed(self) -> ObjectDetection | None:
        """Nothing has left its place, so the object is taken to be where the hand stopped."""
        stop_m = self._grip.stop_m
        if stop_m is None or not self._views:
            return None
        places = [self._views[index].place_at(stop_m) for index in self._looking]
        occupied = places.count(Place.OCCUPIED)
        unchanged = occupied + places.count(Place.UNCHANGED)
        # A flat or small thing may show in one view alone, so it takes more views to outweigh a change.
        changes = places.count(Place.DOUBTFUL) + 2 * places.count(Place.EMPTIED)
        if self._setup.item.object_size_m < SMALL_M or not self._setup.is_rig:
            changes += places.count(Place.DOUBTFUL) + places.count(Place.EMPTIED)
        is_in_sight = occupied > 0 or 2 * unchanged >= max(len(places), 1)
        is_creeping_on = changes == 0 and stop_m is not self._last_stop_m  # and has come to nothing yet
        at_home = (is_in_sight and occupied >= changes) or is_creeping_on
        self._last_stop_m, self._stop_is_hidden = stop_m, unchanged == 0 and Place.HIDDEN in places
        home_px = {index: view.project(stop_m) for index, view in self._views.items()}
        return ObjectDetection(
            home_px, home_px if at_home else {}, at_home, confirmed=at_home and occupied > 0
        )
