"""Poses the trunk, the head and the right arm. A left arm is a right one in a mirror."""

from dataclasses import dataclass

import numpy as np

from aratlive.models.arrays import Floats, lengths, unit
from aratlive.simulation.figure.body import Body
from aratlive.simulation.figure.hand import pose_fingers
from aratlive.simulation.figure.rotations import (
    MIRROR,
    X,
    Y,
    Z,
    about,
    angle_deg,
    attitude,
    dot,
    frame,
    inverse,
    mirrored,
    turn,
)

# Forearm roll from full pronation, wrist extension and radial deviation.
WRIST_LIMITS_DEG = np.array([[-10.0, -70.0, -38.0], [180.0, 65.0, 25.0]])
ELBOW_LIMITS_DEG = (8.0, 150.0)
_CONE_DEG = 62.0


@dataclass(frozen=True)
class Trunk:
    """Every field of a pose has frames as its first axis."""

    body: Body
    seat_m: Floats
    chest: Floats
    head: Floats

    def chest_points_m(self, points_m: Floats) -> Floats:
        pivot_m = self.body.pivots_m[0]
        result: Floats = self.seat_m + pivot_m + (points_m - pivot_m) @ inverse(self.chest)
        return result

    def head_points_m(self, points_m: Floats) -> Floats:
        pivot_m = self.body.pivots_m[1:]
        return self.chest_points_m(pivot_m) + (points_m - pivot_m) @ inverse(self.head)

    def to_unmoved_head_m(self, points_m: Floats) -> Floats:
        pivot_m = self.body.pivots_m[1:]
        return (points_m - self.chest_points_m(pivot_m)) @ self.head + pivot_m

    def in_mirror(self) -> "Trunk":
        return Trunk(self.body, self.seat_m * MIRROR, mirrored(self.chest), mirrored(self.head))

    def shoulder(self, hike_m: Floats, forward_m: Floats) -> tuple[Floats, Floats]:
        """The right shoulder joint and the rotation of its girdle."""
        collar_m = self.body.arm_m[1] - self.body.arm_m[0]
        degrees_per_m = np.degrees(1 / collar_m[X])
        girdle = self.chest @ about(Z, forward_m * degrees_per_m) @ about(Y, -hike_m * degrees_per_m)
        return self.chest_points_m(self.body.arm_m[:1])[:, 0] + girdle @ collar_m, girdle


def pose_trunk(body: Body, seat_m: Floats, trunk_deg: Floats, head_deg: Floats) -> Trunk:
    """Angles are turn to the left, bend forward and tilt to the right; the head's add to the trunk's."""
    chest = attitude(trunk_deg[:, 0], -trunk_deg[:, 1], trunk_deg[:, 2])
    return Trunk(body, seat_m, chest, chest @ attitude(head_deg[:, 0], -head_deg[:, 1], head_deg[:, 2]))


@dataclass(frozen=True)
class Arm:
    joints_m: Floats  # shoulder, elbow, wrist
    girdle: Floats
    hand: Floats
    shape_deg: Floats

    def to_world_m(self, points_m: Floats) -> Floats:
        """For points in the hand's frame."""
        return self.joints_m[:, 2:] + points_m @ inverse(self.hand)

    def hand_joints_m(self, body: Body) -> Floats:
        return self.to_world_m(pose_fingers(body, self.shape_deg)[0])


def span_m(body: Body, elbow_flexion_deg: float) -> float:
    """From shoulder to wrist."""
    upper_m, fore_m = body.upper_arm_m, body.forearm_m
    return float(
        np.sqrt(upper_m**2 + fore_m**2 + 2 * upper_m * fore_m * np.cos(np.radians(elbow_flexion_deg)))
    )


def reach(body: Body, shoulder_m: Floats, wrist_m: Floats, pole: Floats, elbow_floor_m: float) -> Floats:
    """Shoulder, elbow and wrist. The elbow points towards `pole`, swinging out to stay above the floor."""
    axis = unit(wrist_m - shoulder_m)
    longest_m, shortest_m = (span_m(body, limit_deg) for limit_deg in ELBOW_LIMITS_DEG)
    distance_m = np.clip(lengths(wrist_m - shoulder_m), shortest_m, longest_m)[:, None]
    along_m = (body.upper_arm_m**2 - body.forearm_m**2 + distance_m**2) / (2 * distance_m)
    centre_m, radius_m = shoulder_m + axis * along_m, np.sqrt(body.upper_arm_m**2 - along_m**2)
    outward = unit(pole - axis * dot(pole, axis)[:, None])
    down = unit(axis * axis[:, Z:] - np.eye(3)[Z])
    room = np.clip((centre_m[:, Z:] - elbow_floor_m) / np.maximum(-radius_m * down[:, Z:], 1e-6), 0.3, 1)
    raised = down * room + np.cross(down, axis) * np.sqrt(1 - room**2)
    outward = np.where(dot(outward, down)[:, None] > room, raised, outward)
    return np.stack([shoulder_m, centre_m + radius_m * outward, shoulder_m + axis * distance_m], axis=1)


def limb_frames(joints_m: Floats) -> tuple[Floats, Floats]:
    """Of the upper arm and the forearm: y along the bone and x along the elbow's hinge."""
    upper_m, fore_m = joints_m[..., 1, :] - joints_m[..., 0, :], joints_m[..., 2, :] - joints_m[..., 1, :]
    hinge = np.cross(upper_m, fore_m)
    return frame(upper_m, hinge), frame(fore_m, hinge)


def wrist_angles_deg(forearm: Floats, hand: Floats) -> Floats:
    local = inverse(forearm) @ hand
    roll = (np.arctan2(local[..., X, Z], local[..., Z, Z]) + np.pi / 2) % (2 * np.pi) - np.pi / 2
    extension = -np.arcsin(np.clip(local[..., Y, Z], -1, 1))
    deviation = np.arctan2(local[..., Y, X], local[..., Y, Y])
    angles_deg: Floats = np.degrees(np.stack([roll, extension, deviation], axis=-1))
    return angles_deg


def hand_on(forearm: Floats, wrist_deg: Floats) -> Floats:
    """The hand's rotation for these wrist angles, held within the joint's limits."""
    roll_deg, extension_deg, deviation_deg = np.clip(wrist_deg, *WRIST_LIMITS_DEG).T
    return forearm @ about(Y, roll_deg) @ about(X, extension_deg) @ about(Z, deviation_deg)


def _within_cone(forearm: Floats, hand: Floats) -> Floats:
    """Swings the hand towards the forearm's line first: wrist angles are ill-defined near a right angle."""
    axis = np.cross(hand[..., Y], forearm[..., Y])
    excess_deg = np.maximum(angle_deg(hand[..., Y], forearm[..., Y]) - _CONE_DEG, 0)
    hinge = frame(hand[..., Y], axis + 1e-9 * hand[..., X])
    return hinge @ about(X, excess_deg) @ inverse(hinge) @ hand


def place_hand(
    body: Body, shoulder_m: Floats, goal_m: Floats, grip_m: Floats, hand: Floats, pole: Floats, floor_m: float
) -> tuple[Floats, Floats]:
    """Brings the hand's point `grip_m` to the goal, turned as near to `hand` as the wrist allows."""
    allowed = hand
    for _ in range(5):
        joints_m = reach(body, shoulder_m, goal_m - turn(allowed, grip_m), pole, floor_m)
        forearm = limb_frames(joints_m)[1]
        allowed = hand_on(forearm, wrist_angles_deg(forearm, _within_cone(forearm, hand)))
    return joints_m, allowed
