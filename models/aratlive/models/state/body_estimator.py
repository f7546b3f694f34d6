"""One trial's slot in the body filter: turns each view's landmarks into its evidence, and keeps its state."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from aratlive.models.arrays import Floats, length, lengths, unit
from aratlive.models.perception import landmarks
from aratlive.models.perception.landmarks import BODY_POINTS, Body
from aratlive.models.perception.pose import Pose
from aratlive.models.perception.pose_triangulator import body_doubt
from aratlive.models.perception.trial_setup import TrialSetup
from aratlive.models.state import body_filter, body_model
from aratlive.models.state.body_filter import DEPTH_PAIRS, LANDMARK_POINTS, BodyState, Looks
from aratlive.models.state.body_model import AT, LIMBS, Point
from aratlive.models.state.detector_errors import DetectorErrors

KNUCKLES = [5, 17]  # of the index and little fingers, among the hand's points
_FIRST_PASSES = 5
_BEFORE_FACE_M, _COVERED_FACE_DOUBT = 0.25, 3.0  # an arm this near the face pulls its landmarks about
_INDEPENDENT_S = 0.1  # looks that are closer together than this share their errors
# A moved camera is steadied by the background, which shifts less than the patient does if the camera
# travelled as well as turned. This much of the correction is taken as doubt.
_PARALLAX_SHARE = 0.3


def landmark_mixes(setup: TrialSetup) -> Floats:
    """Each of the model's points as a mean of the body network's: points x 33."""
    arm, other = setup.arm, setup.other_arm
    ear, other_ear = landmarks.EARS[:: 1 if arm.shoulder < other.shoulder else -1]
    sources = {
        Point.NOSE: [landmarks.NOSE],
        Point.EYES: landmarks.EYES,
        Point.MOUTH: landmarks.MOUTH_CORNERS,
        Point.EAR: [ear],
        Point.OTHER_EAR: [other_ear],
        Point.SHOULDER: [arm.shoulder],
        Point.OTHER_SHOULDER: [other.shoulder],
        Point.ELBOW: [arm.elbow],
        Point.WRIST: [arm.wrist],
        Point.KNUCKLES: [arm.little_finger, arm.index_finger],
        Point.OTHER_HAND: [other.wrist, other.index_finger],
    }
    return np.array([np.eye(BODY_POINTS)[sources[point]].mean(axis=0) for point in Point])


def _second_least_misses_m(residuals_m: Floats) -> Floats:
    """By point. Two views that agree are enough, and a point that only one shows has no miss."""
    by_landmark_m = lengths(residuals_m)
    by_point_m = by_landmark_m[:, : len(Point)].copy()
    of_hand = LANDMARK_POINTS[len(Point) :]
    by_point_m[:, of_hand] = np.fmin(by_point_m[:, of_hand], by_landmark_m[:, len(Point) :])
    ordered_m = np.sort(by_point_m, axis=0)
    return np.nan_to_num(ordered_m[1]) if len(ordered_m) > 1 else np.zeros(len(Point))


@dataclass(frozen=True)
class BodyEstimate:
    """In the patient's axes, from where the shoulders' midpoint was first seen."""

    points_m: Floats  # by `Point`
    covariance_m2: Floats
    head_rotation: Floats
    start_m: Floats  # of the shoulders' midpoint, as it is now thought to have been
    travel_covariance_m2: Floats
    parallax_m: float  # what a moved camera may add to the travel, in the view that moved least
    miss_m: Floats  # how far from each point the second best view puts it
    # The filter trusts whatever it settles on. Its error grows with the miss, over the network's usual one.
    misfit: Floats

    @property
    def sigma_m(self) -> Floats:
        return np.asarray(np.sqrt(np.trace(self.covariance_m2, axis1=1, axis2=2)))


class BodyEstimator:
    """`first` must have a body. It sets the axes and their origin."""

    def __init__(self, setup: TrialSetup, errors: DetectorErrors, time_s: float, first: Pose) -> None:
        self._setup, self._mixes = setup, landmark_mixes(setup)
        self._sigma_m, self._depth_sigma_m = np.array(errors.sigma_m), np.array(errors.depth_sigma_m)
        self.origin_m: Floats = first.body.position_m[landmarks.SHOULDERS].mean(axis=0)
        self._rows = first.axes.rows
        self._rotation = np.array([camera.rotation @ self._rows.T for camera in setup.cameras])
        self._translation_m = np.array([camera.to_camera(self.origin_m) for camera in setup.cameras])
        self._state = BodyState.first(
            self._first_guess(first)[None], len(setup.cameras), np.array(errors.offset_sigma_m)
        )
        self._time_s, self._body_s, self._passes = time_s, -np.inf, _FIRST_PASSES
        # A lone view's hand is compared with the face in that same picture, and not with an average face.
        self._face_shift_m: Floats = np.zeros((len(Point), 3))
        self._parallax_m = 0.0
        self._miss_m: Floats = np.zeros(len(Point))
        offset_sigma_m = np.pad(errors.offset_sigma_m, (0, len(Point) - len(errors.offset_sigma_m)))
        self._usual_miss_m = np.hypot(self._sigma_m[: len(Point)], offset_sigma_m)
        self._usual_miss_m[: Point.SHOULDER] = np.inf  # a view often misses a face that the others place well
        # By view: the time of each look at the body, and what the model left of each landmark.
        self.residuals_m: defaultdict[int, list[tuple[float, Floats]]] = defaultdict(list)

    def to_patient(self, world_m: Floats) -> Floats:
        return (world_m - self.origin_m) @ self._rows.T

    def to_world(self, own_m: Floats) -> Floats:
        return own_m @ self._rows + self.origin_m

    def step(self, time_s: float, pose: Pose) -> BodyEstimate:
        fit = body_filter.step(
            self._state, self._looks(time_s, pose), np.array([time_s - self._time_s]), self._passes
        )
        self._state, self._time_s, self._passes = fit.state, time_s, 1
        for view in pose.bodies if pose.body_is_new else ():
            self.residuals_m[view].append((time_s, fit.residuals_m[0, view]))
        if pose.body_is_new:
            self._miss_m = _second_least_misses_m(fit.residuals_m[0])
            self._face_shift_m = np.zeros((len(Point), 3))
            if len(pose.bodies) == 1:
                (view,) = pose.bodies
                face_misses_m = fit.residuals_m[0, view, : Point.SHOULDER]
                self._face_shift_m[: Point.SHOULDER] = face_misses_m @ self._rotation[view, :2]
        mean, travel = fit.state.mean[0], AT["travel_m"]
        return BodyEstimate(
            fit.points_m[0] + self._face_shift_m,
            fit.point_covariance_m2[0],
            body_model.head_rotation(mean),
            mean[AT["start_m"]],
            fit.state.covariance[0, travel, travel],
            self._parallax_m,
            self._miss_m,
            np.maximum(self._miss_m / self._usual_miss_m, 1.0),
        )

    def _first_guess(self, pose: Pose) -> Floats:
        """Where two views do not fix the arm, the body network guesses which way each bone points."""
        points_m = self._mixes @ pose.body.position_m
        if not pose.body.fixed[list(self._setup.arm[:3])].all():
            view, body = min(pose.bodies.items(), key=lambda entry: entry[1].seen_from_above)
            points_m = self._mixes @ body.shape_m @ self._setup.cameras[view].rotation
        chain_m = points_m[[Point.SHOULDER, Point.ELBOW, Point.WRIST, Point.KNUCKLES]] @ self._rows.T
        parameters = body_model.by_parameter("usual")
        directions = unit(np.diff(chain_m, axis=0))
        usual = body_model.limb_directions(parameters)
        parameters[LIMBS] = np.where(lengths(directions)[:, None] > 0.5, directions, usual).ravel()
        return parameters

    def _looks(self, time_s: float, pose: Pose) -> Looks:
        cameras = self._setup.cameras
        image_points = np.zeros((len(cameras), len(LANDMARK_POINTS), 2))
        sigma_m = np.full(image_points.shape[:2], np.inf)
        steps_m = np.zeros((len(cameras), len(DEPTH_PAIRS)))
        depth_sigma_m = np.full(steps_m.shape, np.inf)
        of_body, of_hand = slice(len(Point)), slice(len(Point), None)
        if pose.body_is_new:
            repetition = max(_INDEPENDENT_S / max(time_s - self._body_s, 0.01), 1) ** 0.5
            self._body_s = time_s
            self._parallax_m = min(self._view_parallax_m(view, body) for view, body in pose.bodies.items())
            for view, body in pose.bodies.items():
                doubt = repetition * (self._mixes @ body_doubt(body))
                points_px = self._mixes @ body.points_px
                if length(points_px[Point.WRIST] - points_px[Point.NOSE]) < _BEFORE_FACE_M * body.px_per_m:
                    doubt[: Point.SHOULDER] *= _COVERED_FACE_DOUBT
                image_points[view, of_body] = cameras[view].normalise(points_px)[:, :2]
                sigma_m[view, of_body] = np.hypot(
                    doubt * self._sigma_m[of_body], self._view_parallax_m(view, body)
                )
                depths_m = self._mixes @ body.shape_m[:, 2]
                steps_m[view] = depths_m[DEPTH_PAIRS[:, 1]] - depths_m[DEPTH_PAIRS[:, 0]]
                if len(pose.bodies) == 1:  # a second view says far more
                    depth_sigma_m[view] = doubt[DEPTH_PAIRS].max(axis=1) * self._depth_sigma_m
        for view, hand in pose.hands.items():
            points_px = np.array([hand.points_px[landmarks.WRIST], hand.points_px[KNUCKLES].mean(axis=0)])
            image_points[view, of_hand] = cameras[view].normalise(points_px)[:, :2]
            sigma_m[view, of_hand] = self._sigma_m[of_hand]
        arrays = self._rotation, self._translation_m, image_points, sigma_m, steps_m, depth_sigma_m
        return Looks(*(array[None] for array in arrays))

    def _view_parallax_m(self, view: int, body: Body) -> float:
        depth_m = self._translation_m[view, 2]
        return float(_PARALLAX_SHARE * body.camera_shift_px / self._setup.cameras[view].focal_px * depth_m)
