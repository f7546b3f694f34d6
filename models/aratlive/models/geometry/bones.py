"""Holds bones at their length, by moving the joints that are known least well."""

from collections.abc import Sequence

import numpy as np

from aratlive.models.arrays import lengths
from aratlive.models.geometry.triangulation import Points

_MEMORY = 90


class Bones:
    """A bone's length is the median of its recent measurements."""

    def __init__(self, bones: Sequence[tuple[int, int]], sigma_m: float) -> None:
        self._starts, self._ends = np.array(bones).T
        self._sigma_m = sigma_m
        self._measured_m, self._measurements = np.empty((len(bones), _MEMORY)), 0

    def hold(self, points: Points) -> Points:
        """One linearised Kalman update. Until every joint has had a depth, the points pass unchanged."""
        position_m, starts, ends = points.position_m, self._starts, self._ends
        spans_m = position_m[ends] - position_m[starts]
        lengths_m = np.maximum(lengths(spans_m), 1e-6)
        if (points.fixed[starts] & points.fixed[ends]).all():
            self._measured_m[:, self._measurements % _MEMORY] = lengths_m
            self._measurements += 1
        if not self._measurements:
            return points
        bones = np.arange(len(starts))
        jacobian = np.zeros((len(bones), *position_m.shape))
        jacobian[bones, ends] = spans_m / lengths_m[:, None]
        jacobian[bones, starts] = -jacobian[bones, ends]
        spread = (points.covariance_m2 @ jacobian[..., None]).reshape(len(bones), -1)
        innovation = jacobian.reshape(len(bones), -1) @ spread.T + self._sigma_m**2 * np.eye(len(bones))
        ranked_m = np.sort(self._measured_m[:, : self._measurements])  # several times quicker than np.median
        middle = ranked_m.shape[1] // 2
        errors_m = (ranked_m[:, middle] + ranked_m[:, -1 - middle]) / 2 - lengths_m
        return Points(
            position_m + (np.linalg.solve(innovation, errors_m) @ spread).reshape(-1, 3), points.covariance_m2
        )
