"""The xAARA paper's segment-attention fusion transformer (SAFT), and its loss."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

from aratlive.models.arrays import Floats
from aratlive.models.protocol.elements import Element
from aratlive.models.protocol.vocabulary import SCORED_PHASES, SCORES, SUBSCALES
from aratlive.training.sources import SourceProjections, mean_where_rated

_WIDTH, _HEADS, _LAYERS = 128, 4, 2
_CLASSES = 1 + len(SCORED_PHASES)
_FOCUS, _DISTANCE_PENALTY = 2.0, 0.5


class _EncoderLayer(nn.Module):
    """Written out, because torch's own does not give its attention."""

    def __init__(self) -> None:
        super().__init__()
        self.project_in, self.project_out = nn.Linear(_WIDTH, 3 * _WIDTH), nn.Linear(_WIDTH, _WIDTH)
        self.feed_forward = nn.Sequential(nn.Linear(_WIDTH, _WIDTH), nn.ReLU(), nn.Linear(_WIDTH, _WIDTH))
        self.first_norm, self.second_norm = nn.LayerNorm(_WIDTH), nn.LayerNorm(_WIDTH)

    def forward(self, tokens: Tensor, allowed: Tensor, queries: int) -> tuple[Tensor, Tensor]:
        """Updates the first `queries` tokens. `allowed` is batch x tokens x the tokens that each may read."""
        query, key, value = torch.unflatten(self.project_in(tokens), -1, (3, _HEADS, -1)).permute(
            2, 0, 3, 1, 4
        )
        scores = query[:, :, :queries] @ key.transpose(-1, -2) * (_WIDTH // _HEADS) ** -0.5
        attention = (scores + (allowed[:, None, :queries] - 1) * 1e4).softmax(-1)
        tokens = self.first_norm(
            tokens[:, :queries] + self.project_out((attention @ value).transpose(1, 2).flatten(2))
        )
        return self.second_norm(tokens + self.feed_forward(tokens)), attention.mean(1)


class Saft(nn.Module):
    """Attention across every source's token for every phase. A projection's bias is its source embedding.

    Beside the task's class token, each phase has one. No token reads a later phase, so a phase's score is
    ready when it ends.
    """

    outputs = ("task", "phases", "elements", "reliance")

    def __init__(self, tokens: Mapping[str, Floats]) -> None:
        super().__init__()
        self.sources = SourceProjections(tokens, _WIDTH)
        self.phase_embedding = nn.Parameter(0.3 * torch.randn(len(SCORED_PHASES), 1, _WIDTH))
        self.class_tokens = nn.Parameter(0.1 * torch.randn(len(SUBSCALES), _CLASSES * _WIDTH))
        self.layers = nn.ModuleList(_EncoderLayer() for _ in range(_LAYERS))
        self.head = nn.Linear(_WIDTH, SCORES)
        self.phase_head = nn.Linear(_WIDTH, SCORES + len(Element))

    def forward(
        self, tokens: Tensor, present: Tensor, subscale: Tensor
    ) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Logits; and each token's share of the task's attention, rolled through the layers."""
        phases = torch.arange(len(SCORED_PHASES))
        times = torch.cat(
            [torch.tensor([len(phases)]), phases, phases[:, None].expand(-1, len(self.sources)).flatten()]
        )
        is_there = nn.functional.pad(present.flatten(1), (_CLASSES, 0), value=1.0)
        allowed = is_there[:, None] * (times[:, None] >= times).float()

        by_source = self.sources(tokens) + self.phase_embedding
        # A phase's class token starts from its own sources, so that attention need only add the context.
        own = (by_source * present[..., None]).sum(2) / len(self.sources)
        classes = torch.unflatten(subscale @ self.class_tokens, -1, (_CLASSES, _WIDTH)) + nn.functional.pad(
            own, (0, 0, 1, 0)
        )
        tokens = torch.cat([classes, by_source.flatten(1, 2)], dim=1)
        tokens, first = self.layers[0](tokens, allowed, tokens.shape[1])
        tokens, second = self.layers[1](tokens, allowed, _CLASSES)

        reliance = (second[:, :1] @ first + second[:, :1] + first[:, :1])[:, 0, _CLASSES:] * present.flatten(
            1
        )
        reliance = (reliance / (reliance.sum(-1, keepdim=True) + 1e-9)).reshape_as(present)
        by_phase = self.phase_head(tokens[:, 1:])
        return self.head(tokens[:, 0]), by_phase[..., :SCORES], by_phase[..., SCORES:], reliance


def ordinal_focal_loss(logits: Tensor, targets: Tensor) -> Tensor:
    """Focal loss, raised by how far from each rated score the belief lies. `targets` is soft."""
    log_probabilities, scores = logits.log_softmax(-1), torch.arange(SCORES)
    distances = log_probabilities.exp() @ (scores - scores[:, None]).abs().float()
    losses = (
        -((1 - log_probabilities.exp()) ** _FOCUS) * log_probabilities * (1 + _DISTANCE_PENALTY * distances)
    )
    return mean_where_rated((losses * targets.nan_to_num()).sum(-1), targets[..., 0])
