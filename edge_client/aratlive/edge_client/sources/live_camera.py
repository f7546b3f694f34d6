"""One USB or network camera, drained by its own thread so that no frame goes stale, and reopened if it is
lost."""

import logging
import queue
import threading
import time
from collections.abc import Iterator

import simplejpeg

from aratlive.edge_client.sources.captures import open_capture
from aratlive.edge_client.sources.packets import PacketChain
from aratlive.edge_client.sources.synchronize import MIN_INTERVAL_S, Shot
from aratlive.models.errors import InputError

log = logging.getLogger(__name__)

DEFAULT_SIZE_PX = (1280, 720)
_MAX_WAIT_S = 0.15  # for a camera's next frame, before the others go on without it
_STALLED_S, _SILENT_S, _REOPEN_PERIOD_S = 0.5, 2.0, 0.3

Shots = queue.SimpleQueue[Shot]


def _size_px(jpeg: bytes) -> tuple[int, int]:
    height_px, width_px, *_ = simplejpeg.decode_jpeg_header(jpeg)
    return width_px, height_px


class LiveCamera:
    """`device` is a USB camera's number or path, or a URL. It may hold a password, so it is never shown."""

    def __init__(self, name: str, device: str, wanted_size_px: tuple[int, int] = DEFAULT_SIZE_PX) -> None:
        self.name, self._device = name, device
        self._listeners: dict[Shots, PacketChain | None] = {}  # replaced, and never changed
        self._capture = open_capture(device, wanted_size_px)
        jpegs = (self._capture.jpeg() for _ in range(5) if self._capture.grab(self._pass_on))
        if (first := next(filter(None, jpegs), None)) is None:
            opened = self._capture.is_open and "://" not in device
            self._capture.release()
            advice = "USB bandwidth may have run out: try another USB controller, or a smaller size."
            raise InputError(
                f"Camera {name!r} gives no picture. "
                f"{advice if opened else 'Check that it is connected and not in use.'}"
            )
        self.size_px = _size_px(first)
        self._closing, self._last_frame_s = threading.Event(), time.perf_counter()
        self._thread = threading.Thread(target=self._drain, name=f"camera {name}", daemon=True)
        self._thread.start()

    @property
    def lost(self) -> bool:
        return time.perf_counter() - self._last_frame_s > _SILENT_S

    @property
    def flowing(self) -> bool:
        return time.perf_counter() - self._last_frame_s < _STALLED_S

    def listen(self, pass_through: bool = False) -> Shots:
        """Its shots are JPEGs, unless `pass_through` lets the camera's own H.264 or HEVC through."""
        self._listeners = self._listeners | {(shots := Shots()): PacketChain() if pass_through else None}
        return shots

    def stop_listening(self, shots: Shots) -> None:
        self._listeners = {other: chain for other, chain in self._listeners.items() if other is not shots}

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
            grabbed = self._capture.grab(self._pass_on)
            if grabbed != connected:
                log.warning(
                    "Camera %r %s.", self.name, "is back" if grabbed else "has stopped sending; reopening it"
                )
            if not (connected := grabbed):
                self._pass_on("", None, 0.0)
                self._capture.release()
                self._closing.wait(_REOPEN_PERIOD_S)
                self._capture = open_capture(self._device, self.size_px)
                continue
            now_s = time.perf_counter()  # monotonic, and finer than time.monotonic on Windows
            if (video_time_s := self._capture.video_time_s(self.size_px)) is not None:
                for chain in filter(None, self._listeners.values()):
                    chain.note_picture(video_time_s)
            if self._listeners and now_s >= due_s:
                if not self._hand_out(now_s, video_time_s):
                    continue
                due_s = now_s + MIN_INTERVAL_S
            self._last_frame_s = now_s
        self._capture.release()

    def _pass_on(self, codec: str, packet: bytes | None, time_s: float) -> None:
        for chain in filter(None, self._listeners.values()):
            chain.add(codec, packet, time_s)

    def _hand_out(self, now_s: float, video_time_s: float | None) -> bool:
        """False if the frame last grabbed is damaged, or of another size."""
        jpeg = None
        if video_time_s is None:
            self._pass_on("", None, now_s)
        for shots, chain in self._listeners.items():
            if chain and video_time_s is not None and (video := chain.take(video_time_s)):
                shots.put(Shot(now_s, video=video))
                continue
            if (jpeg := jpeg or self._capture.jpeg()) is None or _size_px(jpeg) != self.size_px:
                return False
            shots.put(Shot(now_s, jpeg))
        return True
