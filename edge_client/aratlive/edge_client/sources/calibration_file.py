"""Reads `calibration.toml` as Anipose, FreeMoCap, Pose2Sim or Caliscope write it, and writes Anipose's."""

import logging
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import tomli_w
from pydantic import BaseModel, ConfigDict

from aratlive.edge_client.toml_file import read_toml, validated
from aratlive.models.arrays import Floats
from aratlive.models.errors import InputError
from aratlive.models.geometry.calibration import calibrated_camera, check_rig
from aratlive.models.geometry.camera import Camera

log = logging.getLogger(__name__)

_METRES_PER_UNIT = {"m": 1.0, "cm": 0.01, "mm": 0.001}

Vector = tuple[float, float, float]


class _CameraTable(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    name: str
    size: tuple[int, int]
    matrix: tuple[Vector, Vector, Vector]
    distortions: list[float]
    rotation: Vector | tuple[Vector, Vector, Vector]
    translation: Vector
    fisheye: bool = False


def cameras_for(
    sizes_px: Mapping[str, tuple[int, int]], calibration: Path | None, mirrored: Collection[str] = ()
) -> list[Camera]:
    """A camera for each named view. Names match whatever their letter case; `mirrored` may hold "all"."""
    flipped = {name.casefold() for name in mirrored}
    if unknown := flipped - {"all", *(name.casefold() for name in sizes_px)}:
        raise InputError(
            f"There is no view named {min(unknown)!r} to be mirrored. The views: {', '.join(sizes_px)}."
        )
    if calibration is None:
        cameras = [Camera.uncalibrated(name, size_px) for name, size_px in sizes_px.items()]
    else:
        cameras = _calibrated(sizes_px, calibration)
    return [replace(camera, mirrored=bool(flipped & {"all", camera.name.casefold()})) for camera in cameras]


def _calibrated(sizes_px: Mapping[str, tuple[int, int]], calibration: Path) -> list[Camera]:
    known = _read(calibration)
    cameras = []
    for name, size_px in sizes_px.items():
        camera = known.get(name.casefold())
        if camera is None:
            names = ", ".join(camera.name for camera in known.values()) or "none"
            raise InputError(f"The calibration {calibration} has no camera named {name!r}. It has: {names}.")
        if camera.size_px != size_px:
            raise InputError(
                f"View {name!r} is {size_px[0]}x{size_px[1]}, but the calibration {calibration} is for "
                f"{camera.size_px[0]}x{camera.size_px[1]}."
            )
        cameras.append(camera)
    for name in sorted(known.keys() - {name.casefold() for name in sizes_px}):
        log.warning("Camera %r is in the calibration but has no view; going on without it.", known[name].name)
    check_rig(cameras)
    return cameras


def calibrated_sizes_px(calibration: Path) -> dict[str, tuple[int, int]]:
    """By case-folded camera name."""
    return {name: camera.size_px for name, camera in _read(calibration).items()}


def _read(path: Path) -> dict[str, Camera]:
    tables: dict[str, Any] = {key: value for key, value in read_toml(path).items() if isinstance(value, dict)}
    units = str(tables.pop("metadata", {}).get("units", "m")).lower()
    for number, fields in tables.pop("cameras", {}).items():  # Caliscope's, which leaves out a pose it lacks
        if isinstance(fields, dict) and isinstance(fields.get("rotation"), list) and not fields.get("ignore"):
            tables[f"cam_{fields.get('cam_id', number)}"] = fields
    if units not in _METRES_PER_UNIT:
        raise InputError(f"The calibration {path} has units {units!r}. Use m, cm or mm.")
    cameras: dict[str, Camera] = {}
    for key, fields in tables.items():
        table = validated(_CameraTable, {"name": key, **fields}, f"The calibration {path}, [{key}]")
        name = table.name.strip()
        if name.casefold() in cameras:
            raise InputError(f"The calibration {path} has two cameras named {name!r}.")
        matrix_px = [value for row in table.matrix for value in row]
        translation_m = [value * _METRES_PER_UNIT[units] for value in table.translation]
        cameras[name.casefold()] = calibrated_camera(
            name,
            table.size,
            matrix_px,
            table.distortions,
            _rodrigues(np.array(table.rotation), name),
            translation_m,
            table.fisheye,
        )
    return cameras


def _rodrigues(rotation: Floats, name: str) -> list[float]:
    if rotation.ndim == 2:
        if not (
            np.abs(rotation).max() < 2
            and np.allclose(rotation @ rotation.T, np.eye(3), atol=0.01)
            and np.linalg.det(rotation) > 0
        ):
            raise InputError(
                f"The calibration of camera {name!r} has a rotation matrix that is not a rotation."
            )
        rotation = np.asarray(cv2.Rodrigues(rotation)[0], float)
    return [float(value) for value in rotation.ravel()]


def calibration_text(cameras: Sequence[Camera], **metadata: float) -> str:
    tables = {
        f"cam_{index}": {
            "name": camera.name,
            "size": list(camera.size_px),
            "matrix": camera.matrix.tolist(),
            "distortions": camera.distortions.tolist(),
            "rotation": _rodrigues(camera.rotation, camera.name),
            "translation": camera.translation_m.tolist(),
        }
        for index, camera in enumerate(cameras)
    }
    return tomli_w.dumps({**tables, "metadata": {"units": "m", **metadata}})
