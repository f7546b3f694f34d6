"""Asks our object network where the kit's object is, given a crop now and the same crop at the start."""

from dataclasses import dataclass

import cv2
import numpy as np

from aratlive.kernels.heatmaps import sigmoid
from aratlive.models.arat.items import OBJECT_KINDS, Item
from aratlive.models.arrays import Floats, Picture, Pixels
from aratlive.models.vision.crops import Crop

CROP_PX, CELL_PX = 80, 4
CELLS = CROP_PX // CELL_PX
_MIN_CONFIDENCE = 0.2
_MAX_SPOTS = 2


def crop_side_m(item: Item) -> float:
    """Tight round a small object, so that it still covers a few pixels."""
    return 0.28 if item.object_kind == "tube" else 0.15 + 2 * item.object_size_m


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


@dataclass(frozen=True)
class Spot:
    centre_px: Floats
    confidence: float


def decode_spots(item: Item, logits: Floats, crop: Crop) -> list[Spot]:
    """`logits` is kinds x cells x cells. An object's belief is shared among the cells round its centre."""
    heat = np.pad(sigmoid(logits[OBJECT_KINDS.index(item.object_kind)]), 1)
    spots = []
    for _ in range(_MAX_SPOTS):
        row, column = divmod(int(heat[1:-1, 1:-1].argmax()), CELLS)
        patch = heat[row : row + 3, column : column + 3]
        if (peak := float(patch.max())) < _MIN_CONFIDENCE:
            break
        offset = np.array([patch.sum(axis=0), patch.sum(axis=1)]) @ [-1, 0, 1] / patch.sum()
        centre = (np.array([column, row]) + 0.5 + 1.25 * offset) / CELLS
        spots.append(Spot(crop.to_image(centre) - 0.5, peak))
        heat[max(row - 2, 0) : row + 5, max(column - 2, 0) : column + 5] = 0
    return spots
