"""Weighted triangulation that also gives an answer, with its uncertainty, from a single view."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from aratlive.models.arrays import Floats, Mask, length
from aratlive.models.compiling import Doubles1, Doubles2, Doubles3, compiled, helper
from aratlive.models.small_algebra import (
    Triple,
    across,
    dot,
    invert,
    minus,
    norm,
    plus,
    product,
    row,
    set_row,
    times,
    triple,
)

UNKNOWN_DEPTH_SIGMA_M = 0.25
FIXED_SIGMA_M = 0.08
_OUTLIER_SIGMAS = 2.5
_REWEIGHTINGS = 3
_IDENTITY = np.eye(3)


@dataclass(frozen=True)
class Points:
    position_m: Floats  # n x 3
    covariance_m2: Floats  # n x 3 x 3

    @cached_property
    def fixed(self) -> Mask:
        """Whether a point is known along every axis, rather than only across one line of sight."""
        return self.sigma_m < FIXED_SIGMA_M

    @cached_property
    def sigma_m(self) -> Floats:
        return total_sigma_m(self.covariance_m2)


@compiled
def total_sigma_m(covariance_m2: Doubles3) -> Floats:
    """Of each point, over its three axes."""
    sigma_m = np.empty(len(covariance_m2))
    for point, own_m2 in enumerate(covariance_m2):
        sigma_m[point] = math.sqrt(own_m2[0, 0] + own_m2[1, 1] + own_m2[2, 2])
    return sigma_m


def triangulate(
    origins_m: Floats,
    rays: Floats,
    sigma_m: Floats,
    anchors_m: Floats,
    anchor_sigma_m: float = UNKNOWN_DEPTH_SIGMA_M,
) -> Points:
    """`rays` are views x points x 3, of unit length. `sigma_m` is the error across each, and is infinite
    where the view does not see the point. A weak pull to the anchors settles what the rays leave open."""
    return Points(*_nearest_points(origins_m, rays, sigma_m, anchors_m, anchor_sigma_m))


@helper
def fuse_rays(origins_m: Floats, rays: Floats, weights: Floats, prior_m: Triple, matrix: Floats) -> Triple:
    """The place that best suits the prior and the rays. `matrix` comes as the prior's information, and is
    left as the place's covariance."""
    pull = (0.0, 0.0, 0.0)
    for view in range(len(weights)):
        ray, weight = row(rays, view), weights[view]
        pull = plus(pull, times(weight, across(ray, minus(row(origins_m, view), prior_m))))
        for i in range(3):
            set_row(matrix, i, plus(row(matrix, i), times(weight, across(ray, row(_IDENTITY, i)))))
    invert(matrix)
    return plus(prior_m, product(matrix, pull))


@compiled
def _nearest_points(
    origins_m: Doubles2, rays: Doubles3, sigma_m: Doubles2, anchors_m: Doubles2, anchor_sigma_m: float
) -> tuple[Floats, Floats]:
    """Weighted least squares. With three views or more, one that disagrees with the rest loses its weight."""
    views, count = sigma_m.shape
    position_m, covariance_m2 = np.empty((count, 3)), np.empty((count, 3, 3))
    weights = np.empty(views)
    for point in range(count):
        own_rays, own_m2 = rays[:, point], covariance_m2[point]
        for view in range(views):
            weights[view] = 1 / sigma_m[view, point] ** 2
        place_m, misfit_m2 = row(anchors_m, point), 0.0
        for _ in range(1 + _REWEIGHTINGS if views > 2 else 1):
            for i in range(3):
                set_row(own_m2, i, times(1 / anchor_sigma_m**2, row(_IDENTITY, i)))
            place_m = fuse_rays(origins_m, own_rays, weights, row(anchors_m, point), own_m2)
            squares_m2 = total = 0.0
            for view in range(views):
                miss_m = norm(across(row(own_rays, view), minus(place_m, row(origins_m, view))))
                squares_m2 += weights[view] * miss_m**2
                total += weights[view]
                given = 1 / sigma_m[view, point] ** 2
                weights[view] = given / (1 + given * (miss_m / _OUTLIER_SIGMAS) ** 2) ** 2
            misfit_m2 = squares_m2 / max(total, 1e-9)
        set_row(position_m, point, place_m)
        for i in range(3):
            own_m2[i, i] += misfit_m2
    return position_m, covariance_m2


@compiled
def ray_gaps(origin_a_m: Doubles1, rays_a: Doubles2, origin_b_m: Doubles1, rays_b: Doubles2) -> Floats:
    """How closely paired rays pass. Rays that would meet behind a camera are far apart."""
    baseline_m = minus(triple(origin_b_m, 0), triple(origin_a_m, 0))
    gaps_m = np.empty(len(rays_a))
    for pair in range(len(rays_a)):
        a, b = row(rays_a, pair), row(rays_b, pair)
        cosine, along_a_m, along_b_m = dot(a, b), dot(a, baseline_m), dot(b, baseline_m)
        sine2 = max(1 - cosine**2, 1e-9)
        depth_a_m = max((along_a_m - cosine * along_b_m) / sine2, 0.0)
        depth_b_m = max((cosine * along_a_m - along_b_m) / sine2, 0.0)
        gaps_m[pair] = norm(minus(minus(times(depth_a_m, a), times(depth_b_m, b)), baseline_m))
    return gaps_m


def distance_to_ray(point_m: Floats, origin_m: Floats, ray: Floats) -> float:
    offset = point_m - origin_m
    return length(offset - (offset @ ray) * ray)


class Ray(NamedTuple):
    origin_m: Floats
    direction: Floats


def meeting_point(sights: Sequence[Ray], near_m: Floats, weight: float = 1e-3) -> tuple[Floats, float]:
    """Where the lines come closest, or on a lone line the place nearest `near_m`, and the widest miss.

    `weight` is how much `near_m` counts, beside one line.
    """
    point_m, miss_m = _meeting_point(np.array(sights), near_m, weight)
    return np.array(point_m), miss_m


@compiled
def _meeting_point(sights: Doubles3, near_m: Doubles1, weight: float) -> tuple[Triple, float]:
    origins_m, rays = sights[:, 0], sights[:, 1]
    information = np.empty((3, 3))
    for i in range(3):
        set_row(information, i, times(weight, row(_IDENTITY, i)))
    point_m = fuse_rays(origins_m, rays, np.ones(len(rays)), triple(near_m, 0), information)
    miss_m = 0.0
    for view in range(len(rays)):
        miss_m = max(miss_m, norm(across(row(rays, view), minus(point_m, row(origins_m, view)))))
    return point_m, miss_m
