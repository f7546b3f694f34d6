"""A recording, encoded beforehand so that playing it takes little from a server on the same cores."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np
import simplejpeg

from aratlive.edge_client.sources.recording import Recording
from aratlive.edge_client.sources.source import SideName, encode_jpeg
from aratlive.models.errors import InputError
from aratlive.models.geometry.camera import Camera
from aratlive.v1 import assessment_pb2 as pb

ROOM_SIZE_PX = (1280, 720)


@dataclass(frozen=True)
class Room:
    name: str
    item: str
    side: SideName
    cameras: list[Camera]
    frame_sets: list[bytes]  # serialised, so that a room can be sent to another process
    times_s: list[float]
    true_ends_s: dict[str, float]  # by phase, if the recording has a truth.json


def load_room(path: Path, item: str, side: SideName, enlarge: bool) -> Room:
    recording = Recording(path)
    room = room_of(path, item, side, recording.cameras, recording.frame_sets())
    return enlarged(room) if enlarge else room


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
    for frame_set in map(pb.FrameSet.FromString, room.frame_sets):
        for frame in frame_set.frames:
            image = simplejpeg.decode_jpeg(frame.jpeg)
            image = cv2.warpAffine(
                image, scalings[frame.camera][:2], ROOM_SIZE_PX, borderMode=cv2.BORDER_REPLICATE
            )
            frame.jpeg = encode_jpeg(np.asarray(image, np.uint8), "RGB")
        encoded.append(frame_set.SerializeToString())
    return replace(room, cameras=cameras, frame_sets=encoded)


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
