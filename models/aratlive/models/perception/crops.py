"""The turned square of a picture that a network looks at."""

import math
from dataclasses import dataclass

import numpy as np

from aratlive.kernels.landmarks import body_square, hand_square
from aratlive.models.arrays import Floats, unit
from aratlive.models.perception.view_state import CameraMotion

IMAGE_UP = np.array([0.0, -1.0])


@dataclass(frozen=True)
class Crop:
    centre_px: Floats
    side_px: float
    up: Floats  # unit vector in the picture that points to the crop's top

    @staticmethod
    def whole(size_px: tuple[int, int], quarter_turns: int = 0) -> "Crop":
        angle = quarter_turns * math.pi / 2
        return Crop(np.array(size_px) / 2, max(size_px), np.array([math.sin(angle), -math.cos(angle)]))

    @property
    def axes(self) -> Floats:
        """Rows: the crop's right and down directions in the picture."""
        return _axes(self.up)

    @property
    def unit_to_image(self) -> Floats:
        (x_px, y_px), (up_x_px, up_y_px) = self.centre_px.tolist(), (self.side_px * self.up).tolist()
        return np.array(
            [
                [-up_y_px, -up_x_px, x_px + (up_y_px + up_x_px) / 2],
                [up_x_px, -up_y_px, y_px + (up_y_px - up_x_px) / 2],
            ]
        )

    def to_image(self, points: Floats) -> Floats:
        """From the crop's own coordinates, 0 to 1, to pixels."""
        return self.centre_px + (points - 0.5) @ self.axes * self.side_px

    def in_present_frame(self, motion: CameraMotion) -> "Crop":
        """The same part of the scene, after the camera has moved."""
        up = unit(motion.matrix[:, :2] @ self.up)
        return Crop(motion.to_present(self.centre_px), self.side_px * motion.scale, up)

    def in_first_frame(self, motion: CameraMotion) -> "Crop":
        up = unit(self.up @ motion.matrix[:, :2])
        return Crop(motion.to_first(self.centre_px), self.side_px / motion.scale, up)


def _axes(up: Floats) -> Floats:
    return np.array([[-up[1], up[0]], -up])


def crop_of(square: Floats) -> Crop:
    return Crop(square[:2], float(square[2]), square[3:])


def body_crop(hips_px: Floats, above_head_px: Floats) -> Crop:
    return crop_of(body_square(hips_px, above_head_px))


def palm_crop(box_centre_px: Floats, box_side_px: float, wrist_px: Floats, knuckle_px: Floats) -> Crop:
    up = unit(knuckle_px - wrist_px)
    return Crop(box_centre_px + 0.5 * box_side_px * up, 2.6 * box_side_px, up)


def hand_crop(hand_px: Floats) -> Crop:
    return crop_of(hand_square(hand_px))
