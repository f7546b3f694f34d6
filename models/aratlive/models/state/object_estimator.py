"""One trial's object filter. Between sightings, the hand that holds the object predicts it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from aratlive.models.arrays import Floats, length
from aratlive.models.geometry.triangulation import Points, distance_to_ray
from aratlive.models.perception.objects.detection import ObjectDetection
from aratlive.models.perception.pose import Pose
from aratlive.models.perception.trial_setup import TrialSetup
from aratlive.models.state import object_filter

_SIGHTING_SIGMA_M = 0.012
# Of a guess at its place. Views from opposite sides say less of the depth between them, and this is still
# too wide for a point seen by one view to count as fixed.
_GUESS_SIGMA_M = 0.085
_SLIP_SHARE = 0.5  # of the hand's step: how far the object's own may differ
_SAME_HOME_M, _SAME_PX = 0.05, 0.005
_IDENTITY = np.eye(3)


@dataclass(frozen=True)
class ObjectEstimate:
    position_m: Floats
    displacement_m: Floats
    covariance_m2: Floats  # of the displacement
    depth_known: bool


class ObjectEstimator:
    """Where one view alone sees it, the object is given the depth of the hand that moves it."""

    def __init__(self, setup: TrialSetup) -> None:
        self._setup = setup
        self._home: ObjectEstimate | None = None
        self._home_px: Mapping[int, Floats] = {}
        self._last: ObjectEstimate | None = None
        # At the last step, if the object has been seen ever since two views placed it.
        self._grip_m: Floats | None = None

    def step(self, detection: ObjectDetection, pose: Pose) -> ObjectEstimate:
        if self._last is None or self._home is None or self._differs(detection.home_px):
            self._home_px = detection.home_px
            home = self._updated(self._guess(pose.grip_m, detection.home_px), detection.home_px)
            self._last = self._rehoused(home, pose)
        assert self._home is not None
        grip_before_m, self._grip_m = self._grip_m, None
        if detection.at_home:
            self._last = self._home
        elif detection.now_px:
            is_left = self._is_left_behind(self._last.position_m, detection.now_px, pose)
            prior = self._predicted(self._last, grip_before_m, is_left, detection.now_px, pose)
            now = self._updated(prior, detection.now_px)
            self._grip_m = pose.grip_m if now.fixed[0] or grip_before_m is not None else None
            self._last = ObjectEstimate(
                now.position_m[0],
                now.position_m[0] - self._home.position_m,
                now.covariance_m2[0],
                bool(now.fixed[0]) or (self._last.depth_known if is_left else pose.depth_known),
            )
        return self._last

    def _is_left_behind(self, last_m: Floats, now_px: Mapping[int, Floats], pose: Pose) -> bool:
        view = min(now_px)
        camera = self._setup.cameras[view]
        moved_m = distance_to_ray(last_m, camera.position_m, camera.rays(now_px[view][None])[0])
        return moved_m < _SIGHTING_SIGMA_M and length(last_m - pose.grip_m) > self._setup.item.object_size_m

    def _predicted(
        self,
        last: ObjectEstimate,
        grip_before_m: Floats | None,
        is_left: bool,
        now_px: Mapping[int, Floats],
        pose: Pose,
    ) -> Points:
        """A held thing moves with the hand, but need not be between the fingers."""
        if not pose.depth_known:
            return self._guess(last.position_m, now_px)
        if grip_before_m is None:
            return self._guess(last.position_m if is_left else pose.grip_m, now_px)
        step_m = np.zeros(3) if is_left else pose.grip_m - grip_before_m
        drift_m2 = _SIGHTING_SIGMA_M**2 + (_SLIP_SHARE * length(step_m)) ** 2
        return Points((last.position_m + step_m)[None], (last.covariance_m2 + drift_m2 * _IDENTITY)[None])

    def _guess(self, near_m: Floats, points_px: Mapping[int, Floats]) -> Points:
        if len(points_px) == 1:  # as far in front of the camera as that is
            ((view, point_px),) = points_px.items()
            camera = self._setup.cameras[view]
            near_m = camera.to_world(camera.to_camera(near_m)[2] * camera.normalise(point_px[None])[0])
        return Points(near_m[None], _GUESS_SIGMA_M**2 * _IDENTITY[None])

    def _updated(self, prior: Points, points_px: Mapping[int, Floats]) -> Points:
        cameras = {view: self._setup.cameras[view] for view in sorted(points_px)}
        place_m, covariance_m2 = object_filter.updated(
            prior.position_m[0],
            prior.covariance_m2[0],
            np.array([camera.position_m for camera in cameras.values()]),
            np.concatenate([camera.rays(points_px[view][None]) for view, camera in cameras.items()]),
            _SIGHTING_SIGMA_M,
        )
        return Points(place_m[None], covariance_m2[None])

    def _rehoused(self, home: Points, pose: Pose) -> ObjectEstimate:
        """A home that has moved a little is a better guess at the same thing's centre."""
        before, home_m = self._home, home.position_m[0]
        self._home = ObjectEstimate(
            home_m, np.zeros(3), np.zeros((3, 3)), bool(home.fixed[0]) or pose.depth_known
        )
        if before is None or self._last is None or length(home_m - before.position_m) > _SAME_HOME_M:
            return self._home
        return replace(self._last, position_m=home_m + self._last.displacement_m)

    def _differs(self, home_px: Mapping[int, Floats]) -> bool:
        """The stage may change its mind about which thing is the object."""
        return any(
            view not in self._home_px or length(point_px - self._home_px[view]) > _SAME_PX
            for view, point_px in home_px.items()
        )
