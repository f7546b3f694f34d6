"""A baked body: its mesh, skeleton and landmarks, seated and facing +y with its right towards +x."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from aratlive.models.arrays import Floats, Ints, length, lengths, unit
from aratlive.simulation.figure.rotations import frame

TRAINING_BODIES = tuple(range(24))
EVALUATION_BODIES = tuple(range(100, 116))

# Bones: five for the trunk and head, then the right arm's and the left's.
PELVIS, SPINE, CHEST, NECK, HEAD = range(5)
GIRDLE, UPPER_ARM, LOWER_UPPER_ARM, FOREARM, LOWER_FOREARM, HAND, FIRST_PHALANX = range(7)
RIGHT_ARM, ARM_BONES = 5, 21
LEFT_ARM = RIGHT_ARM + ARM_BONES

REGIONS = ("lips", "nails", "eyelids", "ears", "eyes")
HEAD_SITES = ("mouth", "chin", "forehead", "crown", "occiput", "neck")


@dataclass(frozen=True, eq=False)
class Body:
    """The origin is on the seat, between the hips. Bodies are symmetric, so only the right arm is kept."""

    vertices_m: Floats
    standing_vertices_m: Floats  # the same, with straight legs
    faces: Ints
    weights: Floats  # vertices x bones
    regions: Floats  # vertices x REGIONS, from 0 to 1
    pivots_m: Floats  # of the trunk and of the head
    arm_m: Floats  # inner end of the collar bone, shoulder, elbow, wrist
    hand_m: Floats  # 21 joints in MediaPipe's order
    nail_normals: Floats  # 5 x 3
    face_m: Floats  # MediaPipe's pose landmarks 0-10
    legs_m: Floats  # and 23-32
    head_centre_m: Floats
    head_surface_m: Floats  # the outermost point in evenly spread directions, about the centre
    head_sites_m: Floats  # HEAD_SITES x 3
    lap_m: Floats  # on top of the right thigh
    trunk_depth_m: Floats  # y of the back and of the belly
    stature_m: Floats

    @cached_property
    def upper_arm_m(self) -> float:
        return length(self.arm_m[2] - self.arm_m[1])

    @cached_property
    def forearm_m(self) -> float:
        return length(self.arm_m[3] - self.arm_m[2])

    @cached_property
    def hand_frame(self) -> Floats:
        """x towards the little finger, y towards the middle knuckle, z out of the back of the hand."""
        return frame(self.hand_m[9] - self.hand_m[0], self.hand_m[17] - self.hand_m[5])

    @cached_property
    def knuckles_m(self) -> Floats:
        """Where each digit starts, in the hand's frame."""
        knuckles_m: Floats = (self.hand_m[1::4] - self.hand_m[0]) @ self.hand_frame
        return knuckles_m

    @cached_property
    def phalanges_m(self) -> Floats:
        return lengths(np.diff(self.hand_m[1:].reshape(5, 4, 3), axis=1))

    @cached_property
    def finger_radius_m(self) -> float:
        return 0.072 * length(self.knuckles_m[2])

    def head_gap_m(self, points_m: Floats) -> Floats:
        """How far points are outside the unmoved head, along the ray from its centre."""
        offsets_m = points_m - self.head_centre_m
        nearest = (offsets_m @ unit(self.head_surface_m).T).argmax(axis=-1)
        gap_m: Floats = lengths(offsets_m) - lengths(self.head_surface_m)[nearest]
        return gap_m

    def head_site_m(self, name: str) -> Floats:
        site_m: Floats = self.head_sites_m[HEAD_SITES.index(name)]
        return site_m
