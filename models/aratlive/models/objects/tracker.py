"""The object stage: what each view shows of the thing that the hand handles, whatever that thing is."""

import math
from collections import deque
from collections.abc import Mapping

import numpy as np

from aratlive.models.arrays import Floats, Picture, length
from aratlive.models.geometry.hand_shape import hand_px_per_m
from aratlive.models.geometry.triangulation import Sight, meeting_point
from aratlive.models.motion.reconstruction import Pose
from aratlive.models.objects.sighting import ObjectSighting
from aratlive.models.objects.view import ObjectView
from aratlive.models.trial_setup import TrialSetup

_LOOK_PERIOD_S = 0.05
_AT_START_S = 0.35


class ObjectTracker:
    """One trial's state."""

    def __init__(self, setup: TrialSetup) -> None:
        self._setup = setup
        self._first_images: dict[int, Picture] = {}
        self._views: dict[int, ObjectView] = {}
        self._hand_scales: deque[float] = deque(maxlen=9)
        self._start_m: Floats | None = None
        self._due_s = 0.0
        self._home_m: Floats | None = None
        self._last_m: Floats | None = None
        self._looks = 0
        self._grips_m, self._has_left = deque(maxlen=6), False
        self._sighting = None

    def step(self, time_s: float, images: Mapping[int, Picture], pose: Pose | None) -> ObjectSighting | None:
        for view, image in images.items():
            self._first_images.setdefault(view, image)
        if pose is None or self._setup.item.object_is_unseeable or not (pose.hands or self._views):
            return None
        if time_s < self._due_s:
            return self._sighting
        self._due_s = time_s + _LOOK_PERIOD_S
        self._looks += 1
        self._prepare_views(time_s, images, pose)
        places_m, may_grasp = self._places_m(pose), self._may_grasp(time_s, pose)
        for view in self._views.keys() & images.keys():
            self._views[view].step(time_s, images[view], pose, places_m, self._home_m, may_grasp)
        self._sighting = self._fuse(pose)
        return self._sighting

    def _prepare_views(self, time_s, images, pose):
        setup = self._setup
        if not self._views and time_s < _AT_START_S:
            self._start_m = pose.grip_m
        for view in images if setup.calibrated else pose.hands:
            camera = setup.cameras[view]
            px_per_m = camera.px_per_m(pose.palm_m)
            if len(setup.cameras) == 1 or not setup.calibrated:
                if view not in pose.hands:
                    continue
                self._hand_scales.append(hand_px_per_m(pose.hands[view]))
                px_per_m = float(np.median(self._hand_scales))
            known = self._views.get(view)
            if known is None or (known.follower is None and not 0.62 < px_per_m / known.px_per_m < 1.6):
                start_px = None if self._start_m is None else camera.project(self._start_m[None])[0]
                self._views[view] = ObjectView(setup, view, self._first_images[view], px_per_m, start_px)

    def _may_grasp(self, time_s, pose):
        earlier = [entry for entry in self._grips_m if entry[0] <= time_s - 0.12]
        self._grips_m.append((time_s, pose.grip_m))
        self._has_left |= self._start_m is None or length(pose.grip_m - self._start_m) > 0.04
        if not earlier or not self._has_left:
            return False
        earlier_s, earlier_m = earlier[-1]
        return length(pose.grip_m - earlier_m) < 0.3 * (time_s - earlier_s)

    def _places_m(self, pose):
        if self._home_m is None or self._last_m is None:
            return [pose.grip_m]
        up = pose.axes.up
        below = [m - up * ((m - self._home_m) @ up) for m in (self._last_m, pose.grip_m)]
        return [[pose.grip_m, self._last_m], [pose.grip_m, below[0]], [pose.grip_m, below[1]]][self._looks % 3]

    def _fuse(self, pose):
        cameras = self._setup.cameras
        found = {v: s for v, s in self._views.items() if s.is_found}
        if not found:
            self._home_m = self._last_m = None
            return None
        def sights(points): return [Sight(cameras[v].position_m, cameras[v].rays(p[None])[0]) for v, p in points.items()]
        homes = {v: s.scene.to_px(s.follower.home_cells) for v, s in found.items()}
        self._home_m, _ = meeting_point(sights(homes), pose.grip_m if self._home_m is None else self._home_m)
        now = {v: s.scene.to_px(s.follower.cells) for v, s in found.items() if s.follower.is_seen}
        if now:
            self._last_m, _ = meeting_point(sights(now), pose.grip_m)
        elif self._last_m is None:
            self._last_m = self._home_m
        return ObjectSighting(homes, now, bool(now) and all(found[v].follower.at_home for v in now), len(found) > 1)
