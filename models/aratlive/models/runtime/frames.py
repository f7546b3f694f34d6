"""Pictures as they arrive: a JPEG, or the packets of a video stream."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import simplejpeg

from aratlive.models.arrays import Picture, Pixels

_JPEG_QUALITY = 90
_MARKER, _START_OF_SCAN, _END_OF_IMAGE = 0xFF, 0xDA, b"\xff\xd9"
_UNIT_HEADER = re.compile(rb"\x00\x00\x01(.)", re.DOTALL)


class _UnitTypes(NamedTuple):
    shift: int  # of a NAL unit's type, in its first byte
    mask: int
    sequence_parameters: int
    key_frames: range


_UNIT_TYPES = {"h264": _UnitTypes(0, 0x1F, 7, range(5, 6)), "hevc": _UnitTypes(1, 0x3F, 33, range(16, 22))}
CODECS = tuple(_UNIT_TYPES)


class Jpeg(NamedTuple):
    data: bytes
    mirrored: bool = False  # it is flipped back as it is decoded


class VideoStream:
    """One camera's, in one trial. A back end keeps its decoder here, so that the two go together."""

    def __init__(self, size_px: tuple[int, int] | None) -> None:
        self.size_px = size_px  # None for video that has been checked before
        self.decoder: Any = None


class VideoFrame(NamedTuple):
    stream: VideoStream
    codec: str
    packets: Sequence[tuple[bytes, float]]  # each with its capture time
    picture_time_s: float
    mirrored: bool = False
    is_wanted: bool = True  # if not, it is decoded only for the sake of later pictures


class BadFrame(NamedTuple):
    """Given and not raised, because one room's frame must not fail a batch."""

    problem: str


Encoded = Jpeg | VideoFrame
Decoded = Picture | BadFrame | None  # None where no picture was wanted, or the stream has lost it


def encoded_frame(frame: Any, stream: VideoStream, mirrored: bool = False) -> Encoded:
    """From the wire's `Frame`."""
    if not (codec := frame.WhichOneof("video")):
        return Jpeg(frame.jpeg, mirrored)
    video = getattr(frame, codec)
    packets = [(packet.data, packet.time_s) for packet in video.packets]
    is_the_last = packets and not video.HasField("picture_time_s")
    return VideoFrame(
        stream, codec, packets, packets[-1][1] if is_the_last else video.picture_time_s, mirrored
    )


def begins_a_stream(codec: str, packet: bytes) -> bool:
    """Whether it has a key frame, and the parameters that are needed to decode it."""
    types = _UNIT_TYPES[codec]
    found = {header[0] >> types.shift & types.mask for header in _UNIT_HEADER.findall(packet)}
    return types.sequence_parameters in found and not found.isdisjoint(types.key_frames)


def encode_jpeg(image: Pixels, colour_order: str) -> bytes:
    return bytes(simplejpeg.encode_jpeg(image, _JPEG_QUALITY, colour_order, "420"))


def corrupt_jpeg(cause: Exception) -> BadFrame:
    return BadFrame(f"the JPEG is corrupt ({cause})")


def without_padding(data: bytes) -> bytes:
    """The JPEG up to its end marker, after which some cameras pad it. Raises ValueError if it is cut short.

    The headers are stepped over, because a thumbnail among them has an end marker of its own.
    """
    position = 2
    while position + 4 <= len(data) and data[position] == _MARKER:
        kind = data[position + 1]
        if kind == _MARKER:  # a marker may be preceded by more of these
            position += 1
            continue
        position += 2 + int.from_bytes(data[position + 2 : position + 4])
        if kind == _START_OF_SCAN:
            end = data.rfind(_END_OF_IMAGE, position)
            if end >= 0:
                return data[: end + len(_END_OF_IMAGE)]
            break
    raise ValueError("a frame has no end marker after its pixels")
