"""Footage that has to be cut, reversed or given its calibration before it is a trial."""

import json
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from aratlive.edge_client.sources.calibration_file import calibration_text
from aratlive.edge_client.sources.recording import Recording
from aratlive.models.geometry.camera import Camera
from aratlive.v1 import assessment_pb2 as pb

_ROUNDING_S = 1e-6  # so that a frame at exactly the limit is inside it


@dataclass(frozen=True)
class Clip:
    """A source whose frames are in memory."""

    cameras: Sequence[Camera]
    frame_sets: Sequence[pb.FrameSet]

    def steps(self) -> Iterator[pb.FrameSet | pb.End]:
        yield from self.frame_sets
        yield pb.End(reason=pb.END_REASON_ATTEMPT_OVER)

    def task_completed(self) -> None:
        """It is played to its end, as a file is."""


def excerpt(video: Path, start_s: float, end_s: float) -> Clip:
    recording = Recording(video)
    frame_sets = []
    for frame_set in recording.frame_sets():
        if frame_set.time_s > end_s + _ROUNDING_S:
            break
        if frame_set.time_s >= start_s - _ROUNDING_S:
            frame_sets.append(frame_set)
    return Clip(recording.cameras, frame_sets)


def forward_then_reversed(video: Path, turn_s: float) -> Clip:
    """Turns at `turn_s`, or at the video's end if that is sooner. The frame at the turn is shown once."""
    forward = excerpt(video, 0, turn_s)
    *before, turn = forward.frame_sets
    backward = [
        pb.FrameSet(time_s=2 * turn.time_s - frame_set.time_s, frames=frame_set.frames)
        for frame_set in reversed(before)
    ]
    return Clip(forward.cameras, [*forward.frame_sets, *backward])


def with_json_calibration(folder: Path) -> Clip:
    """Through a calibration.toml, so that the views are read and checked as a user's would be."""
    cameras = [
        Camera(
            name,
            tuple(entry["size"]),
            np.array(entry["K"]),
            rotation=np.array(entry["R"]),
            translation_m=np.array(entry["t"]),
        )
        for name, entry in json.loads((folder / "calibration.json").read_bytes()).items()
    ]
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "calibration.toml").write_text(calibration_text(cameras), encoding="utf-8")
        for video in folder.glob("*.mp4"):
            Path(scratch, video.name).symlink_to(video.resolve())
        recording = Recording(scratch)
        return Clip(recording.cameras, list(recording.frame_sets()))
