"""The object's displacement in metres, from its detections."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from aratlive.models.arrays import Floats, length
from aratlive.models.geometry.triangulation import Points, RayBundle, distance_to_ray, triangulate_all
from aratlive.models.perception.objects.detection import ObjectDetection
from aratlive.models.perception.pose import Pose
from aratlive.models.perception.trial_setup import TrialSetup

_SIGHTING_SIGMA_M = 0.012
# Views from opposite sides say little of the depth between them, and the hand says more. This is still
# too wide for a point seen by one view to count as fixed.
_ANCHOR_SIGMA_M = 0.085
_SAME_POINT_PX = 0.01
_STILL_M, _SAME_HOME_M = 0.012, 0.05


@dataclass(frozen=True)
class ObjectPosition:
    position_m: Floats
    displacement_m: Floats
    depth_known: bool


class ObjectLocator:
    """Where one view alone sees it, the object is given the depth of the hand that moves it."""

    def __init__(self, setup: TrialSetup) -> None:
        self._setup = setup
        self._home: ObjectPosition | None = None
        self._home_px: Mapping[int, Floats] = {}
        self._last: ObjectPosition | None = None
        # At the last step, if the object has been seen ever since two views placed it.
        self._grip_m: Floats | None = None

    def step(self, detection: ObjectDetection, pose: Pose) -> ObjectPosition:
        if self._last is None or self._home is None or self._differs(detection.home_px):
            self._home_px = detection.home_px
            self._last = self._rehoused(self._locate(detection.home_px, pose.grip_m), pose)
        assert self._home is not None
        grip_before_m, self._grip_m = self._grip_m, None
        if detection.at_home:
            self._last = self._home
        elif detection.now_px:
            view, now_px = min(detection.now_px.items(), key=lambda entry: entry[0])
            camera, last_m = self._setup.cameras[view], self._last.position_m
            still = distance_to_ray(last_m, camera.position_m, camera.rays(now_px[None])[0]) < _STILL_M
            left_behind = still and length(last_m - pose.grip_m) > self._setup.item.object_size_m
            anchor_m = last_m
            if pose.depth_known and not left_behind:
                # From one detection to the next it moves with the hand, but need not be between the fingers.
                anchor_m = pose.grip_m if grip_before_m is None else last_m + pose.grip_m - grip_before_m
            now = self._locate(detection.now_px, anchor_m)
            self._grip_m = pose.grip_m if now.fixed[0] or grip_before_m is not None else None
            depth_known = bool(now.fixed[0]) or (self._last.depth_known if left_behind else pose.depth_known)
            self._last = ObjectPosition(
                now.position_m[0], now.position_m[0] - self._home.position_m, depth_known
            )
        return self._last

    def _rehoused(self, home: Points, pose: Pose) -> ObjectPosition:
        """A home that has moved a little is a better guess at the same thing's centre."""
        before, home_m = self._home, home.position_m[0]
        self._home = ObjectPosition(home_m, np.zeros(3), bool(home.fixed[0]) or pose.depth_known)
        if before is None or self._last is None or length(home_m - before.position_m) > _SAME_HOME_M:
            return self._home
        return replace(self._last, position_m=home_m + self._last.displacement_m)

    def _differs(self, home_px: Mapping[int, Floats]) -> bool:
        """The stage may change its mind about which thing is the object."""
        return any(
            view not in self._home_px or length(point_px - self._home_px[view]) > _SAME_POINT_PX
            for view, point_px in home_px.items()
        )

    def _locate(self, points_px: Mapping[int, Floats], anchor_m: Floats) -> Points:
        cameras, points_px = self._setup.cameras, {view: points_px[view] for view in sorted(points_px)}
        if len(points_px) == 1:  # as far in front of the camera as the anchor is
            ((view, point_px),) = points_px.items()
            depth_m = cameras[view].to_camera(anchor_m)[2]
            anchor_m = cameras[view].to_world(depth_m * cameras[view].normalise(point_px[None])[0])
        rays = RayBundle(
            np.array([cameras[view].position_m for view in points_px]),
            np.array([cameras[view].rays(point_px[None]) for view, point_px in points_px.items()]),
            np.full((len(points_px), 1), _SIGHTING_SIGMA_M),
            anchor_m[None],
            _ANCHOR_SIGMA_M,
        )
        return triangulate_all([rays])[0]
