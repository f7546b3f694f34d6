"""MMTA's attention, by unfolding the windows. This needs torch."""

import torch
from torch import Tensor
from torch.nn import functional

MASKED = -1e4


def window_attention(
    projected: Tensor, offset_bias: Tensor, valid: Tensor, stride: int, memberships: int
) -> Tensor:
    """Attention is normalised within each window, and a frame's updates from its windows are averaged.

    `projected` is batch x frames x (query, key, value) x heads x width, in whole strides; `offset_bias` is
    heads x offsets within a window. The first windows start before the sequence, so that every frame is in
    `memberships` of them.
    """
    window, spare, frames = stride * memberships, stride * (memberships - 1), projected.shape[1]
    windows = functional.pad(projected, (0, 0, 0, 0, 0, 0, spare, spare)).unfold(1, window, stride)
    query, key, value = windows.permute(2, 0, 1, 3, 5, 4).flatten(1, 2)
    positions = torch.arange(window, device=projected.device)
    hidden = (1 - functional.pad(valid, (spare, spare)).unfold(1, window, stride)).flatten(0, 1) * MASKED
    mask = offset_bias[:, positions - positions[:, None] + window - 1] + hidden[:, None, None]
    updates = functional.scaled_dot_product_attention(query, key, value, mask.to(query.dtype))
    parts = updates.reshape(len(projected), -1, len(offset_bias), memberships, stride, updates.shape[-1])
    own = [parts[:, memberships - 1 - k :, :, k][:, : frames // stride] for k in range(memberships)]
    return torch.stack(own).mean(0).transpose(2, 3).flatten(1, 2)
