"""What one view shows of the patient, in MediaPipe's point order."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from aratlive.models.arrays import Floats, length, mean_of, unit
from aratlive.models.protocol.vocabulary import Side

BODY_POINTS = 33
NOSE = 0
EYES, EARS, MOUTH_CORNERS = [2, 5], [7, 8], [9, 10]
SHOULDERS, HIPS, KNEES = [11, 12], [23, 24], [25, 26]
# Swaps every left point with its right.
MIRRORED = [0, 4, 5, 6, 1, 2, 3, *(index + 1 if index % 2 else index - 1 for index in range(7, BODY_POINTS))]

HAND_POINTS = 21
WRIST, THUMB_TIP, INDEX_TIP, MIDDLE_TIP = 0, 4, 8, 12
FINGERTIPS = [4, 8, 12, 16, 20]
PALM = [0, 5, 9, 13, 17]
HAND_BONES = [(0 if joint % 4 == 1 else joint - 1, joint) for joint in range(1, HAND_POINTS)]
UPPER_BODY_BONES = [(11, 12), (11, 13), (13, 15), (12, 14), (14, 16), (11, 23), (12, 24), (9, 10)]
MID_SHOULDERS, MID_HIPS, MID_EARS = (mean_of(pair, BODY_POINTS) for pair in (SHOULDERS, HIPS, EARS))
MID_PALM = mean_of(PALM, HAND_POINTS)
GRIP = mean_of([THUMB_TIP, THUMB_TIP, INDEX_TIP, MIDDLE_TIP], HAND_POINTS)  # where an object is held

FACE = slice(0, 11)
_SPINE = MID_SHOULDERS - MID_HIPS
_SCALE_POINTS = [*EARS, *SHOULDERS, 13, 14, *HIPS]
_FROM_MIDDLE = np.eye(BODY_POINTS)[_SCALE_POINTS] - mean_of(_SCALE_POINTS, BODY_POINTS)
_WORTHLESS = 1e3  # a doubt that leaves a point no weight
_SIDE_ON_M, _OVERLAID_M = 0.2, 0.12


class Arm(NamedTuple):
    """Indices into the body's points. The last two are knuckles."""

    shoulder: int
    elbow: int
    wrist: int
    little_finger: int
    index_finger: int


ARMS = {Side.LEFT: Arm(11, 13, 15, 17, 19), Side.RIGHT: Arm(12, 14, 16, 18, 20)}


def _spread(points: Floats) -> np.floating[Any]:
    """Of the trunk, head and elbows, across the picture."""
    offsets = (_FROM_MIDDLE @ points)[:, :2]
    spread: np.floating[Any] = np.vdot(offsets, offsets)
    return spread


@dataclass(frozen=True)
class Body:
    points_px: Floats  # 33 x 2
    visibility: Floats  # 33, from 0 to 1; 0 outside the picture
    shape_m: Floats  # 33 x 3: the network's own guess, in the camera's axes, about the hips
    camera_shift_px: float = 0.0  # the movement of the camera that was taken out of the points
    stray_points: tuple[int, ...] = ()  # known to have been drawn on something else

    @cached_property
    def trunk_direction(self) -> Floats:
        """From hips to shoulders, in the camera's axes."""
        return unit(_SPINE @ self.shape_m)

    @cached_property
    def seen_from_above(self) -> bool:
        return bool(self.trunk_direction[2] < -0.8)

    @cached_property
    def px_per_m(self) -> float:
        """The picture's scale at the patient, taking them to be the size that the network guessed."""
        return float(np.sqrt(_spread(self.points_px) / _spread(self.shape_m)))

    @cached_property
    def doubt(self) -> Floats:
        """How many times its usual error to expect of each point."""
        doubt: Floats = np.maximum(self.visibility, 0.3) ** -2
        if self.stray_points:
            doubt[list(self.stray_points)] = _WORTHLESS
        if self.seen_from_above:
            # The network reports these as visible although the head and shoulders hide them.
            doubt[FACE] *= 4
            doubt[HIPS] *= 3
        # From the side, it tends to draw the hidden far arm on top of the near one.
        near, far = sorted(ARMS.values(), key=lambda arm: self.shape_m[arm.shoulder, 2])
        if self.shape_m[far.shoulder, 2] - self.shape_m[near.shoulder, 2] > _SIDE_ON_M:
            apart_m = length(self.points_px[far.wrist] - self.points_px[near.wrist]) / self.px_per_m
            doubt[list(far[1:])] *= 2 if apart_m > _OVERLAID_M else 5
        return doubt

    def with_sides_swapped(self) -> "Body":
        return Body(
            self.points_px[MIRRORED], self.visibility[MIRRORED], self.shape_m[MIRRORED], self.camera_shift_px
        )


@dataclass(frozen=True)
class Hand:
    points_px: Floats  # 21 x 2
    shape_m: Floats  # 21 x 3: the network's own guess, in the camera's axes, about the hand's centre


@dataclass(frozen=True)
class ViewLandmarks:
    """None where the network found nothing, or was not run on this frame."""

    body: Body | None = None
    hand: Hand | None = None
