"""The small grey picture on which a camera is checked."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from aratlive.models.arrays import Picture, Pixels

_LONGER_SIDE_PX = 320


@dataclass(frozen=True)
class Thumbnail:
    """The green of every `stride`-th pixel, which is far cheaper to fetch than an average."""

    sharp: Pixels
    smooth: Pixels
    stride: int

    @staticmethod
    def of(image: Picture) -> "Thumbnail":
        stride = math.ceil(max(image.shape[:2]) / _LONGER_SIDE_PX)
        sharp = np.ascontiguousarray(image[::stride, ::stride][..., 1])
        return Thumbnail(sharp, np.asarray(cv2.GaussianBlur(sharp, (3, 3), 0), np.uint8), stride)


def count_above(levels: Pixels, threshold: int) -> int:
    return int(np.count_nonzero(levels > threshold))


def count_changed(before: Pixels, after: Pixels, by_levels: int) -> int:
    return count_above(np.asarray(cv2.absdiff(before, after), np.uint8), by_levels)
