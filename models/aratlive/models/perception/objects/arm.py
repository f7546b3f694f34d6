"""Where the tested arm is in one view, so that it is not taken for the object."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from aratlive.models.arrays import Floats, Mask, length, lengths, unit
from aratlive.models.perception.landmarks import (
    HAND_BONES,
    INDEX_TIP,
    MIDDLE_TIP,
    NOSE,
    PALM,
    SHOULDERS,
    THUMB_TIP,
    WRIST,
)
from aratlive.models.perception.objects.edges import Edges, Patch, is_shade_of
from aratlive.models.perception.objects.matching import SAME_COLOUR, squared_distances
from aratlive.models.perception.pose import Pose
from aratlive.models.perception.trial_setup import TrialSetup

_FINGER_RADIUS_M, _PALM_RADIUS_M, _FOREARM_RADIUS_M = 0.011, 0.024, 0.045
_FOREARM_M, _OTHER_LIMB_RADIUS_M, _SHOULDER_RADIUS_M = 0.3, 0.06, 0.1
_FOREARM_SHARES = np.linspace(0.08, 1, 9)[:, None]
_BONE_SHARES = np.linspace(0, 1.2, 5)[:, None, None]
_BONE_STARTS, _BONE_ENDS = np.array(HAND_BONES).T
_DEEPEST_SKIN_SHADE, _SHADED_SKIN_SLACK_M = 0.35, 0.01
_SKIN_WEIGHTS = np.array([0.6, 1, 1], np.float32)
_SKIN_SLACK_M = 0.015  # how far the landmarks may be from the skin that they stand for


def is_like_skin(colours: Floats, skin: Floats) -> Mask:
    """A hand is shaded unevenly, so lightness counts for still less."""
    return np.asarray(lengths((colours - skin) * _SKIN_WEIGHTS) < 0.8 * SAME_COLOUR)


def could_be_skin(colours: Floats, skin: Floats) -> Mask:
    """In the light or in the shade."""
    return is_like_skin(colours, skin) | is_shade_of(colours, skin[None], deepest=_DEEPEST_SKIN_SHADE)


@dataclass(frozen=True)
class ArmOutline:
    """A chain of discs, in cells."""

    hand_cells: Floats
    elbow_cells: Floats
    cells_per_m: float
    is_seen: bool  # False where it is only the hand's last known place
    shoulder_cells: Floats  # the shoulders and the nose, where this view shows a body
    other_cells: Floats  # along the rest of the patient's arms, where a body is seen

    @staticmethod
    def of(setup: TrialSetup, view: int, pose: Pose, cell_px: int, px_per_m: float) -> "ArmOutline":
        camera, hand, body = setup.cameras[view], pose.hands.get(view), pose.bodies.get(view)
        hand_px = hand.points_px if hand else camera.project(pose.hand.position_m)
        if body is not None:
            elbow_px = body.points_px[setup.arm.elbow]
        elif pose.body.fixed[setup.arm.elbow]:
            elbow_px = camera.project(pose.body.position_m[[setup.arm.elbow]])[0]
        else:
            backwards = unit(hand_px[WRIST] - hand_px[PALM[1:]].mean(axis=0))
            elbow_px = hand_px[WRIST] + _FOREARM_M * px_per_m * backwards
        other_cells = np.zeros((0, 2))
        if body is not None or pose.body.fixed[setup.arm.shoulder]:
            body_px = body.points_px if body else camera.project(pose.body.position_m)
            arm, other = setup.arm, setup.other_arm
            bones = [(arm.shoulder, arm.elbow), (other.elbow, other.wrist), (other.wrist, other.index_finger)]
            ends = body_px[np.array(bones)] / cell_px
            other_cells = (ends[:, 0] + _BONE_SHARES * (ends[:, 1] - ends[:, 0])).reshape(-1, 2)
        shoulder_cells = np.zeros((0, 2)) if body is None else body.points_px[[*SHOULDERS, NOSE]] / cell_px
        is_seen = hand is not None or (pose.arm_seen and pose.depth_known)
        return ArmOutline(
            hand_px / cell_px, elbow_px / cell_px, px_per_m / cell_px, is_seen, shoulder_cells, other_cells
        )

    @cached_property
    def grip_cells(self) -> Floats:
        return np.asarray(self.hand_cells[[THUMB_TIP, THUMB_TIP, INDEX_TIP, MIDDLE_TIP]].mean(axis=0))

    @cached_property
    def _discs(self) -> tuple[Floats, Floats]:
        hand, wrist = self.hand_cells, self.hand_cells[WRIST]
        bone_middles = (hand[_BONE_STARTS] + hand[_BONE_ENDS]) / 2
        forearm = wrist + _FOREARM_SHARES * (self.elbow_cells - wrist)
        radii_m = np.concatenate(
            [
                [_PALM_RADIUS_M],
                np.full(len(hand) - 1, _FINGER_RADIUS_M),
                np.where(_BONE_STARTS == WRIST, _PALM_RADIUS_M, _FINGER_RADIUS_M),
                np.full(len(forearm), _FOREARM_RADIUS_M),
            ]
        )
        return np.concatenate([hand, bone_middles, forearm]), radii_m

    def distances_m(self, cells: Floats) -> Floats:
        """From the arm's surface; negative within it."""
        centres, radii_m = self._discs
        apart_cells = np.sqrt(np.maximum(squared_distances(centres, cells), 0))
        return np.asarray((apart_cells / self.cells_per_m - radii_m[:, None]).min(axis=0, initial=np.inf))

    def skin(self, patch: Patch) -> Floats | None:
        """The colour that the hand has in this picture."""
        on_hand = self._discs[0][: -len(_FOREARM_SHARES)]
        on_hand = on_hand[patch.contains(on_hand)]
        if not len(on_hand) or not self.is_seen:
            return None
        return np.asarray(np.sort(patch.colours_at(on_hand), axis=0)[len(on_hand) // 2])

    def is_near_other_limbs(self, cells: Floats) -> Mask:
        nearest = squared_distances(self.other_cells, cells).min(axis=0, initial=np.inf)
        return np.asarray(nearest < (_OTHER_LIMB_RADIUS_M * self.cells_per_m) ** 2)

    def is_on_shoulders_or_head(self, cells: Floats) -> Mask:
        """Clothes move with the arm, and nothing stands on the table at that height."""
        if not len(self.shoulder_cells):
            return np.zeros(len(cells), bool)
        centres = np.vstack([self.shoulder_cells, self.shoulder_cells[:2].mean(axis=0)])
        return np.asarray(
            squared_distances(centres, cells).min(axis=0) < (_SHOULDER_RADIUS_M * self.cells_per_m) ** 2
        )

    def is_skin(self, sides: Edges, patch: Patch) -> Mask:
        """On either arm, and of the hand's colour."""
        skin = self.skin(patch)
        if skin is None:
            return np.zeros(len(sides), bool)
        is_lit = is_like_skin(sides.inner, skin)
        like = could_be_skin(sides.inner, skin)
        cells = sides.cells[like]
        # The underside of a hand is much darker, but so is many a wooden thing beside it.
        slack_m = np.where(is_lit[like], _SKIN_SLACK_M, _SHADED_SKIN_SLACK_M)
        like[like] = (self.distances_m(cells) < slack_m) | (is_lit[like] & self.is_near_other_limbs(cells))
        return np.asarray(like)

    def is_behind_wrist(self, cells: Floats) -> Mask:
        wrist = self.hand_cells[WRIST]
        forward = self.grip_cells - wrist
        return np.asarray((cells - wrist) @ forward < 0.1 * length(forward) ** 2)
