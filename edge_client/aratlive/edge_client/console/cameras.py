"""What the console takes its pictures from: a live rig, or recordings that stand in for one."""

import json
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from queue import Empty
from typing import Protocol

from aratlive.edge_client.sources.live_rig import LiveRig
from aratlive.edge_client.sources.recording import Recording
from aratlive.edge_client.sources.rig_config import Rig
from aratlive.edge_client.sources.source import Source, Step
from aratlive.models.errors import InputError
from aratlive.models.geometry.camera import Camera
from aratlive.v1 import assessment_pb2 as pb

_REOPEN_PERIOD_S = 3.0


class Stoppable(Source, Protocol):
    def stop(self, interrupted: bool = False) -> None: ...


class Cameras(Protocol):
    """Each method raises InputError, in a therapist's words, when there is no picture."""

    def glance(self, item: str, side: str) -> tuple[Sequence[Camera], pb.FrameSet]: ...

    def take(self, item: str, side: str) -> Stoppable: ...

    def label(self, name: str, side: str) -> str: ...

    def close(self) -> None: ...


class LiveCameras:
    """A rig that does not open is tried again, so that plugging a camera in is all it takes."""

    def __init__(self, rig: Rig) -> None:
        self._rig, self._opening = rig, threading.Lock()
        self._live: LiveRig | None = None
        self._problem, self._due_s = "", 0.0

    def _opened(self) -> LiveRig:
        with self._opening:
            if self._live is None and time.monotonic() >= self._due_s:
                try:
                    self._live = LiveRig(self._rig)
                except InputError as error:
                    self._problem, self._due_s = str(error), time.monotonic() + _REOPEN_PERIOD_S
        if self._live is None:
            raise InputError(self._problem)
        return self._live

    def glance(self, item: str, side: str) -> tuple[Sequence[Camera], pb.FrameSet]:
        live, frames = self._opened(), pb.FrameSet()
        listening = [(feed, feed.listen()) for feed in live.feeds]
        for view, (feed, shots) in enumerate(listening):
            with suppress(Empty):
                frames.frames.add(camera=view, jpeg=shots.get(timeout=0.2).jpeg)
            feed.stop_listening(shots)
        return live.cameras, frames

    def take(self, item: str, side: str) -> Stoppable:
        return self._opened().take(pass_through=True)

    def label(self, name: str, side: str) -> str:
        view = self._rig.view(name, side)
        return name if view == name.casefold() else f"{name} ({view})"

    def close(self) -> None:
        with self._opening:
            if self._live:
                self._live.close()


class _Playback:
    def __init__(self, folder: Path) -> None:
        self._recording = Recording(folder, realtime=True)
        self.cameras, self._end = self._recording.cameras, pb.End()

    def stop(self, interrupted: bool = False) -> None:
        self._end.reason = self._end.reason or (
            pb.END_REASON_INTERRUPTED if interrupted else pb.END_REASON_ATTEMPT_OVER
        )

    def task_completed(self) -> None:
        self.stop()

    def steps(self) -> Iterator[Step]:
        for step in self._recording.steps():
            if self._end.reason:
                yield self._end
                return
            yield step


class RecordedCameras:
    """Each folder has a truth.json, of which only the item and side are read."""

    def __init__(self, folders: Sequence[Path]) -> None:
        labels = {folder: json.loads((folder / "truth.json").read_bytes()) for folder in folders}
        self._folders = {(label["item"], label["side"]): folder for folder, label in labels.items()}
        self._firsts: dict[Path, tuple[Sequence[Camera], pb.FrameSet]] = {}

    def _folder(self, item: str, side: str) -> Path:
        if (item, side) not in self._folders:
            raise InputError("The demo has no recording of this item and arm.")
        return self._folders[item, side]

    def glance(self, item: str, side: str) -> tuple[Sequence[Camera], pb.FrameSet]:
        if (folder := self._folder(item, side)) not in self._firsts:
            recording = Recording(folder)
            self._firsts[folder] = recording.cameras, next(recording.frame_sets())
        return self._firsts[folder]

    def take(self, item: str, side: str) -> Stoppable:
        return _Playback(self._folder(item, side))

    def label(self, name: str, side: str) -> str:
        return name

    def close(self) -> None:
        """A recording is open only while it plays."""
