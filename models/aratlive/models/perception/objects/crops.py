"""Upright crops for our own small networks."""

import cv2
import numpy as np

from aratlive.models.arrays import Floats, Picture, Pixels
from aratlive.models.perception.crops import Crop

CROP_PX = 80


def cut(image: Picture, crop: Crop, size_px: int = CROP_PX) -> Pixels:
    """An upright crop, averaged when it shrinks so that a thin object does not fall between samples."""
    side_px = int(np.clip(round(crop.side_px), 8, 2048))
    left, top = np.round(crop.centre_px - side_px / 2).clip(-1e5, 1e5).astype(int).tolist()
    left, top = (
        min(max(left, 1 - side_px), image.shape[1] - 1),
        min(max(top, 1 - side_px), image.shape[0] - 1),
    )
    patch = image[max(top, 0) : top + side_px, max(left, 0) : left + side_px]
    if patch.shape[:2] != (side_px, side_px):
        above, before = max(-top, 0), max(-left, 0)
        below, after = side_px - above - patch.shape[0], side_px - before - patch.shape[1]
        patch = np.asarray(
            cv2.copyMakeBorder(patch, above, below, before, after, cv2.BORDER_REPLICATE), np.uint8
        )
    if side_px > 1.3 * size_px:  # averaging by exactly two is many times faster than by any other factor
        doubled = cv2.resize(patch, (2 * size_px, 2 * size_px))
        return np.asarray(cv2.resize(doubled, (size_px, size_px), interpolation=cv2.INTER_AREA), np.uint8)
    return np.asarray(cv2.resize(patch, (size_px, size_px)), np.uint8)


def whole_pixel_crop(centre_px: Floats, side_px: float) -> Crop:
    side = int(np.clip(round(side_px), 8, 2048))
    return Crop(np.round(centre_px - side / 2) + side / 2, side, np.array([0.0, -1.0]))
