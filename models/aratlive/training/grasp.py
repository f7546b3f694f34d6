"""The grasp network: a classifier on a trunk that has first learned to find objects."""

import copy
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from aratlive.models.perception.landmarks import FINGERTIPS
from aratlive.models.perception.objects.grasp import GRASP_OUTPUTS
from aratlive.simulation.grasp_crops import GraspCrop
from aratlive.training.crops import Jitter, convolution_block
from aratlive.training.optimise import optimise
from aratlive.training.spotter import Spotter, heat_map

_BATCH = 32
_MAX_SHIFT_PX = 9
_FINGERTIP_WEIGHT = 0.1


class GraspClassifier(nn.Module):
    """From the classes alone it learns nothing, so it is also taught to find the fingertips."""

    def __init__(self, spotter: Spotter) -> None:
        super().__init__()
        self.trunk = copy.deepcopy(spotter).train()
        self.classify = nn.Sequential(convolution_block(32, 48, stride=2), convolution_block(48, 48))
        self.head = nn.Linear(48, GRASP_OUTPUTS)

    def with_fingertips(self, crops: Tensor) -> tuple[Tensor, Tensor]:
        fine, coarse = self.trunk.features(torch.cat([crops.float()] * 2, dim=-1))
        logits = self.head(self.classify(coarse).amax((2, 3)))
        return logits, self.trunk.heat_maps(fine, coarse)[:, : len(FINGERTIPS)]

    def forward(self, crops: Tensor) -> Tensor:
        return self.with_fingertips(crops)[0]


def fit_grasp(
    spotter: Spotter, crops: Sequence[GraspCrop], steps: int, rng: np.random.Generator
) -> GraspClassifier:
    model = GraspClassifier(spotter)

    def batch_loss() -> Tensor:
        chosen = [
            (crops[index], Jitter(rng, _MAX_SHIFT_PX)) for index in rng.integers(len(crops), size=_BATCH)
        ]
        logits, tips = model.with_fingertips(
            torch.from_numpy(np.stack([j.picture(crop.image) for crop, j in chosen]))
        )
        heat = torch.from_numpy(
            np.array([[heat_map(j.point(tip)) for tip in crop.fingertips] for crop, j in chosen])
        )
        pads = torch.tensor([float(crop.pads_used) for crop, _ in chosen])
        fingers = torch.tensor([(crop.finger or 0) - 1 for crop, _ in chosen])
        return (
            functional.binary_cross_entropy_with_logits(logits[:, 0], pads)
            + 2 * functional.cross_entropy(logits[:, 1:], fingers, ignore_index=-1, reduction="none").mean()
            + _FINGERTIP_WEIGHT
            * functional.binary_cross_entropy_with_logits(tips, heat, reduction="sum")
            / _BATCH
        )

    optimise(model, batch_loss, steps, 4e-3)
    return model
