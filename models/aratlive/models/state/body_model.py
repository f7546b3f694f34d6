"""The articulated upper body: its parameters, where they put its points, and its joints' limits.

Axes are the patient's own: forward, towards the tested side, and up. Every function takes any leading axes.
"""

from enum import IntEnum
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from aratlive.models.arrays import Floats, unit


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
TRUNK_LENGTH_M = 0.45  # from the seat's pivot to the shoulders

Point = IntEnum(
    "Point", "NOSE EYES MOUTH EAR OTHER_EAR SHOULDER OTHER_SHOULDER ELBOW WRIST KNUCKLES OTHER_HAND", start=0
)
# An adult's first five points, from the head's pivot.
_FACE_M = np.array(
    [[0.115, 0, 0.065], [0.095, 0, 0.095], [0.1, 0, 0.03], [0.01, 0.072, 0.08], [0.01, -0.072, 0.08]]
)
# Cosines that may not fall lower: of the elbow's flexion (150 degrees), of the wrist's bend (85), and of the
# upper arm's angle from straight ahead (135).
LOWEST_COSINES = np.cos(np.radians([150.0, 85.0, 135.0]))
_IDENTITY = np.eye(3)
_CROSS_PRODUCT = np.cross(_IDENTITY, _IDENTITY[:, None]).reshape(3, 9)  # a vector's cross-product matrix


def by_parameter(field: str) -> Floats:
    """One of `Parameter`'s fields, for each number in the model."""
    return np.concatenate([np.broadcast_to(getattr(p, field), len(p.usual)) for p in PARAMETERS.values()])


def limb_directions(parameters: Floats) -> Floats:
    """Upper arm, forearm and hand."""
    return unit(parameters[..., LIMBS].reshape(*parameters.shape[:-1], 3, 3))


def head_rotation(parameters: Floats) -> Floats:
    """By Cayley's formula, which for these few vectors costs a tenth of scipy's Rotation."""
    half = parameters[..., AT["head_rad"]] / 2
    cross = (half @ _CROSS_PRODUCT).reshape(*half.shape, 3)
    scale = 2 / (1 + (half * half).sum(axis=-1))
    return np.asarray(_IDENTITY + scale[..., None, None] * (cross + cross @ cross))


def points_m(parameters: Floats) -> Floats:
    """In the order of `Point`."""
    start_m, travel_m = parameters[..., AT["start_m"]], parameters[..., AT["travel_m"]]
    middle_m = start_m + travel_m
    # The trunk pivots at the seat, so what it carries higher up travels further, and its top tilts.
    lean = travel_m / TRUNK_LENGTH_M
    across = np.ones_like(middle_m)
    across[..., ::2] = parameters[..., AT["facing"]]
    across[..., 2] -= lean[..., 1]
    half_m = parameters[..., AT["half_width_m"]] * unit(across)
    neck_m = parameters[..., AT["neck_m"]]
    pivot_m = middle_m + neck_m + lean * neck_m[..., 2:]
    face_m = parameters[..., AT["head_size"], None] * (_FACE_M @ head_rotation(parameters).swapaxes(-1, -2))
    shoulder_m = middle_m + half_m + parameters[..., AT["girdle_m"]]
    bones_m = parameters[..., AT["bones_m"], None] * limb_directions(parameters)

    points = np.empty((*parameters.shape[:-1], len(Point), 3))
    points[..., : Point.SHOULDER, :] = pivot_m[..., None, :] + face_m
    points[..., Point.SHOULDER, :] = shoulder_m
    points[..., Point.OTHER_SHOULDER, :] = middle_m - half_m
    points[..., Point.ELBOW : Point.OTHER_HAND, :] = shoulder_m[..., None, :] + bones_m.cumsum(axis=-2)
    points[..., Point.OTHER_HAND, :] = start_m + parameters[..., AT["other_hand_m"]]
    return points


def joint_cosines(parameters: Floats) -> Floats:
    """In the order of `LOWEST_COSINES`."""
    limbs = limb_directions(parameters)
    bends = (limbs[..., :-1, :] * limbs[..., 1:, :]).sum(axis=-1)
    return np.concatenate([bends, limbs[..., 0, :1]], axis=-1)
