"""Fits the object's place to each view's line of sight: a Kalman update, with the body's robust loss."""

import numpy as np

from aratlive.models.arrays import Floats
from aratlive.models.compiling import Doubles1, Doubles2, compiled
from aratlive.models.geometry.triangulation import fuse_rays
from aratlive.models.small_algebra import across, dot, invert, minus, product, row, triple
from aratlive.models.state.body_filter import widened


@compiled
def updated(
    prior_m: Doubles1, prior_m2: Doubles2, origins_m: Doubles2, rays: Doubles2, sigma_m: float
) -> tuple[Floats, Floats]:
    """The place and its covariance, from the origin and direction of each view's sighting."""
    place_m, surprise = triple(prior_m, 0), prior_m2.copy()
    for axis in range(3):
        surprise[axis, axis] += sigma_m**2
    invert(surprise)
    weights = np.empty(len(rays))
    for view in range(len(rays)):
        miss_m = across(row(rays, view), minus(row(origins_m, view), place_m))
        weights[view] = 1 / widened(sigma_m**2, dot(miss_m, product(surprise, miss_m)))
    matrix = prior_m2.copy()
    invert(matrix)
    return np.array(fuse_rays(origins_m, rays, weights, place_m, matrix)), matrix
