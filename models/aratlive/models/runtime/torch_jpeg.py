"""Decodes JPEG on the GPU with nvJPEG, and says so whenever the CPU has to do it instead."""

import importlib
import logging
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import islice

import torch
from torch import Tensor

from aratlive.models.runtime.batcher import Batcher
from aratlive.models.runtime.buckets import BATCH_WAIT_S, BUCKET_SIZES
from aratlive.models.runtime.captured import new_stream
from aratlive.models.runtime.host import decode_jpeg
from aratlive.models.runtime.network import Jpeg
from aratlive.models.runtime.torch_picture import DevicePicture

log = logging.getLogger(__name__)

# Both wrap nvJPEG in the same call. torchvision's is deprecated, but many GPU images have only that one.
_LIBRARIES = ("torchcodec.decoders", "torchvision.io")
_MARKER, _START_OF_SCAN, _END_OF_IMAGE = 0xFF, 0xDA, b"\xff\xd9"


@dataclass(frozen=True)
class JpegLibrary:
    name: str
    decode_jpeg: Callable[..., list[Tensor]]  # gives RGB x height x width


def find_library() -> JpegLibrary | None:
    problems = []
    for name in _LIBRARIES:
        try:
            return JpegLibrary(name, importlib.import_module(name).decode_jpeg)
        except Exception as error:  # a build for another torch fails in many ways
            problems.append(f"{name}: {error}")
    log.warning("JPEG will be decoded on the CPU, since no GPU decoder loads (%s).", "; ".join(problems))
    return None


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


class DeviceDecoder:
    """May be called from any thread. Frame sets that arrive together are decoded together."""

    def __init__(self, device: torch.device, library: JpegLibrary | None) -> None:
        self.library, self._device, self._stream = library, device, new_stream(device)
        self.fallbacks = 0  # frame sets that the library should have decoded, and the CPU did
        self._next_report, self._counting = 1, threading.Lock()
        self._batcher = Batcher(self._decode_sets, BATCH_WAIT_S, BUCKET_SIZES[-1])

    def __call__(self, jpegs: Sequence[Jpeg]) -> list[DevicePicture]:
        """nvJPEG would let through a frame that is cut short. The CPU's decoder names such a fault."""
        if self.library is None or not jpegs:
            return self._on_cpu(jpegs)
        try:
            return self._batcher([Jpeg(without_padding(jpeg.data), jpeg.mirrored) for jpeg in jpegs])
        except (RuntimeError, ValueError) as error:
            pictures = self._on_cpu(jpegs)  # first, since a corrupt frame is its sender's fault
            self._report_fallback(error)
            return pictures

    def _on_cpu(self, jpegs: Sequence[Jpeg]) -> list[DevicePicture]:
        pictures = []
        for index, jpeg in enumerate(jpegs):
            pixels = torch.from_numpy(decode_jpeg(index, Jpeg(jpeg.data)))
            pictures.append(DevicePicture(pixels.to(self._device), jpeg.mirrored))
        return pictures

    def _decode_sets(self, sets: Sequence[Sequence[Jpeg]]) -> list[list[DevicePicture]]:
        assert self.library is not None
        jpegs = [jpeg for one in sets for jpeg in one]
        data = [torch.frombuffer(bytearray(jpeg.data), dtype=torch.uint8) for jpeg in jpegs]
        # nvJPEG may write before its stream's earlier work is done, so it has a stream with no other work.
        with torch.cuda.stream(self._stream):
            planes = self.library.decode_jpeg(data, mode="RGB", device=self._device)
        if self._stream is not None:
            self._stream.synchronize()
        pictures = (
            DevicePicture(pixels.permute(1, 2, 0), jpeg.mirrored)
            for pixels, jpeg in zip(planes, jpegs, strict=True)
        )
        return [list(islice(pictures, len(one))) for one in sets]

    def _report_fallback(self, cause: Exception) -> None:
        """The 1st, 10th, 100th and so on, so that a camera whose every frame fails cannot flood the log."""
        with self._counting:
            self.fallbacks += 1
            if self.fallbacks == self._next_report:
                self._next_report *= 10
                log.warning(
                    "The CPU decoded a frame set that the GPU could not (%d so far): %s",
                    self.fallbacks,
                    cause,
                )
