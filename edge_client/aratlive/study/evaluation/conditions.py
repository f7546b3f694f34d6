"""Faults applied to a recording as it is sent."""

import zlib
from collections.abc import Iterator
from enum import Enum
from pathlib import Path

import numpy as np

from aratlive.edge_client.sources.recording import Recording
from aratlive.models.runtime.frames import encode_jpeg
from aratlive.v1 import assessment_pb2 as pb

_LOST_SHARE = 0.1


class Condition(Enum):
    AS_RENDERED = "as rendered"
    VIEW_COVERED = "one view covered"
    FRAMES_LOST = "10% of frames lost"


class FaultyRecording(Recording):
    """Which view is covered, and which frames are lost, follows from the folder's name."""

    def __init__(self, folder: Path, condition: Condition) -> None:
        super().__init__(folder)
        self._condition, self._seed = condition, zlib.crc32(folder.name.encode())

    def frame_sets(self) -> Iterator[pb.FrameSet]:
        rng = np.random.default_rng(self._seed)
        covered = int(rng.integers(len(self.cameras)))
        black = encode_jpeg(np.zeros((*self.cameras[covered].size_px[::-1], 3), np.uint8), "RGB")
        for frame_set in super().frame_sets():
            frames = list(frame_set.frames)
            if self._condition is Condition.VIEW_COVERED:
                frames = [pb.Frame(camera=covered, jpeg=black) if f.camera == covered else f for f in frames]
            elif self._condition is Condition.FRAMES_LOST:
                frames = [frame for frame in frames if rng.random() > _LOST_SHARE]
            if frames:
                yield pb.FrameSet(time_s=frame_set.time_s, frames=frames)
