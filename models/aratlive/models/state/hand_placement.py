"""Puts the triangulated fingers on the body model's wrist, wherever fewer than two views show them."""

from dataclasses import replace

import numpy as np

from aratlive.models.arrays import Floats, unit
from aratlive.models.geometry.triangulation import Points
from aratlive.models.perception.landmarks import HAND_POINTS, WRIST
from aratlive.models.perception.pose import Pose
from aratlive.models.perception.trial_setup import TrialSetup
from aratlive.models.state.body_estimator import KNUCKLES, BodyEstimate, BodyEstimator
from aratlive.models.state.body_model import Point

_FLAT_HAND_M = np.array([0, 0.03, 0.06, 0.085, 0.105, *[0.085, 0.12, 0.14, 0.155] * 4])  # along the hand


class HandPlacement:
    """One trial's state: the shape in which the fingers were last seen."""

    def __init__(self, setup: TrialSetup, estimator: BodyEstimator) -> None:
        self._setup, self._estimator = setup, estimator
        self._last_shape_m: Floats | None = None

    def placed(self, pose: Pose, body: BodyEstimate) -> Pose:
        wrist_m, knuckles_m = self._estimator.to_world(body.points_m[[Point.WRIST, Point.KNUCKLES]])
        if not pose.hands:
            hand_m = wrist_m + self._shape_along_m(unit(knuckles_m - wrist_m))
        else:
            hand_m = pose.hand.position_m if len(pose.hands) > 1 else self._at_depth_of(wrist_m, pose)
            self._last_shape_m = hand_m - hand_m[WRIST]
        if len(pose.hands) > 1:
            shift_m = (wrist_m + knuckles_m - hand_m[WRIST] - hand_m[KNUCKLES].mean(axis=0)) / 2
            return replace(pose, hand=replace(pose.hand, position_m=hand_m + shift_m))
        covariance_m2 = pose.axes.rows.T @ body.covariance_m2[Point.KNUCKLES] @ pose.axes.rows
        # A hand behind the head is still placed by the elbow and the forearm.
        arm_seen = pose.arm_seen or bool(pose.body_seen[self._setup.arm.elbow] and pose.depth_known)
        return replace(
            pose, hand=Points(hand_m, np.broadcast_to(covariance_m2, (HAND_POINTS, 3, 3))), arm_seen=arm_seen
        )

    def _at_depth_of(self, wrist_m: Floats, pose: Pose) -> Floats:
        """Each joint stays on its line of sight. The hand network guesses its depth from the wrist."""
        ((view, hand),) = pose.hands.items()
        camera = self._setup.cameras[view]
        depths_m = camera.to_camera(wrist_m)[2] + hand.shape_m[:, 2:] - hand.shape_m[WRIST, 2]
        return camera.to_world(camera.normalise(hand.points_px) * depths_m)

    def _shape_along_m(self, direction: Floats) -> Floats:
        if self._last_shape_m is None:
            return np.outer(_FLAT_HAND_M, direction)
        # Two reflections make the least turn from the way that it pointed to the way that it points.
        before = unit(self._last_shape_m[KNUCKLES].mean(axis=0))
        shape_m = self._last_shape_m
        for normal in (before, unit(before + direction)):
            shape_m = shape_m - 2 * np.outer(shape_m @ normal, normal)
        return shape_m
