"""Notices a camera that has been knocked, from features of the room. No picture is kept."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from aratlive.models.arrays import Pixels, lengths

_FEATURES, _MIN_MATCHES = 600, 15


def scenery_file(calibration: Path) -> Path:
    return calibration.with_suffix(".scenery.npz")


def _features(greys: Sequence[Pixels]) -> tuple[Any, Any]:
    """Of the median picture, from which whatever moved has gone."""
    still = np.median(greys[:: max(len(greys) // 9, 1)], axis=0).astype(np.uint8)
    points, descriptors = cv2.ORB.create(_FEATURES).detectAndCompute(still, None)
    return np.reshape([point.pt for point in points], (-1, 2)), descriptors if points else np.zeros(
        (0, 32), np.uint8
    )


def save_scenery(calibration: Path, greys: Mapping[str, Sequence[Pixels]]) -> None:
    arrays: dict[str, Any] = {}
    for name, pictures in greys.items():
        arrays[f"points {name.casefold()}"], arrays[f"descriptors {name.casefold()}"] = _features(pictures)
    np.savez_compressed(scenery_file(calibration), **arrays)


def shift_px(calibration: Path, name: str, greys: Sequence[Pixels]) -> float | None:
    """How far the room has moved in the picture. None if it was not saved, or cannot be recognised."""
    try:
        with np.load(scenery_file(calibration)) as saved:
            then_px, then = saved[f"points {name.casefold()}"], saved[f"descriptors {name.casefold()}"]
    except (OSError, KeyError, ValueError):
        return None
    now_px, now = _features(greys)
    pairs = cv2.BFMatcher(cv2.NORM_HAMMING).knnMatch(then, now, 2) if min(len(then), len(now)) > 1 else []
    matches = [
        (best.queryIdx, best.trainIdx) for best, second in pairs if best.distance < 0.7 * second.distance
    ]
    if len(matches) < _MIN_MATCHES:
        return None
    before, after = np.transpose(matches)
    return float(np.median(lengths(now_px[after] - then_px[before])))
