"""The turned square of a picture that a network looks at."""

import math
from dataclasses import dataclass

import numpy as np

from aratlive.models.arrays import Floats, length, unit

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
        linear = self.axes.T * self.side_px
        return np.column_stack([linear, self.centre_px - linear @ [0.5, 0.5]])

    def to_image(self, points: Floats) -> Floats:
        """From the crop's own coordinates, 0 to 1, to pixels."""
        return self.centre_px + (points - 0.5) @ self.axes * self.side_px


def _axes(up: Floats) -> Floats:
    return np.array([[-up[1], up[0]], -up])


def body_crop(hips_px: Floats, above_head_px: Floats) -> Crop:
    reach = above_head_px - hips_px
    return Crop(hips_px, 2.5 * length(reach), unit(reach))


def palm_crop(box_centre_px: Floats, box_side_px: float, wrist_px: Floats, knuckle_px: Floats) -> Crop:
    up = unit(knuckle_px - wrist_px)
    return Crop(box_centre_px + 0.5 * box_side_px * up, 2.6 * box_side_px, up)


def hand_crop(hand_px: Floats) -> Crop:
    """Built from the joints that move least, so that the crop holds still while the fingers work."""
    knuckles = ((hand_px[5] + hand_px[13]) / 2 + hand_px[9]) / 2
    up = unit(knuckles - hand_px[0])
    axes = _axes(up)
    turned = hand_px[[0, 1, 2, 3, 5, 6, 9, 10, 13, 14, 17, 18]] @ axes.T
    low, high = turned.min(axis=0), turned.max(axis=0)
    centre = (low + high) / 2 @ axes + 0.1 * (high - low)[1] * up
    return Crop(centre, 2 * float((high - low).max()), up)
