import numpy as np

from aratlive.models.arrays import unit
from aratlive.models.state.body_model import _FACE_M, AT, LIMBS, TRUNK_LENGTH_M, Point

_IDENTITY = np.eye(3)
_CROSS_PRODUCT = np.cross(_IDENTITY, _IDENTITY[:, None]).reshape(3, 9)  # a vector's cross-product matrix


def limb_directions(parameters):
    """Upper arm, forearm and hand."""
    return unit(parameters[..., LIMBS].reshape(*parameters.shape[:-1], 3, 3))


def head_rotation(parameters):
    """By Cayley's formula, which for these few vectors costs a tenth of scipy's Rotation."""
    half = parameters[..., AT["head_rad"]] / 2
    cross = (half @ _CROSS_PRODUCT).reshape(*half.shape, 3)
    scale = 2 / (1 + (half * half).sum(axis=-1))
    return np.asarray(_IDENTITY + scale[..., None, None] * (cross + cross @ cross))


def points_m(parameters):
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


def joint_cosines(parameters):
    """In the order of `LOWEST_COSINES`."""
    limbs = limb_directions(parameters)
    bends = (limbs[..., :-1, :] * limbs[..., 1:, :]).sum(axis=-1)
    return np.concatenate([bends, limbs[..., 0, :1]], axis=-1)
