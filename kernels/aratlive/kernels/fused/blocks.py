"""A depthwise and a pointwise convolution in one launch. The plain version is `blocks.separable_block`.

The wide tensor between the two never goes to memory. A layer's sizes are ordinary arguments, so that the
detectors' thirty shapes share a few compiled kernels: compiling one for each would take minutes.
"""

import math

import torch
import triton
import triton.language as tl
from torch import Tensor

from aratlive.kernels.blocks import Block

_PIXELS, _CHANNELS = 64, 32
_FEWEST_MIXES, _MOST_MIXES = 64, 128
_WIDEST_GROUP = 8  # channels of fp16 in one 16-byte load
_SIZES = ["count", "side", "out_side", "input_groups", "output_groups", "stride", "pad", "has_residual"]


@triton.jit(do_not_specialize=_SIZES)
def block_kernel(
    pixels: tl.tensor,
    depthwise: tl.tensor,
    depthwise_bias: tl.tensor,
    pointwise: tl.tensor,
    pointwise_bias: tl.tensor,
    residual: tl.tensor,
    out: tl.tensor,
    low: float,
    high: float,
    count: int,
    side: int,
    out_side: int,
    input_groups: int,
    output_groups: int,
    stride: int,
    pad: int,
    has_residual: int,
    GROUP: tl.constexpr,
    KERNEL: tl.constexpr,
    PIXELS: tl.constexpr,
    CHANNELS: tl.constexpr,
    MIXES: tl.constexpr,
) -> None:
    # Counting channels in groups tells the compiler that it may load a group at a time.
    inputs, outputs = input_groups * GROUP, output_groups * GROUP
    pixel = tl.program_id(0) * PIXELS + tl.arange(0, PIXELS)[:, None]
    output = tl.program_id(1) * MIXES + tl.arange(0, MIXES)[None, :]
    image = pixel // (out_side * out_side)
    top, left = pixel // out_side % out_side * stride - pad, pixel % out_side * stride - pad
    mixed = tl.zeros((PIXELS, MIXES), tl.float32)
    step = 0
    while step * CHANNELS < inputs:  # Triton 3.6's interpreter cannot take a range of an argument
        channel = step * CHANNELS + tl.arange(0, CHANNELS)
        real = (channel < inputs)[None, :]
        filtered = tl.zeros((PIXELS, CHANNELS), tl.float32)
        filtered += tl.load(depthwise_bias + channel[None, :], real, 0)
        for down in range(KERNEL):
            row = top + down
            on_row = (pixel < count) & (row >= 0) & (row < side) & real
            for across in tl.static_range(KERNEL):
                column = left + across
                place = ((image * side + row) * side + column) * inputs + channel[None, :]
                values = tl.load(pixels + place, on_row & (column >= 0) & (column < side), 0)
                tap = tl.load(depthwise + (down * KERNEL + across) * inputs + channel[None, :], real, 0)
                filtered += values.to(tl.float32) * tap
        used = (channel < inputs)[:, None] & (output < outputs)
        weights = tl.load(pointwise + channel[:, None] * outputs + output, used, 0)
        filtered = tl.minimum(tl.maximum(filtered, low), high)
        mixed = tl.dot(filtered.to(weights.dtype), weights, mixed, input_precision="ieee")
        step += 1
    wanted = (pixel < count) & (output < outputs)
    mixed += tl.load(pointwise_bias + output, output < outputs, 0)
    if has_residual != 0:
        mixed += tl.load(residual + pixel * outputs + output, wanted, 0)
    tl.store(out + pixel * outputs + output, mixed, wanted)


def separable_block(pixels: Tensor, block: Block, residual: Tensor | None = None) -> Tensor:
    """For square pictures, with the same padding on both axes."""
    batch, inputs, side, _ = pixels.shape
    kernel, outputs = len(block.depthwise), block.pointwise.shape[1]
    out_side = (side + block.pads[0] + block.pads[2] - kernel) // block.stride + 1
    out = torch.empty((batch, out_side, out_side, outputs), dtype=pixels.dtype, device=pixels.device)
    count = batch * out_side**2
    group = math.gcd(inputs, outputs, _WIDEST_GROUP)
    mixes = min(max(triton.next_power_of_2(outputs), _FEWEST_MIXES), _MOST_MIXES)
    block_kernel[triton.cdiv(count, _PIXELS), triton.cdiv(outputs, mixes)](
        pixels.permute(0, 2, 3, 1).contiguous(),
        block.depthwise,
        block.depthwise_bias,
        block.pointwise,
        block.pointwise_bias,
        out if residual is None else residual.permute(0, 2, 3, 1).contiguous(),
        out,
        low=float(block.limits[0]),
        high=float(block.limits[1]),
        count=count,
        side=side,
        out_side=out_side,
        input_groups=inputs // group,
        output_groups=outputs // group,
        stride=block.stride,
        pad=block.pads[0],
        has_residual=int(residual is not None),
        GROUP=group,
        KERNEL=kernel,
        PIXELS=_PIXELS,
        CHANNELS=_CHANNELS,
        MIXES=mixes,
        # A pipelined loop keeps copies of every tap's tile in shared memory, which 5 x 5 taps overflow.
        num_stages=1,
    )
    return out.permute(0, 3, 1, 2)
