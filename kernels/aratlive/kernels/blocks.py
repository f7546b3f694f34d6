"""A depthwise convolution and the pointwise one after it, which is most of each detector. This needs
torch."""

from dataclasses import dataclass

from torch import Tensor
from torch.nn import functional


@dataclass(frozen=True)
class Block:
    depthwise: Tensor  # side x side x channels
    depthwise_bias: Tensor
    pointwise: Tensor  # channels x outputs
    pointwise_bias: Tensor
    stride: int
    pads: tuple[int, int, int, int]  # top, left, bottom, right
    limits: tuple[float, float]  # of the activation between the two


def separable_block(pixels: Tensor, block: Block, residual: Tensor | None = None) -> Tensor:
    """Pictures are batch x channels x height x width."""
    top, left, bottom, right = block.pads
    kernel, padded = (
        block.depthwise.permute(2, 0, 1)[:, None],
        functional.pad(pixels, (left, right, top, bottom)),
    )
    filtered = functional.conv2d(padded, kernel, block.depthwise_bias, block.stride, groups=len(kernel))
    mixed = functional.conv2d(
        filtered.clamp(*block.limits), block.pointwise.T[..., None, None], block.pointwise_bias
    )
    return mixed if residual is None else mixed + residual
