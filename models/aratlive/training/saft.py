"""The xAARA paper's segment-attention fusion transformer (SAFT), and its loss."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

from aratlive.models.arrays import Floats
from aratlive.models.protocol.elements import SCORED_PHASES, SUBSCALES
from aratlive.models.protocol.limits import SCORES
from aratlive.training.sources import SourceProjections, mean_where_rated

_WIDTH, _HEADS, _LAYERS = 128, 4, 2
_FOCUS, _DISTANCE_PENALTY = 2.0, 0.5


class _EncoderLayer(nn.Module):
    """Written out, because torch's own does not give its attention."""

    def __init__(self) -> None:
        super().__init__()
        self.project_in, self.project_out = nn.Linear(_WIDTH, 3 * _WIDTH), nn.Linear(_WIDTH, _WIDTH)
        self.feed_forward = nn.Sequential(nn.Linear(_WIDTH, _WIDTH), nn.ReLU(), nn.Linear(_WIDTH, _WIDTH))
        self.first_norm, self.second_norm = nn.LayerNorm(_WIDTH), nn.LayerNorm(_WIDTH)

    def forward(self, tokens: Tensor, present: Tensor, queries: int) -> tuple[Tensor, Tensor]:
        """Updates the first `queries` tokens."""
        query, key, value = torch.unflatten(self.project_in(tokens), -1, (3, _HEADS, -1)).permute(
            2, 0, 3, 1, 4
        )
        scores = query[:, :, :queries] @ key.transpose(-1, -2) * (_WIDTH // _HEADS) ** -0.5
        attention = (scores + (present[:, None, None] - 1) * 1e4).softmax(-1)
        tokens = self.first_norm(
            tokens[:, :queries] + self.project_out((attention @ value).transpose(1, 2).flatten(2))
        )
        return self.second_norm(tokens + self.feed_forward(tokens)), attention.mean(1)


class Saft(nn.Module):
    """Attention across every source's token for every phase. A projection's bias is its source embedding."""

    outputs = ("task", "reliance")

    def __init__(self, tokens: Mapping[str, Floats]) -> None:
        super().__init__()
        self.sources = SourceProjections(tokens, _WIDTH)
        self.phase_embedding = nn.Parameter(0.3 * torch.randn(len(SCORED_PHASES), 1, _WIDTH))
        self.class_tokens = nn.Parameter(0.1 * torch.randn(len(SUBSCALES), _WIDTH))
        self.layers = nn.ModuleList(_EncoderLayer() for _ in range(_LAYERS))
        self.head = nn.Linear(_WIDTH, SCORES)

    def forward(self, tokens: Tensor, present: Tensor, subscale: Tensor) -> tuple[Tensor, Tensor]:
        """The task's logits, and each token's share of the class token's attention, rolled through the
        layers."""
        tokens = (self.sources(tokens) + self.phase_embedding).flatten(1, 2)
        tokens = torch.cat([(subscale @ self.class_tokens)[:, None], tokens], dim=1)
        heard = nn.functional.pad(present.flatten(1), (1, 0), value=1.0)
        tokens, first = self.layers[0](tokens, heard, tokens.shape[1])
        tokens, second = self.layers[1](tokens, heard, 1)
        reliance = (second @ first + second + first[:, :1])[:, 0, 1:] * present.flatten(1)
        return self.head(tokens[:, 0]), (reliance / (reliance.sum(-1, keepdim=True) + 1e-9)).reshape_as(
            present
        )


def ordinal_focal_loss(logits: Tensor, targets: Tensor) -> Tensor:
    """Focal loss, raised by how far from each rated score the belief lies. `targets` is soft."""
    log_probabilities, scores = logits.log_softmax(-1), torch.arange(SCORES)
    distances = log_probabilities.exp() @ (scores - scores[:, None]).abs().float()
    losses = (
        -((1 - log_probabilities.exp()) ** _FOCUS) * log_probabilities * (1 + _DISTANCE_PENALTY * distances)
    )
    return mean_where_rated((losses * targets.nan_to_num()).sum(-1), targets[..., 0])
