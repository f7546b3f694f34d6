"""Builds calibrated cameras from numbers that a user supplied, refusing those that cannot be right."""

import itertools
from collections.abc import Sequence

import cv2
import numpy as np

from aratlive.models.arrays import length
from aratlive.models.errors import InputError
from aratlive.models.geometry.camera import Camera

_DISTORTION_COUNTS = (4, 5, 8, 12, 14)
_MIN_BASELINE_M, _MAX_BASELINE_M = 0.03, 20.0
_MAX_MAGNITUDE = 1e6


def calibrated_camera(
    name: str,
    size_px: tuple[int, int],
    matrix_px: Sequence[float],
    distortions: Sequence[float],
    rotation_rad: Sequence[float],
    translation_m: Sequence[float],
    fisheye: bool,
) -> Camera:
    """`matrix_px` is flat, row by row, and `rotation_rad` is a Rodrigues vector."""
    arrays = {}
    for field, values, counts in (
        ("matrix", matrix_px, (9,)),
        ("distortions", distortions or [0.0] * 4, (4,) if fisheye else _DISTORTION_COUNTS),
        ("rotation", rotation_rad, (3,)),
        ("translation", translation_m, (3,)),
    ):
        if len(values) not in counts or not all(abs(value) < _MAX_MAGNITUDE for value in values):
            wanted = " or ".join(map(str, counts))
            raise InputError(
                f"The calibration of camera {name!r} needs {wanted} finite numbers in its {field}."
            )
        arrays[field] = np.array(values, np.float64)
    matrix = arrays["matrix"].reshape(3, 3)
    centred = ((matrix[:2, 2] >= 0) & (matrix[:2, 2] <= size_px)).all()
    if (
        matrix.diagonal()[:2].min() < 0.1 * min(size_px)
        or not centred
        or not np.allclose(matrix[2], [0, 0, 1])
    ):
        raise InputError(
            f"The calibration matrix of camera {name!r} does not fit a {size_px[0]}x{size_px[1]} picture. "
            "It should be [[fx, 0, cx], [0, fy, cy], [0, 0, 1]], in pixels."
        )
    rotation = np.asarray(cv2.Rodrigues(arrays["rotation"])[0], np.float64)
    return Camera(name, size_px, matrix, arrays["distortions"], rotation, arrays["translation"], fisheye)


def check_rig(cameras: Sequence[Camera]) -> None:
    for a, b in itertools.combinations(cameras, 2):
        if a.name == b.name:
            raise InputError(f"Two cameras are named {a.name!r}.")
        if a.calibrated != b.calibrated:
            raise InputError(
                f"Only one of cameras {a.name!r} and {b.name!r} is calibrated. Calibrate all or none."
            )
        baseline_m = length(a.position_m - b.position_m)
        if a.calibrated and not _MIN_BASELINE_M < baseline_m < _MAX_BASELINE_M:
            raise InputError(
                f"The calibration puts cameras {a.name!r} and {b.name!r} {baseline_m:.4g} m apart. "
                "Translations must be in metres; to have them converted, "
                'put units = "mm" or "cm" under [metadata] in calibration.toml.'
            )
