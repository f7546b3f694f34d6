"""What the back ends that keep pictures in the host's memory share."""

from collections.abc import Sequence

import cv2
import numpy as np
import simplejpeg

from aratlive.kernels.crop import warp_crop
from aratlive.kernels.landmarks import decode_landmarks
from aratlive.models.arrays import Pixels
from aratlive.models.runtime.network import CorruptJpeg, Detector, Jpeg, Outputs, Region


def decode_jpeg(index: int, jpeg: Jpeg) -> Pixels:
    try:
        image = simplejpeg.decode_jpeg(jpeg.data, "RGB", fastupsample=True)
    except ValueError as error:
        raise CorruptJpeg(index, error) from error
    return np.asarray(cv2.flip(image, 1) if jpeg.mirrored else image, np.uint8)


class HostBackend:
    torch_device: str | None = None

    def decode(self, jpegs: Sequence[Jpeg]) -> list[Pixels]:
        return [decode_jpeg(*entry) for entry in enumerate(jpegs)]


def network_input(detector: Detector, region: Region) -> Pixels:
    return warp_crop(region.image[:, :], region.unit_to_image, detector.size_px, detector.pad_black)


def decoded(detector: Detector, region: Region, outputs: Outputs) -> Outputs:
    if not detector.gives_landmarks:
        return outputs
    height_px, width_px, _ = region.image.shape
    return decode_landmarks(outputs, region.unit_to_image, detector.size_px, (width_px, height_px))
