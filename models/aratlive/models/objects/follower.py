"""Tells, in one view, whether a blob is still in place, has moved with the hand, or is hidden."""

from dataclasses import dataclass

import cv2
import numpy as np

from aratlive.models.arrays import Floats, Mask, Picture, lengths
from aratlive.models.motion.reconstruction import Pose
from aratlive.models.objects.colour import change
from aratlive.models.objects.scene import MATCH, Blob, Scene, Window
from aratlive.models.objects.silhouette import Silhouette, draw

_UNTOUCHED_SHARE, _IN_PLACE_SHARE = 0.8, 0.4
_MIN_VISIBLE_SHARE, _MAX_GROWTH = 0.15, 4.0
_SPILLED_SHARE = 0.15
_VACATED_SHARE = 0.2
_STEP_MARGIN_M, _SEARCH_MARGIN_M = 0.03, 0.09
_SPECK, _EDGE, _FINGER = (np.ones((side, side), np.uint8) for side in (2, 5, 7))


@dataclass(frozen=True)
class Glimpse:
    centre_px: Floats
    visible_share: float  # of the area that it had at the start
    at_home: bool
    spilled_share: float = 0.0  # the part of that which lies away from home


class BlobFollower:
    def __init__(self, scene: Scene, blob: Blob, size_m: float) -> None:
        self._blob, self._scene, self._size_m = blob, scene, size_m
        self._home = np.zeros(scene.reference.shape[:2], bool)
        self._home[blob.window] = cv2.dilate(blob.mask.astype(np.uint8), _EDGE)
        at_start = self._looks_like_object(scene.reference[blob.window], blob.window)
        self._home_area = max(int(at_start[blob.mask].sum()), 1)
        self._last = Glimpse(blob.centre_px, 1.0, at_home=True)
        self._step_px: Floats = np.zeros(2)
        # Whether its place has been seen empty. Until then, a patch of its colour elsewhere proves nothing.
        self.vacated = False

    def look(self, image: Picture, pose: Pose) -> Glimpse | None:
        glimpse = self._look(image, pose)
        self._step_px = glimpse.centre_px - self._last.centre_px if glimpse else np.zeros(2)
        self._last = glimpse or self._last
        if glimpse and glimpse.at_home and glimpse.visible_share > 0.6:
            self.vacated = False
        return glimpse

    def _look(self, image: Picture, pose: Pose) -> Glimpse | None:
        blob, scene = self._blob, self._scene
        pixels = scene.colours_in(image, blob.window)
        like = self._looks_like_object(pixels, blob.window)
        unchanged = change(scene.reference[blob.window], pixels) < MATCH
        kept_share = float((like & unchanged)[blob.mask].sum()) / self._home_area
        if kept_share > _UNTOUCHED_SHARE:
            return Glimpse(blob.centre_px, 1.0, at_home=True)
        clearly_gone = self.vacated and kept_share < _MIN_VISIBLE_SHARE
        emptied_share = 1.0 if clearly_gone else self._emptied_share(pixels, ~like & ~unchanged, pose)
        self.vacated |= emptied_share > _VACATED_SHARE

        found = self._find(image, self._last.centre_px + self._step_px, _STEP_MARGIN_M)
        found = found or self._find(image, scene.camera.project(pose.grip_m[None])[0], _SEARCH_MARGIN_M)
        if found and found.spilled_share > _SPILLED_SHARE and (kept_share < 0.5 or emptied_share > 0.1):
            return found
        if kept_share > _IN_PLACE_SHARE and emptied_share < _VACATED_SHARE:
            return Glimpse(blob.centre_px, kept_share, at_home=True)
        return None

    def _emptied_share(self, pixels: Floats, changed: Mask, pose: Pose) -> float:
        """How much of its place shows something else that is not the hand or arm in front of it."""
        blob, scene = self._blob, self._scene
        arm = Silhouette(scene.setup, scene.view, pose).tested_arm()
        covered = draw(arm, pixels.shape, scene.origin_px(blob.window), scene.stride)
        if scene.skin:
            covered |= scene.skin.misfit(pixels) < MATCH
        backdrop = change(blob.surroundings, pixels) < MATCH
        return float((changed & (backdrop | ~covered))[blob.mask].mean())

    def _looks_like_object(self, pixels: Floats, window: Window) -> Mask:
        """Closer to the object's colour than to skin, or to what stood behind that pixel at the start."""
        misfit = self._blob.surface.misfit(pixels)
        like = misfit < 1.5 * MATCH
        close = pixels[like]
        behind = np.where(
            self._home[window][like, None], self._blob.surroundings, self._scene.reference[window][like]
        )
        rival = change(behind, close)
        if self._scene.skin:
            rival = np.minimum(rival, self._scene.skin.misfit(close))
        like[like.copy()] = misfit[like] < rival
        return like

    def _find(self, image: Picture, near_px: Floats, margin_m: float) -> Glimpse | None:
        """The likeliest patch of the object's colour."""
        scene, area = self._scene, self._blob.area
        window = scene.window(near_px, self._size_m + margin_m)
        if min(scene.reference[window].shape[:2]) < 2:
            return None
        like = self._looks_like_object(scene.colours_in(image, window), window).astype(np.uint8)
        solid = cv2.morphologyEx(like, cv2.MORPH_OPEN, _SPECK)
        # A finger across the object cuts it in two, so nearby pieces count as one.
        count, labels = cv2.connectedComponents(cv2.dilate(solid, _FINGER))
        rows, columns = np.nonzero(solid)
        pieces = np.asarray(labels, np.int64)[rows, columns]
        areas = np.bincount(pieces, minlength=count)
        shares = areas / area
        sums = np.stack([np.bincount(pieces, columns, count), np.bincount(pieces, rows, count)], axis=1)
        centres_px = sums / np.maximum(areas, 1)[:, None] * scene.stride + scene.origin_px(window)
        offsets = lengths(centres_px - near_px) / (scene.stride * np.sqrt(area))
        merit = (shares > _MIN_VISIBLE_SHARE) * (shares < _MAX_GROWTH) * np.minimum(shares, 1) / (1 + offsets)
        best = int(merit.argmax())
        if merit[best] == 0:
            return None
        spilled = ((pieces == best) & ~self._home[window][rows, columns]).sum()
        return Glimpse(centres_px[best], float(shares[best]), False, float(spilled / area))
