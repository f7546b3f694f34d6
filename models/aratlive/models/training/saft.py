"""The learned scoring experts: the xAARA paper's SAFT for the task, and a small network for each phase."""

import torch
from torch import Tensor, nn

from aratlive.models.arat.rules import SCORES
from aratlive.models.scoring.tokens import SCORED_PHASES, SOURCE_WIDTHS

_WIDTH, _HEADS, _LAYERS = 128, 4, 2
_FOCUS, _DISTANCE_PENALTY = 2.0, 0.5


class Saft(nn.Module):
    """Segment-attention fusion transformer: attention across every source's token for every phase.

    Takes batch x phases x sources for `present`, then batch x phases x width for each source.
    """

    def __init__(self) -> None:
        super().__init__()
        self.projections = nn.ModuleList(nn.Linear(width, _WIDTH) for width in SOURCE_WIDTHS.values())
        self.source_embedding = nn.Parameter(0.1 * torch.randn(len(SOURCE_WIDTHS), _WIDTH))
        self.phase_embedding = nn.Parameter(0.1 * torch.randn(len(SCORED_PHASES), 1, _WIDTH))
        self.class_token = nn.Parameter(0.1 * torch.randn(1, 1, _WIDTH))
        self.layers = nn.ModuleList(
            nn.TransformerEncoderLayer(_WIDTH, _HEADS, _WIDTH, dropout=0.05, batch_first=True)
            for _ in range(_LAYERS)
        )
        self.head = nn.Linear(_WIDTH, SCORES)

    def forward(self, present: Tensor, *sources: Tensor) -> Tensor:
        tokens = torch.stack(
            [project(x) for project, x in zip(self.projections, sources, strict=True)], dim=2
        )
        tokens = (tokens + self.source_embedding + self.phase_embedding).flatten(1, 2)
        tokens = torch.cat([self.class_token.expand(tokens.shape[0], -1, -1), tokens], dim=1)
        missing = nn.functional.pad(present.flatten(1), (1, 0), value=1.0) == 0
        for layer in self.layers:
            tokens = layer(tokens, src_key_padding_mask=missing)
        logits: Tensor = self.head(tokens[:, 0])
        return logits


class PhaseExperts(nn.Module):
    """Takes SAFT's inputs. Each phase's expert sees that phase's tokens alone."""

    def __init__(self, width: int = 48) -> None:
        super().__init__()
        inputs = len(SOURCE_WIDTHS) + sum(SOURCE_WIDTHS.values())
        self.experts = nn.ModuleList(
            nn.Sequential(
                nn.Linear(inputs, width),
                nn.ReLU(),
                nn.Linear(width, width),
                nn.ReLU(),
                nn.Linear(width, SCORES),
            )
            for _ in SCORED_PHASES
        )

    def forward(self, present: Tensor, *sources: Tensor) -> Tensor:
        joined = torch.cat([present, *(x * present[..., i, None] for i, x in enumerate(sources))], dim=-1)
        return torch.stack([expert(joined[:, phase]) for phase, expert in enumerate(self.experts)], dim=1)


def ordinal_focal_loss(logits: Tensor, scores: Tensor) -> Tensor:
    """Focal loss, raised by how far from the true score the belief lies."""
    log_probabilities = logits.log_softmax(-1)
    log_true = log_probabilities.gather(-1, scores[:, None])[:, 0]
    distance = (log_probabilities.exp() * (torch.arange(SCORES) - scores[:, None]).abs()).sum(-1)
    loss: Tensor = -((1 - log_true.exp()) ** _FOCUS) * log_true * (1 + _DISTANCE_PENALTY * distance)
    return loss.mean()
