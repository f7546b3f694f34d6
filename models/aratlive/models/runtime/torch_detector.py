"""One detector on the device: a CUDA graph for each batch size, from frames to landmarks or boxes."""

import logging
from collections.abc import Callable, Sequence
from itertools import islice
from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from aratlive.kernels.blocks import Block, separable_block
from aratlive.kernels.fused.crop import frame_row, warp_crops
from aratlive.kernels.fused.landmarks import pack_landmarks, unpack_landmarks
from aratlive.models.runtime.buckets import buckets, require_finite
from aratlive.models.runtime.captured import Arrays, Captured, new_stream
from aratlive.models.runtime.network import Detector, Outputs, Pending, Region
from aratlive.models.runtime.torch_graph import TorchGraph
from aratlive.models.runtime.torch_picture import DevicePicture

log = logging.getLogger(__name__)

_LARGEST_SEARCH = 4  # the person and palm detectors run only when a track is lost
_FUSED_TOLERANCE = 0.01  # of a block's largest output; rounding in fp16 stays well below it


class DeviceGraph(Protocol):
    """A detector's layers, whatever runs them."""

    def from_normalised(self, crops: Tensor) -> dict[str, Tensor]:
        """Takes batch x height x width x RGB, in the network's range and precision."""


def frames_to_outputs(
    detector: Detector, model: DeviceGraph, half_precision: bool
) -> Callable[[Tensor, Tensor], list[Tensor]]:
    """What is captured. It takes the table of frames and each crop's matrix."""

    def run(frames: Tensor, matrices: Tensor) -> list[Tensor]:
        shape = (len(frames), detector.size_px, detector.size_px, 3)
        crops = torch.empty(shape, dtype=_dtype(half_precision), device=frames.device)
        warp_crops(frames, matrices, crops, detector.input_range, detector.pad_black)
        outputs = model.from_normalised(crops)
        if detector.gives_landmarks:
            return [pack_landmarks(outputs, frames, matrices, detector.size_px)]
        return [outputs[name] for name in detector.outputs]

    return run


def checked_against_plain(fused_block: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """A wrong block would otherwise cost the whole back end its place.

    Each is compared on its own, because a whole network can magnify rounding until it looks like a fault.
    """

    def run(pixels: Tensor, block: Block, residual: Tensor | None = None) -> Tensor:
        found, expected = fused_block(pixels, block, residual), separable_block(pixels, block, residual)
        share = float((found - expected).abs().max() / expected.abs().max())
        if not share <= _FUSED_TOLERANCE:
            raise ArithmeticError(
                f"they differ from cuDNN by {share:.1%} for the input {tuple(pixels.shape)}"
            )
        return found

    return run


def _dtype(half_precision: bool) -> torch.dtype:
    return torch.float16 if half_precision else torch.float32


def batch_sizes(detector: Detector, sizes: Sequence[int]) -> list[int]:
    return [size for size in sizes if detector.gives_landmarks or size <= _LARGEST_SEARCH]


def _tables(regions: Sequence[Region]) -> Arrays:
    images = [region.image for region in regions if isinstance(region.image, DevicePicture)]
    assert len(images) == len(regions), "pictures must come from this back end's `decode`"
    frames = np.array([frame_row(image.pixels, image.mirrored) for image in images], np.int64)
    return frames, np.array([region.unit_to_image for region in regions], np.float32)


class TorchDetector:
    """With `fused_block`, a landmark network is also built from it, and the faster form serves each size."""

    def __init__(
        self,
        detector: Detector,
        model: DeviceGraph,
        half_precision: bool,
        device: torch.device,
        sizes: Sequence[int],
        fused_block: Callable[..., Tensor] | None = None,
    ) -> None:
        self._detector, self._half_precision, self._device = detector, half_precision, device
        self._sizes = batch_sizes(detector, sizes)
        self._stream = new_stream(device)
        self._blank = DevicePicture(torch.zeros((8, 8, 3), dtype=torch.uint8, device=device))
        # By batch size, the time that each form took. Empty where there was no choice.
        self.timings_s: dict[int, dict[str, float]] = {}
        self._captured = {size: self._capture(model, size) for size in self._sizes}
        if fused_block is not None and detector.gives_landmarks:
            try:
                self._offer(detector.graph(half_precision), fused_block)
            except Exception as error:  # compilers and drivers fail in many ways
                log.warning(
                    "The %s network uses cuDNN, since its fused blocks failed: %s", detector.name, error
                )

    def _example(self, size: int) -> Arrays:
        return _tables([Region(self._blank, np.eye(2, 3))] * size)

    def _capture(self, model: DeviceGraph, size: int) -> Captured:
        run = frames_to_outputs(self._detector, model, self._half_precision)
        return Captured(run, self._example(size), self._device, self._stream)

    def _offer(self, graph: bytes, fused_block: Callable[..., Tensor]) -> None:
        """Whether fused blocks beat cuDNN depends on the GPU and the batch, so both are timed."""
        checking = TorchGraph(graph, self._device, checked_against_plain(fused_block))
        noise = torch.rand((2, *checking.crop_shape), generator=torch.Generator().manual_seed(0))
        checking.from_normalised(noise.to(self._device, _dtype(self._half_precision)))
        fused, chosen, timings_s = TorchGraph(graph, self._device, fused_block), {}, {}
        for size in self._sizes:
            options = {"cudnn": self._captured[size], "fused": self._capture(fused, size)}
            times_s = {name: option.seconds(self._example(size)) for name, option in options.items()}
            chosen[size] = options["fused" if times_s["fused"] < times_s["cudnn"] else "cudnn"]
            timings_s[size] = times_s
        self._captured, self.timings_s = chosen, timings_s

    def __call__(self, regions: Sequence[Region]) -> Pending:
        started = [
            (count, self._captured[len(batch)].start(_tables(batch)))
            for count, batch in buckets(regions, self._sizes)
        ]

        # The device knows the pictures only by their addresses, so they are held until it is done.
        def wait(keep_alive: object = regions) -> list[Outputs]:
            rows = []
            for count, finish in started:
                arrays = finish()
                require_finite(arrays)
                rows += [self._named(row) for row in islice(zip(*arrays, strict=True), count)]
            return rows

        return wait

    def _named(self, row: Arrays) -> Outputs:
        if self._detector.gives_landmarks:
            return unpack_landmarks(row[0])
        return dict(zip(self._detector.outputs, row, strict=True))
