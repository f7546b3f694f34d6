"""What the two networks that look at crops share."""

import cv2
import numpy as np
from torch import nn

from aratlive.models.arrays import Floats, Pixels
from aratlive.models.perception.objects.crops import CROP_PX
from aratlive.simulation.object_crops import STORED_PX


def convolution_block(inputs: int, outputs: int, stride: int = 1, dilation: int = 1) -> nn.Module:
    convolution = nn.Conv2d(inputs, outputs, 3, stride, dilation, dilation, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


class Jitter:
    """One random turn, mirror, zoom, shift and colour cast, from a stored crop to a network's input."""

    def __init__(self, rng: np.random.Generator, max_shift_px: float) -> None:
        angle = rng.normal(0, 0.15) + (rng.random() < 0.1) * rng.integers(4) * np.pi / 2
        turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
        linear = turn * [rng.choice([-1, 1]), 1] * rng.lognormal(0, 0.13)
        shift = (CROP_PX - 1) / 2 - linear @ (
            (STORED_PX - 1) / 2 + rng.uniform(-max_shift_px, max_shift_px, 2)
        )
        self._matrix = np.column_stack([linear, shift])
        gains = rng.lognormal(0, 0.1, 3) * rng.lognormal(0, 0.15)
        self._mix = np.diag(gains)[rng.permutation(3) if rng.random() < 0.1 else slice(None)]

    def picture(self, image: Pixels, gain: float = 1.0) -> Pixels:
        warped = cv2.warpAffine(image, self._matrix, (CROP_PX, CROP_PX), borderMode=cv2.BORDER_REPLICATE)
        return np.asarray(cv2.transform(warped, self._mix * gain), np.uint8)

    def point(self, point: Floats) -> Floats:
        """Both run from 0 to 1 across their crop."""
        return np.asarray((self._matrix @ [*(point * STORED_PX - 0.5), 1] + 0.5) / CROP_PX)
