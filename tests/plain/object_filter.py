import numpy as np

from aratlive.models.geometry.triangulation import Points
from tests.plain.body_filter import widened


def updated(prior, origins_m, rays, sigma_m):
    """The last three are slots x views. A sigma is infinite for a view that does not show the object."""
    across = np.eye(3) - rays[..., :, None] * rays[..., None, :]
    misses_m = across @ (origins_m - prior.position_m[:, None])[..., None]
    is_seen = np.isfinite(sigma_m)[..., None, None]
    variances_m2 = np.where(is_seen, sigma_m[..., None, None], 1.0) ** 2
    expected_m2 = prior.covariance_m2[:, None] + variances_m2 * np.eye(3)
    squared_misses = misses_m.swapaxes(-1, -2) @ np.linalg.solve(expected_m2, misses_m)
    weights = is_seen / widened(variances_m2, squared_misses)
    covariance_m2 = np.linalg.inv(np.linalg.inv(prior.covariance_m2) + (weights * across).sum(axis=1))
    return Points(
        prior.position_m + (covariance_m2 @ (weights * misses_m).sum(axis=1))[..., 0], covariance_m2
    )
