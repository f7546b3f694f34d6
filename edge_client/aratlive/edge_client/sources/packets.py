"""Passes a file's or a camera's own H.264 or HEVC packets on, so that nothing is encoded again."""

from typing import Any

import av
from av.bitstream import BitStreamFilterContext

from aratlive.models.runtime.frames import CODECS, begins_a_stream
from aratlive.v1 import assessment_pb2 as pb

_MOST_WAITING = 32  # packets for one picture; well within the server's limit
_SAME_TIME_S = 1e-6


class AnnexB:
    """Rewrites a container's packets with start codes, and with the parameter sets before each key frame."""

    def __init__(self, stream: av.VideoStream) -> None:
        self.codec = stream.codec_context.codec.name
        self._filter = BitStreamFilterContext(f"{self.codec}_mp4toannexb,dump_extra", stream)

    @staticmethod
    def of(stream: av.VideoStream) -> "AnnexB | None":
        return AnnexB(stream) if stream.codec_context.codec.name in CODECS else None

    def rewrite(self, packet: Any) -> bytes | None:
        """It uses the packet up. None for one that must not be passed on, and empty at the stream's end."""
        if not packet.size:
            return b""
        if packet.pts is None or packet.is_corrupt or packet.is_discard:
            return None
        try:
            return b"".join(map(bytes, self._filter.filter(packet)))
        except av.FFmpegError:
            return None


class PacketChain:
    """The packets that one trial's server has yet to be sent. Until a key frame, its pictures go as JPEG."""

    def __init__(self) -> None:
        self._codec, self._waiting = "", list[pb.Packet]()
        self._key_s: float | None = None
        self._has_sent = self._has_shown_key = False

    def add(self, codec: str, data: bytes | None, time_s: float) -> None:
        if data is None or len(self._waiting) >= _MOST_WAITING:
            self.cut()
        if data and self._key_s is None and begins_a_stream(codec, data):
            self._codec, self._key_s, self._has_shown_key = codec, time_s, False
        if data is not None and self._key_s is not None:
            self._waiting.append(pb.Packet(data=data, time_s=time_s))

    def note_picture(self, time_s: float) -> None:
        """Each one, in the order shown. Those before a key frame may arrive after it, and need older ones."""
        self._has_shown_key |= self._key_s is not None and abs(time_s - self._key_s) < _SAME_TIME_S

    def cut(self) -> None:
        """After a loss. The server's decoder is told that its stream has ended."""
        self._key_s, self._waiting = None, [pb.Packet()] if self._has_sent else []

    def take(self, picture_time_s: float, origin_s: float = 0.0) -> pb.Frame | None:
        """None if the packets do not give that picture. The frame's times count from `origin_s`."""
        if self._key_s is None or not self._has_shown_key:
            return None
        frame = pb.Frame()
        video: pb.Video = getattr(frame, self._codec)
        video.picture_time_s = picture_time_s - origin_s
        for packet in self._waiting:
            video.packets.add(data=packet.data, time_s=packet.time_s - origin_s)
        self._waiting, self._has_sent = [], True
        return frame
