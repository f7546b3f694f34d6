"""The pictures and skeletons that the page shows, and the ready light."""

import base64
import functools
import itertools
import os
import sys
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import simplejpeg

from aratlive.edge_client.console.cameras import Cameras
from aratlive.models.errors import AratliveError
from aratlive.models.geometry.camera import Camera
from aratlive.models.perception.detectors import Detectors
from aratlive.models.perception.patient_tracker import PatientTracker
from aratlive.models.perception.pose import Pose
from aratlive.models.perception.pose_triangulator import PoseTriangulator
from aratlive.models.perception.trial_setup import TrialSetup
from aratlive.models.protocol.items import find_item
from aratlive.models.protocol.vocabulary import Side
from aratlive.models.runtime.frames import Jpeg, encode_jpeg
from aratlive.v1 import assessment_pb2 as pb

_PERIOD_S, _UNWATCHED_S = 0.4, 2.0
_SETTLING_LOOKS, _LOOKS_BEFORE_RESET, _CHANGED_LEVELS = 6, 8, 12
_SHOWN_PX = 320

Points = list[list[float]]  # x and y as shares of the picture, and visibility


def small_jpeg(jpeg: bytes, mirrored: bool = False, width_px: int = _SHOWN_PX) -> str:
    """Decoded at a reduced size, which costs little, and given in base 64."""
    image = simplejpeg.decode_jpeg(jpeg, min_width=width_px, min_height=1, strict=False)
    return base64.b64encode(
        encode_jpeg(np.ascontiguousarray(image[:, ::-1] if mirrored else image), "RGB")
    ).decode()


_versions = itertools.count(1)


@dataclass(frozen=True)
class Scene:
    """Points refer to the unflipped pictures."""

    cameras: Sequence[Camera] = ()
    frames: pb.FrameSet = field(default_factory=pb.FrameSet)
    bodies_px: dict[int, Any] = field(default_factory=dict)  # by view: n x (x, y, visibility)
    hands_px: dict[int, Any] = field(default_factory=dict)
    problem: str = ""  # empty when it is ready
    version: int = field(default_factory=lambda: next(_versions))

    def views(self, labels: Cameras, side: str) -> list[dict[str, object]]:
        jpegs = {frame.camera: frame.jpeg for frame in self.frames.frames}

        def shares(points_px: Any, camera: Camera) -> Points:
            return list((np.reshape(points_px, (-1, 3)) / [*camera.size_px, 1]).round(3).tolist())

        return [
            {
                "name": labels.label(camera.name, side),
                "jpeg": small_jpeg(jpegs[view], camera.mirrored) if view in jpegs else "",
                "body": shares(self.bodies_px.get(view, []), camera),
                "hand": shares(self.hands_px.get(view, []), camera),
            }
            for view, camera in enumerate(self.cameras)
        ]


class Viewfinder:
    """Tracks here, at the lowest priority, and only while a page is looking and the picture is changing."""

    def __init__(self, cameras: Cameras) -> None:
        self.cameras, self._wanted, self._asked_s = cameras, ("", ""), 0.0
        self._scene, self._shown = Scene(), ("", "")
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._run, name="viewfinder", daemon=True)
        self._thread.start()

    def close(self) -> None:
        """A thread that is inside a native library when Python exits aborts the process."""
        self._closed.set()
        self._thread.join()
        self.cameras.close()

    def scene(self, item: str, side: str) -> Scene:
        self._wanted, self._asked_s = (item, side), time.monotonic()
        return self._scene if self._shown == self._wanted else Scene(problem="Looking…", version=0)

    def _run(self) -> None:
        if sys.platform == "linux":  # where a priority belongs to a thread, and to those that it starts
            os.nice(19)
        look: _Look | None = None
        while not self._closed.wait(_PERIOD_S / (4 if look is None or look.count < _SETTLING_LOOKS else 1)):
            if time.monotonic() - self._asked_s > _UNWATCHED_S:
                self._shown, look = ("", ""), None
                continue
            item, side = wanted = self._wanted
            try:
                cameras, frames = self.cameras.glance(item, side)
                setup = TrialSetup(find_item(item), Side(side), tuple(cameras))
                if look is None or wanted != self._shown:
                    look = _Look(setup)
                self._scene = look.at(frames) or self._scene
            except (AratliveError, ValueError) as error:
                self._scene, look = Scene(problem=str(error), version=0), None
            self._shown = wanted


class _Look:
    def __init__(self, setup: TrialSetup) -> None:
        self._setup, self.count, self._unchanged = setup, 0, 0
        self._thumbnails: list[Any] = []
        self._reset()

    def _reset(self) -> None:
        self._tracker, self._triangulator = PatientTracker(self._setup), PoseTriangulator(self._setup)
        self._pose: Pose | None = None
        self._misses = 0

    def at(self, frames: pb.FrameSet) -> Scene | None:
        """None if nothing has changed."""
        thumbnails = [
            simplejpeg.decode_jpeg(f.jpeg, "GRAY", min_width=8, min_height=8).astype(int)
            for f in frames.frames
        ]
        same = [t.shape for t in thumbnails] == [t.shape for t in self._thumbnails] and all(
            (np.abs(a - b) > _CHANGED_LEVELS).mean() < 0.002
            for a, b in zip(thumbnails, self._thumbnails, strict=True)
        )
        self._unchanged = (self._unchanged + 1) * same
        if self._unchanged >= _SETTLING_LOOKS:
            return None
        if self._misses > _LOOKS_BEFORE_RESET:  # or it would wait for ever for whoever sat there first
            self._reset()
        self._thumbnails, self.count, cameras = thumbnails, self.count + 1, self._setup.cameras
        jpegs = [Jpeg(frame.jpeg, cameras[frame.camera].mirrored) for frame in frames.frames]
        images = dict(zip((frame.camera for frame in frames.frames), _detectors().answer(jpegs), strict=True))
        views = _detectors().run(self._tracker.step(time_s := 0.3 * self.count, images, self._pose))
        self._pose = self._triangulator.step(time_s, views)
        bodies = {
            v: np.column_stack([s.body.points_px, s.body.visibility]) for v, s in enumerate(views) if s.body
        }
        hands = {
            v: np.pad(s.hand.points_px, ((0, 0), (0, 1)), constant_values=1)
            for v, s in enumerate(views)
            if s.hand
        }
        self._misses = 0 if bodies and hands else self._misses + 1
        silent = [camera.name for view, camera in enumerate(cameras) if view not in images]
        problems = {
            f"Camera {', '.join(silent)} gives no picture.": silent,
            "The patient is not seen.": not bodies,
            f"The {self._setup.side.value} hand is not seen.": not hands,
        }
        return Scene(
            cameras, frames, bodies, hands, next((text for text, holds in problems.items() if holds), "")
        )


@functools.cache
def _detectors() -> Detectors:
    return Detectors.on("cpu")
