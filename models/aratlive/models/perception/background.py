"""Follows a camera's own movement by the background of its first frame.

A similarity describes a small turn of the camera well. It cannot describe parallax, so the patient is
steadied only roughly when the camera travels. Every frame is compared with the first, so errors do not add
up. Lengths are in the thumbnail's pixels unless their names say otherwise.
"""

import math
from collections.abc import Iterator

import cv2
import numpy as np

from aratlive.models.arrays import Floats, Mask, Pixels
from aratlive.models.perception.edges import UNMOVED, EdgePatches
from aratlive.models.perception.thumbnail import Thumbnail
from aratlive.models.perception.view_state import CameraMotion

_EXACT_FRAME_PX, _FINEST, _ROUGH = 0.6, 0.15, 0.7
# Shares of the background's edges that line up.
_LOST_SUPPORT, _ENOUGH_SUPPORT, _AMPLE_SUPPORT = 0.08, 0.3, 0.55
_USUAL_SHARE = 0.85  # of the last fit's support, which parallax and moved things may keep low
_CHANGED_LEVELS, _CHANGED_SHARE = 10, 0.3
# Of the edges that show a movement, over the picture's longer side: more than a person has, or once the
# patient has been left out, more than an object has.
_PERSON_SPREAD, _OBJECT_SPREAD = 0.17, 0.09
_MAX_ZOOM = 1.3
_FAINT_LEVELS, _STAYED_RATIO = 1.0, 1.5
_RETRY_S = 0.2
_MAX_CORNERS, _CORNER_SPACING, _WINDOW, _PYRAMID_LEVELS = 48, 10, (15, 15), 3


def _detail(levels: Pixels) -> Floats:
    """What a change of exposure leaves nearly alone."""
    return np.asarray(levels - cv2.blur(levels.astype(np.float32), _WINDOW))


class BackgroundTracker:
    """One view's state. With too plain a background, the camera is taken to be fixed."""

    def __init__(self, first: Thumbnail) -> None:
        self._first, self._stride = first.smooth, first.stride
        self._exact = max(_EXACT_FRAME_PX / first.stride, _FINEST)
        self._edges = EdgePatches(self._first)
        self._background: Pixels = np.ones_like(self._first)
        self._least_spread = _PERSON_SPREAD
        self._matrix: Floats = UNMOVED
        self._retry_s = -math.inf
        self._settled_support = 0.0
        self._good_support = _AMPLE_SUPPORT  # a guess that does this well ends a search
        self.lost = False

    @property
    def motion(self) -> CameraMotion | None:
        if self._matrix is UNMOVED:
            return None
        return CameraMotion(self._matrix * [1, 1, self._stride])

    def leave_out(self, patient: Mask) -> None:
        """`patient` has the thumbnail's shape."""
        self._edges, self._background = EdgePatches(self._first, patient), (~patient).astype(np.uint8)
        self._least_spread = _OBJECT_SPREAD

    def step(self, time_s: float, thumbnail: Thumbnail) -> None:
        edges, levels = self._edges, thumbnail.smooth
        if not edges.fix_both_directions:
            self._matrix, self.lost = UNMOVED, False
            return
        # This first test is all that a fixed camera needs. A patient who fills the picture may outvote
        # the background, so a minority that has stayed in place is believed.
        alignment = edges.align(levels, self._matrix)
        needed = _ENOUGH_SUPPORT if self._matrix is UNMOVED else _AMPLE_SUPPORT
        if edges.support(alignment, self._exact) >= needed:
            self.lost = False
            return
        support = edges.support(alignment, _ROUGH)
        if time_s < self._retry_s and support >= self._settled_support / 2:
            return
        matrix = self._search(levels)
        self.lost = matrix is None and support < _LOST_SUPPORT and self._has_changed_widely(levels)
        if matrix is None or matrix is self._matrix:
            # Searching is costly, and will find nothing new until something changes.
            self._retry_s, self._settled_support = time_s + _RETRY_S, 0.0 if self.lost else support
        else:
            self._matrix = matrix

    def _search(self, levels: Pixels) -> Floats | None:
        edges = self._edges
        unmoved = edges.align(levels, UNMOVED)
        exactly_unmoved, roughly_unmoved = edges.support(unmoved, self._exact), edges.support(unmoved, _ROUGH)
        if exactly_unmoved >= _ENOUGH_SUPPORT:
            return UNMOVED
        # It takes more to show that a camera has moved than to follow one that is known to.
        best, best_support = None, _AMPLE_SUPPORT if self._matrix is UNMOVED else _ENOUGH_SUPPORT
        for guess in self._guesses(levels):
            matrix = edges.refined(levels, guess)
            alignment = edges.align(levels, matrix)
            support = edges.support(alignment, _ROUGH)
            better = support > 2 * roughly_unmoved or edges.support(alignment, self._exact) > max(
                2 * exactly_unmoved, _ENOUGH_SUPPORT
            )
            agreeing = alignment.within(_ROUGH)
            if better and support > best_support and self._is_a_camera(matrix, agreeing, levels):
                best, best_support = matrix, support
            if roughly_unmoved >= _AMPLE_SUPPORT or (best is not None and best_support >= self._good_support):
                break
        if best is None and roughly_unmoved >= _ENOUGH_SUPPORT:
            return UNMOVED
        if best is not None:
            self._good_support = min(_USUAL_SHARE * best_support, _AMPLE_SUPPORT)
        return best

    def _has_changed_widely(self, levels: Pixels) -> bool:
        """Before a bare wall, every edge may be somebody's, and people move without the camera moving."""
        changed = cv2.absdiff(self._first, levels)[self._background > 0] > _CHANGED_LEVELS
        return bool(changed.mean() > _CHANGED_SHARE)

    def _is_a_camera(self, matrix: Floats, agreeing: Mask, levels: Pixels) -> bool:
        centres = self._edges.centres[agreeing]
        is_widespread = math.sqrt(centres.var(axis=0).sum()) > self._least_spread * max(self._first.shape)
        if not (is_widespread and 1 / _MAX_ZOOM < CameraMotion(matrix).scale < _MAX_ZOOM):
            return False
        return self._matrix is not UNMOVED or not self._has_the_rest_stayed(matrix, centres, levels)

    def _has_the_rest_stayed(self, matrix: Floats, moved_centres: Floats, levels: Pixels) -> bool:
        """On a bare floor, all the strong edges may be the patient's. The faint ones round them then tell."""
        first, unmoved = _detail(self._first), _detail(levels)
        size, flags = levels.shape[1::-1], cv2.WARP_INVERSE_MAP | cv2.INTER_LINEAR
        moved = cv2.warpAffine(unmoved, matrix, size, flags=flags, borderValue=(math.nan,))
        elsewhere = np.ones_like(levels)
        outline = cv2.convexHull(moved_centres.astype(np.int32))
        cv2.fillConvexPoly(elsewhere, outline, 0)
        cv2.polylines(elsewhere, [outline], True, 0, _CORNER_SPACING)
        gains = (np.abs(first - unmoved) - np.abs(first - moved))[elsewhere > 0]
        return bool((gains < -_FAINT_LEVELS).sum() > _STAYED_RATIO * (gains > _FAINT_LEVELS).sum())

    def _guesses(self, levels: Pixels) -> Iterator[Floats]:
        """The cheapest first: where it was, where its corners went, and for a hard knock its spectrum."""
        yield self._matrix
        corners = cv2.goodFeaturesToTrack(
            self._first, _MAX_CORNERS, 0.01, _CORNER_SPACING, mask=self._background
        )
        if corners is not None:
            moved, found, _ = cv2.calcOpticalFlowPyrLK(
                self._first,
                levels,
                corners,
                cv2.transform(corners, self._matrix),
                winSize=_WINDOW,
                maxLevel=_PYRAMID_LEVELS,
                flags=cv2.OPTFLOW_USE_INITIAL_FLOW,
            )
            if found.sum() > 2:
                matrix, _ = cv2.estimateAffinePartial2D(
                    corners[found > 0], moved[found > 0], ransacReprojThreshold=1.0, maxIters=200
                )
                if matrix is not None:
                    yield np.asarray(matrix, np.float64)
        taper = cv2.createHanningWindow(levels.shape[1::-1], cv2.CV_32F)
        (across, down), _ = cv2.phaseCorrelate(
            self._first.astype(np.float32), levels.astype(np.float32), taper
        )
        yield np.array([[1, 0, across], [0, 1, down]], np.float64)
