"""Puts the triangulated fingers on the body model's wrist, wherever fewer than two views show them."""

import math
from dataclasses import replace

import numpy as np

from aratlive.models.arrays import Floats, mean_of, unit
from aratlive.models.geometry.triangulation import Points
from aratlive.models.perception.landmarks import HAND_POINTS, WRIST
from aratlive.models.perception.pose import Pose
from aratlive.models.perception.trial_setup import TrialSetup
from aratlive.models.state.body_estimator import KNUCKLES, BodyEstimate, BodyEstimator
from aratlive.models.state.body_model import Point

_FLAT_HAND_M = np.array([0, 0.03, 0.06, 0.085, 0.105, *[0.085, 0.12, 0.14, 0.155] * 4])  # along the hand
_SHAPE_MEMORY_S = 0.5
_MID_HAND = mean_of([WRIST, WRIST, *KNUCKLES], HAND_POINTS)


class HandPlacement:
    """One trial's state: the shape in which the fingers were last seen."""

    def __init__(self, setup: TrialSetup, estimator: BodyEstimator) -> None:
        self._setup, self._estimator = setup, estimator
        self._last_shape_m: Floats | None = None
        self._triangulated_s = -math.inf

    def placed(self, time_s: float, pose: Pose, body: BodyEstimate) -> Pose:
        wrist_m, knuckles_m = self._estimator.to_world(body.points_m[Point.WRIST : Point.KNUCKLES + 1])
        if len(pose.hands) > 1:
            hand_m = pose.hand.position_m
            self._last_shape_m, self._triangulated_s = hand_m - hand_m[WRIST], time_s
            shift_m = (wrist_m + knuckles_m) / 2 - _MID_HAND @ hand_m
            return replace(pose, hand=Points(hand_m + shift_m, pose.hand.covariance_m2))
        hand_m = wrist_m + self._shape_along_m(unit(knuckles_m - wrist_m))
        if pose.hands:
            hand_m = self._on_lines_of_sight(time_s, hand_m, pose)
            self._last_shape_m = hand_m - hand_m[WRIST]
        covariance_m2 = pose.axes.rows.T @ body.covariance_m2[Point.KNUCKLES] @ pose.axes.rows
        # A hand behind the head is still placed by the elbow and the forearm.
        arm_seen = pose.arm_seen or bool(pose.body_seen[self._setup.arm.elbow] and pose.depth_known)
        return replace(
            pose, hand=Points(hand_m, np.broadcast_to(covariance_m2, (HAND_POINTS, 3, 3))), arm_seen=arm_seen
        )

    def _on_lines_of_sight(self, time_s: float, remembered_m: Floats, pose: Pose) -> Floats:
        """Each joint keeps the depth that two views gave it, which fades into the hand network's guess."""
        ((view, hand),) = pose.hands.items()
        camera = self._setup.cameras[view]
        remembered_depths_m = camera.to_camera(remembered_m)[:, 2]
        guessed_depths_m = remembered_depths_m[WRIST] + hand.shape_m[:, 2] - hand.shape_m[WRIST, 2]
        forgotten = min((time_s - self._triangulated_s) / _SHAPE_MEMORY_S, 1.0)
        depths_m = remembered_depths_m + forgotten**2 * (guessed_depths_m - remembered_depths_m)
        return camera.to_world(camera.normalise(hand.points_px) * depths_m[:, None])

    def _shape_along_m(self, direction: Floats) -> Floats:
        if self._last_shape_m is None:
            return np.outer(_FLAT_HAND_M, direction)
        # Two reflections make the least turn from the way that it pointed to the way that it points.
        before = unit(self._last_shape_m[KNUCKLES].mean(axis=0))
        shape_m = self._last_shape_m
        for normal in (before, unit(before + direction)):
            shape_m = shape_m - 2 * np.outer(shape_m @ normal, normal)
        return shape_m
