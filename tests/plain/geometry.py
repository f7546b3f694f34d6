import numpy as np

from aratlive.models.arrays import lengths
from aratlive.models.geometry.bones import _MEMORY
from aratlive.models.geometry.triangulation import _IDENTITY, _OUTLIER_SIGMAS, _REWEIGHTINGS, Points


def nearest_points(origins_m, rays, given, anchors_m, anchor_weights):
    """Weighted least squares. With three views or more, one that disagrees with the rest loses its weight."""
    across = _IDENTITY - rays[..., :, None] * rays[..., None, :]
    across_origin, weights = (across @ origins_m[..., None])[..., 0], given
    for _ in range(1 + _REWEIGHTINGS * (len(rays) > 2)):
        information = (weights[..., None, None] * across).sum(0) + _IDENTITY * anchor_weights[..., None]
        pull = (weights[..., None] * across_origin).sum(0) + anchors_m * anchor_weights
        covariance = np.linalg.inv(information)
        position = (covariance @ pull[..., None])[..., 0]
        miss_m = lengths((across @ position[..., None])[..., 0] - across_origin)
        misfit_m2 = (weights * miss_m**2).sum(0) / np.maximum(weights.sum(0), 1e-9)
        weights = given / (1 + given * (miss_m / _OUTLIER_SIGMAS) ** 2) ** 2
    return position, covariance + misfit_m2[:, None, None] * _IDENTITY


def ray_gaps(origin_a_m, rays_a, origin_b_m, rays_b):
    """How closely paired rays pass. Rays that would meet behind a camera are far apart."""
    baseline = origin_b_m - origin_a_m
    cosine, along_a, along_b = (rays_a * rays_b).sum(-1), rays_a @ baseline, rays_b @ baseline
    sine2 = np.maximum(1 - cosine**2, 1e-9)
    depth_a = np.maximum((along_a - cosine * along_b) / sine2, 0)[..., None]
    depth_b = np.maximum((cosine * along_a - along_b) / sine2, 0)[..., None]
    return lengths(depth_a * rays_a - depth_b * rays_b - baseline)


class Bones:
    """A bone's length is the median of its recent measurements."""

    def __init__(self, bones, sigma_m):
        self._starts, self._ends = np.array(bones).T
        self._sigma_m = sigma_m
        self._measured_m, self._measurements = np.empty((len(bones), _MEMORY)), 0

    def hold(self, points):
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
