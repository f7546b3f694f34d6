"""How a learned expert reads its sources, and the loss for ratings that may be soft or missing."""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor, nn

from aratlive.models.arrays import Floats

_MAX_DEVIATIONS, _TRAINING_NOISE = 5.0, 0.08


class _Projection(nn.Linear):
    mean: Tensor
    scale: Tensor

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs)
        self.register_buffer("mean", torch.zeros(inputs))
        self.register_buffer("scale", torch.ones(inputs))

    def forward(self, input: Tensor) -> Tensor:
        standard = ((input - self.mean) / self.scale).clamp(-_MAX_DEVIATIONS, _MAX_DEVIATIONS)
        return super().forward(
            standard + _TRAINING_NOISE * torch.randn_like(standard) if self.training else standard
        )


class SourceProjections(nn.ModuleDict):
    """From batch x phases x all widths, to batch x phases x sources x `outputs`.

    Weights go by the source's name, so a site can fine-tune with sources added or taken away.
    """

    def __init__(self, tokens: Mapping[str, Floats], outputs: int) -> None:
        super().__init__()
        self._widths = [values.shape[-1] for values in tokens.values()]
        for name, values in tokens.items():
            self[name] = projection = _Projection(values.shape[-1], outputs)
            if len(seen := values[~np.isnan(values[..., 0])]):
                projection.mean = torch.tensor(seen.mean(axis=0), dtype=torch.float32)
                projection.scale = torch.tensor(seen.std(axis=0) + 0.02, dtype=torch.float32)

    def forward(self, tokens: Tensor) -> Tensor:
        parts = torch.split(tokens, self._widths, dim=-1)
        return torch.stack([project(part) for project, part in zip(self.values(), parts, strict=True)], dim=2)


def mean_where_rated(losses: Tensor, targets: Tensor) -> Tensor:
    """`targets` has the shape of `losses`, and is NaN where there is no rating."""
    rated = ~targets.isnan()
    return (losses * rated).sum() / rated.sum().clamp(min=1)


def score_loss(logits: Tensor, targets: Tensor) -> Tensor:
    return mean_where_rated(-(targets.nan_to_num() * logits.log_softmax(-1)).sum(-1), targets[..., 0])


def element_loss(logits: Tensor, targets: Tensor) -> Tensor:
    losses = nn.functional.binary_cross_entropy_with_logits(logits, targets.nan_to_num(), reduction="none")
    return mean_where_rated(losses, targets)
