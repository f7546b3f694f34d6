"""A camera's lens and pose."""

from dataclasses import dataclass, field
from functools import cached_property

import cv2
import numpy as np

from aratlive.models.arrays import Floats, unit

# A typical webcam sees about 60 degrees across its longer side.
_TYPICAL_FOCAL_PER_SIDE = 0.87


@dataclass(frozen=True)
class Camera:
    name: str
    size_px: tuple[int, int]  # width, height
    matrix: Floats
    distortions: Floats = field(default_factory=lambda: np.zeros(4))
    rotation: Floats = field(default_factory=lambda: np.eye(3))  # world to camera
    translation_m: Floats = field(default_factory=lambda: np.zeros(3))
    fisheye: bool = False
    calibrated: bool = True
    mirrored: bool = False  # its frames arrive flipped; everything here describes the true picture

    @staticmethod
    def uncalibrated(name: str, size_px: tuple[int, int]) -> "Camera":
        focal_px = _TYPICAL_FOCAL_PER_SIDE * max(size_px)
        matrix = np.array([[focal_px, 0, size_px[0] / 2], [0, focal_px, size_px[1] / 2], [0, 0, 1]])
        return Camera(name, size_px, matrix, calibrated=False)

    @cached_property
    def position_m(self) -> Floats:
        return -self.rotation.T @ self.translation_m

    @cached_property
    def focal_px(self) -> float:
        return float(self.matrix[0, 0] + self.matrix[1, 1]) / 2

    @cached_property
    def _is_pinhole(self) -> bool:
        return not (self.fisheye or self.distortions.any())

    @cached_property
    def _depth_row(self) -> list[float]:
        return [*self.rotation[2].tolist(), float(self.translation_m[2])]

    @cached_property
    def _pixels_to_rays(self) -> tuple[Floats, Floats]:
        """For a pinhole: a matrix and an offset."""
        linear = self.rotation[:2] / self.matrix.diagonal()[:2, None]
        return linear, self.rotation[2] - self.matrix[:2, 2] @ linear

    def to_camera(self, points_m: Floats) -> Floats:
        return points_m @ self.rotation.T + self.translation_m

    def to_world(self, points_m: Floats) -> Floats:
        return (points_m - self.translation_m) @ self.rotation

    def px_per_m(self, point_m: Floats) -> float:
        (x_m, y_m, z_m), (a, b, c, offset_m) = point_m.tolist(), self._depth_row
        return self.focal_px / max(float(a * x_m + b * y_m + c * z_m + offset_m), 0.05)

    def project(self, points_m: Floats) -> Floats:
        """Pixels of n x 3 world points. Those behind the lens land far outside the picture."""
        local = self.to_camera(points_m)
        local[:, 2] = np.maximum(local[:, 2], 1e-3)
        if self._is_pinhole:
            return (local / local[:, 2:]) @ self.matrix[:2].T
        project = cv2.fisheye.projectPoints if self.fisheye else cv2.projectPoints
        pixels = project(local[:, None], np.zeros(3), np.zeros(3), self.matrix, self.distortions)[0]
        return np.asarray(pixels, np.float64).reshape(-1, 2)

    def ideal_points(self, points_px: Floats) -> Floats:
        """For n x 2 pixels, their places on a plane one metre before the camera."""
        if self._is_pinhole:
            return (points_px - self.matrix[:2, 2]) / self.matrix.diagonal()[:2]
        undistort = cv2.fisheye.undistortPoints if self.fisheye else cv2.undistortPoints
        given = np.ascontiguousarray(points_px, np.float64)[:, None]
        return np.asarray(undistort(given, self.matrix, self.distortions), np.float64).reshape(-1, 2)

    def normalise(self, points_px: Floats) -> Floats:
        """For n x 2 pixels, the n x 3 points at a depth of one metre, in the camera's axes."""
        ideal = np.ones((len(points_px), 3))
        ideal[:, :2] = self.ideal_points(points_px)
        return ideal

    def rays(self, points_px: Floats) -> Floats:
        """Unit directions in the world."""
        if self._is_pinhole:
            linear, offset = self._pixels_to_rays
            return unit(points_px @ linear + offset)
        return unit(self.normalise(points_px) @ self.rotation)
