"""Decodes H.264 and HEVC on the CPU, with PyAV."""

from collections import deque
from typing import Any

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from aratlive.models.arrays import Pixels
from aratlive.models.runtime.frames import BadFrame, VideoFrame, begins_a_stream

_MOST_HELD_BACK = 17  # pictures; both codecs allow 16 to wait for an earlier one
_MOST_MISSES = 8  # in a row. A decoder may drop a few as it learns the order, or begins in an open group.
_PADDING_PX = 128  # a codec rounds each side up
_TICKS_PER_S = 1e6
_NAMES = {"h264": "H.264", "hevc": "HEVC"}


class _BadVideo(Exception):
    pass


class VideoDecoder:
    """One camera's stream."""

    def __init__(self) -> None:
        self._context: Any = None
        self._pictures: deque[av.VideoFrame] = deque(maxlen=_MOST_HELD_BACK)
        self._reformatter, self._misses = VideoReformatter(), 0

    def decode(self, frame: VideoFrame) -> Pixels | BadFrame | None:
        try:
            for data, time_s in frame.packets:
                self._feed(frame, data, time_s)
            picture = self._take(frame.picture_time_s)
        except _BadVideo as error:
            return BadFrame(f"the {_NAMES[frame.codec]} stream {error}")
        if picture is None or not frame.is_wanted:
            return None
        rgb = self._reformatter.reformat(picture, format="rgb24", threads=1)
        return np.ascontiguousarray(rgb.to_ndarray(), np.uint8)

    def _feed(self, frame: VideoFrame, data: bytes, time_s: float) -> None:
        if self._context is None or self._context.name != frame.codec:
            if not data:
                return
            self._begin(frame, data)
        packet, size_px = None, frame.stream.size_px
        if data:
            packet = av.Packet(data)
            packet.pts = round(time_s * _TICKS_PER_S)
        try:
            pictures = self._context.decode(packet)
        except av.FFmpegError as error:
            _require_size(self._context, size_px)
            raise _BadVideo(f"is corrupt, or larger than declared ({error.strerror})") from error
        for picture in pictures:
            _require_size(picture, size_px)
            self._pictures.append(picture)
        if not data:
            self._context = None

    def _begin(self, frame: VideoFrame, data: bytes) -> None:
        if not begins_a_stream(frame.codec, data):
            raise _BadVideo("must begin with a key frame and its parameter sets, in Annex B form")
        self._context = av.CodecContext.create(frame.codec, "r")
        self._context.thread_count = 1  # threads would hold pictures back
        if frame.stream.size_px:
            # So that a small packet cannot claim a huge picture.
            width_px, height_px = frame.stream.size_px
            self._context.options = {"max_pixels": str((width_px + _PADDING_PX) * (height_px + _PADDING_PX))}

    def _take(self, time_s: float) -> av.VideoFrame | None:
        wanted = round(time_s * _TICKS_PER_S)
        if all(picture.pts != wanted for picture in self._pictures):
            self._misses += 1
            if self._misses > _MOST_MISSES:
                raise _BadVideo(
                    "does not give the pictures that its frames name. If it has B-frames, send each packet "
                    "ahead of its picture, or turn them off in the camera"
                )
            return None
        self._misses = 0
        while (picture := self._pictures.popleft()).pts != wanted:
            pass
        if picture.is_corrupt:
            raise _BadVideo("is corrupt")
        return picture


def _require_size(found: Any, size_px: tuple[int, int] | None) -> None:
    if size_px and found.width and (found.width, found.height) != size_px:
        raise _BadVideo(f"is {found.width}x{found.height}, not the declared {size_px[0]}x{size_px[1]}")
