"""Fits the body model to each view's 2D points as they arrive: an extended Kalman filter with a robust loss.

The body network's error on the head and shoulders is mostly an offset that is fixed in each view. Those
offsets are estimated with the body, so nothing jumps when a view is gained or lost.
"""

import math
from typing import NamedTuple

import numpy as np

from aratlive.models.arrays import Floats
from aratlive.models.compiling import Buffer1, Buffer2, Buffer3, compiled, helper
from aratlive.models.small_algebra import (
    Triple,
    cholesky,
    dot,
    minus,
    plus,
    product,
    row,
    solve,
    subtract,
    times,
)
from aratlive.models.state import body_model
from aratlive.models.state.body_model import (
    GIRDLE,
    LOWEST_COSINES,
    PARAMETER_COUNT,
    POINT_COUNT,
    TRAVEL,
    UPPER_ARM,
    Point,
    joint_cosines,
    limb_direction,
    points_m,
)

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
_DRIFTS, _WIDEST_SIGMAS = body_model.by_parameter("drift"), body_model.by_parameter("widest_sigma")
_LEAP_M = 0.1  # shoulders that every view shows this far away have leapt, as no trunk does


class BodyState(NamedTuple):
    mean: Floats  # the model's parameters, then views x offset landmarks x 2
    covariance: Floats

    @staticmethod
    def first(parameters: Floats, views: int, offset_sigma_m: Floats) -> "BodyState":
        sigmas = np.concatenate(
            [body_model.by_parameter("first_sigma"), np.tile(offset_sigma_m.repeat(2), views)]
        )
        return BodyState(np.pad(parameters, (0, len(sigmas) - PARAMETER_COUNT)), np.diag(sigmas**2))


class Looks(NamedTuple):
    """One moment's evidence. Each array begins with the views. A sigma is infinite for what was not seen."""

    rotation: Floats  # x 3 x 3: from the patient's axes to the camera's
    translation_m: Floats  # x 3
    image_points: Floats  # x landmarks x 2, at a depth of one metre
    sigma_m: Floats  # x landmarks
    depth_steps_m: Floats  # x depth pairs
    depth_sigma_m: Floats  # x depth pairs


class BodyFit(NamedTuple):
    state: BodyState
    points_m: Floats  # points x 3
    point_covariance_m2: Floats  # points x 3 x 3
    residuals_m: Floats  # views x landmarks x 2, offsets included; NaN where not seen


class _Rows(NamedTuple):
    """The linearised measurements. Each function that adds some is given their count, and gives it back."""

    misses: Floats
    gradient: Floats
    sigmas: Floats


def step(state: BodyState, looks: Looks, elapsed_s: float, passes: int = 1) -> BodyFit:
    """Further passes linearise again, which a first look needs."""
    mean, covariance, *rest = _step(*state, *looks, elapsed_s, passes)
    return BodyFit(BodyState(mean, covariance), *rest)


@helper
def widened(variance: float, squared_miss: float) -> float:
    """The robust loss: a measurement counts for less, the more sigmas it misses by."""
    return variance * (_DEGREES_OF_FREEDOM + squared_miss) / _DEGREES_OF_FREEDOM


@helper
def _predicted(state: BodyState, elapsed_s: float) -> BodyState:
    """Each parameter is forgotten at its own rate. Only the girdle has a place to go back to."""
    mean, covariance, kept = state.mean.copy(), state.covariance.copy(), np.ones(len(state.mean))
    for i in range(PARAMETER_COUNT):
        kept[i] = math.exp(-0.5 * elapsed_s * (_DRIFTS[i] / _WIDEST_SIGMAS[i]) ** 2)
    for i in range(len(mean)):
        for j in range(len(mean)):
            covariance[i, j] *= kept[i] * kept[j]
    for i in range(PARAMETER_COUNT):
        covariance[i, i] += _WIDEST_SIGMAS[i] ** 2 * (1 - kept[i] ** 2)
    for i in range(GIRDLE, GIRDLE + 3):
        mean[i] *= kept[i]
    return BodyState(mean, covariance)


@helper
def _jacobians(mean: Floats) -> tuple[Floats, Floats]:
    """Of the points (x 3 x parameters), and of the joints' cosines."""
    nudged = mean.copy()
    placed_m, cosines = points_m(nudged), joint_cosines(nudged)
    of_points, of_cosines = np.empty((POINT_COUNT, 3, PARAMETER_COUNT)), np.empty((3, PARAMETER_COUNT))
    for i in range(PARAMETER_COUNT):
        nudged[i] += _STEP
        moved_m, bent = points_m(nudged), joint_cosines(nudged)
        nudged[i] = mean[i]
        for axis in range(3):
            of_cosines[axis, i] = (bent[axis] - cosines[axis]) / _STEP
            for point in range(POINT_COUNT):
                of_points[point, axis, i] = (moved_m[point, axis] - placed_m[point, axis]) / _STEP
    return of_points, of_cosines


@helper
def _misses_m(placed_m: Floats, looks: Looks) -> tuple[Floats, Floats]:
    """How far each landmark lies from its point, across the line of sight, and where that point appears."""
    misses_m, expected = np.full(looks.image_points.shape, np.nan), np.empty(looks.image_points.shape)
    for view, landmark in np.ndindex(looks.sigma_m.shape):
        if math.isfinite(looks.sigma_m[view, landmark]):
            turned_m = product(looks.rotation[view], row(placed_m, LANDMARK_POINTS[landmark]))
            local_m = plus(turned_m, row(looks.translation_m, view))
            depth_m = max(local_m[2], 0.05)
            for axis in range(2):
                at = view, landmark, axis
                expected[at] = local_m[axis] / depth_m
                misses_m[at] = (looks.image_points[at] - expected[at]) * depth_m
    return misses_m, expected


@helper
def _allowing_leaps(covariance: Floats, misses_m: Floats) -> Floats:
    """A track that passes to somebody else must show as a leap, and not as a slow lean."""
    least_m = math.inf
    for view in range(len(misses_m)):
        one_m, other_m = misses_m[view, Point.SHOULDER.value], misses_m[view, Point.OTHER_SHOULDER.value]
        miss_m = math.hypot(one_m[0] + other_m[0], one_m[1] + other_m[1]) / 2
        if miss_m < least_m:
            least_m = miss_m
    allowing = covariance.copy()
    if _LEAP_M < least_m < math.inf:
        for i in range(TRAVEL, TRAVEL + 3):
            allowing[i, i] += least_m**2
    return allowing


@helper
def _add_gradient(gradient: Floats, along: Triple, of_point: Floats) -> None:
    for axis in range(3):
        subtract(gradient[:PARAMETER_COUNT], -along[axis], of_point[axis])


@helper
def _add_image_rows(
    rows: _Rows, count: int, mean: Floats, jacobian: Floats, misses_m: Floats, expected: Floats, looks: Looks
) -> int:
    for view, landmark, axis in np.ndindex(misses_m.shape):
        if math.isfinite(looks.sigma_m[view, landmark]):
            rotation = looks.rotation[view]
            slope = float(expected[view, landmark, axis])
            sideways = minus(row(rotation, axis), times(slope, row(rotation, 2)))
            _add_gradient(rows.gradient[count], sideways, jacobian[LANDMARK_POINTS[landmark]])
            rows.misses[count] = misses_m[view, landmark, axis]
            rows.sigmas[count] = looks.sigma_m[view, landmark]
            if landmark < OFFSET_LANDMARKS:
                offset = PARAMETER_COUNT + 2 * (view * OFFSET_LANDMARKS + landmark) + axis
                rows.gradient[count, offset] = 1
                rows.misses[count] -= mean[offset]
            count += 1
    return count


@helper
def _add_depth_rows(rows: _Rows, count: int, placed_m: Floats, jacobian: Floats, looks: Looks) -> int:
    for view, pair in np.ndindex(looks.depth_sigma_m.shape):
        if math.isfinite(looks.depth_sigma_m[view, pair]):
            near, far, ahead = DEPTH_PAIRS[pair, 0], DEPTH_PAIRS[pair, 1], row(looks.rotation[view], 2)
            _add_gradient(rows.gradient[count], ahead, jacobian[far])
            _add_gradient(rows.gradient[count], times(-1.0, ahead), jacobian[near])
            step_m = dot(ahead, minus(row(placed_m, far), row(placed_m, near)))
            rows.misses[count] = looks.depth_steps_m[view, pair] - step_m
            rows.sigmas[count] = looks.depth_sigma_m[view, pair]
            count += 1
    return count


@helper
def _add_limit_rows(rows: _Rows, count: int, cosines: Triple, jacobian: Floats) -> int:
    for joint in range(3):
        if cosines[joint] < LOWEST_COSINES[joint]:
            subtract(rows.gradient[count, :PARAMETER_COUNT], -1.0, jacobian[joint])
            rows.misses[count] = LOWEST_COSINES[joint] - cosines[joint]
            rows.sigmas[count] = _LIMIT_SIGMA
            count += 1
    return count


@helper
def _updated(prior: BodyState, about: Floats, rows: _Rows, count: int) -> BodyState:
    """`about` is where the rows were linearised. A row is weighed first by how well the prior expected it,
    and then by how well the others explain it."""
    mean, covariance = prior.mean.copy(), prior.covariance
    if count == 0:
        return BodyState(mean, covariance)
    gradient, surprises, noise = rows.gradient[:count], rows.misses[:count], np.empty(count)
    shared = gradient @ covariance
    expected = shared @ gradient.T
    for i in range(count):
        for j in range(len(mean)):
            surprises[i] += gradient[i, j] * (about[j] - mean[j])
        variance = rows.sigmas[i] ** 2
        noise[i] = widened(variance, surprises[i] ** 2 / (variance + expected[i, i]))
    weights = solve(cholesky(expected, noise), surprises)
    for i in range(count):
        unexplained = noise[i] * weights[i]
        noise[i] = widened(rows.sigmas[i] ** 2, (unexplained / rows.sigmas[i]) ** 2)
    upper = cholesky(expected, noise)
    weights = solve(upper, surprises)
    for i in range(count):
        subtract(mean, -weights[i], shared[i])
    # Whitened, `shared` is the square root of what the covariance loses.
    for i in range(count):
        for j in range(i):
            subtract(shared[i], upper[j, i], shared[j])
        for j in range(len(mean)):
            shared[i, j] /= upper[i, i]
    subtract(covariance.reshape(-1), 1.0, (shared.T @ shared).reshape(-1))
    return BodyState(mean, covariance)


@helper
def _point_covariance_m2(jacobian: Floats, covariance: Floats) -> Floats:
    of_parameters = covariance[:PARAMETER_COUNT, :PARAMETER_COUNT].copy()
    flat = jacobian.reshape(3 * POINT_COUNT, PARAMETER_COUNT)
    between_m2 = flat @ of_parameters @ flat.T
    own_m2 = np.empty((POINT_COUNT, 3, 3))
    for point, i, j in np.ndindex(own_m2.shape):
        own_m2[point, i, j] = between_m2[3 * point + i, 3 * point + j]
    return own_m2


@compiled
def _step(
    mean: Buffer1,
    covariance: Buffer2,
    rotation: Buffer3,
    translation_m: Buffer2,
    image_points: Buffer3,
    sigma_m: Buffer2,
    depth_steps_m: Buffer2,
    depth_sigma_m: Buffer2,
    elapsed_s: float,
    passes: int,
) -> tuple[Floats, Floats, Floats, Floats, Floats]:
    looks = Looks(rotation, translation_m, image_points, sigma_m, depth_steps_m, depth_sigma_m)
    prior = _predicted(BodyState(mean, covariance), elapsed_s)
    mean, most_rows = prior.mean, image_points.size + depth_steps_m.size + len(LOWEST_COSINES)
    for _ in range(passes):
        placed_m = points_m(mean)
        of_points, of_cosines = _jacobians(mean)
        misses_m, expected = _misses_m(placed_m, looks)
        rows = _Rows(np.empty(most_rows), np.zeros((most_rows, len(mean))), np.empty(most_rows))
        count = _add_limit_rows(rows, 0, joint_cosines(mean), of_cosines)
        count = _add_image_rows(rows, count, mean, of_points, misses_m, expected, looks)
        count = _add_depth_rows(rows, count, placed_m, of_points, looks)
        allowing = BodyState(prior.mean, _allowing_leaps(prior.covariance, misses_m))
        mean, covariance = _updated(allowing, mean, rows, count)
        for limb in range(3):
            along = limb_direction(mean, limb)
            for axis in range(3):
                mean[UPPER_ARM + 3 * limb + axis] = along[axis]
    placed_m = points_m(mean)
    return (
        mean,
        covariance,
        placed_m,
        _point_covariance_m2(of_points, covariance),
        _misses_m(placed_m, looks)[0],
    )
