"""Compiles each kernel to a cubin for sm_90, with the arguments that its own launcher passes. It needs no
GPU."""

import torch
import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource
from triton.runtime.jit import JITFunction, mangle_type

from aratlive.kernels.blocks import Block
from aratlive.kernels.fused import attention, blocks, crop, landmarks


def compile_instead_of_running(kernel, *arguments, **_):
    given = list(zip(kernel.params, arguments, strict=True))
    signature = {p.name: "constexpr" if p.is_constexpr else mangle_type(value) for p, value in given}
    constants = {p.name: value for p, value in given if p.is_constexpr}
    compiled = triton.compile(ASTSource(kernel, signature, constants), target=GPUTarget("cuda", 90, 32))
    assert compiled.asm["cubin"] and ".target sm_90" in compiled.asm["ptx"]
    print(compiled.name)


def half(*shape):
    return torch.zeros(shape, dtype=torch.float16)


JITFunction.run = compile_instead_of_running
frames, matrices = torch.zeros((2, 6), dtype=torch.int64), torch.zeros(2, 2, 3)
crop.warp_crops(frames, matrices, half(2, 224, 224, 3), (-1, 1), True)
for points, columns, more in ((39, 5, {"heatmaps": torch.zeros(2, 64, 64, 39)}), (21, 3, {})):
    shapes = {"points": points * columns, "world": points * 3, "presence": 1}
    landmarks.pack_landmarks(
        {name: torch.zeros(2, n) for name, n in shapes.items()} | more, frames, matrices, 256
    )
attention.window_attention(torch.zeros(2, 112, 3, 3, 16), torch.zeros(3, 47), torch.ones(2, 112), 8, 3)
block = Block(half(3, 3, 144), half(144), half(144, 24), half(24), 1, (1, 1, 1, 1), (0.0, 6.0))
blocks.separable_block(half(2, 144, 56, 56), block, half(2, 24, 56, 56))
