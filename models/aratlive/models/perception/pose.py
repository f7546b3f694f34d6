"""Where the patient is thought to be. The state gives it back to the trackers, which look there next."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from aratlive.models.arrays import Floats, Mask
from aratlive.models.geometry.triangulation import Points
from aratlive.models.perception.landmarks import GRIP, MID_PALM, Body, Hand


@dataclass(frozen=True)
class PatientAxes:
    rows: Floats  # forward, towards the tested side, up: a left arm is measured as a right one's mirror
    tilt_covariance: Floats  # of `up`, in radians squared

    @property
    def forward(self) -> Floats:
        return np.asarray(self.rows[0])

    @property
    def up(self) -> Floats:
        return np.asarray(self.rows[2])


@dataclass(frozen=True)
class Pose:
    axes: PatientAxes
    bodies: Mapping[int, Body]  # by view: the recent landmarks that `body` was made from
    hands: Mapping[int, Hand]  # by view, on this frame
    body_is_new: bool
    body: Points
    body_seen: Mask
    hand: Points  # without `hands`, the last shape seen, carried by the body's wrist
    arm_seen: bool
    depth_known: bool  # whether the hand's position comes from two views or more
    body_is_placed: bool  # False while only a hand has been seen, and `body` means nothing
    is_placed_by_hand: bool  # the distance from the camera comes from the hand's apparent size
    placements: int  # rises when the hand shows that the patient's distance was misjudged

    @property
    def has_stray_arm(self) -> bool:
        """Then the hand's own track says better where it is than any body does."""
        return any(body.stray_points for body in self.bodies.values())

    @cached_property
    def palm_m(self) -> Floats:
        return MID_PALM @ self.hand.position_m

    @cached_property
    def grip_m(self) -> Floats:
        """Between the thumb and the fingers, where an object is held."""
        return GRIP @ self.hand.position_m
