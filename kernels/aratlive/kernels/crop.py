"""Cuts a network's input out of a picture."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray


def warp_crop(
    image: NDArray[np.uint8], unit_to_image: NDArray[np.floating[Any]], size_px: int, pad_black: bool
) -> NDArray[np.uint8]:
    """Samples bilinearly the square that the 2 x 3 matrix maps from the unit square into the image."""
    crop = cv2.warpAffine(
        image,
        unit_to_image / [size_px, size_px, 1],
        (size_px, size_px),
        flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        borderMode=cv2.BORDER_CONSTANT if pad_black else cv2.BORDER_REPLICATE,
    )
    return np.asarray(crop, np.uint8)
