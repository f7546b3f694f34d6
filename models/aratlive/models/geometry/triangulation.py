"""Weighted triangulation that also gives an answer, with its uncertainty, from a single view."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise

import numpy as np

from aratlive.models.arrays import Floats, Mask, length, lengths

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
        result: Mask = np.trace(self.covariance_m2, axis1=1, axis2=2) < FIXED_SIGMA_M**2
        return result


@dataclass(frozen=True)
class RayBundle:
    """Of n points. A weak pull to the anchors settles what the rays leave open."""

    origins_m: Floats  # views x 3
    rays: Floats  # views x n x 3, of unit length
    sigma_m: Floats  # views x n: the error across each ray; infinite where the view does not see the point
    anchors_m: Floats
    anchor_sigma_m: float = UNKNOWN_DEPTH_SIGMA_M


def triangulate(origins_m: Floats, rays: Floats, sigma_m: Floats, anchors_m: Floats) -> Points:
    return triangulate_all([RayBundle(origins_m, rays, sigma_m, anchors_m)])[0]


def triangulate_all(jobs: Sequence[RayBundle]) -> list[Points]:
    """Jobs with as many views are solved as one. A point's result does not depend on the others."""
    results = {}
    for views in {len(job.rays) for job in jobs}:
        group = {index: job for index, job in enumerate(jobs) if len(job.rays) == views}
        counts = [len(job.anchors_m) for job in group.values()]
        position_m, covariance_m2 = _nearest_points(
            np.stack([job.origins_m for job in group.values()], axis=1).repeat(counts, axis=1),
            np.concatenate([job.rays for job in group.values()], axis=1),
            np.concatenate([job.sigma_m for job in group.values()], axis=1) ** -2.0,
            np.concatenate([job.anchors_m for job in group.values()]),
            np.array([job.anchor_sigma_m**-2 for job in group.values()]).repeat(counts)[:, None],
        )
        for index, (start, stop) in zip(group, pairwise(accumulate(counts, initial=0)), strict=True):
            results[index] = Points(position_m[start:stop], covariance_m2[start:stop])
    return [results[index] for index in range(len(jobs))]


def _nearest_points(
    origins_m: Floats, rays: Floats, given: Floats, anchors_m: Floats, anchor_weights: Floats
) -> tuple[Floats, Floats]:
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


def ray_gaps(origin_a_m: Floats, rays_a: Floats, origin_b_m: Floats, rays_b: Floats) -> Floats:
    """How closely paired rays pass. Rays that would meet behind a camera are far apart."""
    baseline = origin_b_m - origin_a_m
    cosine, along_a, along_b = (rays_a * rays_b).sum(-1), rays_a @ baseline, rays_b @ baseline
    sine2 = np.maximum(1 - cosine**2, 1e-9)
    depth_a = np.maximum((along_a - cosine * along_b) / sine2, 0)[..., None]
    depth_b = np.maximum((cosine * along_a - along_b) / sine2, 0)[..., None]
    return lengths(depth_a * rays_a - depth_b * rays_b - baseline)


def distance_to_ray(point_m: Floats, origin_m: Floats, ray: Floats) -> float:
    offset = point_m - origin_m
    return length(offset - (offset @ ray) * ray)


class Ray:
    """A line of sight, prepared so that many combinations of them can be tried quickly."""

    def __init__(self, origin_m: Floats, ray: Floats) -> None:
        self.across = _IDENTITY - np.outer(ray, ray)
        self.across_origin_m = self.across @ origin_m


def meeting_point(sights: Sequence[Ray], near_m: Floats, weight: float = 1e-3) -> tuple[Floats, float]:
    """Where the lines come closest, or on a lone line the place nearest `near_m`, and the widest miss.

    `weight` is how much `near_m` counts, beside one line.
    """
    information = sum((sight.across for sight in sights), weight * _IDENTITY)
    point_m = np.linalg.solve(information, sum((sight.across_origin_m for sight in sights), weight * near_m))
    return point_m, max(length(sight.across @ point_m - sight.across_origin_m) for sight in sights)
