"""With a leading axis for several bodies."""

import numpy as np

from aratlive.models.arrays import lengths
from aratlive.models.state.body_filter import (
    _DEGREES_OF_FREEDOM,
    _DRIFTS,
    _LEAP_M,
    _LIMIT_SIGMA,
    _STEP,
    _WIDEST_SIGMAS,
    DEPTH_PAIRS,
    LANDMARK_POINTS,
    OFFSET_LANDMARKS,
    BodyFit,
    BodyState,
)
from aratlive.models.state.body_model import AT, LIMBS, LOWEST_COSINES, PARAMETER_COUNT, Point
from tests.plain import body_model

_NUDGES = np.vstack([np.zeros(PARAMETER_COUNT), _STEP * np.eye(PARAMETER_COUNT)])


def step(state, looks, elapsed_s, passes=1):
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


def _joined(parts):
    return np.concatenate(parts, axis=1)


def _with_jacobian(nudged):
    """Takes a function's values at each of `_NUDGES`. The parameters go to the Jacobian's last axis."""
    return nudged[:, 0], np.moveaxis((nudged[:, 1:] - nudged[:, :1]) / _STEP, 1, -1)


def _predicted(state, elapsed_s):
    """Each parameter is forgotten at its own rate. Only the girdle has a place to go back to."""
    kept = np.ones_like(state.mean)
    kept[:, :PARAMETER_COUNT] = np.exp(-0.5 * elapsed_s[:, None] * (_DRIFTS / _WIDEST_SIGMAS) ** 2)
    covariance = state.covariance * kept[:, :, None] * kept[:, None, :]
    own = np.arange(PARAMETER_COUNT)
    covariance[:, own, own] += _WIDEST_SIGMAS**2 * (1 - kept[:, :PARAMETER_COUNT] ** 2)
    mean = state.mean.copy()
    mean[:, AT["girdle_m"]] *= kept[:, AT["girdle_m"]]
    return BodyState(mean, covariance)


def _misses_m(points_m, looks):
    """How far each landmark lies from its point, across the line of sight, and where that point appears."""
    local_m = (
        points_m[:, None, LANDMARK_POINTS] @ looks.rotation.swapaxes(-1, -2) + looks.translation_m[:, :, None]
    )
    depth_m = np.maximum(local_m[..., 2:], 0.05)
    expected = local_m[..., :2] / depth_m
    return (looks.image_points - expected) * depth_m, expected


def _allowing_leaps(prior, looks, points_m):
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


def _image_rows(mean, points_m, jacobian, looks):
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


def _depth_rows(mean, points_m, jacobian, looks):
    views, pairs = np.nonzero(np.isfinite(looks.depth_sigma_m).any(axis=0))
    near, far = DEPTH_PAIRS[pairs].T
    ahead = looks.rotation[:, views, 2]
    misses_m = looks.depth_steps_m[:, views, pairs] - (ahead * (points_m[:, far] - points_m[:, near])).sum(
        axis=-1
    )
    gradient = np.zeros((*misses_m.shape, mean.shape[1]))
    gradient[..., :PARAMETER_COUNT] = (ahead[..., None] * (jacobian[:, far] - jacobian[:, near])).sum(axis=-2)
    return misses_m, gradient, looks.depth_sigma_m[:, views, pairs]


def _limit_rows(mean, cosines, jacobian):
    gradient = np.zeros((*cosines.shape, mean.shape[1]))
    gradient[..., :PARAMETER_COUNT] = jacobian
    return LOWEST_COSINES - cosines, gradient, np.where(cosines < LOWEST_COSINES, _LIMIT_SIGMA, np.inf)


def widened(variances, squared_misses):
    """The robust loss: a measurement counts for less, the more sigmas it misses by."""
    return variances * (_DEGREES_OF_FREEDOM + squared_misses) / _DEGREES_OF_FREEDOM


def _updated(prior, about, misses, gradient, sigmas):
    """`about` is where the rows were linearised. A row is weighed first by how well the prior expected it,
    and then by how well the others explain it."""
    is_used = np.isfinite(sigmas)
    gradient = gradient * is_used[..., None]
    variances = np.where(is_used, sigmas, 1.0) ** 2
    surprises = np.where(is_used, misses, 0.0) + (gradient @ (about - prior.mean)[..., None])[..., 0]
    shared = gradient @ prior.covariance
    expected = shared @ gradient.swapaxes(1, 2)

    def with_noise(squared_misses):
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
