"""Decodes frames into the host's memory."""

from collections import defaultdict
from functools import partial
from typing import Any

import cv2
import numpy as np
import simplejpeg

from aratlive.models.arrays import Pixels
from aratlive.models.runtime.frames import (
    BadFrame,
    Encoded,
    Jpeg,
    VideoStream,
    corrupt_jpeg,
    encode_jpeg,
    encoded_frame,
)


def decode_on_host(frame: Encoded) -> Pixels | BadFrame | None:
    """One stream's frames must come in order, one at a time."""
    if isinstance(frame, Jpeg):
        try:
            image = simplejpeg.decode_jpeg(frame.data, "RGB", fastupsample=True)
        except ValueError as error:
            return corrupt_jpeg(error)
    else:
        from aratlive.models.runtime.video import VideoDecoder  # here, since a GPU host may have no PyAV

        frame.stream.decoder = frame.stream.decoder or VideoDecoder()
        image = frame.stream.decoder.decode(frame)
    if not isinstance(image, np.ndarray):
        return image if isinstance(image, BadFrame) else None
    return np.asarray(cv2.flip(image, 1) if frame.mirrored else image, np.uint8)


class JpegCopier:
    """Rewrites one trial's frame sets, in order, so that each frame is a JPEG."""

    def __init__(self) -> None:
        self._streams: defaultdict[int, VideoStream] = defaultdict(partial(VideoStream, None))

    def pass_over(self, frame: Any) -> None:
        """Takes the wire's `Frame`, of which no copy is wanted."""
        if not isinstance(encoded := encoded_frame(frame, self._streams[frame.camera]), Jpeg):
            decode_on_host(encoded._replace(is_wanted=False))

    def copy(self, frame_set: Any) -> Any:
        """Takes the wire's `FrameSet`. A picture that the stream does not give is left out."""
        copy = type(frame_set)(time_s=frame_set.time_s)
        for frame in frame_set.frames:
            encoded = encoded_frame(frame, self._streams[frame.camera])
            if isinstance(encoded, Jpeg):
                copy.frames.add(camera=frame.camera, jpeg=encoded.data)
            elif isinstance(image := decode_on_host(encoded), np.ndarray):
                copy.frames.add(camera=frame.camera, jpeg=encode_jpeg(image, "RGB"))
        return copy
