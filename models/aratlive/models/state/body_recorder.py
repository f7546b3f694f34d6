"""Writes the body model's part of each frame of a movement."""

import math
from dataclasses import replace

import numpy as np

from aratlive.models.arrays import Floats, length
from aratlive.models.geometry.triangulation import FIXED_SIGMA_M
from aratlive.models.perception.landmarks import SHOULDERS
from aratlive.models.perception.objects.detection import ObjectDetection
from aratlive.models.perception.pose import Pose
from aratlive.models.perception.posture import looks_standing
from aratlive.models.perception.trial_setup import TrialSetup
from aratlive.models.state import joint_centres
from aratlive.models.state.body_estimator import BodyEstimate, BodyEstimator
from aratlive.models.state.body_model import TRUNK_LENGTH_M, Point
from aratlive.models.state.detector_errors import DetectorErrors
from aratlive.models.state.hand_placement import HandPlacement
from aratlive.models.state.head_target import hand_gap, head_centre_m, site_of
from aratlive.models.state.record import BODY_JOINTS, Motion
from aratlive.models.state.view_points import ViewPoints

UNSEEN_SIGMA_M = 0.3
SETTLING_S = 0.2  # the first looks are averaged, to give what later ones are compared with
_STILL_WRIST_M = 0.07
_RELATIVE_SIGMA = 0.06
_DEPTH_SHARE = (
    0.05  # of its distance: what one view can tell of a lean towards it, by the body's apparent size
)
# Forward travel to expect where no view shows it, as mean and deviation. Leaning helps a hand to a shelf,
# but not to the head.
_LEAN_WITH_OBJECT_M, _LEAN_WITHOUT_M = (0.08, 0.1), (0.0, 0.035)
# The model's points that stand for `BODY_JOINTS`. The head and the hips are then put right.
_JOINT_POINTS = np.array(
    [
        Point.SHOULDER,
        Point.ELBOW,
        Point.OTHER_SHOULDER,
        Point.OTHER_HAND,
        Point.NOSE,
        Point.EAR,
        Point.SHOULDER,
    ]
)
_SHOULDER, _HEAD, _HIPS = map(BODY_JOINTS.index, ("shoulder", "head", "hips"))


class BodyRecorder:
    """One trial's state, from the first frame that shows a body."""

    def __init__(self, setup: TrialSetup, errors: DetectorErrors, time_s: float, first: Pose) -> None:
        self._setup, self._errors, self._first_s = setup, errors, time_s
        self.estimator = BodyEstimator(setup, errors, time_s, first)
        self._hand, self._view_points = HandPlacement(setup, self.estimator), ViewPoints(setup, first)
        self._offsets_m = joint_centres.offset_table_m(errors)
        self._lone_camera_m: Floats | None = None
        self._other_rest_px: dict[int, Floats] = {}
        self._first_heights_m = np.zeros(2)  # of the other hand, and of the head over the shoulders
        self._first_travel_m = np.zeros(3)
        self._settling_looks = 0
        self._first_misfit = 1.0  # of the tested shoulder
        self._is_triangulated = False
        # One view learns how far off the patient is as it learns their build. That is no movement of theirs.
        self._distance_gained_m: Floats = np.zeros(3)

    def record(self, frame: Motion, time_s: float, pose: Pose, detection: ObjectDetection | None) -> Pose:
        """Gives the pose with its hand where the model puts it."""
        self._body = body = self.estimator.step(time_s, pose)
        if pose.bodies:
            self._note_views(frame, pose)
        self._is_triangulated |= len(pose.bodies) > 1
        if not self._is_triangulated:
            self._distance_gained_m = body.start_m
        # One view gives an object no depth of its own, so it and its hand are measured in the table's plane.
        if self._lone_camera_m is None or not self._setup.item.has_object:
            pose = self._hand.placed(time_s, pose, body)
            if self._distance_gained_m.any():
                hand_m = pose.hand.position_m - self._distance_gained_m @ pose.axes.rows
                pose = replace(pose, hand=replace(pose.hand, position_m=hand_m))
        self._view_points.record(frame, pose, detection)
        self._record_posture(frame, time_s, pose, body)
        self._record_joints(frame, pose, body)
        return pose

    def record_touch(self, frame: Motion, pose: Pose, object_m: Floats) -> None:
        touch, thing = self._setup.item.goal.touch, self._setup.item.object
        if touch and thing:
            site_m, _ = site_of(touch, self._body, self._errors)
            gap_m = (
                length(self.estimator.to_patient(object_m) + self._distance_gained_m - site_m)
                - thing.extent_m / 2
            )
            frame.target_gap_m = max(gap_m, 0.0) if frame.object_known else UNSEEN_SIGMA_M
            # One view measures an object in the table's plane, which the mouth is not in.
            frame.target_sigma_m = frame.object_height_sigma_m if pose.depth_known else UNSEEN_SIGMA_M
        elif touch:
            # Of the ways in which the hand may be out, the best known is the one that the views can check.
            hand_sigma_m = math.sqrt(max(np.linalg.eigvalsh(self._body.covariance_m2[Point.KNUCKLES])[1], 0))
            if len(pose.hands) < 2:
                hand_sigma_m = max(hand_sigma_m, self._body.miss_m[Point.WRIST])
            hand_m = self.estimator.to_patient(pose.hand.position_m) + self._distance_gained_m
            frame.target_gap_m, frame.target_sigma_m = hand_gap(
                touch, self._body, self._errors, hand_m, hand_sigma_m, self._lone_camera_m
            )

    def _note_views(self, frame: Motion, pose: Pose) -> None:
        # The bones place an elbow that only one view shows.
        frame.body_depth_known = (
            pose.body.fixed[SHOULDERS].all() and self._body.sigma_m[Point.ELBOW] < FIXED_SIGMA_M
        )
        if pose.body_is_new:
            side_on = [body for body in pose.bodies.values() if not body.seen_from_above]
            frame.standing = bool(side_on) and all(map(looks_standing, side_on))
        self._lone_camera_m = None
        if len(pose.bodies) == 1 and not pose.depth_known:
            (view,) = pose.bodies
            self._lone_camera_m = self.estimator.to_patient(self._setup.cameras[view].position_m)

    def _record_joints(self, frame: Motion, pose: Pose, body: BodyEstimate) -> None:
        of_body_m = body.points_m[_JOINT_POINTS]
        of_body_m[_HEAD] = head_centre_m(body)
        of_body_m[_HIPS] = body.start_m - [0, 0, TRUNK_LENGTH_M]
        joints_m = np.concatenate(
            [of_body_m - self._distance_gained_m, self.estimator.to_patient(pose.hand.position_m)]
        )
        frame.flat_joints_m = joints_m.ravel() + joint_centres.posture_features(joints_m) @ self._offsets_m
        sigma_m = np.concatenate([(body.misfit * body.sigma_m)[_JOINT_POINTS], pose.hand.sigma_m])
        # A hike is no better known than its start.
        sigma_m[_SHOULDER] = max(sigma_m[_SHOULDER], self._first_misfit * body.sigma_m[Point.SHOULDER])
        frame.joint_sigma_m = sigma_m

    def _record_posture(self, frame: Motion, time_s: float, pose: Pose, body: BodyEstimate) -> None:
        middle_m = (body.points_m[Point.SHOULDER] + body.points_m[Point.OTHER_SHOULDER]) / 2
        travel_m = middle_m - body.start_m
        heights_m = np.array([body.points_m[Point.OTHER_HAND, 2], body.points_m[Point.NOSE, 2] - middle_m[2]])
        if time_s - self._first_s <= SETTLING_S:
            self._settling_looks += 1
            self._first_misfit += (body.misfit[Point.SHOULDER] - self._first_misfit) / self._settling_looks
            self._first_travel_m += (travel_m - self._first_travel_m) / self._settling_looks
            self._first_heights_m += (heights_m - self._first_heights_m) / self._settling_looks
        other_rise_m, head_rise_m = heights_m - self._first_heights_m
        frame.head_drop_m = -head_rise_m
        if pose.body_seen[self._setup.other_arm.wrist]:
            frame.other_hand_rise_m = 0.0 if self._other_hand_is_still(pose) else other_rise_m
        frame.trunk_sigma_m = UNSEEN_SIGMA_M
        if pose.bodies:
            frame.trunk_travel_m, sigma_m = self._trunk_travel(travel_m - self._first_travel_m, body)
            # Nor is a lean.
            frame.trunk_sigma_m = sigma_m * self._first_misfit if sigma_m < UNSEEN_SIGMA_M else sigma_m

    def _trunk_travel(self, travel_m: Floats, body: BodyEstimate) -> tuple[float, float]:
        """The distance, and its sigma in the forward direction, which is the one that matters."""
        covariance_m2 = body.travel_covariance_m2
        if self._lone_camera_m is not None:
            distance_m = length(self._lone_camera_m)
            sight = -self._lone_camera_m / distance_m
            mean_m, sigma_m = _LEAN_WITH_OBJECT_M if self._setup.item.has_object else _LEAN_WITHOUT_M
            seen_m2 = sight @ covariance_m2 @ sight + (_DEPTH_SHARE * distance_m) ** 2
            trust = sigma_m**2 / (sigma_m**2 + seen_m2)
            travel_m = travel_m + (1 - trust) * (mean_m * sight[0] - travel_m @ sight) * sight
            across = np.eye(3) - np.outer(sight, sight)
            covariance_m2 = across @ covariance_m2 @ across + trust * seen_m2 * np.outer(sight, sight)
        distance_m = length(travel_m)
        variance_m2 = max(covariance_m2[0, 0], body.parallax_m**2) + (_RELATIVE_SIGMA * distance_m) ** 2
        return distance_m, math.sqrt(variance_m2)

    def _other_hand_is_still(self, pose: Pose) -> bool:
        """Side views often lose that wrist and invent one, so a view from above that shows it still wins."""
        other = self._setup.other_arm.wrist
        for view, body in pose.bodies.items():
            if body.seen_from_above:
                rest_px = self._other_rest_px.setdefault(view, body.points_px[other])
                if length(body.points_px[other] - rest_px) < _STILL_WRIST_M * body.px_per_m:
                    return True
        return False
