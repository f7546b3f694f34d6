"""Colours as the object stage compares them: Lab, weighted so that shading counts for little."""

import math

import cv2
import numpy as np

from aratlive.models.arrays import Floats, Mask, Pixels
from aratlive.models.compiling import Doubles1, Doubles2, Levels, compiled, helper
from aratlive.models.small_algebra import Triple, minus, norm, row, times, triple

SAME_COLOUR, CHANGED_COLOUR = 15.0, 5.0
# Shading changes lightness far more than hue, so lightness counts for less.
_LAB_WEIGHTS = (0.5, 1.2, 1.2)
_BLACK = (-41 * 0.5, 128 * 1.2, 128 * 1.2)  # where lightness and hue both vanish
_DEEPEST_SHADE, _DEEPEST_SKIN_SHADE = 0.55, 0.35
_SKIN_LIGHTNESS = 0.6
_BLUR_CELLS = 0.7


def colours_of(pixels: Pixels) -> Floats:
    lab = np.asarray(cv2.cvtColor(pixels, cv2.COLOR_RGB2Lab), np.uint8)
    weighted = _weighted(lab.reshape(-1, 3)).reshape(lab.shape)
    return np.asarray(cv2.GaussianBlur(weighted, (3, 3), _BLUR_CELLS))


@compiled
def _weighted(lab: Levels) -> Floats:
    levels, colours = lab.reshape(-1), np.empty(lab.size, np.float32)
    for pixel in range(len(lab)):
        for channel in range(3):
            colours[3 * pixel + channel] = levels[3 * pixel + channel] * np.float32(_LAB_WEIGHTS[channel])
    return colours


@helper
def apart(a: Triple, b: Triple) -> float:
    return norm(minus(a, b))


@helper
def _is_shade(colour: Triple, lit: Triple, tolerance: float, deepest: float) -> bool:
    from_black, lit_from_black = minus(colour, _BLACK), minus(lit, _BLACK)
    share = from_black[0] / lit_from_black[0]
    _, a_error, b_error = minus(from_black, times(share, lit_from_black))
    return deepest < share < 0.98 and math.sqrt(a_error**2 + b_error**2) < tolerance * (2 + 12 * (1 - share))


def is_shade_of(colours: Floats, lit: Floats, tolerance: float = 1.0) -> Mask:
    """Whether each could be the other with less light on it, which moves a colour straight towards black."""
    return _are_shades(colours, lit, tolerance)


@compiled
def _are_shades(colours: Doubles2, lit: Doubles2, tolerance: float) -> Mask:
    found = np.empty(len(colours), np.bool_)
    for i in range(len(colours)):
        found[i] = _is_shade(row(colours, i), row(lit, i), tolerance, _DEEPEST_SHADE)
    return found


@helper
def is_lit_skin(colour: Triple, skin: Triple) -> bool:
    """A hand is shaded unevenly, so lightness counts for still less."""
    lightness, a, b = minus(colour, skin)
    return norm((_SKIN_LIGHTNESS * lightness, a, b)) < 0.8 * SAME_COLOUR


@helper
def is_shaded_skin(colour: Triple, skin: Triple) -> bool:
    return _is_shade(colour, skin, 1.0, _DEEPEST_SKIN_SHADE)


@compiled
def is_like_skin(colours: Doubles2, skin: Doubles1, or_in_shade: bool) -> Mask:
    found, own = np.empty(len(colours), np.bool_), triple(skin, 0)
    for i in range(len(colours)):
        found[i] = is_lit_skin(row(colours, i), own) or (or_in_shade and is_shaded_skin(row(colours, i), own))
    return found
