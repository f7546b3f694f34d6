"""CTR-GCN: graph convolution with channel-wise topology refinement. It gives a token for a phase and view."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from aratlive.models.arrays import Floats, Ints
from aratlive.models.experts.skeleton_clips import CHANNELS, CLIP_FRAMES, GRAPHS
from aratlive.models.protocol.elements import Element
from aratlive.models.protocol.vocabulary import SCORED_PHASES, SCORES, SUBSCALES
from aratlive.training.optimise import optimise
from aratlive.training.sources import element_loss, score_loss

_WIDTH, _RELATION_WIDTH, _BLOCKS, _TOKEN_WIDTH, _BATCH = 32, 8, 3, 24, 32


class RefinedGraphConvolution(nn.Module):
    """Each channel has a topology of its own: the skeleton's, plus a part inferred from the sample."""

    def __init__(self, parents: Sequence[int]) -> None:
        super().__init__()
        inward = torch.eye(len(parents))[list(parents)]
        subsets = torch.stack(
            [torch.eye(len(parents)), inward, inward.T / inward.sum(0).clamp(min=1)[:, None]]
        )
        self.topology, self.refinement = nn.Parameter(subsets), nn.Parameter(torch.tensor(0.05))
        self.value, self.relation = nn.Linear(_WIDTH, 3 * _WIDTH), nn.Linear(_WIDTH, 3 * 2 * _RELATION_WIDTH)
        self.to_channels = nn.Parameter(torch.randn(3, _WIDTH, _RELATION_WIDTH) / 2)

    def forward(self, nodes: Tensor) -> Tensor:
        """Batch x frames x nodes x channels."""
        query, key = torch.unflatten(self.relation(nodes.mean(1)), -1, (2, 3, -1)).permute(2, 0, 3, 4, 1)
        refined = self.to_channels @ torch.tanh(query[..., :, None] - key[..., None, :]).flatten(-2)
        topologies = self.topology[:, None] + self.refinement * torch.unflatten(
            refined, -1, self.topology.shape[1:]
        )
        values = torch.unflatten(self.value(nodes), -1, (3, -1)).permute(0, 3, 4, 2, 1)
        mixed: Tensor = (topologies @ values).sum(1).permute(0, 3, 2, 1)
        return mixed


class _Block(nn.Module):
    """A graph convolution, then a convolution over time that halves the frames."""

    def __init__(self, parents: Sequence[int]) -> None:
        super().__init__()
        self.graph, self.norm = RefinedGraphConvolution(parents), nn.LayerNorm(_WIDTH)
        self.time = nn.Linear(2 * _WIDTH, _WIDTH)

    def forward(self, nodes: Tensor) -> Tensor:
        nodes = torch.relu(nodes + self.norm(self.graph(nodes)))
        earlier, later = nodes[:, ::2], nodes[:, 1::2]
        halved: Tensor = (earlier + later) / 2 + self.time(torch.cat([earlier, later], dim=-1))
        return halved


class _GraphNetwork(nn.Module):
    """The joint, bone and motion streams are embedded side by side, and share the blocks."""

    def __init__(self, parents: Sequence[int]) -> None:
        super().__init__()
        self.streams = nn.Linear(CHANNELS, _WIDTH)
        self.identity = nn.Parameter(0.3 * torch.randn(len(parents), _WIDTH))
        self.blocks = nn.Sequential(*(_Block(parents) for _ in range(_BLOCKS)))

    def forward(self, clips: Tensor) -> Tensor:
        nodes: Tensor = self.blocks(self.streams(clips) + self.identity)
        return torch.relu(nodes).mean(2).flatten(1)


class CtrGcn(nn.Module):
    """From batch x frames x nodes x channels, to batch x the token's width."""

    def __init__(self) -> None:
        super().__init__()
        self.graphs = nn.ModuleList(_GraphNetwork(parents) for parents in GRAPHS.values())
        self.token = nn.Linear(len(GRAPHS) * CLIP_FRAMES // 2**_BLOCKS * _WIDTH, _TOKEN_WIDTH)

    def forward(self, clips: Tensor) -> Tensor:
        parts = torch.split(clips, [len(parents) for parents in GRAPHS.values()], dim=2)
        features = [graph(part) for graph, part in zip(self.graphs, parts, strict=True)]
        return torch.asinh(self.token(torch.cat(features, dim=-1)))


def fit_ctr_gcn(
    clips: Floats, contexts: Ints, scores: Floats, impaired: Floats, steps: int, rng: np.random.Generator
) -> CtrGcn:
    """The tokens learn to give their phase's score and elements. A context is a subscale and a phase."""
    model = CtrGcn()
    context = nn.Embedding(len(SUBSCALES) * len(SCORED_PHASES), _TOKEN_WIDTH)
    head = nn.Sequential(nn.Linear(2 * _TOKEN_WIDTH, 64), nn.ReLU(), nn.Linear(64, SCORES + len(Element)))
    inputs, score_targets, element_targets = (
        torch.tensor(x, dtype=torch.float32) for x in (clips, scores, impaired)
    )

    def batch_loss() -> Tensor:
        rows = rng.integers(len(clips), size=_BATCH)
        tokens = model(inputs[rows] * (1 + 0.05 * torch.randn(_BATCH, 1, 1, 1)))
        logits = head(torch.cat([tokens, context(torch.tensor(contexts[rows]))], dim=-1))
        by_elements = element_loss(logits[:, SCORES:], element_targets[rows])
        return score_loss(logits[:, :SCORES], score_targets[rows]) + 3 * by_elements

    optimise(nn.ModuleList([model, context, head]), batch_loss, steps, 4e-3)
    return model
