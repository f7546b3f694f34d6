"""Groups the frames of cameras that start apart, drift and drop frames."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from aratlive.v1 import assessment_pb2 as pb

MAX_SKEW_S = 0.0175  # just over half a frame at 30 frames/s, so every frame has a set to join
MIN_INTERVAL_S = 0.023  # the server measures at 30 Hz, so a faster camera is thinned before encoding


@dataclass(frozen=True)
class Shot:
    time_s: float
    jpeg: bytes = b""
    video: pb.Frame | None = None  # instead of the JPEG


def synchronize(streams: Sequence[Iterator[Shot | None]]) -> Iterator[pb.FrameSet]:
    """A stream yields None while it has nothing to give; sets then go on without it."""
    heads: dict[int, Shot] = {}
    running = list(range(len(streams)))
    last_s = -math.inf
    owed: list[list[pb.Packet]] = [[] for _ in streams]  # of pictures that were left out
    while running or heads:
        for camera in [camera for camera in running if camera not in heads]:
            try:
                if shot := next(streams[camera]):
                    heads[camera] = shot
            except StopIteration:
                running.remove(camera)
        late = [camera for camera, shot in heads.items() if shot.time_s <= last_s]
        for camera in late:
            owed[camera] += _packets(heads.pop(camera).video)
        if late or not heads:
            continue
        # The first camera keeps time while it can, so that sets are as evenly spaced as its frames.
        earliest_s = min(shot.time_s for shot in heads.values())
        last_s = heads[
            min(camera for camera, shot in heads.items() if shot.time_s - earliest_s < MAX_SKEW_S)
        ].time_s
        members = sorted(camera for camera, shot in heads.items() if shot.time_s - last_s < MAX_SKEW_S)
        yield pb.FrameSet(time_s=last_s, frames=[_frame(c, heads.pop(c), owed[c]) for c in members])


def _packets(frame: pb.Frame | None) -> list[pb.Packet]:
    return list(getattr(frame, frame.WhichOneof("video") or "h264").packets) if frame else []


def _frame(camera: int, shot: Shot, owed: list[pb.Packet]) -> pb.Frame:
    """Later pictures are decoded from those that were left out, so their packets go first."""
    if shot.video is None:
        return pb.Frame(camera=camera, jpeg=shot.jpeg)
    frame = pb.Frame(camera=camera)
    getattr(frame, shot.video.WhichOneof("video") or "h264").packets.extend(owed)
    frame.MergeFrom(shot.video)
    owed.clear()
    return frame
