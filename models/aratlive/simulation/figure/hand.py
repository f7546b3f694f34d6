"""The right hand's fingers, in the hand's own frame.

A hand shape is 5 digits x 5 angles in degrees: spread, flexion and twist at the digit's base, then
flexion at its two further joints.
"""

import numpy as np

from aratlive.models.arrays import Floats
from aratlive.simulation.figure.body import Body
from aratlive.simulation.figure.rotations import X, Y, Z, about, attitude

THUMB, INDEX, MIDDLE, RING, LITTLE = range(5)
DIGITS = ("thumb", "index", "middle", "ring", "little")


def hand_shape(thumb: tuple[float, ...], *flexions_deg: tuple[float, float, float], fan: float = 1) -> Floats:
    """Give one triple of flexions for all four fingers, or one for each."""
    angles = np.zeros((5, 5))
    angles[THUMB] = thumb
    angles[1:, 0] = fan * np.array([5, 0, -5, -11])
    angles[1:, 2] = [-4, 0, 5, 10]
    angles[1:, [1, 3, 4]] = flexions_deg
    return angles


LOWEST = hand_shape((0, 0, -115, -10, -20), (-20, 0, 0))
HIGHEST = hand_shape((70, 62, -45, 55, 70), (88, 100, 70))
LOWEST[1:, 0] -= 13
HIGHEST[1:, 0] += 13
FLAT = hand_shape((36, 12, -55, 10, 8), (2, 10, 6))
CUPPED = hand_shape((36, 14, -55, 8, 5), (8, 12, 6), fan=0.5)
RELAXED = hand_shape((30, 35, -85, 12, 12), (25, 30, 15))
CURLED = hand_shape((24, 20, -65, 25, 25), (35, 60, 35), fan=0.3)
FIST = hand_shape((26, 22, -65, 20, 25), (62, 85, 45), fan=0)
WIDE = hand_shape((62, 48, -90, -5, -10), (-8, 6, 4), fan=1.6)

# Rows of `skin_points_m`.
PADS, SIDES, PALM_CENTRE = 0, 5, 10


def pose_fingers(body: Body, shape_deg: Floats) -> tuple[Floats, Floats]:
    """The 21 joints, and the 5 x 3 phalanges' frames."""
    base = attitude(shape_deg[..., 0], -shape_deg[..., 1], shape_deg[..., 2])
    middle = base @ about(X, -shape_deg[..., 3])
    frames = np.stack([base, middle, middle @ about(X, -shape_deg[..., 4])], axis=-3)
    digits_m = np.zeros((*shape_deg.shape[:-1], 4, 3))
    digits_m[..., 1:, :] = np.cumsum(frames[..., Y] * body.phalanges_m[..., None], axis=-2)
    joints_m = np.zeros((*shape_deg.shape[:-2], 21, 3))
    joints_m[..., 1:, :] = (digits_m + body.knuckles_m[:, None]).reshape(*shape_deg.shape[:-2], 20, 3)
    return joints_m, frames


def skin_points_m(body: Body, joints_m: Floats, frames: Floats) -> Floats:
    """Each digit's pad, the thumb's side of each middle phalanx, and the centre of the palm."""
    radius_m = body.finger_radius_m
    pads_m = (
        0.8 * joints_m[..., 4::4, :] + 0.2 * joints_m[..., 3::4, :] - 0.8 * radius_m * frames[..., 2, :, Z]
    )
    sides_m = (joints_m[..., 2::4, :] + joints_m[..., 3::4, :]) / 2 - radius_m * frames[..., 1, :, X]
    palm_m = np.broadcast_to(0.68 * body.knuckles_m[2] - [0, 0, 2.4 * radius_m], pads_m[..., :1, :].shape)
    return np.concatenate([pads_m, sides_m, palm_m], axis=-2)


def flesh(body: Body, joints_m: Floats) -> tuple[Floats, Floats]:
    """Centres and radii of spheres that fill the hand: at its joints, along its bones and in its palm."""
    parents = [0 if joint % 4 == 1 else joint - 1 for joint in range(1, 21)]
    halfway_m = (joints_m[..., 1:, :] + joints_m[..., parents, :]) / 2
    sizes = [2.8, 2.2, 1.5, 1.1, 0.45, *[1.6, 1.1, 0.9, 0.45] * 4]
    sizes += [2.4, 1.9, 1.2, 0.85, *[2.2, 1.2, 1.0, 0.8] * 4]
    return np.concatenate([joints_m, halfway_m], axis=-2), body.finger_radius_m * np.array(sizes)
