"""The articulated upper body: its parameters, where they put its points, and its joints' limits.

Axes are the patient's own: forward, towards the tested side, and up.
"""

from enum import IntEnum
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from aratlive.models.arrays import Floats
from aratlive.models.compiling import Buffer1, compiled, helper
from aratlive.models.small_algebra import (
    Triple,
    cross,
    direction,
    dot,
    minus,
    plus,
    row,
    set_row,
    times,
    triple,
)


class Parameter(NamedTuple):
    usual: tuple[float, ...]
    first_sigma: float  # before anything has been seen
    drift: float = 0.0  # in the square root of a second; 0 for the patient's own build
    widest_sigma: float = 1.0  # however long it goes unseen


PARAMETERS = {
    "start_m": Parameter((0, 0, 0), 0.25),  # of the shoulders' midpoint
    "travel_m": Parameter((0, 0, 0), 0.0, 0.06, 0.15),  # of the trunk, from there
    "facing": Parameter((0, 0), 0.15, 0.1, 0.3),  # the forward and upward slopes of the line of the shoulders
    "half_width_m": Parameter((0.17,), 0.015),
    "girdle_m": Parameter((0, 0, 0), 0.0, 0.03, 0.025),  # the tested shoulder's shift on the trunk
    "neck_m": Parameter((0.02, 0, 0.09), 0.03, 0.006, 0.03),  # the head's pivot, from the shoulders' midpoint
    "head_rad": Parameter((0, 0, 0), 0.2, 0.12, 0.4),  # twice the tangent of half the turn, along its axis
    "head_size": Parameter((1,), 0.06),
    "upper_arm": Parameter((0.2, 0.1, -1), 0.8, 0.8),  # these three are directions
    "forearm": Parameter((1, 0, -0.3), 0.8, 1.2),
    "hand": Parameter((1, 0, -0.3), 0.8, 1.4),
    "bones_m": Parameter((0.265, 0.24, 0.085), 0.02),  # upper arm, forearm, and wrist to knuckles
    "other_hand_m": Parameter((0.3, -0.2, -0.3), 0.3, 0.25, 0.3),  # from the start
}
_STOPS = list(accumulate(len(parameter.usual) for parameter in PARAMETERS.values()))
AT = {
    name: slice(stop - len(p.usual), stop) for (name, p), stop in zip(PARAMETERS.items(), _STOPS, strict=True)
}
PARAMETER_COUNT = _STOPS[-1]
LIMBS = slice(AT["upper_arm"].start, AT["hand"].stop)
# Where each begins, for compiled code, which cannot read a dictionary.
(
    _START,
    TRAVEL,
    _FACING,
    _HALF_WIDTH,
    GIRDLE,
    _NECK,
    _HEAD,
    _HEAD_SIZE,
    UPPER_ARM,
    _,
    _,
    _BONES,
    _OTHER_HAND,
) = (at.start for at in AT.values())
TRUNK_LENGTH_M = 0.45  # from the seat's pivot to the shoulders


class Point(IntEnum):
    NOSE = 0
    EYES = 1
    MOUTH = 2
    EAR = 3
    OTHER_EAR = 4
    SHOULDER = 5
    OTHER_SHOULDER = 6
    ELBOW = 7
    WRIST = 8
    KNUCKLES = 9
    OTHER_HAND = 10


POINT_COUNT = len(Point)
# An adult's first five points, from the head's pivot.
_FACE_M = np.array(
    [[0.115, 0, 0.065], [0.095, 0, 0.095], [0.1, 0, 0.03], [0.01, 0.072, 0.08], [0.01, -0.072, 0.08]]
)
# Cosines that may not fall lower: of the elbow's flexion (150 degrees), of the wrist's bend (85), and of the
# upper arm's angle from straight ahead (135).
LOWEST_COSINES = np.cos(np.radians([150.0, 85.0, 135.0]))
_AXES = np.eye(3)


def by_parameter(field: str) -> Floats:
    """One of `Parameter`'s fields, for each number in the model."""
    return np.concatenate([np.broadcast_to(getattr(p, field), len(p.usual)) for p in PARAMETERS.values()])


@helper
def limb_direction(parameters: Floats, limb: int) -> Triple:
    """Of the upper arm, the forearm or the hand."""
    return direction(triple(parameters, UPPER_ARM + 3 * limb))


@helper
def _turned_with_head(parameters: Floats, vector: Triple) -> Triple:
    """By Cayley's formula."""
    half = times(0.5, triple(parameters, _HEAD))
    once = cross(half, vector)
    return plus(vector, times(2 / (1 + dot(half, half)), plus(once, cross(half, once))))


@compiled
def head_rotation(parameters: Buffer1) -> Floats:
    columns = np.empty((3, 3))
    for axis in range(3):
        set_row(columns, axis, _turned_with_head(parameters, row(_AXES, axis)))
    return columns.T


@compiled
def points_m(parameters: Buffer1) -> Floats:
    """In the order of `Point`."""
    start_m, travel_m = triple(parameters, _START), triple(parameters, TRAVEL)
    middle_m = plus(start_m, travel_m)
    # The trunk pivots at the seat, so what it carries higher up travels further, and its top tilts.
    lean = times(1 / TRUNK_LENGTH_M, travel_m)
    shoulder_line = (parameters[_FACING], 1.0, parameters[_FACING + 1] - lean[1])
    half_m = times(parameters[_HALF_WIDTH], direction(shoulder_line))
    neck_m = triple(parameters, _NECK)
    pivot_m = plus(plus(middle_m, neck_m), times(neck_m[2], lean))

    points = np.empty((POINT_COUNT, 3))
    for point in range(len(_FACE_M)):
        face_m = times(parameters[_HEAD_SIZE], _turned_with_head(parameters, row(_FACE_M, point)))
        set_row(points, point, plus(pivot_m, face_m))
    joint_m = plus(plus(middle_m, half_m), triple(parameters, GIRDLE))
    set_row(points, Point.SHOULDER.value, joint_m)
    set_row(points, Point.OTHER_SHOULDER.value, minus(middle_m, half_m))
    for limb in range(3):
        joint_m = plus(joint_m, times(parameters[_BONES + limb], limb_direction(parameters, limb)))
        set_row(points, Point.ELBOW.value + limb, joint_m)
    set_row(points, Point.OTHER_HAND.value, plus(start_m, triple(parameters, _OTHER_HAND)))
    return points


@compiled
def joint_cosines(parameters: Buffer1) -> Triple:
    """In the order of `LOWEST_COSINES`."""
    upper_arm, forearm = limb_direction(parameters, 0), limb_direction(parameters, 1)
    return dot(upper_arm, forearm), dot(forearm, limb_direction(parameters, 2)), upper_arm[0]
