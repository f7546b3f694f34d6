"""Colour in terms that shading barely changes: two log ratios, and log brightness."""

from dataclasses import dataclass

import cv2
import numpy as np

from aratlive.models.arrays import Floats, Pixels

# The offset keeps sensor noise in dark pixels from reading as colour.
_LOG = np.log(np.arange(256, dtype=np.float32) + 10)
_MIX = np.array([[1, -1, 0], [0.5, 0.5, -1], [1 / 3, 1 / 3, 1 / 3]], np.float32)
_MIN_SPREAD = np.array([0.035, 0.06, 0.22], np.float32)
_STILL_SPREAD = np.array([0.035, 0.05, 0.08], np.float32)
_DEEPEST_SHADOW = 0.6


def colours(image: Pixels) -> Floats:
    return np.asarray(cv2.transform(cv2.LUT(image, _LOG), _MIX), np.float32)


def _squared_length(values: Floats, spread: Floats) -> Floats:
    return np.asarray(np.square(values).reshape(-1, 3) @ spread**-2).reshape(values.shape[:-1])


@dataclass(frozen=True)
class Surface:
    """The colours of one material."""

    centre: Floats
    spread: Floats

    @staticmethod
    def of(samples: Floats) -> "Surface":
        centre = np.median(samples, axis=0)
        return Surface(centre, np.maximum(1.5 * np.median(np.abs(samples - centre), axis=0), _MIN_SPREAD))

    def misfit(self, pixels: Floats) -> Floats:
        """Squared distance, in spreads."""
        return _squared_length(pixels - self.centre, self.spread)


def change(before: Floats, after: Floats) -> Floats:
    """Squared change of each pixel, in spreads, where a shadow falling or lifting is no change."""
    difference = after - before
    difference[..., 2] = np.maximum(np.abs(difference[..., 2] + 0.1) - _DEEPEST_SHADOW / 2, 0)
    return _squared_length(difference, _STILL_SPREAD)
