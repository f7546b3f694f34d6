"""Holds bones at their length, by moving the joints that are known least well."""

from collections.abc import Sequence

import numpy as np

from aratlive.models.arrays import Floats
from aratlive.models.compiling import Buffer2, Doubles2, Doubles3, Indices2, compiled
from aratlive.models.geometry.triangulation import Points
from aratlive.models.small_algebra import (
    cholesky,
    direction,
    minus,
    norm,
    product,
    row,
    solve,
    subtract,
    times,
)

_MEMORY = 90


class Bones:
    """A bone's length is the median of its recent measurements."""

    def __init__(self, bones: Sequence[tuple[int, int]], sigma_m: float) -> None:
        self._joints, self._sigma_m = np.array(bones), sigma_m
        self._measured_m = np.empty((len(bones), _MEMORY))  # in the order of their coming
        self._ranked_m = np.empty((len(bones), _MEMORY))
        self._measurements = 0

    def hold(self, points: Points) -> Points:
        """One linearised Kalman update. Until every joint has had a depth, the points pass unchanged."""
        if points.fixed.all():
            _measure(points.position_m, self._joints, self._measured_m, self._ranked_m, self._measurements)
            self._measurements += 1
        if not self._measurements:
            return points
        ranked_m = self._ranked_m[:, : self._measurements]
        held_m = _held(points.position_m, points.covariance_m2, self._joints, ranked_m, self._sigma_m)
        return Points(held_m, points.covariance_m2)


@compiled
def _measure(
    position_m: Doubles2, joints: Indices2, measured_m: Buffer2, ranked_m: Buffer2, count: int
) -> None:
    """The newest length takes the oldest's place in the ranking, and is moved to its own from there."""
    for bone in range(len(joints)):
        length_m = norm(minus(row(position_m, joints[bone, 1]), row(position_m, joints[bone, 0])))
        ranking_m, last = ranked_m[bone], min(count, _MEMORY - 1)
        place = last
        while count >= _MEMORY and place > 0 and ranking_m[place] != measured_m[bone, count % _MEMORY]:
            place -= 1
        while place < last and ranking_m[place + 1] < length_m:
            ranking_m[place] = ranking_m[place + 1]
            place += 1
        while place > 0 and ranking_m[place - 1] > length_m:
            ranking_m[place] = ranking_m[place - 1]
            place -= 1
        ranking_m[place] = measured_m[bone, count % _MEMORY] = length_m


@compiled
def _held(
    position_m: Doubles2, covariance_m2: Doubles3, joints: Indices2, ranked_m: Doubles2, sigma_m: float
) -> Floats:
    count, middle = len(joints), ranked_m.shape[1] // 2
    gradient, spread = np.zeros((count, position_m.size)), np.zeros((count, position_m.size))
    errors_m = np.empty(count)
    for bone in range(count):
        span_m = minus(row(position_m, joints[bone, 1]), row(position_m, joints[bone, 0]))
        errors_m[bone] = (ranked_m[bone, middle] + ranked_m[bone, -1 - middle]) / 2 - norm(span_m)
        for end in range(2):
            joint, along = joints[bone, end], times(2.0 * end - 1, direction(span_m))
            moved = product(covariance_m2[joint], along)
            for axis in range(3):
                gradient[bone, 3 * joint + axis] = along[axis]
                spread[bone, 3 * joint + axis] = moved[axis]
    weights = solve(cholesky(gradient @ spread.T, np.full(count, sigma_m**2)), errors_m)
    held_m = position_m.copy()
    for bone in range(count):
        subtract(held_m.reshape(-1), -weights[bone], spread[bone])
    return held_m
