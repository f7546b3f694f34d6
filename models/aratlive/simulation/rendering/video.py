"""Degrades clean pictures as a camera would, and writes them as H.264."""

from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np

from aratlive.models.arrays import Mask, Pixels
from aratlive.simulation.figure.timeline import RATE_HZ
from aratlive.simulation.rendering.look import Look
from aratlive.simulation.rendering.rig import SIZE_PX

_NOISE_MARGIN_PX = 128


def kept_frames(frames: int, look: Look, view: int) -> Mask:
    """Frames are lost in bursts of up to three. The first and last are kept, so that views stay aligned."""
    rng = np.random.default_rng([look.seed, 8, view])
    kept = np.ones(frames, bool)
    lost = min(round(look.dropped_share * frames), frames - 2)
    while (owed := lost - int((~kept).sum())) > 0:
        start = rng.integers(1, frames - 1)
        kept[start : min(start + min(rng.choice([1, 1, 2, 3]), owed), frames - 1)] = False
    return kept


class VideoWriter:
    def __init__(self, path: Path, look: Look, view: int) -> None:
        self._blur_px, self._rng = look.blur_px, np.random.default_rng([look.seed, 9, view])
        # Each frame takes its noise from a different window on one larger field.
        field = self._rng.standard_normal((SIZE_PX[1] + _NOISE_MARGIN_PX, SIZE_PX[0] + _NOISE_MARGIN_PX))
        self._noise = np.round(look.noise * field).astype(np.int8)
        self._file = av.open(str(path), "w")
        options = {"crf": str(look.crf), "preset": "ultrafast", "threads": "1", "x264-params": "deblock=0,0"}
        self._stream = self._file.add_stream("libx264", rate=RATE_HZ, options=options)
        self._stream.width, self._stream.height = SIZE_PX
        self._stream.pix_fmt = "yuv420p"

    def write(self, picture: Pixels, frame: int) -> None:
        """A frame that is never written leaves a gap in the timestamps."""
        planes = np.asarray(cv2.cvtColor(picture, cv2.COLOR_RGBA2YUV_I420), np.uint8)
        luma = planes[: SIZE_PX[1]]
        if self._blur_px > 0:
            luma[:] = cv2.GaussianBlur(luma, (0, 0), self._blur_px)
        top, left = self._rng.integers(_NOISE_MARGIN_PX, size=2)
        luma[:] = cv2.add(
            luma, self._noise[top : top + SIZE_PX[1], left : left + SIZE_PX[0]], dtype=cv2.CV_8U
        )
        image = av.VideoFrame.from_ndarray(planes, format="yuv420p")
        image.pts, image.time_base = frame, Fraction(1, RATE_HZ)
        self._file.mux(self._stream.encode(image))

    def close(self) -> None:
        self._file.mux(self._stream.encode())
        self._file.close()
