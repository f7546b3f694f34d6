"""One view as it was when the trial began, and the compact things that stood in it."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from aratlive.models.arrays import Floats, Mask, Picture
from aratlive.models.motion.reconstruction import Pose
from aratlive.models.objects.colour import Surface, colours
from aratlive.models.objects.silhouette import Silhouette, draw
from aratlive.models.trial_setup import TrialSetup

Window = tuple[slice, slice]

_WORKING_PX_PER_M = 400  # finer pictures are subsampled
_REACH_M = 0.55
_MAX_BLOBS = 24
_MIN_SOLIDITY, _MAX_ELONGATION, _MIN_DISTINCTNESS = 0.6, 7.0, 0.55
_RING = np.ones((3, 3), np.uint8)
MATCH = 9.0  # the largest misfit that is still the same colour


@dataclass(frozen=True, eq=False)
class Blob:
    window: Window
    mask: Mask
    centre_px: Floats  # in the full picture
    area: int  # in working pixels
    surface: Surface
    surroundings: Floats  # the colour likely to be behind it
    distinctness: float  # the share of its border that is unlike it


class Scene:
    def __init__(self, setup: TrialSetup, view: int, image: Picture, pose: Pose) -> None:
        self.setup, self.view, self.camera = setup, view, setup.cameras[view]
        px_per_m = self.camera.px_per_m(pose.palm_m)
        self.stride = max(1, int(px_per_m / _WORKING_PX_PER_M + 0.3))
        self._cells_per_m = px_per_m / self.stride
        self.reference = colours(image[:: self.stride, :: self.stride])
        silhouette = Silhouette(setup, view, pose)
        shape, origin_px = self.reference.shape, np.zeros(2)
        skin_limbs = silhouette.hand(0.006) if pose.hands else silhouette.face()
        samples = self.reference[draw(skin_limbs, shape, origin_px, self.stride)]
        self.skin = Surface.of(samples) if len(samples) else None
        patient = draw(silhouette.trunk_and_head(), shape, origin_px, self.stride)
        arm = draw(silhouette.tested_arm(), shape, origin_px, self.stride)
        # The arm's outline is rough, and the object may stand right beside the fingers.
        patient |= arm & (self.skin.misfit(self.reference) < MATCH) if self.skin else arm
        reach = self.window(self.camera.project(pose.palm_m[None])[0], _REACH_M)
        self.blobs = self._find_blobs(reach, patient, setup.item.object_size_m)

    def window(self, centre_px: Floats, radius_m: float) -> Window:
        """Empty if it lies outside the picture."""
        corners = centre_px[::-1] / self.stride + np.array([[-radius_m], [radius_m]]) * self._cells_per_m
        (top, left), (bottom, right) = corners.clip(0, self.reference.shape[:2]).astype(int).tolist()
        return slice(top, bottom), slice(left, right)

    def origin_px(self, window: Window) -> Floats:
        return np.array([window[1].start, window[0].start], np.float64) * self.stride

    def colours_in(self, image: Picture, window: Window) -> Floats:
        rows, columns = (
            slice(part.start * self.stride, part.stop * self.stride, self.stride) for part in window
        )
        return colours(image[rows, columns])

    def _find_blobs(self, reach: Window, patient: Mask, object_size_m: float) -> list[Blob]:
        """Stable regions of each colour channel, as MSER finds them. Of overlapping ones, the best stays."""
        area = self.reference[reach]
        if min(area.shape[:2]) < 8:
            return []
        smallest_m, largest_m = 0.4 * object_size_m, max(2 * object_size_m, 0.14)
        finder = cv2.MSER.create(
            delta=4,
            min_area=max(12, int((smallest_m * self._cells_per_m) ** 2)),
            max_area=max(24, int((largest_m * self._cells_per_m) ** 2)),
            max_variation=0.4,
            min_diversity=0.2,
        )
        blobs = []
        for channel in (area[..., 0] * 120 + 110, area[..., 1] * 80 + 110, area[..., 2] * 70 - 150):
            smooth = cv2.GaussianBlur(channel, (3, 3), 0).clip(0, 255).astype(np.uint8)
            for region in finder.detectRegions(smooth)[0]:
                cells = np.asarray(region) + np.array([reach[1].start, reach[0].start])
                if patient[cells[:, 1], cells[:, 0]].mean() < 0.3 and (blob := self._blob(cells)):
                    blobs.append(blob)
        taken = np.zeros(patient.shape, bool)
        kept = []
        for blob in sorted(blobs, key=lambda blob: -(blob.distinctness**3) * math.sqrt(blob.area)):
            if taken[blob.window][blob.mask].mean() < 0.2:
                taken[blob.window] |= blob.mask
                kept.append(blob)
        return sorted(kept, key=lambda blob: -blob.distinctness)[:_MAX_BLOBS]

    def _blob(self, cells: Floats) -> Blob | None:
        hull = cv2.convexHull(cells.astype(np.int32))
        narrow, wide = sorted(side + 1 for side in cv2.minAreaRect(hull)[1])
        if len(cells) < _MIN_SOLIDITY * cv2.contourArea(hull) or wide > _MAX_ELONGATION * narrow:
            return None
        left, top = np.maximum(cells.min(axis=0) - 5, 0).tolist()
        right, bottom = np.minimum(cells.max(axis=0) + 6, self.reference.shape[1::-1]).tolist()
        window = slice(top, bottom), slice(left, right)
        mask = np.zeros((bottom - top, right - left), np.uint8)
        mask[cells[:, 1] - top, cells[:, 0] - left] = 1
        ring = cv2.dilate(mask, _RING, iterations=5) > cv2.dilate(mask, _RING, iterations=2)
        if not ring.any():
            return None
        pixels = self.reference[window]
        surface = Surface.of(pixels[mask > 0])
        unlike = surface.misfit(pixels[ring]) > MATCH
        if unlike.mean() < _MIN_DISTINCTNESS:
            return None
        surroundings = np.median(pixels[ring][unlike], axis=0)
        centre_px = cells.mean(axis=0) * self.stride
        return Blob(window, mask > 0, centre_px, len(cells), surface, surroundings, float(unlike.mean()))
