"""A moved camera's picture, as the camera would have seen it from where it began."""

from dataclasses import dataclass

import cv2
import numpy as np

from aratlive.models.arrays import Picture, Pixels
from aratlive.models.perception.view_state import CameraMotion


@dataclass(frozen=True)
class SteadiedPicture:
    """Only the window that is asked for is fetched and warped. Past the frame's edge, the edge repeats."""

    sent: Picture
    motion: CameraMotion

    @property
    def shape(self) -> tuple[int, ...]:
        return self.sent.shape

    def __getitem__(self, window: tuple[slice, slice], /) -> Pixels:
        height_px, width_px = self.shape[:2]
        rows, columns = range(height_px)[window[0]], range(width_px)[window[1]]
        if not rows or not columns:
            return np.zeros((len(rows), len(columns), 3), np.uint8)
        corners_px = np.array([[x, y] for x in (columns[0], columns[-1]) for y in (rows[0], rows[-1])], float)
        present_px, last_px = self.motion.to_present(corners_px), [width_px - 1, height_px - 1]
        left, top = np.floor(present_px.min(axis=0)).clip(0, last_px).astype(int).tolist()
        right, bottom = np.ceil(present_px.max(axis=0)).clip(0, last_px).astype(int).tolist()
        window_to_source = np.column_stack(
            [self.motion.matrix[:, :2] * [columns.step, rows.step], present_px[0] - [left, top]]
        )
        steadied = cv2.warpAffine(
            self.sent[top : bottom + 1, left : right + 1],
            window_to_source,
            (len(columns), len(rows)),
            flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
            borderMode=cv2.BORDER_REPLICATE,
        )
        return np.asarray(steadied, np.uint8)
