"""Reads `calibration.toml`, in Anipose's layout."""

import logging
import tomllib
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError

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
    rotation: Vector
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
    try:
        document = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read the calibration {path}: {error}") from error
    tables: dict[str, Any] = {key: value for key, value in document.items() if isinstance(value, dict)}
    units = str(tables.pop("metadata", {}).get("units", "m")).lower()
    if units not in _METRES_PER_UNIT:
        raise InputError(f"The calibration {path} has units {units!r}. Use m, cm or mm.")
    cameras: dict[str, Camera] = {}
    for key, fields in tables.items():
        try:
            table = _CameraTable.model_validate({"name": key, **fields})
        except ValidationError as error:
            problem = error.errors()[0]
            raise InputError(
                f"The calibration {path}, [{key}] {problem['loc'][0]}: {problem['msg']}."
            ) from error
        name = table.name.strip()
        if name.casefold() in cameras:
            raise InputError(f"The calibration {path} has two cameras named {name!r}.")
        matrix_px = [value for row in table.matrix for value in row]
        translation_m = [value * _METRES_PER_UNIT[units] for value in table.translation]
        cameras[name.casefold()] = calibrated_camera(
            name, table.size, matrix_px, table.distortions, table.rotation, translation_m, table.fisheye
        )
    return cameras
