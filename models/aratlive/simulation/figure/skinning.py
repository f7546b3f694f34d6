"""Moves a body's mesh with its skeleton."""

import numpy as np

from aratlive.models.arrays import Floats, Ints, unit
from aratlive.simulation.figure.hand import pose_fingers
from aratlive.simulation.figure.rotations import MIRROR, Y, Z, about, frame, inverse, turn
from aratlive.simulation.figure.skeleton import Arm, Trunk, limb_frames, wrist_angles_deg


def vertex_normals(vertices_m: Floats, faces: Ints) -> Floats:
    corners_m = vertices_m[faces]
    normals = np.zeros_like(vertices_m)
    areas = np.cross(corners_m[:, 1] - corners_m[:, 0], corners_m[:, 2] - corners_m[:, 0])
    np.add.at(normals, faces, areas[:, None])
    return unit(normals)


def bone_transforms(trunk: Trunk, right: Arm, left_in_mirror: Arm) -> Floats:
    """Frames x bones x 3 x 4: each takes the baked body's points into the world."""
    waist_m, neck_m = trunk.body.pivots_m
    still = np.broadcast_to(np.eye(3), trunk.chest.shape)
    moved_neck_m = trunk.chest_points_m(neck_m[None])[:, 0]
    axial = [
        _transform(rotation, waist_m, trunk.seat_m + waist_m)
        for rotation in (still, _between(still, trunk.chest, 0.8), trunk.chest)
    ]
    axial += [
        _transform(rotation, neck_m, moved_neck_m)
        for rotation in (_between(trunk.chest, trunk.head, 0.5), trunk.head)
    ]
    left = _arm_transforms(trunk, left_in_mirror) * MIRROR[:, None] * np.append(MIRROR, 1)
    return np.concatenate([np.stack(axial, axis=1), _arm_transforms(trunk, right), left], axis=1)


def _arm_transforms(trunk: Trunk, arm: Arm) -> Floats:
    body = trunk.body
    baked_upper, baked_fore = limb_frames(body.arm_m[1:])
    upper, fore = limb_frames(arm.joints_m)
    # Twist is shared along each segment, or the skin at its end would wring.
    untwisted = frame(upper[..., Y], arm.girdle @ baked_upper[:, 0])
    baked_roll_deg = wrist_angles_deg(baked_fore, body.hand_frame)[0]
    roll_deg = wrist_angles_deg(fore, arm.hand)[:, 0] - baked_roll_deg
    segments = [
        (arm.girdle, 0),
        (_between(untwisted, upper, 0.65) @ baked_upper.T, 0),
        (upper @ baked_upper.T, 0),
        (fore @ about(Y, 0.25 * roll_deg) @ baked_fore.T, 1),
        (fore @ about(Y, 0.75 * roll_deg) @ baked_fore.T, 1),
        (arm.hand @ body.hand_frame.T, 2),
    ]
    limb = [
        _transform(rotation, body.arm_m[joint + 1], arm.joints_m[:, joint]) for rotation, joint in segments
    ]

    digits_m = body.hand_m[1:].reshape(5, 4, 3)
    phalanges_m = np.diff(digits_m, axis=1)
    baked = frame(phalanges_m, np.cross(phalanges_m[:, 2], body.nail_normals)[:, None])
    joints_m, frames = pose_fingers(body, arm.shape_deg)
    starts_m = arm.to_world_m(joints_m)[:, 1:].reshape(-1, 5, 4, 3)[:, :, :3]
    fingers = _transform(arm.hand[:, None, None] @ frames @ inverse(baked), digits_m[:, :3], starts_m)
    return np.concatenate([np.stack(limb, axis=1), fingers.reshape(-1, 15, 3, 4)], axis=1)


def _between(first: Floats, second: Floats, share: float) -> Floats:
    blend = first + share * (second - first)
    return frame(blend[..., Y], np.cross(blend[..., Y], blend[..., Z]))


def _transform(rotation: Floats, baked_m: Floats, moved_m: Floats) -> Floats:
    return np.concatenate([rotation, (moved_m - turn(rotation, baked_m))[..., None]], axis=-1)


def skin(vertices_m: Floats, normals: Floats, weights: Floats, transforms: Floats) -> tuple[Floats, Floats]:
    """One frame's vertices and normals, by linear blend skinning."""
    blended = (weights @ transforms.reshape(-1, 12).astype(weights.dtype)).reshape(-1, 3, 4)
    moved_m = np.einsum("vij,vj->vi", blended[..., :3], vertices_m) + blended[..., 3]
    return moved_m, np.einsum("vij,vj->vi", blended[..., :3], normals)
