"""Gets frames on to the GPU. nvJPEG decodes JPEG there, and the log says if the CPU has to do it instead."""

import importlib
import logging
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import psutil
import torch
from torch import Tensor

from aratlive.models.runtime.captured import new_stream
from aratlive.models.runtime.cpu_backend import on_pool
from aratlive.models.runtime.decoding import decode_on_host
from aratlive.models.runtime.frames import BadFrame, Decoded, Encoded, Jpeg, without_padding
from aratlive.models.runtime.torch_picture import DevicePicture, fetch_thumbnails

log = logging.getLogger(__name__)

# Both wrap nvJPEG in the same call. torchvision's is deprecated, but many GPU images have only that one.
_LIBRARIES = ("torchcodec.decoders", "torchvision.io")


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


class DeviceDecoder:
    """Video is decoded on the CPU, and copied over. This is where NVDEC would take its place."""

    def __init__(self, device: torch.device, library: JpegLibrary | None) -> None:
        self.library, self._device, self._stream = library, device, new_stream(device)
        self.fallbacks = 0  # batches that the library should have decoded, and the CPU did
        self._next_report = 1
        self._pool = ThreadPoolExecutor(psutil.cpu_count(), thread_name_prefix="decoder")

    def __call__(self, frames: Sequence[Encoded]) -> Callable[[], list[Decoded]]:
        whole = self._whole_jpegs(frames) if self.library else {}
        rest = [index for index in range(len(frames)) if index not in whole]
        wait_for_rest = on_pool(self._pool, self._on_cpu, [frames[index] for index in rest])

        def wait() -> list[Decoded]:
            found = dict(zip(whole, self._on_device(list(whole.values())), strict=True))
            found.update(zip(rest, wait_for_rest(), strict=True))
            fetch_thumbnails([picture for picture in found.values() if isinstance(picture, DevicePicture)])
            return [found[index] for index in range(len(frames))]

        return wait

    @staticmethod
    def _whole_jpegs(frames: Sequence[Encoded]) -> dict[int, Jpeg]:
        """nvJPEG would let through a frame that is cut short. The CPU's decoder names such a fault."""
        whole = {}
        for index, frame in enumerate(frames):
            if isinstance(frame, Jpeg):
                with suppress(ValueError):
                    whole[index] = Jpeg(without_padding(frame.data), frame.mirrored)
        return whole

    def _on_cpu(self, frame: Encoded) -> Decoded:
        image = decode_on_host(frame)
        if not isinstance(image, np.ndarray):
            return image
        return DevicePicture(torch.from_numpy(image).to(self._device))

    def _on_device(self, jpegs: Sequence[Jpeg]) -> list[Decoded]:
        if self.library is None or not jpegs:
            return []
        data = [torch.frombuffer(bytearray(jpeg.data), dtype=torch.uint8) for jpeg in jpegs]
        try:
            # nvJPEG may write before its stream's earlier work is done, so it has a stream with no other.
            with torch.cuda.stream(self._stream):
                planes = self.library.decode_jpeg(data, mode="RGB", device=self._device)
        except (RuntimeError, ValueError) as error:
            decoded = on_pool(self._pool, self._on_cpu, jpegs)()
            if not any(isinstance(picture, BadFrame) for picture in decoded):  # which is its sender's fault
                self._report_fallback(error)
            return decoded
        if self._stream is not None:
            self._stream.synchronize()
        return [
            DevicePicture(pixels.permute(1, 2, 0), jpeg.mirrored)
            for pixels, jpeg in zip(planes, jpegs, strict=True)
        ]

    def _report_fallback(self, cause: Exception) -> None:
        """The 1st, 10th, 100th and so on, so that a camera whose every frame fails cannot flood the log."""
        self.fallbacks += 1
        if self.fallbacks == self._next_report:
            self._next_report *= 10
            log.warning(
                "The CPU decoded frames that the GPU could not (%d so far): %s", self.fallbacks, cause
            )
