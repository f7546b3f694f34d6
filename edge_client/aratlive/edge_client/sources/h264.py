"""Encodes a source's JPEG frames as H.264, for a room whose link is too narrow for them."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction
from functools import partial

import av
import simplejpeg

from aratlive.edge_client.sources.source import Source, Step
from aratlive.v1 import assessment_pb2 as pb

_BITS_A_PIXEL_S = 4  # at most: 3.7 Mbit/s for a 720p camera at 30 frames/s
_TICKS_PER_S, _KEY_PERIOD_FRAMES = 90_000, 60


class _Encoder:
    """One camera's. Each picture comes out as it goes in, so nothing is delayed."""

    def __init__(self, size_px: tuple[int, int]) -> None:
        self._context = context = av.CodecContext.create("libx264", "w")
        (context.width, context.height), context.pix_fmt = size_px, "yuv420p"
        context.time_base, context.framerate = Fraction(1, _TICKS_PER_S), Fraction(30)
        context.gop_size, context.thread_count = _KEY_PERIOD_FRAMES, 1
        most_bits_s = _BITS_A_PIXEL_S * size_px[0] * size_px[1]
        context.options = {
            "preset": "superfast",
            "tune": "zerolatency",
            "crf": "18",
            "maxrate": str(most_bits_s),
            "bufsize": str(most_bits_s // 2),
        }
        self._first_s: float | None = None

    def encode(self, frame: pb.Frame, time_s: float) -> pb.Frame:
        self._first_s = time_s if self._first_s is None else self._first_s
        picture = av.VideoFrame.from_numpy_buffer(simplejpeg.decode_jpeg(frame.jpeg), format="rgb24")
        picture = picture.reformat(format="yuv420p", threads=1)
        picture.pts = round((time_s - self._first_s) * _TICKS_PER_S)
        (packet,) = self._context.encode(picture)
        return pb.Frame(
            camera=frame.camera, h264=pb.Video(packets=[pb.Packet(data=bytes(packet), time_s=time_s)])
        )


class AsH264:
    """Stands in for a source. A camera that sends video of its own, or has an odd size, is left alone."""

    def __init__(self, source: Source) -> None:
        self.cameras, self.task_completed, self._source = source.cameras, source.task_completed, source
        self._encoders = {
            view: _Encoder(camera.size_px)
            for view, camera in enumerate(source.cameras)
            if not any(side_px % 2 for side_px in camera.size_px)
        }

    def steps(self) -> Iterator[Step]:
        with ThreadPoolExecutor(len(self.cameras), thread_name_prefix="encoder") as pool:
            for step in self._source.steps():
                if isinstance(step, pb.FrameSet):
                    frames = list(pool.map(partial(self._encoded, step.time_s), step.frames))
                    yield pb.FrameSet(time_s=step.time_s, frames=frames)
                else:
                    yield step

    def _encoded(self, time_s: float, frame: pb.Frame) -> pb.Frame:
        if frame.WhichOneof("video"):
            self._encoders.pop(frame.camera, None)
        return self._encoders[frame.camera].encode(frame, time_s) if frame.camera in self._encoders else frame
