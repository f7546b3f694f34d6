"""Calibrates cameras from a board's corners: a rough start, then one robust bundle adjustment of
everything."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from scipy.optimize import least_squares
from scipy.sparse import lil_matrix
from scipy.spatial.transform import RigidTransform, Rotation

from aratlive.models.arrays import Floats, lengths
from aratlive.models.errors import InputError
from aratlive.models.geometry.camera import Camera
from aratlive.models.geometry.triangulation import triangulate

MIN_SHARED_MOMENTS = 5
_LENS = 5  # the focal length's logarithm, the centre's offset, and two radial terms
# How far each is expected to be from a plain webcam's. A board in a corner of the picture says little of
# them.
_LENS_SIGMAS = np.array([1.0, 0.02, 0.02, 0.15, 0.05])


@dataclass(frozen=True)
class Solution:
    cameras: list[Camera]
    error_px: float  # the median, of corners triangulated without the board's shape
    errors_px: list[float]  # by camera
    square_m: float  # the median side of the triangulated squares
    moments: list[int]  # by camera: in which it and another saw the board


def _camera(name: str, size_px: tuple[int, int], lens: Floats, pose: Any = None) -> Camera:
    focal_px, (centre_x, centre_y) = (
        max(size_px) * np.exp(lens[0]),
        np.array(size_px) / 2 + max(size_px) * lens[1:3],
    )
    matrix = np.array([[focal_px, 0, centre_x], [0, focal_px, centre_y], [0, 0, 1]])
    pose = RigidTransform.identity() if pose is None else pose
    return Camera(
        name, size_px, matrix, np.array([*lens[3:], 0, 0, 0]), pose.rotation.as_matrix(), pose.translation
    )


def _transform(values: Floats) -> Any:
    return RigidTransform.from_components(values[..., 3:], Rotation.from_rotvec(values[..., :3]))


def _values(pose: Any) -> Floats:
    return np.concatenate([pose.rotation.as_rotvec(), pose.translation])


def _board_poses(camera: Camera, corners_px: Floats, corners_m: Floats) -> tuple[dict[int, Any], float]:
    """The board in this camera's axes at each moment, and how well those fit."""
    poses, errors_px = {}, []
    for moment, points_px in enumerate(corners_px):
        seen = ~np.isnan(points_px[:, 0])
        if seen.any() and np.linalg.matrix_rank(corners_m[seen] - corners_m[seen][0], 1e-5) == 2:
            solved, turn, shift = cv2.solvePnP(
                corners_m[seen], points_px[seen], camera.matrix, None, flags=cv2.SOLVEPNP_IPPE
            )
            if solved and np.isfinite(values := np.append(turn, shift).astype(float)).all():
                poses[moment] = _transform(values)
                errors_px.append(
                    lengths(camera.project(poses[moment].apply(corners_m[seen])) - points_px[seen]).mean()
                )
    return poses, float(np.mean(errors_px or [0]))


def _chained(names: list[str], boards: list[dict[int, Any]], corners_m: Floats) -> list[Any]:
    """Each camera's pose, by way of the placed camera that it shares most with."""
    placed = {0: RigidTransform.identity()}
    while waiting := [view for view in range(len(names)) if view not in placed]:
        shared, view, via = max(
            ((boards[a].keys() & boards[b].keys(), a, b) for a in waiting for b in placed),
            key=lambda x: len(x[0]),
        )
        if len(shared) < MIN_SHARED_MOMENTS:
            raise InputError(
                f"Camera {names[view]!r} saw the board together with the others only {len(shared)} times. "
                "Hold it where two cameras can see it at once, nearer to them, and move it slowly."
            )
        # A small flat board has two likely poses, so the one that most moments agree with is taken.
        ours, theirs = (
            np.concatenate([boards[v][m].apply(corners_m) for m in sorted(shared)]) for v in (view, via)
        )
        options = [boards[view][moment] * boards[via][moment].inv() for moment in sorted(shared)]
        placed[view] = (
            min(options, key=lambda pose: float(np.median(lengths(pose.apply(theirs) - ours)))) * placed[via]
        )
    return [placed[view] for view in range(len(names))]


def solve(sizes_px: Mapping[str, tuple[int, int]], corners_px: Floats, corners_m: Floats) -> Solution:
    """`corners_px` is cameras x moments x corners x 2, with NaN for what was not seen."""
    names, lenses, boards = list(sizes_px), [], []
    for (name, size_px), found_px in zip(sizes_px.items(), corners_px, strict=True):
        tries = [np.array([log_focal, 0, 0, 0, 0]) for log_focal in np.linspace(-1.0, 1.2, 12)]
        fits = [_board_poses(_camera(name, size_px, lens), found_px, corners_m) for lens in tries]
        best = int(np.argmin([error_px for _, error_px in fits]))
        if len(fits[best][0]) < MIN_SHARED_MOMENTS:
            raise InputError(
                f"Camera {name!r} hardly saw the board. Check that it is the board described, and "
                "bring it nearer."
            )
        lenses.append(tries[best])
        boards.append(fits[best][0])
    poses, moments = _chained(names, boards, corners_m), sorted(set[int]().union(*boards))
    corners_px = corners_px[:, moments]
    starts = [
        next(pose.inv() * seen[m] for pose, seen in zip(poses, boards, strict=True) if m in seen)
        for m in moments
    ]
    views, at, corner = np.nonzero(~np.isnan(corners_px[..., 0]))
    own = _LENS + 6

    def unpacked(values: Floats) -> list[Camera]:
        rows = values[: own * len(names)].reshape(-1, own)
        return [
            _camera(n, sizes_px[n], row[:_LENS], _transform(row[_LENS:]))
            for n, row in zip(names, rows, strict=True)
        ]

    def residuals(values: Floats) -> Floats:
        points_m = _transform(values[own * len(names) :].reshape(-1, 6)[at]).apply(corners_m[corner])
        found_px = np.concatenate(
            [camera.project(points_m[views == v]) for v, camera in enumerate(unpacked(values))]
        )
        priors = values[: own * len(names)].reshape(-1, own)[:, :_LENS] / _LENS_SIGMAS
        # The last six hold the first camera at the origin.
        return np.concatenate(
            [(found_px - corners_px[views, at, corner]).ravel(), priors.ravel(), 1e3 * values[_LENS:own]]
        )

    start = np.concatenate(
        [
            *(np.append(lens, _values(pose)) for lens, pose in zip(lenses, poses, strict=True)),
            *map(_values, starts),
        ]
    )
    pattern = lil_matrix((len(residuals(start)), len(start)), dtype=bool)
    for row, (view, moment) in enumerate(zip(views.repeat(2), at.repeat(2), strict=True)):
        first = own * len(names) + 6 * moment
        pattern[row, own * view : own * (view + 1)] = pattern[row, first : first + 6] = True
    pattern[2 * len(views) :, : own * len(names)] = True
    fit = least_squares(
        residuals, start, jac_sparsity=pattern, loss="soft_l1", x_scale="jac", ftol=1e-6, max_nfev=200
    )
    return _judged(unpacked(fit.x), corners_px, corners_m)


def _judged(cameras: list[Camera], corners_px: Floats, corners_m: Floats) -> Solution:
    points_px = corners_px.reshape(len(cameras), -1, 2)
    seen = ~np.isnan(points_px[..., 0])
    seen &= seen.sum(axis=0) > 1
    rays = np.array([camera.rays(np.nan_to_num(px)) for camera, px in zip(cameras, points_px, strict=True)])
    origins_m, sigma_m = np.array([camera.position_m for camera in cameras]), np.where(seen, 0.002, np.inf)
    points_m = triangulate(origins_m, rays, sigma_m, np.tile([0, 0, 1.0], (seen.shape[1], 1))).position_m
    errors_px = [
        lengths(c.project(points_m) - px)[mask] for c, px, mask in zip(cameras, points_px, seen, strict=True)
    ]
    boards_m = np.where(np.any(seen, axis=0, keepdims=True).T, points_m, np.nan).reshape(
        -1, len(corners_m), 3
    )
    apart_m = lengths(corners_m[:, None] - corners_m)
    first, second = np.nonzero(np.isclose(apart_m, apart_m[0, 1], rtol=1e-3))
    return Solution(
        cameras,
        float(np.median(np.concatenate(errors_px))),
        [float(np.median(errors)) for errors in errors_px],
        float(np.nanmedian(lengths(boards_m[:, first] - boards_m[:, second]))),
        seen.reshape(len(cameras), -1, len(corners_m)).any(axis=2).sum(axis=1).tolist(),
    )
