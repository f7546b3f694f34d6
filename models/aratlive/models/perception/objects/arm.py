"""Where the tested arm is in one view, so that it is not taken for the object."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from aratlive.models.arrays import Floats, Mask, length, unit
from aratlive.models.compiling import Buffer2, Doubles2, compiled
from aratlive.models.perception.landmarks import GRIP, HAND_BONES, HAND_POINTS, NOSE, PALM, SHOULDERS, WRIST
from aratlive.models.perception.objects.colours import is_like_skin
from aratlive.models.perception.objects.edges import Edges
from aratlive.models.perception.objects.matching import least_squared_distances
from aratlive.models.perception.objects.patch import Patch
from aratlive.models.perception.pose import Pose
from aratlive.models.perception.trial_setup import TrialSetup

_FINGER_RADIUS_M, _PALM_RADIUS_M, _FOREARM_RADIUS_M = 0.011, 0.024, 0.045
_FOREARM_M, _OTHER_LIMB_RADIUS_M, _SHOULDER_RADIUS_M = 0.3, 0.06, 0.1
_FOREARM_SHARES = np.linspace(0.08, 1, 9)
_BONE_SHARES = np.linspace(0, 1.2, 5)[:, None, None]
_SHADED_SKIN_SLACK_M = 0.01
_SKIN_SLACK_M = 0.015  # how far the landmarks may be from the skin that they stand for


# The discs are on the hand's joints, on its bones and along the forearm. Each is a mix of the joints and the
# elbow.
_HAND_DISCS = HAND_POINTS + len(HAND_BONES)
_JOINTS = np.eye(HAND_POINTS + 1)
_DISC_MIXES = np.array(
    [
        *_JOINTS[:HAND_POINTS],
        *((_JOINTS[start] + _JOINTS[end]) / 2 for start, end in HAND_BONES),
        *((1 - share) * _JOINTS[WRIST] + share * _JOINTS[-1] for share in _FOREARM_SHARES),
    ]
)
_RADII_M = np.array(
    [
        *(_PALM_RADIUS_M if joint == WRIST else _FINGER_RADIUS_M for joint in range(HAND_POINTS)),
        *(_PALM_RADIUS_M if start == WRIST else _FINGER_RADIUS_M for start, _ in HAND_BONES),
        *[_FOREARM_RADIUS_M] * len(_FOREARM_SHARES),
    ]
)


@compiled
def _distances_m(discs_cells: Buffer2, cells: Doubles2, cells_per_m: float) -> Floats:
    distances_m, x, y = np.full(len(cells), np.inf), cells[:, 0].copy(), cells[:, 1].copy()
    for disc, radius_m in enumerate(_RADII_M):
        disc_x, disc_y = discs_cells[disc, 0], discs_cells[disc, 1]
        for i in range(len(cells)):
            distance_m = math.sqrt((x[i] - disc_x) ** 2 + (y[i] - disc_y) ** 2) * (1 / cells_per_m) - radius_m
            distances_m[i] = min(distances_m[i], distance_m)
    return distances_m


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
        return GRIP @ self.hand_cells

    @cached_property
    def _discs_cells(self) -> Floats:
        return np.asarray(_DISC_MIXES @ np.concatenate([self.hand_cells, self.elbow_cells[None]]))

    def distances_m(self, cells: Floats) -> Floats:
        """From the arm's surface; negative within it."""
        return _distances_m(self._discs_cells, cells, self.cells_per_m)

    def skin(self, patch: Patch) -> Floats | None:
        """The colour that the hand has in this picture."""
        on_hand = self._discs_cells[:_HAND_DISCS]
        on_hand = on_hand[patch.contains(on_hand)]
        if not len(on_hand) or not self.is_seen:
            return None
        return np.asarray(np.sort(patch.colours_at(on_hand), axis=0)[len(on_hand) // 2])

    def is_near_other_limbs(self, cells: Floats) -> Mask:
        nearest = least_squared_distances(self.other_cells, cells)
        return np.asarray(nearest < (_OTHER_LIMB_RADIUS_M * self.cells_per_m) ** 2)

    def is_on_shoulders_or_head(self, cells: Floats) -> Mask:
        """Clothes move with the arm, and nothing stands on the table at that height."""
        if not len(self.shoulder_cells):
            return np.zeros(len(cells), bool)
        centres = np.vstack([self.shoulder_cells, self.shoulder_cells[:2].mean(axis=0)])
        return np.asarray(
            least_squared_distances(centres, cells) < (_SHOULDER_RADIUS_M * self.cells_per_m) ** 2
        )

    def is_skin(self, sides: Edges, patch: Patch) -> Mask:
        """On either arm, and of the hand's colour."""
        skin = self.skin(patch)
        if skin is None:
            return np.zeros(len(sides), bool)
        like = is_like_skin(sides.inner, skin, or_in_shade=True)
        if like.any():
            alike = sides[like]
            is_lit = is_like_skin(alike.inner, skin, or_in_shade=False)
            # The underside of a hand is much darker, but so is many a wooden thing beside it.
            is_on_arm = self.distances_m(alike.cells) < np.where(is_lit, _SKIN_SLACK_M, _SHADED_SKIN_SLACK_M)
            like[like] = is_on_arm | (is_lit & self.is_near_other_limbs(alike.cells))
        return like

    def is_behind_wrist(self, cells: Floats) -> Mask:
        wrist = self.hand_cells[WRIST]
        forward = self.grip_cells - wrist
        return np.asarray((cells - wrist) @ forward < 0.1 * length(forward) ** 2)
