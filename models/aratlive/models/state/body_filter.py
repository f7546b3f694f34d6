"""Fits the body model to each view's 2D points as they arrive: an extended Kalman filter with a robust loss.

Every array's first axis is the slot, one for each room. No slot's result depends on another's.

The body network's error on the head and shoulders is mostly an offset that is fixed in each view. Those
offsets are estimated with the body, so nothing jumps when a view is gained or lost.
"""

from dataclasses import dataclass

import numpy as np

from aratlive.models.arrays import Floats, lengths
from aratlive.models.state import body_model
from aratlive.models.state.body_model import AT, LIMBS, LOWEST_COSINES, PARAMETER_COUNT, Point

# The point of the model that each landmark shows. The last two are the hand network's.
LANDMARK_POINTS = np.array([*Point, Point.WRIST, Point.KNUCKLES])
OFFSET_LANDMARKS = int(Point.ELBOW)  # the first so many have an offset in each view
# The body network also guesses how much further from the camera the second of each pair is.
DEPTH_PAIRS = np.array(
    [
        (Point.OTHER_SHOULDER, Point.SHOULDER),
        (Point.SHOULDER, Point.ELBOW),
        (Point.ELBOW, Point.WRIST),
        (Point.WRIST, Point.KNUCKLES),
        (Point.OTHER_SHOULDER, Point.OTHER_HAND),
    ]
)
_DEGREES_OF_FREEDOM = 4.0  # of the Student's t that weighs each miss
_LIMIT_SIGMA = 0.03
_STEP = 1e-6
_NUDGES = np.vstack([np.zeros(PARAMETER_COUNT), _STEP * np.eye(PARAMETER_COUNT)])
_DRIFTS, _WIDEST_SIGMAS = body_model.by_parameter("drift"), body_model.by_parameter("widest_sigma")
_LEAP_M = 0.1  # shoulders that every view shows this far away have leapt, as no trunk does


@dataclass
class BodyState:
    mean: Floats  # slots x (the model's parameters, then views x offset landmarks x 2)
    covariance: Floats

    @staticmethod
    def first(parameters: Floats, views: int, offset_sigma_m: Floats) -> "BodyState":
        sigmas = np.concatenate(
            [body_model.by_parameter("first_sigma"), np.tile(offset_sigma_m.repeat(2), views)]
        )
        mean = np.pad(parameters, [(0, 0), (0, len(sigmas) - PARAMETER_COUNT)])
        return BodyState(mean, np.tile(np.diag(sigmas**2), (len(mean), 1, 1)))


@dataclass(frozen=True)
class Looks:
    """One moment's evidence. Each array begins slots x views. A sigma is infinite for what was not seen."""

    rotation: Floats  # x 3 x 3: from the patient's axes to the camera's
    translation_m: Floats  # x 3
    image_points: Floats  # x landmarks x 2, at a depth of one metre
    sigma_m: Floats  # x landmarks
    depth_steps_m: Floats  # x depth pairs
    depth_sigma_m: Floats  # x depth pairs


@dataclass(frozen=True)
class BodyFit:
    state: BodyState
    points_m: Floats  # slots x points x 3
    point_covariance_m2: Floats  # slots x points x 3 x 3
    residuals_m: Floats  # slots x views x landmarks x 2, offsets included; NaN where not seen


def step(state: BodyState, looks: Looks, elapsed_s: Floats, passes: int = 1) -> BodyFit:
    """Further passes linearise again, which a first look needs."""
    prior = _predicted(state, elapsed_s)
    mean = prior.mean
    for _ in range(passes):
        nudged = mean[:, None, :PARAMETER_COUNT] + _NUDGES
        points_m, jacobian = _with_jacobian(body_model.points_m(nudged))
        rows = [
            _image_rows(mean, points_m, jacobian, looks),
            _depth_rows(mean, points_m, jacobian, looks),
            _limit_rows(mean, *_with_jacobian(body_model.joint_cosines(nudged))),
        ]
        state = _updated(
            _allowing_leaps(prior, looks, points_m), mean, *map(_joined, zip(*rows, strict=True))
        )
        mean = state.mean
        mean[:, LIMBS] = body_model.limb_directions(mean).reshape(len(mean), -1)
    points_m = body_model.points_m(mean[:, :PARAMETER_COUNT])
    spread = jacobian @ state.covariance[:, None, :PARAMETER_COUNT, :PARAMETER_COUNT]
    residuals_m = np.where(np.isfinite(looks.sigma_m)[..., None], _misses_m(points_m, looks)[0], np.nan)
    return BodyFit(state, points_m, spread @ jacobian.swapaxes(-1, -2), residuals_m)


Rows = tuple[Floats, Floats, Floats]  # slots x measurements: the miss, its gradient, and its sigma


def _joined(parts: tuple[Floats, ...]) -> Floats:
    return np.concatenate(parts, axis=1)


def _with_jacobian(nudged: Floats) -> tuple[Floats, Floats]:
    """Takes a function's values at each of `_NUDGES`. The parameters go to the Jacobian's last axis."""
    return nudged[:, 0], np.moveaxis((nudged[:, 1:] - nudged[:, :1]) / _STEP, 1, -1)


def _predicted(state: BodyState, elapsed_s: Floats) -> BodyState:
    """Each parameter is forgotten at its own rate. Only the girdle has a place to go back to."""
    kept = np.ones_like(state.mean)
    kept[:, :PARAMETER_COUNT] = np.exp(-0.5 * elapsed_s[:, None] * (_DRIFTS / _WIDEST_SIGMAS) ** 2)
    covariance = state.covariance * kept[:, :, None] * kept[:, None, :]
    own = np.arange(PARAMETER_COUNT)
    covariance[:, own, own] += _WIDEST_SIGMAS**2 * (1 - kept[:, :PARAMETER_COUNT] ** 2)
    mean = state.mean.copy()
    mean[:, AT["girdle_m"]] *= kept[:, AT["girdle_m"]]
    return BodyState(mean, covariance)


def _misses_m(points_m: Floats, looks: Looks) -> tuple[Floats, Floats]:
    """How far each landmark lies from its point, across the line of sight, and where that point appears."""
    local_m = (
        points_m[:, None, LANDMARK_POINTS] @ looks.rotation.swapaxes(-1, -2) + looks.translation_m[:, :, None]
    )
    depth_m = np.maximum(local_m[..., 2:], 0.05)
    expected = local_m[..., :2] / depth_m
    return (looks.image_points - expected) * depth_m, expected


def _allowing_leaps(prior: BodyState, looks: Looks, points_m: Floats) -> BodyState:
    """A track that passes to somebody else must show as a leap, and not as a slow lean."""
    shoulders = [Point.SHOULDER, Point.OTHER_SHOULDER]
    is_seen = np.isfinite(looks.sigma_m[..., shoulders]).all(axis=-1)
    if not is_seen.any():
        return prior
    misses_m = lengths(_misses_m(points_m, looks)[0][:, :, shoulders].mean(axis=2))
    least_m = np.where(is_seen, misses_m, np.inf).min(axis=1)
    leap_m = np.where(np.isfinite(least_m) & (least_m > _LEAP_M), least_m, 0.0)
    covariance = prior.covariance.copy()
    covariance[:, AT["travel_m"], AT["travel_m"]] += leap_m[:, None, None] ** 2 * np.eye(3)
    return BodyState(prior.mean, covariance)


def _image_rows(mean: Floats, points_m: Floats, jacobian: Floats, looks: Looks) -> Rows:
    """Only for the landmarks that some slot has, since most frames bring the hand's alone."""
    views, landmarks = np.nonzero(np.isfinite(looks.sigma_m).any(axis=0))
    misses_m, expected = (values[:, views, landmarks] for values in _misses_m(points_m, looks))
    rotation = looks.rotation[:, views]
    across = rotation[..., :2, :] - expected[..., None] * rotation[..., 2:, :]
    gradient = np.zeros((*misses_m.shape, mean.shape[1]))
    gradient[..., :PARAMETER_COUNT] = across @ jacobian[:, LANDMARK_POINTS[landmarks]]
    rows = np.flatnonzero(landmarks < OFFSET_LANDMARKS)[:, None]
    offsets = PARAMETER_COUNT + 2 * (views[rows] * OFFSET_LANDMARKS + landmarks[rows]) + np.arange(2)
    gradient[:, rows, np.arange(2), offsets] = 1
    misses_m[:, rows[:, 0]] -= mean[:, offsets]
    return (
        misses_m.reshape(len(mean), -1),
        gradient.reshape(len(mean), -1, mean.shape[1]),
        looks.sigma_m[:, views, landmarks].repeat(2, axis=1),
    )


def _depth_rows(mean: Floats, points_m: Floats, jacobian: Floats, looks: Looks) -> Rows:
    views, pairs = np.nonzero(np.isfinite(looks.depth_sigma_m).any(axis=0))
    near, far = DEPTH_PAIRS[pairs].T
    ahead = looks.rotation[:, views, 2]
    misses_m = looks.depth_steps_m[:, views, pairs] - (ahead * (points_m[:, far] - points_m[:, near])).sum(
        axis=-1
    )
    gradient = np.zeros((*misses_m.shape, mean.shape[1]))
    gradient[..., :PARAMETER_COUNT] = (ahead[..., None] * (jacobian[:, far] - jacobian[:, near])).sum(axis=-2)
    return misses_m, gradient, looks.depth_sigma_m[:, views, pairs]


def _limit_rows(mean: Floats, cosines: Floats, jacobian: Floats) -> Rows:
    gradient = np.zeros((*cosines.shape, mean.shape[1]))
    gradient[..., :PARAMETER_COUNT] = jacobian
    return LOWEST_COSINES - cosines, gradient, np.where(cosines < LOWEST_COSINES, _LIMIT_SIGMA, np.inf)


def widened(variances: Floats, squared_misses: Floats) -> Floats:
    """The robust loss: a measurement counts for less, the more sigmas it misses by."""
    return variances * (_DEGREES_OF_FREEDOM + squared_misses) / _DEGREES_OF_FREEDOM


def _updated(prior: BodyState, about: Floats, misses: Floats, gradient: Floats, sigmas: Floats) -> BodyState:
    """`about` is where the rows were linearised. A row is weighed first by how well the prior expected it,
    and then by how well the others explain it."""
    is_used = np.isfinite(sigmas)
    gradient = gradient * is_used[..., None]
    variances = np.where(is_used, sigmas, 1.0) ** 2
    surprises = np.where(is_used, misses, 0.0) + (gradient @ (about - prior.mean)[..., None])[..., 0]
    shared = gradient @ prior.covariance
    expected = shared @ gradient.swapaxes(1, 2)

    def with_noise(squared_misses: Floats) -> Floats:
        return np.asarray(
            expected + widened(variances, squared_misses)[..., None] * np.eye(variances.shape[1])
        )

    total = with_noise(surprises**2 / (variances + np.diagonal(expected, axis1=1, axis2=2)))
    unexplained = surprises - (expected @ np.linalg.solve(total, surprises[..., None]))[..., 0]
    gain = np.linalg.inv(with_noise(unexplained**2 / variances)) @ shared
    covariance = prior.covariance - shared.swapaxes(1, 2) @ gain
    return BodyState(
        prior.mean + (surprises[:, None] @ gain)[:, 0], (covariance + covariance.swapaxes(1, 2)) / 2
    )
