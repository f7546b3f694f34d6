"""A therapist who stands by, and may reach towards the patient, or hold their elbow."""

import numpy as np

from aratlive.models.arrays import Floats
from aratlive.simulation.figure import hand, skeleton
from aratlive.simulation.figure.animation import Motion
from aratlive.simulation.figure.rotations import Y, Z, about, heading_deg
from aratlive.simulation.figure.skeleton import Arm
from aratlive.simulation.figure.skinning import bone_transforms
from aratlive.simulation.figure.timeline import RATE_HZ, Track
from aratlive.simulation.rendering.look import Look


def has_therapist(motion: Motion, look: Look) -> bool:
    return look.therapist or bool(motion.support.any())


def therapist_transforms(motion: Motion, look: Look) -> Floats:
    """For the patient's own body, standing. Only the right arm moves."""
    rng = np.random.default_rng([look.seed, 5])
    body, frames, seat_y_m = motion.trunk.body, len(motion.grip_m), motion.layout.seat_m[Y]
    # Where they stand, and where their wrist goes: behind either shoulder, or ahead of the patient.
    places_m = [
        ((0.52, seat_y_m - 0.42), (0.36, seat_y_m - 0.12, 1.05)),
        ((-0.5, seat_y_m - 0.45), (-0.27, seat_y_m - 0.12, 1.12)),
        ((0.5, 0.68), (0.4, 0.3, 0.98)) if motion.layout.thing else ((0.5, 0.33), (0.38, 0.0, 0.98)),
    ]
    stand_m, towards_m = (np.array(point_m) for point_m in places_m[rng.integers(len(places_m))])
    helps = bool(motion.support.any())
    if helps:
        stand_m, towards_m = np.array([0.55, seat_y_m - 0.28]), motion.arm.joints_m[0, 1]
    origin_m = np.array([*stand_m + rng.uniform(-0.04, 0.04, 2), -body.standing_vertices_m[:, Z].min()])
    facing = about(Z, heading_deg(towards_m - origin_m) + rng.uniform(5, 25))
    lean_deg = rng.uniform(8, 16) if look.therapist_reaches else 2
    trunk_deg = np.tile([0, 35 if helps else lean_deg, 0], (frames, 1))
    trunk = skeleton.pose_trunk(body, np.zeros(3), trunk_deg, np.tile([0.0, 15, 0], (frames, 1)))
    shoulder_m, girdle = trunk.shoulder(np.zeros(frames), np.zeros(frames))
    hanging_m = np.array([0.06, 0.08, -0.94 * (body.upper_arm_m + body.forearm_m)])

    reaching, length_s = Track(0), frames / RATE_HZ
    if look.therapist_reaches:
        start_s = rng.uniform(0, 0.45) * length_s
        reaching.to(1, start_s, 0.9)
        reaching.to(0, start_s + 0.9 + rng.uniform(0.1, 0.4) * length_s, 1.0)

    shares = reaching.at(np.arange(frames) / RATE_HZ)
    if helps:
        shares, towards_m = motion.support, motion.arm.joints_m[:, 1] + [0.1, -0.07, 0.1]

    def arm(share: Floats) -> Arm:
        wrist_m = shoulder_m + hanging_m
        wrist_m = wrist_m + share[:, None] * ((towards_m - origin_m) @ facing - wrist_m)
        joints_m = skeleton.reach(body, shoulder_m, wrist_m, np.array([0.4, -1, -0.6]), -np.inf)
        wrist_deg = np.array([80.0, 5, 0]) + share[:, None] * [-45, 10, 0]
        rotation = skeleton.hand_on(skeleton.limb_frames(joints_m)[1], wrist_deg)
        return Arm(
            joints_m, girdle, rotation, hand.RELAXED + share[:, None, None] * (hand.FLAT - hand.RELAXED)
        )

    transforms = facing @ bone_transforms(trunk, arm(shares), arm(np.zeros(frames)))
    transforms[..., 3] += origin_m
    return transforms
