"""A depthwise and a pointwise convolution in one launch. The plain version is `blocks.separable_block`.

The wide tensor between the two never goes to memory.
"""

import torch
import triton
import triton.language as tl
from torch import Tensor

from aratlive.kernels.blocks import Block

_PIXELS, _CHANNELS, _MOST_OUTPUTS = 64, 32, 128


@triton.jit
def block_kernel(
    pixels: tl.tensor,
    depthwise: tl.tensor,
    depthwise_bias: tl.tensor,
    pointwise: tl.tensor,
    pointwise_bias: tl.tensor,
    residual: tl.tensor,
    out: tl.tensor,
    count: int,
    low: float,
    high: float,
    SIDE: tl.constexpr,
    OUT_SIDE: tl.constexpr,
    INPUTS: tl.constexpr,
    OUTPUTS: tl.constexpr,
    KERNEL: tl.constexpr,
    STRIDE: tl.constexpr,
    PAD: tl.constexpr,
    HAS_RESIDUAL: tl.constexpr,
    PIXELS: tl.constexpr,
    CHANNELS: tl.constexpr,
    MIXES: tl.constexpr,
) -> None:
    pixel = tl.program_id(0) * PIXELS + tl.arange(0, PIXELS)[:, None]
    output = tl.program_id(1) * MIXES + tl.arange(0, MIXES)[None, :]
    image, top = pixel // (OUT_SIDE * OUT_SIDE), pixel // OUT_SIDE % OUT_SIDE * STRIDE - PAD
    left = pixel % OUT_SIDE * STRIDE - PAD
    mixed = tl.zeros((PIXELS, MIXES), tl.float32)
    for first in range(0, INPUTS, CHANNELS):
        channel = first + tl.arange(0, CHANNELS)
        real = (channel < INPUTS)[None, :]
        filtered = tl.zeros((PIXELS, CHANNELS), tl.float32) + tl.load(
            depthwise_bias + channel[None, :], real, 0
        )
        for tap in tl.static_range(KERNEL * KERNEL):
            row, column = top + tap // KERNEL, left + tap % KERNEL
            inside = (pixel < count) & (row >= 0) & (row < SIDE) & (column >= 0) & (column < SIDE) & real
            values = tl.load(
                pixels + ((image * SIDE + row) * SIDE + column) * INPUTS + channel[None, :], inside, 0
            )
            filtered += values.to(tl.float32) * tl.load(depthwise + tap * INPUTS + channel[None, :], real, 0)
        used = (channel < INPUTS)[:, None] & (output < OUTPUTS)
        weights = tl.load(pointwise + channel[:, None] * OUTPUTS + output, used, 0)
        filtered = tl.minimum(tl.maximum(filtered, low), high)
        mixed = tl.dot(filtered.to(weights.dtype), weights, mixed, input_precision="ieee")
    wanted = (pixel < count) & (output < OUTPUTS)
    mixed += tl.load(pointwise_bias + output, output < OUTPUTS, 0)
    if HAS_RESIDUAL:
        mixed += tl.load(residual + pixel * OUTPUTS + output, wanted, 0)
    tl.store(out + pixel * OUTPUTS + output, mixed, wanted)


def separable_block(pixels: Tensor, block: Block, residual: Tensor | None = None) -> Tensor:
    """For square pictures, with the same padding on both axes."""
    (batch, inputs, side, _), kernel, outputs = pixels.shape, len(block.depthwise), block.pointwise.shape[1]
    out_side = (side + block.pads[0] + block.pads[2] - kernel) // block.stride + 1
    out = torch.empty((batch, out_side, out_side, outputs), dtype=pixels.dtype, device=pixels.device)
    count, mixes = batch * out_side**2, min(max(triton.next_power_of_2(outputs), 16), _MOST_OUTPUTS)
    block_kernel[triton.cdiv(count, _PIXELS), triton.cdiv(outputs, mixes)](
        pixels.permute(0, 2, 3, 1).contiguous(),
        *(block.depthwise, block.depthwise_bias, block.pointwise, block.pointwise_bias),
        out if residual is None else residual.permute(0, 2, 3, 1).contiguous(),
        *(out, count, *block.limits),
        *(side, out_side, inputs, outputs, kernel, block.stride, block.pads[0], residual is not None),
        *(_PIXELS, _CHANNELS, mixes),
    )
    return out.permute(0, 3, 1, 2)
