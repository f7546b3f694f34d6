"""Multi-membership temporal attention (MMTA), and the phase segmenter built from it."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from aratlive.models.phases.features import FEATURE_COUNT
from aratlive.models.protocol.vocabulary import Phase
from aratlive.models.runtime.bundle import WindowLayout

_MASKED = -1e4
_FOCAL_ALPHA, _FOCAL_GAMMA = 0.25, 2.0  # the paper's


class MultiMembershipAttention(nn.Module):
    """Attention is normalised within each window, and a frame's updates from its windows are averaged.

    Sequences are batch x blocks x stride x width. A window is `memberships` blocks in a row, and the
    first windows start before the sequence, so that every frame belongs to the same number.
    """

    def __init__(self, layout: WindowLayout, width: int, heads: int) -> None:
        super().__init__()
        self.layout, self.heads = layout, heads
        self.project_in, self.project_out = nn.Linear(width, 3 * width), nn.Linear(width, width)
        # Each head starts out looking a different distance ahead or behind.
        offsets = torch.arange(1 - layout.window, layout.window)
        centres = torch.linspace(-6, 6, heads)[:, None]
        self.offset_bias = nn.Parameter(-(offsets - centres).abs() / 3)

    def _windows(self, blocks: Tensor) -> Tensor:
        spare = self.layout.memberships - 1
        padded = functional.pad(blocks, (0, 0, 0, 0, spare, spare))
        count = blocks.shape[1] + spare
        return torch.cat([padded[:, first : first + count] for first in range(spare + 1)], dim=2)

    def forward(self, frames: Tensor, valid: Tensor) -> Tensor:
        memberships, stride = self.layout.memberships, self.layout.stride
        projected = torch.unflatten(self._windows(self.project_in(frames)), -1, (3, self.heads, -1))
        query, key, value = projected.permute(3, 0, 1, 4, 2, 5).unbind(0)
        positions = torch.arange(self.layout.window)
        bias = self.offset_bias[:, positions - positions[:, None] + self.layout.window - 1]
        mask = (1 - self._windows(valid[..., None]).transpose(-1, -2)[:, :, None]) * _MASKED
        scores = query @ key.transpose(-1, -2) * query.shape[-1] ** -0.5 + bias + mask
        updates = (scores.softmax(-1) @ value).transpose(2, 3).flatten(3)
        # A block is the k-th part of the window that starts k blocks before it.
        own = [
            updates[
                :, memberships - 1 - k : memberships - 1 - k + frames.shape[1], k * stride : (k + 1) * stride
            ]
            for k in range(memberships)
        ]
        fused: Tensor = self.project_out(torch.stack(own).mean(0))
        return fused


class _Layer(nn.Module):
    def __init__(self, layout: WindowLayout, width: int, heads: int) -> None:
        super().__init__()
        self.norm, self.attention = nn.LayerNorm(width), MultiMembershipAttention(layout, width, heads)
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.ReLU(), nn.Linear(2 * width, width)
        )

    def forward(self, frames: Tensor, valid: Tensor) -> Tensor:
        frames = frames + self.attention(self.norm(frames), valid)
        result: Tensor = frames + self.feed_forward(frames)
        return result


class Segmenter(nn.Module):
    def __init__(
        self,
        layout: WindowLayout,
        width: int = 48,
        heads: int = 3,
        features: int = FEATURE_COUNT,
        classes: int = len(Phase),
    ) -> None:
        super().__init__()
        self.embed = nn.Sequential(nn.Linear(features, 2 * width), nn.ReLU(), nn.Linear(2 * width, width))
        self.layers = nn.ModuleList(_Layer(layout, width, heads) for _ in range(layout.layers))
        self.classify = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, classes))

    def forward(self, features: Tensor, valid: Tensor) -> Tensor:
        frames = self.embed(features)
        for layer in self.layers:
            frames = layer(frames, valid)
        logits: Tensor = self.classify(frames)
        return logits


def focal_loss(logits: Tensor, labels: Tensor) -> Tensor:
    """For each frame. The frames that are nearly right already count for little."""
    losses = functional.cross_entropy(logits, labels, reduction="none")
    return _FOCAL_ALPHA * (1 - torch.exp(-losses)) ** _FOCAL_GAMMA * losses
