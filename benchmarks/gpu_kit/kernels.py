"""Each Triton kernel's error against its plain version, and each kernel's and stage's time and floor."""

import math
import timeit
from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.utils.flop_counter import FlopCounterMode

from aratlive.kernels import blocks
from aratlive.kernels.crop import warp_crop
from aratlive.kernels.fused import blocks as fused_blocks
from aratlive.kernels.fused.crop import frame_row, warp_crops
from aratlive.kernels.fused.landmarks import pack_landmarks, unpack_landmarks
from aratlive.kernels.landmarks import decode_landmarks
from aratlive.models.perception.crops import Crop
from aratlive.models.perception.detector_store import BODY, HAND
from aratlive.models.perception.detectors import Request
from aratlive.models.runtime.frames import Jpeg
from aratlive.models.runtime.network import Detector
from aratlive.models.runtime.torch_graph import TorchGraph
from aratlive.v1 import assessment_pb2 as pb

from .floors import Ceilings
from .options import Options
from .results import Part, Results, require
from .start import started
from .trials import standard_room

_MATRIX = np.array([[480, 360, 200], [-360, 480, 300.0]])  # a turned square in a 1280x720 frame
_BLOCKS = ((56, 144, 24, 3), (14, 672, 112, 5), (7, 1152, 192, 5))  # side, inputs, outputs and kernel
_MAX_ERROR_LEVELS, _MAX_ERROR_PX, _MAX_RELATIVE_ERROR = 1.0, 0.05, 0.01


def run(options: Options, results: Results) -> None:
    torch.manual_seed(0)
    device, count = torch.device(options.device), 1 if options.rehearse else 32
    ceilings = Ceilings(device, 64 if options.rehearse else 8192)
    with results.part("ceilings") as part:
        part.record(
            batch=count,
            memory_gb_per_s=round(ceilings.bytes_per_us / 1e3),
            fp16_tflops=round(ceilings.operations_per_us / 1e6, 1),
        )
    with device:
        with results.part("crop") as part:
            _crop(ceilings, count, part)
        with results.part("landmarks") as part:
            _landmarks(ceilings, count, part)
        for side, inputs, outputs, kernel in ((7, 40, 24, 5),) if options.rehearse else _BLOCKS:
            with results.part(f"block, {side} px, {inputs} channels") as part:
                _block(ceilings, count, part, side, inputs, outputs, kernel)
    with results.part("stages") as part:
        _stages(ceilings, count, part, options)


def _tables(count: int) -> tuple[Tensor, Tensor, Tensor]:
    image = torch.randint(256, (720, 1280, 3), dtype=torch.uint8)
    return image, torch.tensor([frame_row(image)] * count), torch.tensor(np.array([_MATRIX] * count)).float()


def _crop(ceilings: Ceilings, count: int, part: Part) -> None:
    image, frames, matrices = _tables(count)
    out = torch.empty((count, 256, 256, 3), dtype=torch.float16)
    taken_us = ceilings.microseconds(lambda: warp_crops(frames, matrices, out, (0, 1), False))
    expected = warp_crop(image.cpu().numpy(), _MATRIX, 256, False)
    error = float(np.abs(255 * out[-1].float().cpu().numpy() - expected).max())
    part.record(**ceilings.beside_floor(taken_us, 1.5 * out.nbytes, 8 * out.numel()), error_levels=error)
    require(error <= _MAX_ERROR_LEVELS, "It disagrees with its plain version.")


def _landmarks(ceilings: Ceilings, count: int, part: Part) -> None:
    _, frames, matrices = _tables(count)
    raw = {
        "points": 256 * torch.rand(count, 195),
        "world": torch.randn(count, 117),
        "presence": torch.rand(count, 1),
        "heatmaps": 2 * torch.randn(count, 64, 64, 39) - 4,
    }
    pack = partial(pack_landmarks, raw, frames, matrices, 256)
    row = ceilings.beside_floor(ceilings.microseconds(pack), count * 39 * 63 * 4, count * 39 * 49 * 8)
    last = {name: values[-1].cpu().numpy() for name, values in raw.items()}
    found, expected = (
        unpack_landmarks(pack()[-1].cpu().numpy()),
        decode_landmarks(last, _MATRIX, 256, (1280, 720)),
    )
    error_px = float(np.abs(found["points_px"] - expected["points_px"]).max())
    part.record(**row, error_px=error_px)
    require(error_px <= _MAX_ERROR_PX, "It disagrees with its plain version.")


def _block(
    ceilings: Ceilings, count: int, part: Part, side: int, inputs: int, outputs: int, kernel: int
) -> None:
    def weights(*shape: int) -> Tensor:
        return 0.1 * torch.randn(shape).half()

    pad = kernel // 2
    block = blocks.Block(
        depthwise=weights(kernel, kernel, inputs),
        depthwise_bias=weights(inputs),
        pointwise=weights(inputs, outputs),
        pointwise_bias=weights(outputs),
        stride=1,
        pads=(pad, pad, pad, pad),
        limits=(0.0, 6.0),
    )
    pixels = torch.randn(count, side, side, inputs).half().permute(0, 3, 1, 2)
    fused, plain = (partial(form.separable_block, pixels, block) for form in (fused_blocks, blocks))
    expected = plain()
    error = float((fused() - expected).abs().max() / expected.abs().max())
    part.record(relative_error=error)
    moved_bytes, operations = expected.nbytes + pixels.nbytes, 2 * pixels.numel() * (kernel**2 + outputs)
    fused_us, plain_us = ceilings.microseconds(fused), ceilings.microseconds(plain)
    part.record(**ceilings.beside_floor(fused_us, moved_bytes, operations))
    part.record(plain_us=round(plain_us, 1), speed_up=round(plain_us / fused_us, 1))
    require(error <= _MAX_RELATIVE_ERROR, "It disagrees with its plain version.")


def _stages(ceilings: Ceilings, count: int, part: Part, options: Options) -> None:
    """Wall time of decoding and of each network for a batch, with its Python and its copies."""
    room, detectors = standard_room(options), started(options, half_precision=True)

    def record(name: str, stage: Callable[[], object], moved_bytes: float, operations: float) -> None:
        taken_us = 1e6 * min(timeit.repeat(stage, number=1, repeat=1 if options.rehearse else 10))
        part.record(**{name: ceilings.beside_floor(taken_us, moved_bytes, operations)})

    jpegs = [Jpeg(pb.FrameSet.FromString(room.messages[0]).frames[0].jpeg)] * count
    pictures, crop = detectors.answer(jpegs), Crop.whole(room.cameras[0].size_px).unit_to_image
    record("decode", partial(detectors.answer, jpegs), count * math.prod(pictures[0].shape), 0)
    for detector in (BODY, HAND):
        answer = partial(detectors.answer, [Request(detector, picture, crop) for picture in pictures])
        moved_bytes = len(detector.graph(half=True)) + count * 3 * detector.size_px**2
        record(detector.name, answer, moved_bytes, count * _operations(detector))


def _operations(detector: Detector) -> int:
    model = TorchGraph(detector.graph(), torch.device("cpu"))
    with FlopCounterMode(display=False) as counter:
        model(torch.zeros((1, *model.crop_shape), dtype=torch.uint8))
    return int(counter.get_total_flops())
