"""Pictures stay on the GPU: nvJPEG decodes them, and each detector is one CUDA graph from frame to
landmarks."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

import numpy as np
import torch
from torch import Tensor

from aratlive.kernels.fused.blocks import separable_block
from aratlive.kernels.fused.crop import frame_row, warp_crops
from aratlive.kernels.fused.landmarks import pack_landmarks, unpack_landmarks
from aratlive.models.arrays import Pixels
from aratlive.models.errors import SetupError
from aratlive.models.phases.stream import SegmenterNetwork
from aratlive.models.runtime.batcher import Batcher
from aratlive.models.runtime.buckets import BATCH_WAIT_S, BUCKET_SIZES, buckets, require_finite
from aratlive.models.runtime.bundle import Networks
from aratlive.models.runtime.captured import Arrays, Captured, new_stream
from aratlive.models.runtime.host import decode_jpeg
from aratlive.models.runtime.network import Jpeg, Network, Outputs, Pending, Region
from aratlive.models.runtime.torch_graph import TorchGraph
from aratlive.models.runtime.torch_segmenter import TorchSegmenter
from aratlive.models.vision.detector_store import Detector, detector_graph

_END_OF_IMAGE = b"\xff\xd9"
_LARGEST_SEARCH = 4  # the person and palm detectors run only when a track is lost


@dataclass(frozen=True)
class DevicePicture:
    pixels: Tensor  # height x width x RGB, as it arrived
    mirrored: bool = False

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.pixels.shape)

    def __getitem__(self, window: tuple[slice, slice]) -> Pixels:
        rows, columns = window
        pixels = self.pixels[rows].flip(1) if self.mirrored else self.pixels[rows]
        return pixels[:, columns].contiguous().cpu().numpy()


def _tables(regions: Sequence[Region]) -> Arrays:
    images = [region.image for region in regions if isinstance(region.image, DevicePicture)]
    assert len(images) == len(regions), "pictures must come from this back end's `decode`"
    frames = np.array([frame_row(image.pixels, image.mirrored) for image in images], np.int64)
    return frames, np.array([region.unit_to_image for region in regions], np.float32)


class TorchBackend:
    name, batch_wait_s = "torch", BATCH_WAIT_S

    def __init__(
        self, half_precision: bool, device: str = "cuda", sizes: Sequence[int] = BUCKET_SIZES
    ) -> None:
        if device == "cuda" and not torch.cuda.is_available():
            raise SetupError("The torch back end needs a CUDA build of torch and an NVIDIA GPU.")
        torch.set_num_threads(1)
        torch.backends.cudnn.benchmark = True
        self.half_precision, self._device, self._sizes = half_precision, torch.device(device), sizes
        self._blank = DevicePicture(torch.zeros((8, 8, 3), dtype=torch.uint8, device=device))
        self._decoder = Batcher(self._decode_sets, BATCH_WAIT_S, sizes[-1])
        self._decoding_stream = new_stream(self._device)

    def decode(self, jpegs: Sequence[Jpeg]) -> list[DevicePicture]:
        """The CPU's decoder takes what nvJPEG refuses or would let through cut short, and names the fault."""
        if self._device.type == "cuda" and jpegs and all(jpeg.data.endswith(_END_OF_IMAGE) for jpeg in jpegs):
            with suppress(RuntimeError):
                return self._decoder(jpegs)
        return [
            DevicePicture(
                torch.from_numpy(decode_jpeg(index, Jpeg(jpeg.data))).to(self._device), jpeg.mirrored
            )
            for index, jpeg in enumerate(jpegs)
        ]

    def _decode_sets(self, sets: Sequence[Sequence[Jpeg]]) -> list[list[DevicePicture]]:
        from torchvision import io

        jpegs = [jpeg for one in sets for jpeg in one]
        with torch.cuda.stream(self._decoding_stream):
            data = [torch.frombuffer(bytearray(jpeg.data), dtype=torch.uint8) for jpeg in jpegs]
            planes = io.decode_jpeg(data, io.ImageReadMode.RGB, self._device)
        self._decoding_stream.synchronize()
        pictures = (
            DevicePicture(p.permute(1, 2, 0), jpeg.mirrored) for p, jpeg in zip(planes, jpegs, strict=True)
        )
        return [list(islice(pictures, len(one))) for one in sets]

    def segmenter(self, networks: Networks) -> SegmenterNetwork:
        batcher = Batcher(TorchSegmenter(networks, self._device, self._sizes), BATCH_WAIT_S, self._sizes[-1])
        return lambda features, valid: batcher((features, valid))

    def load(self, detector: Detector) -> Network:
        graph, stream = detector_graph(detector, self.half_precision), new_stream(self._device)
        models = [TorchGraph(graph, self._device)]
        if stream is not None and detector.gives_landmarks:
            models.append(TorchGraph(graph, self._device, separable_block))
        sizes = [size for size in self._sizes if detector.gives_landmarks or size <= _LARGEST_SEARCH]
        captured = {}
        for size in sizes:
            example = _tables([Region(self._blank, np.eye(2, 3))] * size)
            options = [
                Captured(self._whole(detector, model), example, self._device, stream) for model in models
            ]
            # Whether fused blocks beat cuDNN depends on the GPU and the batch, so both are timed.
            captured[size] = options[
                int(np.argmin([o.seconds(example) for o in options])) if options[1:] else 0
            ]

        def start(regions: Sequence[Region]) -> Pending:
            started = [
                (count, captured[len(batch)].start(_tables(batch)))
                for count, batch in buckets(regions, sizes)
            ]

            def wait(keep_alive: object = regions) -> list[Outputs]:
                rows: list[Outputs] = []
                for count, finish in started:
                    require_finite(arrays := finish())
                    rows += [
                        unpack_landmarks(row[0])
                        if detector.gives_landmarks
                        else dict(zip(detector.outputs, row, strict=True))
                        for row in islice(zip(*arrays, strict=True), count)
                    ]
                return rows

            return wait

        return start

    def _whole(self, detector: Detector, model: TorchGraph) -> Callable[[Tensor, Tensor], list[Tensor]]:
        def run(frames: Tensor, matrices: Tensor) -> list[Tensor]:
            dtype = torch.float16 if self.half_precision else torch.float32
            crops = torch.empty((len(frames), *model.crop_shape), dtype=dtype, device=self._device)
            warp_crops(frames, matrices, crops, detector.input_range, detector.pad_black)
            outputs = model.from_normalised(crops)
            if detector.gives_landmarks:
                return [pack_landmarks(outputs, frames, matrices, detector.size_px)]
            return [outputs[name] for name in detector.outputs]

        return run
