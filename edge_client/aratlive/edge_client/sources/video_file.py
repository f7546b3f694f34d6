"""Reads one video's frames, upright and with their own timestamps."""

import math
from collections.abc import Generator, Iterator
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from aratlive.edge_client.sources.source import encode_jpeg
from aratlive.edge_client.sources.synchronize import MIN_INTERVAL_S, Shot
from aratlive.models.arrays import Pixels
from aratlive.models.errors import InputError

if TYPE_CHECKING:
    import av

_MISSING_TAIL_S = 0.5


def frame_size_px(path: Path) -> tuple[int, int]:
    with closing(_decode(path)) as frames:
        height_px, width_px, _ = _upright(next(frames)[1]).shape
    return width_px, height_px


def read_shots(path: Path) -> Iterator[Shot]:
    """Times count from the file's first frame."""
    due_s = 0.0
    for time_s, frame in _decode(path):
        if time_s >= due_s:
            due_s = time_s + MIN_INTERVAL_S
            yield Shot(time_s, encode_jpeg(_upright(frame), "RGB"))


def _upright(frame: "av.VideoFrame") -> Pixels:
    """Phones store the sensor's picture with a flag that says how to turn it."""
    return np.ascontiguousarray(
        np.rot90(frame.to_ndarray(format="rgb24"), round(frame.rotation / 90)), np.uint8
    )


def _decode(path: Path) -> Generator[tuple[float, "av.VideoFrame"]]:
    import av  # here, so that the load generator runs on a host that has no PyAV

    first_s, time_s = math.nan, 0.0
    try:
        # Only files: a playlist that is named like a video must not make us open a connection.
        with av.open(str(path.resolve()), container_options={"protocol_whitelist": "file"}) as container:
            if not container.streams.video:
                raise InputError(f"{path} has no video stream.")
            stream = container.streams.video[0]
            for frame in container.decode(stream):
                if frame.is_corrupt or frame.time is None:
                    raise InputError(f"{path} has a corrupt or untimed frame after {time_s:.2f} s.")
                first_s = frame.time if math.isnan(first_s) else first_s
                if frame.time - first_s < time_s - 0.1:
                    raise InputError(f"Time runs backwards in {path}, after {time_s:.2f} s.")
                time_s = frame.time - first_s
                yield time_s, frame
            if math.isnan(first_s):
                raise InputError(f"{path} has no frames.")
            # A file cut off in copying would otherwise read as a patient who gave up.
            declared_s = _declared_duration_s(container, stream) - first_s
            if time_s < declared_s - _MISSING_TAIL_S:
                raise InputError(f"{path} is cut short: it ends at {time_s:.1f} s of {declared_s:.1f} s.")
    except av.FFmpegError as error:
        raise InputError(f"Cannot read {path} as a video: {error.strerror}.") from error


def _declared_duration_s(container: "av.container.InputContainer", stream: "av.VideoStream") -> float:
    import av

    # An AVI's duration is re-estimated from the size of a damaged file, but its frame count is not.
    if container.format.name == "avi" and stream.average_rate:
        return float(stream.frames / stream.average_rate)
    if stream.duration and stream.time_base:
        return float(stream.duration * stream.time_base)
    if "DURATION" in stream.metadata:  # Matroska's, as hours:minutes:seconds
        return sum(
            float(part) * 60**power for power, part in enumerate(stream.metadata["DURATION"].split(":")[::-1])
        )
    return (container.duration or 0) / av.time_base if len(container.streams) == 1 else 0.0
