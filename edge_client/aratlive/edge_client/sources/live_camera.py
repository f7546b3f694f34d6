"""One USB or network camera, drained by its own thread so that no frame goes stale."""

import logging
import queue
import sys
import threading
import time
from collections.abc import Iterator

import cv2
import numpy as np

from aratlive.edge_client.sources.source import encode_jpeg
from aratlive.edge_client.sources.synchronize import MIN_INTERVAL_S, Shot
from aratlive.models.errors import InputError

log = logging.getLogger(__name__)

DEFAULT_SIZE_PX = (1280, 720)
_NETWORK_TIMEOUT_MS = 5000
_MAX_WAIT_S = 0.15  # for a camera's next frame, before the others go on without it
_STALLED_S, _SILENT_S = 0.5, 2.0


class LiveCamera:
    """`device` is a USB camera's number or path, or a URL. It may hold a password, so it is never shown."""

    def __init__(self, name: str, device: str, wanted_size_px: tuple[int, int] = DEFAULT_SIZE_PX) -> None:
        self.name = name
        self._capture = _open(device, wanted_size_px)
        grabbed, image = self._capture.read()
        if not grabbed:
            self._capture.release()
            raise InputError(f"Camera {name!r} gives no picture. Check that it is connected and not in use.")
        self.size_px = (int(image.shape[1]), int(image.shape[0]))
        self._shots: queue.SimpleQueue[Shot] = queue.SimpleQueue()
        self._recording, self._closing = threading.Event(), threading.Event()
        self._last_frame_s = time.perf_counter()
        self._thread = threading.Thread(target=self._drain, name=f"camera {name}", daemon=True)
        self._thread.start()

    @property
    def lost(self) -> bool:
        return not self._thread.is_alive() or time.perf_counter() - self._last_frame_s > _SILENT_S

    @property
    def flowing(self) -> bool:
        return time.perf_counter() - self._last_frame_s < _STALLED_S

    def start_recording(self) -> None:
        self._recording.set()

    def stop_recording(self) -> None:
        self._recording.clear()

    def shots(self) -> Iterator[Shot | None]:
        """Ends once recording has stopped and every frame kept until then has been given."""
        while self._recording.is_set() or not self._shots.empty():
            try:
                yield self._shots.get(
                    timeout=max(self._last_frame_s + _MAX_WAIT_S - time.perf_counter(), 0.002)
                )
            except queue.Empty:
                yield None

    def close(self) -> None:
        self._closing.set()
        self._thread.join(timeout=_SILENT_S)

    def _drain(self) -> None:
        due_s = 0.0
        while not self._closing.is_set():
            if not self._capture.grab():
                log.warning("Camera %r has stopped sending.", self.name)
                break
            # Monotonic, and finer than time.monotonic on Windows.
            now_s = self._last_frame_s = time.perf_counter()
            if self._recording.is_set() and now_s >= due_s:
                retrieved, image = self._capture.retrieve()
                if retrieved:
                    due_s = now_s + MIN_INTERVAL_S
                    self._shots.put(Shot(now_s, encode_jpeg(np.asarray(image, np.uint8), "BGR")))
        self._capture.release()


def _open(device: str, wanted_size_px: tuple[int, int]) -> cv2.VideoCapture:
    if "://" in device:
        timeouts = [
            cv2.CAP_PROP_OPEN_TIMEOUT_MSEC,
            _NETWORK_TIMEOUT_MS,
            cv2.CAP_PROP_READ_TIMEOUT_MSEC,
            _NETWORK_TIMEOUT_MS,
        ]
        # Threaded decoding holds frames back, which would make their timestamps late.
        return cv2.VideoCapture(device, cv2.CAP_FFMPEG, [*timeouts, cv2.CAP_PROP_N_THREADS, 1])
    api = cv2.CAP_V4L2 if sys.platform == "linux" else cv2.CAP_ANY
    capture = cv2.VideoCapture(int(device), api) if device.isdecimal() else cv2.VideoCapture(device, api)
    # Uncompressed frames from three cameras do not fit on one USB controller.
    capture.set(cv2.CAP_PROP_FOURCC, cv2.VideoWriter.fourcc(*"MJPG"))
    capture.set(cv2.CAP_PROP_FRAME_WIDTH, wanted_size_px[0])
    capture.set(cv2.CAP_PROP_FRAME_HEIGHT, wanted_size_px[1])
    capture.set(cv2.CAP_PROP_FPS, 30)
    return capture
