"""Checks every picture before anything is looked for in it: is it lit, live, and from a fixed camera?"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import cv2
import numpy as np

from aratlive.models.arrays import Picture
from aratlive.models.perception.background import BackgroundTracker
from aratlive.models.perception.freeze import FreezeDetector
from aratlive.models.perception.landmarks import Body, ViewLandmarks
from aratlive.models.perception.steadied import SteadiedPicture
from aratlive.models.perception.thumbnail import Thumbnail, count_above
from aratlive.models.perception.view_state import PictureFault, ViewState

_LIT_LEVEL, _MIN_LIT_SHARE = 40, 0.02
_MAX_MISSED_FRAMES = 4  # of movement that another view shows; a camera may repeat a frame or two
_FROZEN_S = 0.3
_UNCHANGING_S = 1.5  # well-compressed video of a still scene repeats itself for about a second
_MAX_SHIFT_SHARE = 0.25  # of the picture's longer side
_AROUND_BODY_M = 0.12
_MIN_PATIENT_SHARE = 0.1  # a smaller part of the picture may be dark because of what is in it


class _ViewCheck:
    def __init__(self, time_s: float, first: Thumbnail) -> None:
        self.freeze, self._background = FreezeDetector(time_s, first), BackgroundTracker(first)
        self._shape, self._stride = first.sharp.shape, first.stride
        self.patient_window: tuple[slice, slice] | None = None
        self._missed_frames = 0

    def step(self, time_s: float, thumbnail: Thumbnail) -> None:
        self.freeze.step(time_s, thumbnail)
        self._background.step(time_s, thumbnail)

    def state(self, size_px: tuple[int, int], another_view_moves: bool) -> ViewState:
        freeze, motion = self.freeze, self._background.motion
        if not freeze.unchanged_s:
            self._missed_frames = 0
        elif another_view_moves:
            self._missed_frames += 1
        stopped_dead = freeze.stopped_dead and freeze.unchanged_s > _FROZEN_S
        if stopped_dead or self._missed_frames > _MAX_MISSED_FRAMES:
            return ViewState(PictureFault.FROZEN, freeze.unchanged_s, motion)
        if freeze.skipped_s > _FROZEN_S:
            return ViewState(PictureFault.FROZEN, freeze.skipped_s, motion)
        if self._background.lost:
            return ViewState(PictureFault.BACKGROUND_LOST, motion=motion)
        if motion and motion.shift_px(size_px) > _MAX_SHIFT_SHARE * max(size_px):
            return ViewState(PictureFault.MOVED_TOO_FAR, motion=motion)
        if freeze.unchanged_s > _UNCHANGING_S:
            return ViewState(PictureFault.UNCHANGING, freeze.unchanged_s, motion)
        return ViewState(motion=motion)

    def place_patient(self, body: Body) -> None:
        """Whatever is on the patient says nothing of the camera."""
        outline = cv2.convexHull((body.points_px / self._stride).clip(-1e4, 1e4).astype(np.int32))
        margin = int(np.clip(_AROUND_BODY_M * body.px_per_m / self._stride, 1, max(self._shape)))
        patient = np.zeros(self._shape, np.uint8)
        cv2.fillConvexPoly(patient, outline, 1)
        cv2.polylines(patient, [outline], True, 1, 2 * margin)
        left, top, width, height = cv2.boundingRect(patient)
        if width and height:
            self.patient_window = slice(top, top + height), slice(left, left + width)
            self._background.leave_out(patient > 0)


class PictureCheck:
    """One trial's state. Each view is compared with its first picture that was bright enough."""

    def __init__(self) -> None:
        self._views: dict[int, _ViewCheck] = {}

    def step(self, time_s: float, images: Mapping[int, Picture]) -> dict[int, ViewState]:
        states, lit = {}, {}
        for view, image in images.items():
            thumbnail = Thumbnail.of(image)
            if self._is_dark(view, thumbnail):
                states[view] = ViewState(PictureFault.DARK)
                continue
            if view in self._views:
                self._views[view].step(time_s, thumbnail)
            else:
                self._views[view] = _ViewCheck(time_s, thumbnail)
            lit[view] = self._views[view]
        for view, check in lit.items():
            another_view_moves = any(other.freeze.is_moving for other in lit.values() if other is not check)
            height_px, width_px = images[view].shape[:2]
            states[view] = check.state((width_px, height_px), another_view_moves)
        return states

    def note_patient(self, views: Sequence[ViewLandmarks]) -> None:
        for view, check in self._views.items():
            if check.patient_window is None and (body := views[view].body) is not None:
                check.place_patient(body)

    def _is_dark(self, view: int, thumbnail: Thumbnail) -> bool:
        """Judged around the patient once they are found, since a window or a screen may stay bright."""
        levels = thumbnail.smooth
        window = self._views[view].patient_window if view in self._views else None
        if window and levels[window].size > _MIN_PATIENT_SHARE * levels.size:
            levels = levels[window]
        return count_above(levels, _LIT_LEVEL) < _MIN_LIT_SHARE * levels.size


def usable_pictures(images: Mapping[int, Picture], states: Mapping[int, ViewState]) -> dict[int, Picture]:
    """In the coordinates of each view's first frame. A fixed camera's picture is passed on untouched."""
    pictures: dict[int, Picture] = {}
    for view, image in images.items():
        if states[view].usable:
            motion = states[view].motion
            pictures[view] = image if motion is None else SteadiedPicture(image, motion)
    return pictures


def with_camera_shift(
    seen: ViewLandmarks, state: ViewState | None, size_px: tuple[int, int]
) -> ViewLandmarks:
    """Marks a body with how much steadying its points needed."""
    if seen.body is None or state is None or state.motion is None:
        return seen
    return replace(seen, body=replace(seen.body, camera_shift_px=state.motion.shift_px(size_px)))
