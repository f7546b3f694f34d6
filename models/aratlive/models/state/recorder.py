"""Measures one frame of a movement from the pose and the object's detection."""

import math

from aratlive.models.arrays import Floats, length, unit
from aratlive.models.perception.hand_shape import hand_px_per_m, side_likeness
from aratlive.models.perception.landmarks import INDEX_TIP, THUMB_TIP, WRIST
from aratlive.models.perception.objects.detection import ObjectDetection
from aratlive.models.perception.pose import Pose
from aratlive.models.perception.trial_setup import TrialSetup
from aratlive.models.state.body_recorder import SETTLING_S, UNSEEN_SIGMA_M, BodyRecorder
from aratlive.models.state.detector_errors import DetectorErrors
from aratlive.models.state.object_estimator import ObjectEstimator
from aratlive.models.state.record import BODY_JOINTS, JOINTS, Motion

_THUMB, _INDEX = JOINTS.index("thumb_tip"), JOINTS.index("index_tip")
_RESTING_M = 0.03
_CALIBRATED_SCALE_SIGMA, _GUESSED_SCALE_SIGMA = 0.02, 0.12
_LEAP_M, _LEAP_M_S = 0.08, 1.5
_SCALE_LOOKS = 6
_HOLDING_M = 0.12
_HIDDEN_DEPTH_SHARE = 0.4  # travel along a lone view's line of sight, for each metre seen across it


class MotionRecorder:
    """One trial's state. Whatever is not seen keeps its last value, with its flag at 0."""

    def __init__(self, setup: TrialSetup, errors: DetectorErrors) -> None:
        self._setup, self._errors = setup, errors
        self._begin(placements=1)

    def _begin(self, placements: int) -> None:
        setup, self._placements = self._setup, placements
        self._object = ObjectEstimator(setup)
        self.body: BodyRecorder | None = None  # until a body has been seen
        self._last = Motion.blank()
        self._last.trunk_sigma_m = self._last.target_gap_m = self._last.object_gap_m = UNSEEN_SIGMA_M
        self._first_s = math.inf
        self._first_wrist_m: Floats | None = None
        self._rest_m: Floats | None = None
        self._best_grade = 0
        self._hand_views: set[int] = set()
        self._object_has_moved = False
        self._views: set[int] = set()  # that last showed the patient
        self._scale, self._scale_looks = 1.0, 0
        self._last_palm: tuple[float, Floats] | None = None

    def step(
        self, time_s: float, pose: Pose | None, detection: ObjectDetection | None, grasp: Floats | None = None
    ) -> Motion:
        if pose is not None and pose.placements != self._placements:
            self._begin(pose.placements)
        frame = self._last = Motion(self._last.values.copy())
        frame.object_seen = frame.object_at_home = 0
        frame.grasp_seen, frame.grasp_logits = grasp is not None, 0 if grasp is None else grasp
        if pose is None:
            return frame
        self._first_s = min(self._first_s, time_s)
        if self.body is None and pose.bodies:
            self.body = BodyRecorder(self._setup, self._errors, time_s, pose)
        if self.body:
            pose = self.body.record(frame, time_s, pose, detection)
        else:
            self._record_hand_alone(frame, pose)
        frame.body_seen, frame.arm_seen = bool(pose.bodies), pose.arm_seen
        frame.hand_seen, frame.depth_known = bool(pose.hands), pose.depth_known
        if pose.hands and not pose.depth_known:
            self._read_hand_shape(frame, pose)
        # One view loses a hand behind what it holds. The object then says where the hand is.
        rides_on_object = not pose.arm_seen and self._is_holding(frame, detection)
        if not rides_on_object and (pose.arm_seen or self._rest_m is not None):
            self._measure_hand(frame, time_s, pose)
        if pose.hands and pose.depth_known:
            frame.aperture_m = length(frame.joints_m[_THUMB] - frame.joints_m[_INDEX])
        elif pose.hands:
            shape_m = next(iter(pose.hands.values())).shape_m
            frame.aperture_m = length(shape_m[THUMB_TIP] - shape_m[INDEX_TIP])
        if detection is not None and self._rest_m is not None:
            self._measure_object(frame, pose, detection, self._rest_m, rides_on_object)
        elif frame.object_known:
            frame.object_gap_m = length(frame.object_home_m + frame.object_m - frame.grip_m)
        if self.body and self._rest_m is not None:
            object_m = self._rest_m + (frame.object_home_m + frame.object_m) @ pose.axes.rows / self._scale
            self.body.record_touch(frame, pose, object_m)
        return frame

    @property
    def origin_m(self) -> Floats | None:
        """Of the recorded joints, in the calibration's frame."""
        return self.body.estimator.origin_m if self.body else self._first_wrist_m

    def _record_hand_alone(self, frame: Motion, pose: Pose) -> None:
        if self._first_wrist_m is None:
            self._first_wrist_m = pose.hand.position_m[WRIST]
        frame.joints_m[len(BODY_JOINTS) :] = (pose.hand.position_m - self._first_wrist_m) @ pose.axes.rows.T
        frame.joint_sigma_m = UNSEEN_SIGMA_M

    def _is_holding(self, frame: Motion, detection: ObjectDetection | None) -> bool:
        has_moved = detection is not None and not detection.at_home and frame.object_m.any()
        return bool(has_moved and frame.object_gap_m < _HOLDING_M)

    def _read_hand_shape(self, frame: Motion, pose: Pose) -> None:
        """Without a body, the hand must say which one it is, and how far from the camera it works."""
        view, hand = next(iter(pose.hands.items()))
        frame.other_sidedness = 0 if pose.bodies else -side_likeness(hand, self._setup.side)
        if pose.is_placed_by_hand and not self._object_has_moved:
            scale = self._setup.cameras[view].px_per_m(pose.palm_m) / hand_px_per_m(hand)
            self._scale_looks = min(self._scale_looks + 1, _SCALE_LOOKS)
            self._scale += (scale - self._scale) / self._scale_looks

    def _measure_hand(self, frame: Motion, time_s: float, pose: Pose) -> None:
        palm_m, rows = pose.palm_m, self._scale * pose.axes.rows
        resting = length(frame.palm_m) < _RESTING_M
        # The first sight of the fingers, of their depth or of a second view of them moves the estimate, and
        # not the hand. So does any change of views while it rests.
        grade, views = 2 * pose.depth_known + min(len(pose.hands), 2), set(pose.hands)
        improved, changed = grade > self._best_grade, views != self._hand_views
        self._best_grade, self._hand_views = max(grade, self._best_grade), views
        # A track that leaps from rest has passed to another hand, or from a guess to the real one.
        last_s, last_m = self._last_palm or (time_s, palm_m)
        leapt = length(palm_m - last_m) > _LEAP_M + _LEAP_M_S * (time_s - last_s)
        self._last_palm = time_s, palm_m
        moved_by_sight = (improved and pose.depth_known) or (
            (improved or ((changed or leapt) and not pose.depth_known)) and resting
        )
        if self._rest_m is None or moved_by_sight:
            self._rest_m = palm_m - frame.palm_m @ pose.axes.rows / self._scale
        if resting and time_s - self._first_s < SETTLING_S:
            self._rest_m = (self._rest_m + palm_m) / 2
        frame.palm_m = rows @ (palm_m - self._rest_m)
        frame.grip_m = rows @ (pose.grip_m - self._rest_m)
        frame.palm_height_sigma_m = self._height_sigma_m(
            palm_m - self._rest_m, palm_m, pose.depth_known, pose
        )

    def _measure_object(
        self, frame: Motion, pose: Pose, detection: ObjectDetection, rest_m: Floats, carries_hand: bool
    ) -> None:
        located, rows = self._object.step(detection, pose), self._scale * pose.axes.rows
        frame.object_known, frame.object_confirmed = 1, detection.confirmed
        frame.object_seen, frame.object_at_home = bool(detection.now_px), detection.at_home
        if carries_hand:
            step_m = rows @ located.displacement_m - frame.object_m
            frame.palm_m, frame.grip_m = frame.palm_m + step_m, frame.grip_m + step_m
        else:
            frame.object_gap_m = self._scale * length(located.position_m - pose.grip_m)
        frame.object_m = rows @ located.displacement_m
        self._object_has_moved |= length(frame.object_m) > _RESTING_M
        frame.object_home_m = rows @ (located.position_m - located.displacement_m - rest_m)
        frame.object_size_m = detection.size_m or 0
        if detection.tilt_deg is not None:
            frame.object_tilt_deg = detection.tilt_deg
        to_thumb_m, to_palm_m = (
            length(located.position_m - m) for m in (pose.hand.position_m[THUMB_TIP], pose.palm_m)
        )
        frame.thumb_nearer_m = to_palm_m - to_thumb_m
        sigma_m = self._height_sigma_m(located.displacement_m, located.position_m, located.depth_known, pose)
        # Fingers hide part of the object, which shifts its apparent centre.
        frame.object_height_sigma_m = math.hypot(sigma_m, 0.1 * self._setup.item.object_size_m)

    def _height_sigma_m(
        self, displacement_m: Floats, point_m: Floats, depth_known: bool, pose: Pose
    ) -> float:
        up = pose.axes.up
        scale_sigma = _CALIBRATED_SCALE_SIGMA if depth_known else _GUESSED_SCALE_SIGMA
        variance_m2 = 0.003**2 + (scale_sigma * (displacement_m @ up)) ** 2
        if depth_known:
            return math.sqrt(variance_m2 + displacement_m @ pose.axes.tilt_covariance @ displacement_m)
        self._views = {*pose.bodies, *pose.hands} or self._views
        cameras = [self._setup.cameras[view] for view in self._views]
        steepness = min((abs(unit(point_m - camera.position_m) @ up) for camera in cameras), default=1.0)
        if steepness > 0.7:
            return UNSEEN_SIGMA_M
        across_m = length(displacement_m - (displacement_m @ up) * up)
        hidden_m = _HIDDEN_DEPTH_SHARE * length(displacement_m) * math.hypot(steepness, 0.1)
        return math.sqrt(variance_m2 + (0.06 * across_m) ** 2 + hidden_m**2)
