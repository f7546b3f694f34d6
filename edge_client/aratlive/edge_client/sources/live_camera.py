"""One USB or network camera, drained by its own thread so that no frame goes stale, and reopened if it is
lost."""

import logging
import queue
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import suppress

import cv2
import numpy as np
import simplejpeg

from aratlive.edge_client.sources.source import encode_jpeg
from aratlive.edge_client.sources.synchronize import MIN_INTERVAL_S, Shot
from aratlive.models.errors import InputError

log = logging.getLogger(__name__)

DEFAULT_SIZE_PX = (1280, 720)
_NETWORK_TIMEOUT_MS = 3000
_MAX_WAIT_S = 0.15  # for a camera's next frame, before the others go on without it
_STALLED_S, _SILENT_S, _REOPEN_PERIOD_S = 0.5, 2.0, 0.3
_MJPG = cv2.VideoWriter.fourcc(*"MJPG")

Shots = queue.SimpleQueue[Shot]


class _Capture:
    """A camera's own JPEGs are passed on untouched. Anything else is turned upright and encoded."""

    def __init__(self, device: str, size_px: tuple[int, int]) -> None:
        if "://" in device:
            timeouts = [
                cv2.CAP_PROP_OPEN_TIMEOUT_MSEC,
                _NETWORK_TIMEOUT_MS,
                cv2.CAP_PROP_READ_TIMEOUT_MSEC,
                _NETWORK_TIMEOUT_MS,
            ]
            # Threaded decoding holds frames back, which would make their timestamps late.
            self.video = cv2.VideoCapture(device, cv2.CAP_FFMPEG, [*timeouts, cv2.CAP_PROP_N_THREADS, 1])
            self.video.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)
            undecoded = cv2.CAP_PROP_FORMAT, -1
        else:
            api = cv2.CAP_V4L2 if sys.platform == "linux" else cv2.CAP_ANY
            self.video = (
                cv2.VideoCapture(int(device), api) if device.isdecimal() else cv2.VideoCapture(device, api)
            )
            # Uncompressed frames from three cameras do not fit on one USB controller.
            self.video.set(cv2.CAP_PROP_FOURCC, _MJPG)
            self.video.set(cv2.CAP_PROP_FRAME_WIDTH, size_px[0])
            self.video.set(cv2.CAP_PROP_FRAME_HEIGHT, size_px[1])
            self.video.set(cv2.CAP_PROP_FPS, 30)
            undecoded = cv2.CAP_PROP_CONVERT_RGB, 0
        can_pass = "://" in device or sys.platform == "linux"
        self.is_mjpeg = self.video.get(cv2.CAP_PROP_FOURCC) == _MJPG
        if self.is_mjpeg and can_pass:
            self.video.set(*undecoded)

    def jpeg(self) -> bytes | None:
        """Of the frame last grabbed. One that is damaged is dropped, since the server would refuse the
        trial."""
        retrieved, image = self.video.retrieve()
        if retrieved and image.ndim == 3:
            return encode_jpeg(np.asarray(image, np.uint8), "BGR")
        data = image.tobytes() if retrieved else b""
        with suppress(ValueError):
            simplejpeg.decode_jpeg(data, "GRAY", min_height=8, min_width=8)
            return data
        with suppress(ValueError):  # some cameras pad every frame, which only a lenient decoder forgives
            if b"\xff\xd9" in data:
                return encode_jpeg(simplejpeg.decode_jpeg(data, strict=False), "RGB")
        return None


def _size_px(jpeg: bytes) -> tuple[int, int]:
    height_px, width_px, *_ = simplejpeg.decode_jpeg_header(jpeg)
    return width_px, height_px


class LiveCamera:
    """`device` is a USB camera's number or path, or a URL. It may hold a password, so it is never shown."""

    def __init__(self, name: str, device: str, wanted_size_px: tuple[int, int] = DEFAULT_SIZE_PX) -> None:
        self.name, self._device = name, device
        self._capture = _Capture(device, wanted_size_px)
        first = next(
            filter(None, (self._capture.jpeg() for _ in range(5) if self._capture.video.grab())), None
        )
        if first is None:
            opened = self._capture.video.isOpened() and "://" not in device
            self._capture.video.release()
            advice = "USB bandwidth may have run out: try another USB controller, or a smaller size."
            raise InputError(
                f"Camera {name!r} gives no picture. "
                f"{advice if opened else 'Check that it is connected and not in use.'}"
            )
        self.size_px, self.is_mjpeg = _size_px(first), self._capture.is_mjpeg
        self._listeners: tuple[Shots, ...] = ()
        self._closing, self._last_frame_s = threading.Event(), time.perf_counter()
        self._thread = threading.Thread(target=self._drain, name=f"camera {name}", daemon=True)
        self._thread.start()

    @property
    def lost(self) -> bool:
        return time.perf_counter() - self._last_frame_s > _SILENT_S

    @property
    def flowing(self) -> bool:
        return time.perf_counter() - self._last_frame_s < _STALLED_S

    def listen(self) -> Shots:
        self._listeners = (*self._listeners, shots := Shots())
        return shots

    def stop_listening(self, shots: Shots) -> None:
        self._listeners = tuple(listener for listener in self._listeners if listener is not shots)

    def shots(self, shots: Shots) -> Iterator[Shot | None]:
        """Ends once listening has stopped and every frame kept until then has been given."""
        while shots in self._listeners or not shots.empty():
            try:
                yield shots.get(timeout=max(self._last_frame_s + _MAX_WAIT_S - time.perf_counter(), 0.002))
            except queue.Empty:
                yield None

    def close(self) -> None:
        self._closing.set()
        self._thread.join(timeout=_SILENT_S)

    def _drain(self) -> None:
        due_s, connected = 0.0, True
        while not self._closing.is_set():
            grabbed = self._capture.video.grab()
            if grabbed != connected:
                log.warning(
                    "Camera %r %s.", self.name, "is back" if grabbed else "has stopped sending; reopening it"
                )
            if not (connected := grabbed):
                self._capture.video.release()
                self._closing.wait(_REOPEN_PERIOD_S)
                self._capture = _Capture(self._device, self.size_px)
                continue
            now_s = time.perf_counter()  # monotonic, and finer than time.monotonic on Windows
            if self._listeners and now_s >= due_s:
                if (jpeg := self._capture.jpeg()) is None or _size_px(jpeg) != self.size_px:
                    continue
                due_s = now_s + MIN_INTERVAL_S
                for shots in self._listeners:
                    shots.put(Shot(now_s, jpeg))
            self._last_frame_s = now_s
        self._capture.video.release()
