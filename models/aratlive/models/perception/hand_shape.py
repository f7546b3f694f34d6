"""What a hand's own landmarks say without a body: how large it appears, and which hand it is."""

import math

import numpy as np

from aratlive.models.arrays import unit
from aratlive.models.perception.landmarks import FINGERTIPS, MID_PALM, PALM, WRIST, Hand
from aratlive.models.protocol.vocabulary import Side

# An adult's wrist and four knuckles, in the plane of the palm.
_PALM_M = np.array([[0, 0], [0.026, 0.089], [0.004, 0.091], [-0.016, 0.085], [-0.034, 0.074]])
_TO_PALM_AXES = np.linalg.pinv(_PALM_M - _PALM_M.mean(axis=0))
_PLAIN_CURL_M = 0.03


def hand_px_per_m(hand: Hand) -> float:
    """However the palm is turned, one direction in it is not foreshortened. Good to about 15%."""
    palm_px = hand.points_px[PALM]
    (a, b), (c, d) = (_TO_PALM_AXES @ palm_px).tolist()
    return (math.hypot(a + d, b - c) + math.hypot(a - d, b + c)) / 2  # the larger singular value


def side_likeness(hand: Hand, side: Side) -> float:
    """From -1 for the other hand to 1 for that one. Fingers curl towards the palm, so a flat hand gives 0."""
    shape_m = hand.shape_m
    out_of_right_palm = unit(np.cross(shape_m[5] - shape_m[WRIST], shape_m[17] - shape_m[WRIST]))
    curl_m = out_of_right_palm @ (shape_m[FINGERTIPS].mean(axis=0) - (MID_PALM @ shape_m))
    likeness = float(np.clip(curl_m / _PLAIN_CURL_M, -1, 1))
    return likeness if side is Side.RIGHT else -likeness
