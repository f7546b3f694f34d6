"""Reads one video's frames, upright and with their own timestamps."""

import math
from collections.abc import Generator, Iterator
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from aratlive.edge_client.sources.synchronize import MIN_INTERVAL_S, Shot
from aratlive.models.arrays import Pixels
from aratlive.models.errors import InputError
from aratlive.models.runtime.frames import encode_jpeg

if TYPE_CHECKING:
    import av

    from aratlive.edge_client.sources.packets import PacketChain

_MISSING_TAIL_S = 0.5
_FASTEST_PASSED_HZ = 125  # the server would have to decode every frame, to use 30 a second


def frame_size_px(path: Path) -> tuple[int, int]:
    with closing(_decode(path)) as frames:
        height_px, width_px, _ = upright(next(frames)[1]).shape
    return width_px, height_px


def read_shots(path: Path, pass_through: bool = False) -> Iterator[Shot]:
    """Times count from the file's first frame. With `pass_through`, H.264 and HEVC stay as they are."""
    from aratlive.edge_client.sources.packets import PacketChain

    due_s, chain = 0.0, PacketChain() if pass_through else None
    origin_s = math.nan
    for time_s, frame in _decode(path, chain):
        assert frame.time is not None
        origin_s = frame.time if math.isnan(origin_s) else origin_s
        if chain:
            chain.note_picture(frame.time)
        if time_s >= due_s:
            due_s = time_s + MIN_INTERVAL_S
            video = chain.take(frame.time, origin_s) if chain and not frame.rotation else None
            yield Shot(time_s, video=video) if video else Shot(time_s, encode_jpeg(upright(frame), "RGB"))


def upright(frame: "av.VideoFrame") -> Pixels:
    """Phones store the sensor's picture with a flag that says how to turn it."""
    return np.ascontiguousarray(
        np.rot90(frame.to_ndarray(format="rgb24"), round(frame.rotation / 90)), np.uint8
    )


def _decode(path: Path, chain: "PacketChain | None" = None) -> Generator[tuple[float, "av.VideoFrame"]]:
    import av  # here, so that the load generator runs on a host that has no PyAV

    first_s, time_s = math.nan, 0.0
    try:
        # Only files: a playlist that is named like a video must not make us open a connection.
        with av.open(str(path.resolve()), container_options={"protocol_whitelist": "file"}) as container:
            if not container.streams.video:
                raise InputError(f"{path} has no video stream.")
            stream = container.streams.video[0]
            for frame in _frames(container, stream, chain):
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


def _frames(
    container: "av.container.InputContainer", stream: "av.VideoStream", chain: "PacketChain | None"
) -> Iterator["av.VideoFrame"]:
    """They are decoded even if their packets are passed on: that finds damage, and the pictures' order."""
    from aratlive.edge_client.sources.packets import AnnexB

    is_too_fast = (stream.average_rate or 0) > _FASTEST_PASSED_HZ
    annex_b = AnnexB.of(stream) if chain and not is_too_fast else None
    for packet in container.demux(stream):
        frames = stream.decode(packet)
        if chain and annex_b:
            # As `VideoFrame.time` works it out, so that the two are equal.
            time_s = float(packet.pts or 0) * packet.time_base.numerator / packet.time_base.denominator
            chain.add(annex_b.codec, annex_b.rewrite(packet), time_s)
        yield from frames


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
