"""A recording, encoded beforehand so that playing it takes little from a server on the same cores."""

import json
import math
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import cv2
import numpy as np
import simplejpeg

from aratlive.edge_client.sources.preparation import preparation
from aratlive.edge_client.sources.recording import Recording
from aratlive.edge_client.sources.source import SideName, Step
from aratlive.models.errors import InputError
from aratlive.models.geometry.camera import Camera
from aratlive.models.runtime.frames import encode_jpeg
from aratlive.v1 import assessment_pb2 as pb

ROOM_SIZE_PX = (1280, 720)

Sends = Literal["jpeg", "h264", "landmarks"]


@dataclass(frozen=True)
class Room:
    name: str
    item: str
    side: SideName
    cameras: list[Camera]
    messages: list[bytes]  # frame sets or point sets, serialised so that they can go to another process
    times_s: list[float]
    true_ends_s: dict[str, float]  # by phase, if the recording has a truth.json
    sends: Sends = "jpeg"

    @property
    def mbit_per_s(self) -> float:
        duration_s = self.times_s[-1] * len(self.times_s) / max(len(self.times_s) - 1, 1)
        return 8e-6 * sum(map(len, self.messages)) / duration_s if duration_s else 0.0


class Replay:
    """A room as a source. `start_s` is on `time.perf_counter`; by default nothing waits for its time."""

    def __init__(self, room: Room, start_s: float = -math.inf) -> None:
        self.cameras, self._room, self._start_s = room.cameras, room, start_s

    def steps(self) -> Iterator[Step]:
        kind = pb.PointSet if self._room.sends == "landmarks" else pb.FrameSet
        for time_s, message in zip(self._room.times_s, self._room.messages, strict=True):
            step = kind.FromString(message)
            time.sleep(max(self._start_s + time_s - time.perf_counter(), 0))
            yield step
        yield pb.End(reason=pb.END_REASON_ATTEMPT_OVER)

    def task_completed(self) -> None:
        """Every run sends the same frames."""


def load_room(path: Path, item: str, side: SideName, enlarge: bool, sends: Sends = "jpeg") -> Room:
    """For `h264`, a file's own H.264 or HEVC is passed through, and anything else is encoded."""
    recording = Recording(path, pass_through=sends != "jpeg" and not enlarge)
    room = room_of(path, item, side, recording.cameras, recording.frame_sets())
    return sent_as(enlarged(room) if enlarge else room, sends)


def sent_as(room: Room, sends: Sends) -> Room:
    prepare = preparation(landmarks_only=sends == "landmarks", encode_h264=sends == "h264")
    *steps, _ = prepare(Replay(room), room.item, room.side).steps()
    return replace(room, messages=[step.SerializeToString() for step in steps], sends=sends)


def room_of(
    path: Path, item: str, side: SideName, cameras: list[Camera], frame_sets: Iterable[pb.FrameSet]
) -> Room:
    encoded, times_s = [], []
    for frame_set in frame_sets:
        encoded.append(frame_set.SerializeToString())
        times_s.append(frame_set.time_s)
    return Room(path.name, item, side, cameras, encoded, times_s, _true_ends_s(path))


def enlarged(room: Room) -> Room:
    """Each view is scaled to the height of a standard room's, and its edges are extended."""
    scalings = [_scaling(camera) for camera in room.cameras]
    cameras = [
        replace(camera, size_px=ROOM_SIZE_PX, matrix=scaling @ camera.matrix)
        for camera, scaling in zip(room.cameras, scalings, strict=True)
    ]
    encoded = []
    for frame_set in map(pb.FrameSet.FromString, room.messages):
        for frame in frame_set.frames:
            image = simplejpeg.decode_jpeg(frame.jpeg)
            image = cv2.warpAffine(
                image, scalings[frame.camera][:2], ROOM_SIZE_PX, borderMode=cv2.BORDER_REPLICATE
            )
            frame.jpeg = encode_jpeg(np.asarray(image, np.uint8), "RGB")
        encoded.append(frame_set.SerializeToString())
    return replace(room, cameras=cameras, messages=encoded)


def _scaling(camera: Camera) -> np.ndarray:
    scale = ROOM_SIZE_PX[1] / camera.size_px[1]
    return np.array([[scale, 0, (ROOM_SIZE_PX[0] - scale * camera.size_px[0]) / 2], [0, scale, 0], [0, 0, 1]])


def _true_ends_s(path: Path) -> dict[str, float]:
    truth = path / "truth.json"
    if not truth.is_file():
        return {}
    try:
        spans_s = json.loads(truth.read_bytes()).get("phases_s", {})
        return {f"PHASE_{name}": float(end_s) for name, (_, end_s) in spans_s.items()}
    except (ValueError, TypeError, AttributeError) as error:
        raise InputError(f"Cannot read the phases in {truth}: {error}") from error
