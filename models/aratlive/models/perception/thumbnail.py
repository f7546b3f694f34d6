"""The small grey picture on which a camera is checked."""

from dataclasses import dataclass

import cv2
import numpy as np

from aratlive.models.arrays import Picture, Pixels
from aratlive.models.runtime.distant_picture import thumbnail_of, thumbnail_stride


@dataclass(frozen=True)
class Thumbnail:
    sharp: Pixels
    smooth: Pixels
    stride: int

    @staticmethod
    def of(image: Picture) -> "Thumbnail":
        sharp, stride = thumbnail_of(image), thumbnail_stride(image)
        return Thumbnail(sharp, np.asarray(cv2.GaussianBlur(sharp, (3, 3), 0), np.uint8), stride)


def count_above(levels: Pixels, threshold: int) -> int:
    return int(np.count_nonzero(levels > threshold))


def count_changed(before: Pixels, after: Pixels, by_levels: int) -> int:
    return count_above(np.asarray(cv2.absdiff(before, after), np.uint8), by_levels)
