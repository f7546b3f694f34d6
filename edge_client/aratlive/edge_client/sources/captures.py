"""An open USB or network camera. Its own JPEGs, H.264 or HEVC are passed on untouched."""

import sys
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Protocol

import av
import cv2
import numpy as np
import simplejpeg

from aratlive.edge_client.sources.packets import AnnexB
from aratlive.edge_client.sources.video_file import upright
from aratlive.models.runtime.frames import encode_jpeg

_NETWORK_TIMEOUT_S, _PROBE_US = 3.0, 500_000
_TICKS_PER_S = 1e6
_MJPG = cv2.VideoWriter.fourcc(*"MJPG")

# Takes a codec's name, a packet and its capture time. None stands for a packet that was lost or damaged.
OnPacket = Callable[[str, bytes | None, float], None]


class Capture(Protocol):
    is_open: bool

    def grab(self, on_packet: OnPacket) -> bool:
        """Waits for the next frame. False if the camera has stopped."""

    def jpeg(self) -> bytes | None:
        """Of the frame last grabbed. None if it is damaged, since the server would refuse the trial."""

    def video_time_s(self, size_px: tuple[int, int]) -> float | None:
        """The time of that frame's own packet, if its packets give an upright picture of this size."""

    def release(self) -> None: ...


def open_capture(device: str, size_px: tuple[int, int]) -> Capture:
    return _NetworkCapture(device) if "://" in device else _UsbCapture(device, size_px)


def _sound_jpeg(data: bytes) -> bytes | None:
    with suppress(ValueError):
        simplejpeg.decode_jpeg(data, "GRAY", min_height=8, min_width=8)
        return data
    with suppress(ValueError):  # some cameras pad every frame, which only a lenient decoder forgives
        if b"\xff\xd9" in data:
            return encode_jpeg(simplejpeg.decode_jpeg(data, strict=False), "RGB")
    return None


class _UsbCapture:
    def __init__(self, device: str, size_px: tuple[int, int]) -> None:
        api = cv2.CAP_V4L2 if sys.platform == "linux" else cv2.CAP_ANY
        self._video = (
            cv2.VideoCapture(int(device), api) if device.isdecimal() else cv2.VideoCapture(device, api)
        )
        # Uncompressed frames from three cameras do not fit on one USB controller.
        self._video.set(cv2.CAP_PROP_FOURCC, _MJPG)
        self._video.set(cv2.CAP_PROP_FRAME_WIDTH, size_px[0])
        self._video.set(cv2.CAP_PROP_FRAME_HEIGHT, size_px[1])
        self._video.set(cv2.CAP_PROP_FPS, 30)
        if self._video.get(cv2.CAP_PROP_FOURCC) == _MJPG and sys.platform == "linux":
            self._video.set(cv2.CAP_PROP_CONVERT_RGB, 0)
        self.is_open = self._video.isOpened()

    def grab(self, on_packet: OnPacket) -> bool:
        return self._video.grab()

    def jpeg(self) -> bytes | None:
        retrieved, image = self._video.retrieve()
        if not retrieved:
            return None
        return (
            encode_jpeg(np.asarray(image, np.uint8), "BGR")
            if image.ndim == 3
            else _sound_jpeg(image.tobytes())
        )

    def video_time_s(self, size_px: tuple[int, int]) -> None:
        return None

    def release(self) -> None:
        self._video.release()


class _NetworkCapture:
    """PyAV's errors quote the address, which may hold a password, so none is let out."""

    def __init__(self, url: str) -> None:
        self._container: Any = None
        self._decoded: deque[av.VideoFrame] = deque()
        self._grabbed: av.VideoFrame | bytes = b""
        self.is_open = False
        with suppress(av.FFmpegError, IndexError):
            options = {"analyzeduration": str(_PROBE_US)}
            if url.lower().startswith("rtsp"):
                options["rtsp_flags"] = "prefer_tcp"
            self._container = av.open(url, container_options=options, timeout=_NETWORK_TIMEOUT_S)
            self._stream = self._container.streams.video[0]
            self._stream.codec_context.thread_count = 1  # threads would hold frames back, and make them late
            self._annex_b, self._packets = AnnexB.of(self._stream), self._container.demux(self._stream)
            self.is_open = True

    def grab(self, on_packet: OnPacket) -> bool:
        try:
            while self.is_open and not self._decoded and (packet := next(self._packets)).size:
                if self._stream.codec_context.name == "mjpeg":
                    self._grabbed = bytes(packet)
                    return True
                self._decode(packet, on_packet)
        except (av.FFmpegError, StopIteration):
            return False
        if not self._decoded:
            return False
        self._grabbed = self._decoded.popleft()
        return True

    def _decode(self, packet: Any, on_packet: OnPacket) -> None:
        # A camera's own clock means nothing beside another's, so a packet is timed as it arrives.
        ticks = packet.pts = round(time.perf_counter() * _TICKS_PER_S)
        try:
            frames = self._stream.decode(packet)
            is_damaged = any(frame.is_corrupt for frame in frames)
        except av.FFmpegError:
            frames, is_damaged = [], True
        self._decoded += frames
        if self._annex_b:
            on_packet(
                self._annex_b.codec,
                None if is_damaged else self._annex_b.rewrite(packet),
                ticks / _TICKS_PER_S,
            )

    def jpeg(self) -> bytes | None:
        frame = self._grabbed
        return _sound_jpeg(frame) if isinstance(frame, bytes) else encode_jpeg(upright(frame), "RGB")

    def video_time_s(self, size_px: tuple[int, int]) -> float | None:
        frame = self._grabbed
        if (
            isinstance(frame, bytes)
            or frame.pts is None
            or frame.rotation
            or (frame.width, frame.height) != size_px
        ):
            return None
        return frame.pts / _TICKS_PER_S

    def release(self) -> None:
        if self._container is not None:
            self._container.close()
