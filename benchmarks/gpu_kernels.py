"""Each Triton kernel on a GPU: its error against the plain version, its time, and its floor.

python benchmarks/gpu_kernels.py

It needs only torch, Triton, NumPy and OpenCV. A floor is the longer of the bytes that must move and the
operations that must be done, at ceilings measured in the same run. `--device cpu`, with TRITON_INTERPRET=1,
only checks this script: its times mean nothing.
"""

import argparse
import json
import time
from collections.abc import Callable

import numpy as np
import torch

from aratlive.kernels import attention, blocks
from aratlive.kernels.crop import warp_crop
from aratlive.kernels.fused import attention as fused_attention
from aratlive.kernels.fused import blocks as fused_blocks
from aratlive.kernels.fused.crop import frame_row, warp_crops
from aratlive.kernels.fused.landmarks import pack_landmarks, unpack_landmarks
from aratlive.kernels.landmarks import decode_landmarks


def microseconds(function: Callable[[], object]) -> float:
    """On a GPU, replayed as a CUDA graph, as serving does, so that no launch's Python is counted."""
    if torch.get_default_device().type == "cuda":
        from triton.testing import do_bench_cudagraph

        return 1000 * do_bench_cudagraph(function)
    started_s = time.perf_counter()
    function()
    return 1e6 * (time.perf_counter() - started_s)


class Ceilings:
    def __init__(self, side: int) -> None:
        square, large = torch.randn(side, side).half(), torch.zeros(8 * side * side, dtype=torch.float16)
        self.bytes_per_us = 2 * large.nbytes / microseconds(large.clone)
        self.operations_per_us = 2 * side**3 / microseconds(lambda: square @ square)

    def row(self, function: Callable[[], object], moved_bytes: float, operations: float) -> dict[str, float]:
        taken_us = microseconds(function)
        floor_us = max(moved_bytes / self.bytes_per_us, operations / self.operations_per_us)
        return {
            "us": round(taken_us, 1),
            "floor_us": round(floor_us, 2),
            "times_the_floor": round(taken_us / floor_us, 1),
        }


def crop_and_landmarks(ceilings: Ceilings, count: int) -> dict[str, dict[str, float]]:
    image, matrix = (
        torch.randint(256, (720, 1280, 3), dtype=torch.uint8),
        np.array([[480, 360, 200], [-360, 480, 300.0]]),
    )
    frames, matrices = (
        torch.tensor([frame_row(image)] * count),
        torch.tensor(np.array([matrix] * count)).float(),
    )
    out = torch.empty((count, 256, 256, 3), dtype=torch.float16)
    crop = ceilings.row(
        lambda: warp_crops(frames, matrices, out, (0, 1), False), 1.5 * out.nbytes, 8 * out.numel()
    )
    crop["error_levels"] = float(
        np.abs(255 * out[-1].float().cpu().numpy() - warp_crop(image.cpu().numpy(), matrix, 256, False)).max()
    )
    raw = {
        "points": 256 * torch.rand(count, 195),
        "world": torch.randn(count, 117),
        "presence": torch.rand(count, 1),
    }
    raw["heatmaps"] = 2 * torch.randn(count, 64, 64, 39) - 4
    landmarks = ceilings.row(
        lambda: pack_landmarks(raw, frames, matrices, 256), count * 39 * 63 * 4, count * 39 * 49 * 8
    )
    found = unpack_landmarks(pack_landmarks(raw, frames, matrices, 256)[0].cpu().numpy())
    expected = decode_landmarks(
        {name: values[0].cpu().numpy() for name, values in raw.items()}, matrix, 256, (1280, 720)
    )
    landmarks["error_px"] = float(np.abs(found["points_px"] - expected["points_px"]).max())
    return {"crop": crop, "landmarks": landmarks}


def beside_plain(
    ceilings: Ceilings, fused: Callable, plain: Callable, arguments: tuple, operations: float
) -> dict[str, float]:
    expected = plain(*arguments)
    moved_bytes = expected.nbytes + sum(x.nbytes for x in arguments if isinstance(x, torch.Tensor))
    row, plain_us = (
        ceilings.row(lambda: fused(*arguments), moved_bytes, operations),
        microseconds(lambda: plain(*arguments)),
    )
    error = float((fused(*arguments) - expected).abs().max() / expected.abs().max())
    return row | {
        "plain_us": round(plain_us, 1),
        "speed_up": round(plain_us / row["us"], 1),
        "relative_error": error,
    }


def main(device: str) -> None:
    torch.set_default_device(device)
    torch.manual_seed(0)
    real = device == "cuda"
    ceilings, count = Ceilings(8192 if real else 64), 32 if real else 1
    report: dict[str, object] = {
        "device": torch.cuda.get_device_name() if real else "no GPU: these times mean nothing",
        "batch": count,
        "memory_gb_per_s": round(ceilings.bytes_per_us / 1e3),
        "fp16_tflops": round(ceilings.operations_per_us / 1e6, 1),
        **crop_and_landmarks(ceilings, count),
    }
    for frames in (112, 1800) if real else (16,):
        arguments = torch.randn(count, frames, 3, 3, 16), torch.randn(3, 47), torch.ones(count, frames), 8, 3
        report[f"mmta_{frames}_frames"] = beside_plain(
            ceilings,
            fused_attention.window_attention,
            attention.window_attention,
            arguments,
            count * frames * 40 * 48 * 4,
        )
    for side, inputs, outputs, kernel in ((56, 144, 24, 3), (14, 672, 112, 5)) if real else ((8, 32, 16, 3),):
        shapes = (kernel, kernel, inputs), (inputs,), (inputs, outputs), (outputs,)
        block = blocks.Block(
            *(0.1 * torch.randn(shape).half() for shape in shapes), 1, (kernel // 2,) * 4, (0.0, 6.0)
        )
        pixels = torch.randn(count, side, side, inputs).half().permute(0, 3, 1, 2)
        report[f"block_{side}px_{inputs}_channels"] = beside_plain(
            ceilings,
            fused_blocks.separable_block,
            blocks.separable_block,
            (pixels, block),
            2 * pixels.numel() * (kernel**2 + outputs),
        )
    print(json.dumps(report, indent=1))


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--device", default="cuda", choices=["cuda", "cpu"])
    main(parser.parse_args().device)
