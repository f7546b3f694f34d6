"""Tells, in one view, whether a blob is still in place, has moved with the hand, or is hidden."""

from dataclasses import dataclass

import cv2
import numpy as np

from aratlive.models.arrays import Floats, Mask, Pixels, lengths
from aratlive.models.objects.colour import change
from aratlive.models.objects.scene import MATCH, Blob, Scene, Window
from aratlive.models.objects.silhouette import Silhouette, draw

_UNTOUCHED_SHARE = 0.85
_MIN_VISIBLE_SHARE, _MAX_GROWTH = 0.15, 4.0
_SPILLED_SHARE = 0.15
_VACATED_SHARE = 0.2
_SEARCH_MARGIN_M = 0.08
_SPECK = np.ones((2, 2), np.uint8)


@dataclass(frozen=True)
class Glimpse:
    centre_px: Floats
    visible_share: float
    at_home: bool


class BlobFollower:
    def __init__(self, scene: Scene, blob: Blob, size_m: float) -> None:
        self.blob, self._scene = blob, scene
        self._radius_m = size_m + _SEARCH_MARGIN_M
        self._home = np.zeros(scene.reference.shape[:2], bool)
        self._home[blob.window] = blob.mask
        self._home_and_edge = cv2.dilate(self._home.astype(np.uint8), None, iterations=2) > 0  # type: ignore[call-overload]
        self._last_px = blob.centre_px
        # Whether its place has been seen empty. Until then, a patch of its colour elsewhere proves nothing.
        self.vacated = False

    def look(self, image: Pixels, grip_px: Floats, silhouette: Silhouette) -> Glimpse | None:
        blob, scene = self.blob, self._scene
        pixels = scene.colours_in(image, blob.window)
        unchanged = change(scene.reference[blob.window], pixels) < MATCH
        like = self._looks_like_object(pixels, blob.window)
        if (unchanged & like)[blob.mask].mean() > _UNTOUCHED_SHARE:
            return self._at_home(1.0)
        arm = draw(silhouette.tested_arm(), pixels.shape, scene.origin_px(blob.window), scene.stride)
        backdrop = change(blob.surroundings, pixels) < MATCH
        emptied = ~like & ~unchanged & (backdrop | ~arm & ~self._looks_like_skin(pixels))
        emptied_share, kept_share = float(emptied[blob.mask].mean()), float(like[blob.mask].mean())
        self.vacated |= emptied_share > _VACATED_SHARE

        found = self._find(image, self._last_px)
        if found is None:
            found = self._find(image, grip_px)
        if found is not None and found[2] > _SPILLED_SHARE and (kept_share < 0.5 or emptied_share > 0.1):
            self._last_px = found[0]
            return Glimpse(found[0], found[1], at_home=False)
        if kept_share > 2 * _MIN_VISIBLE_SHARE and emptied_share < _VACATED_SHARE:
            return self._at_home(kept_share)
        return None

    def _at_home(self, visible_share: float) -> Glimpse:
        self._last_px = self.blob.centre_px
        self.vacated &= visible_share < 0.6
        return Glimpse(self.blob.centre_px, visible_share, at_home=True)

    def _looks_like_skin(self, pixels: Floats) -> Mask:
        skin = self._scene.skin
        return skin.misfit(pixels) < MATCH if skin else np.zeros(pixels.shape[:2], bool)

    def _looks_like_object(self, pixels: Floats, window: Window) -> Mask:
        """Closer to the object's colour than to skin, or to what stood at that pixel before."""
        misfit = self.blob.surface.misfit(pixels)
        before = np.where(
            self._home_and_edge[window][..., None], self.blob.surroundings, self._scene.reference[window]
        )
        rival = np.minimum(change(before, pixels), 1.5 * MATCH)
        if self._scene.skin:
            rival = np.minimum(rival, self._scene.skin.misfit(pixels))
        return misfit < rival

    def _find(self, image: Pixels, near_px: Floats) -> tuple[Floats, float, float] | None:
        """The likeliest patch: its centre, its area, and its area away from home, as shares of the blob's."""
        scene = self._scene
        window = scene.window(near_px, self._radius_m)
        if min(scene.reference[window].shape[:2]) < 2:
            return None
        like = self._looks_like_object(scene.colours_in(image, window), window).astype(np.uint8)
        solid = cv2.morphologyEx(like, cv2.MORPH_OPEN, _SPECK)
        # A finger across the object cuts it in two, so nearby pieces count as one.
        count, labels = cv2.connectedComponents(cv2.dilate(solid, None, iterations=3))  # type: ignore[call-overload]
        rows, columns = np.nonzero(solid)
        pieces = labels[rows, columns]
        areas = np.bincount(pieces, minlength=count)
        shares = areas / self.blob.area
        sums = np.stack([np.bincount(pieces, columns, count), np.bincount(pieces, rows, count)], axis=1)
        centres_px = sums / np.maximum(areas, 1)[:, None] * scene.stride + scene.origin_px(window)
        offsets = lengths(centres_px - near_px) / (scene.stride * np.sqrt(self.blob.area))
        merit = np.where(
            (shares > _MIN_VISIBLE_SHARE) & (shares < _MAX_GROWTH), np.minimum(shares, 1) / (1 + offsets), 0
        )
        best = int(merit.argmax())
        if merit[best] == 0:
            return None
        spilled = ((pieces == best) & ~self._home_and_edge[window][rows, columns]).sum() / self.blob.area
        return centres_px[best], float(shares[best]), float(spilled)
