"""Bends a pinhole picture as a camera's lens does."""

from dataclasses import replace

import cv2
import numpy as np

from aratlive.models.arrays import Pixels
from aratlive.models.geometry.camera import Camera


class Lens:
    """`pinhole` is the camera to draw with: wide enough to hold all that the real one sees."""

    def __init__(self, camera: Camera) -> None:
        self.pinhole, self._maps = camera, None
        if not camera.distortions.any():
            return
        width_px, height_px = camera.size_px
        grid_px = np.stack(np.meshgrid(np.arange(width_px), np.arange(height_px)), axis=-1).reshape(-1, 2)
        ideal = camera.normalise(grid_px.astype(float))[:, :2]
        centre_px = camera.matrix[:2, 2]
        focal_px = (centre_px / np.abs(ideal).max(axis=0)).min()
        matrix = np.array([[focal_px, 0, centre_px[0]], [0, focal_px, centre_px[1]], [0, 0, 1]])
        self.pinhole = replace(camera, matrix=matrix, distortions=np.zeros(5))
        source_px = (ideal * focal_px + centre_px).reshape(height_px, width_px, 2).astype(np.float32)
        self._maps = cv2.convertMaps(source_px[..., 0], source_px[..., 1], cv2.CV_16SC2)

    def bend(self, picture: Pixels) -> Pixels:
        if self._maps is None:
            return picture
        across, down = self._maps
        bent = cv2.remap(picture, across, down, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        return np.asarray(bent, np.uint8)
