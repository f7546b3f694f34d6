"""One trial's body filter: turns each view's landmarks into its evidence, and keeps its state."""

import math
from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from aratlive.models.arrays import Floats, length, lengths, mean_of, unit
from aratlive.models.compiling import Buffer3, compiled
from aratlive.models.geometry.triangulation import total_sigma_m
from aratlive.models.perception import landmarks
from aratlive.models.perception.landmarks import BODY_POINTS, HAND_POINTS, Body
from aratlive.models.perception.pose import Pose
from aratlive.models.perception.trial_setup import TrialSetup
from aratlive.models.state import body_filter, body_model
from aratlive.models.state.body_filter import DEPTH_PAIRS, LANDMARK_POINTS, BodyState, Looks
from aratlive.models.state.body_model import AT, LIMBS, POINT_COUNT, Point
from aratlive.models.state.detector_errors import DetectorErrors

KNUCKLES = [5, 17]  # of the index and little fingers, among the hand's points
_HAND_MIXES = np.array([mean_of([landmarks.WRIST], HAND_POINTS), mean_of(KNUCKLES, HAND_POINTS)])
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


@compiled
def _second_least_misses_m(residuals_m: Buffer3) -> Floats:
    """By point. Two views that agree are enough, and a point that only one shows has no miss."""
    misses_m = np.zeros(POINT_COUNT)
    for point in range(POINT_COUNT):
        least_m = second_m = math.inf
        for of_view_m in residuals_m:
            miss_m = math.inf
            for landmark in range(len(LANDMARK_POINTS)):
                own_m = math.hypot(of_view_m[landmark, 0], of_view_m[landmark, 1])
                if LANDMARK_POINTS[landmark] == point and own_m < miss_m:
                    miss_m = own_m
            least_m, second_m = min(least_m, miss_m), min(second_m, max(least_m, miss_m))
        if second_m < math.inf:
            misses_m[point] = second_m
    return misses_m


@dataclass(frozen=True)
class BodyEstimate:
    """In the patient's axes, from where the shoulders' midpoint was first seen."""

    points_m: Floats  # by `Point`
    covariance_m2: Floats
    sigma_m: Floats  # over each point's three axes
    head_rotation: Floats
    start_m: Floats  # of the shoulders' midpoint, as it is now thought to have been
    travel_covariance_m2: Floats
    parallax_m: float  # what a moved camera may add to the travel, in the view that moved least
    miss_m: Floats  # how far from each point the second best view puts it
    # The filter trusts whatever it settles on. Its error grows with the miss, over the network's usual one.
    misfit: Floats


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
            self._first_guess(first), len(setup.cameras), np.array(errors.offset_sigma_m)
        )
        by_landmark = len(setup.cameras), len(LANDMARK_POINTS)
        by_pair = len(setup.cameras), len(DEPTH_PAIRS)
        self._unseen = (
            np.zeros((*by_landmark, 2)),
            np.full(by_landmark, np.inf),
            np.zeros(by_pair),
            np.full(by_pair, np.inf),
        )
        self._time_s, self._body_s, self._passes = time_s, -np.inf, _FIRST_PASSES
        # A lone view's hand is compared with the face in that same picture, and not with an average face.
        self._face_shift_m: Floats = np.zeros((len(Point), 3))
        self._parallax_m = 0.0
        self._miss_m: Floats = np.zeros(len(Point))
        self._misfit: Floats = np.ones(len(Point))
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
        fit = body_filter.step(self._state, self._looks(time_s, pose), time_s - self._time_s, self._passes)
        self._state, self._time_s, self._passes = fit.state, time_s, 1
        if pose.body_is_new:
            self._note_misses(time_s, list(pose.bodies), fit.residuals_m)
        mean, travel = fit.state.mean, AT["travel_m"]
        return BodyEstimate(
            fit.points_m + self._face_shift_m,
            fit.point_covariance_m2,
            total_sigma_m(fit.point_covariance_m2),
            body_model.head_rotation(mean),
            mean[AT["start_m"]],
            fit.state.covariance[travel, travel],
            self._parallax_m,
            self._miss_m,
            self._misfit,
        )

    def _note_misses(self, time_s: float, views: list[int], residuals_m: Floats) -> None:
        for view in views:
            self.residuals_m[view].append((time_s, residuals_m[view]))
        self._miss_m = _second_least_misses_m(residuals_m)
        self._misfit = np.maximum(self._miss_m / self._usual_miss_m, 1.0)
        self._face_shift_m = np.zeros((POINT_COUNT, 3))
        if len(views) == 1:
            face_misses_m = residuals_m[views[0], : Point.SHOULDER]
            self._face_shift_m[: Point.SHOULDER] = face_misses_m @ self._rotation[views[0], :2]

    def _first_guess(self, pose: Pose) -> Floats:
        """Where two views do not fix the arm, the body network guesses which way each bone points."""
        points_m = self._mixes @ pose.body.position_m
        if not pose.body.fixed[list(self._setup.arm[:3])].all():
            view, body = min(pose.bodies.items(), key=lambda entry: entry[1].seen_from_above)
            points_m = self._mixes @ body.shape_m @ self._setup.cameras[view].rotation
        chain_m = points_m[[Point.SHOULDER, Point.ELBOW, Point.WRIST, Point.KNUCKLES]] @ self._rows.T
        parameters = body_model.by_parameter("usual")
        directions = unit(np.diff(chain_m, axis=0))
        usual = unit(parameters[LIMBS].reshape(3, 3))
        parameters[LIMBS] = np.where(lengths(directions)[:, None] > 0.5, directions, usual).ravel()
        return parameters

    def _looks(self, time_s: float, pose: Pose) -> Looks:
        cameras = self._setup.cameras
        looks = Looks(self._rotation, self._translation_m, *(values.copy() for values in self._unseen))
        if pose.body_is_new:
            repetition = max(_INDEPENDENT_S / max(time_s - self._body_s, 0.01), 1) ** 0.5
            self._body_s = time_s
            self._parallax_m = min(self._view_parallax_m(view, body) for view, body in pose.bodies.items())
            for view, body in pose.bodies.items():
                self._add_body(looks, view, body, repetition, is_alone=len(pose.bodies) == 1)
        for view, hand in pose.hands.items():
            looks.image_points[view, POINT_COUNT:] = cameras[view].ideal_points(_HAND_MIXES @ hand.points_px)
            looks.sigma_m[view, POINT_COUNT:] = self._sigma_m[POINT_COUNT:]
        return looks

    def _add_body(self, looks: Looks, view: int, body: Body, repetition: float, is_alone: bool) -> None:
        doubt = repetition * (self._mixes @ body.doubt)
        points_px = self._mixes @ body.points_px
        if length(points_px[Point.WRIST] - points_px[Point.NOSE]) < _BEFORE_FACE_M * body.px_per_m:
            doubt[: Point.SHOULDER] *= _COVERED_FACE_DOUBT
        looks.image_points[view, :POINT_COUNT] = self._setup.cameras[view].ideal_points(points_px)
        looks.sigma_m[view, :POINT_COUNT] = np.hypot(
            doubt * self._sigma_m[:POINT_COUNT], self._view_parallax_m(view, body)
        )
        if is_alone:  # a second view says far more
            depths_m = self._mixes @ body.shape_m[:, 2]
            looks.depth_steps_m[view] = depths_m[DEPTH_PAIRS[:, 1]] - depths_m[DEPTH_PAIRS[:, 0]]
            looks.depth_sigma_m[view] = doubt[DEPTH_PAIRS].max(axis=1) * self._depth_sigma_m

    def _view_parallax_m(self, view: int, body: Body) -> float:
        depth_m = self._translation_m[view, 2]
        return float(_PARALLAX_SHARE * body.camera_shift_px / self._setup.cameras[view].focal_px * depth_m)
