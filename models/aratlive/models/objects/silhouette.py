"""Where the patient is in a picture, drawn from their landmarks."""

import cv2
import numpy as np

from aratlive.models.arrays import Floats, Mask
from aratlive.models.landmarks import EARS, HAND_BONES, HIPS, SHOULDERS, WRIST
from aratlive.models.motion.reconstruction import Pose
from aratlive.models.trial_setup import TrialSetup

Limb = tuple[Floats, Floats, float]  # its two ends and its width, in pixels


class Silhouette:
    """Uses a view's own landmarks where it has them, and projects the pose where it has not."""

    def __init__(self, setup: TrialSetup, view: int, pose: Pose) -> None:
        self._setup, camera = setup, setup.cameras[view]
        body, hand = pose.bodies.get(view), pose.hands.get(view)
        self._body_px = body.points_px if body else camera.project(pose.body.position_m)
        self._hand_px = hand.points_px if hand else camera.project(pose.hand.position_m)
        self._px_per_m = camera.px_per_m(pose.palm_m)

    def hand(self, finger_width_m: float) -> list[Limb]:
        return [(self._hand_px[a], self._hand_px[b], finger_width_m * self._px_per_m) for a, b in HAND_BONES]

    def tested_arm(self) -> list[Limb]:
        shoulder, elbow = self._body_px[list(self._setup.arm[:2])]
        width_px = 0.08 * self._px_per_m
        return [(shoulder, elbow, width_px), (elbow, self._hand_px[WRIST], width_px), *self.hand(0.025)]

    def face(self) -> list[Limb]:
        nose, eye = self._body_px[[0, 2]]
        return [(nose, eye, 0.03 * self._px_per_m)]

    def trunk_and_head(self) -> list[Limb]:
        head, shoulders, hips = (self._body_px[pair].mean(axis=0) for pair in (EARS, SHOULDERS, HIPS))
        return [
            (head, shoulders, 0.2 * self._px_per_m),
            (shoulders, (shoulders + hips) / 2, 0.26 * self._px_per_m),
        ]


def draw(limbs: list[Limb], shape: tuple[int, ...], origin_px: Floats, stride: int) -> Mask:
    """A mask for a window that starts at `origin_px` and takes every `stride`-th pixel."""
    mask = np.zeros(shape[:2], np.uint8)
    for start_px, end_px, width_px in limbs:
        start, end = (
            ((np.array([start_px, end_px]) - origin_px) / stride).clip(-9999, 9999).astype(int).tolist()
        )
        cv2.line(mask, start, end, 1, int(np.clip(width_px / stride, 1, 999)))
    return mask.astype(bool)
