"""The grasp network's trunk, and its first lesson: to draw a heat map for each kind of object."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from aratlive.models.arrays import Floats, Pixels
from aratlive.models.perception.objects.crops import CROP_PX
from aratlive.simulation.object_crops import OBJECT_KINDS, ObjectCrop
from aratlive.training.crops import Jitter, convolution_block
from aratlive.training.optimise import optimise

CELLS = CROP_PX // 4
_BATCH = 32
_MAX_SHIFT_PX = 26
_PEAK_SIGMA_CELLS = 0.8
_EMPTY_SHARE, _UNCHANGED_SHARE = 0.22, 0.05


class Spotter(nn.Module):
    """Takes batch x 80 x 80 x 6 bytes: the crop now, then at the trial's start."""

    def __init__(self) -> None:
        super().__init__()
        self.fine = nn.Sequential(
            convolution_block(6, 16, stride=2), convolution_block(16, 32, stride=2), convolution_block(32, 32)
        )
        self.coarse = nn.Sequential(
            convolution_block(32, 48, stride=2),
            convolution_block(48, 48),
            convolution_block(48, 32, dilation=2),
        )
        self.head = nn.Sequential(convolution_block(32, 32), nn.Conv2d(32, len(OBJECT_KINDS), 1))

    def features(self, crops: Tensor) -> tuple[Tensor, Tensor]:
        """At a quarter of the crop's size, and at an eighth."""
        now, start = (crops.float().permute(0, 3, 1, 2) + 16).log().chunk(2, dim=1)
        # In logarithms, and relative to the scene's own level, the light's strength drops out.
        inputs = torch.cat([now - start.mean((1, 2, 3), keepdim=True), now - start], dim=1)
        fine = self.fine(inputs.contiguous(memory_format=torch.channels_last))
        return fine, self.coarse(fine)

    def heat_maps(self, fine: Tensor, coarse: Tensor) -> Tensor:
        logits: Tensor = self.head(fine + functional.interpolate(coarse, scale_factor=2.0)) - 4
        return logits

    def forward(self, crops: Tensor) -> Tensor:
        return self.heat_maps(*self.features(crops))


def heat_map(centre: Floats) -> Floats:
    """A bell about a point that runs from 0 to 1 across the crop."""
    cell = centre * CELLS - 0.5
    across, down = np.exp(-0.5 * ((np.arange(CELLS) - cell[:, None]) / _PEAK_SIGMA_CELLS) ** 2)
    return np.outer(down, across).astype(np.float32)


def _example(crop: ObjectCrop, rng: np.random.Generator) -> tuple[Pixels, Floats]:
    empty = rng.random() < _EMPTY_SHARE
    now = crop.without if empty else crop.now
    start = now if rng.random() < _UNCHANGED_SHARE else crop.start
    jitter = Jitter(rng, _MAX_SHIFT_PX)
    warped = [jitter.picture(now, rng.lognormal(0, 0.02)), jitter.picture(start)]
    heat = np.zeros((CELLS, CELLS), np.float32)
    for centre in (None if empty else crop.centre, crop.twin):
        if centre is not None:
            heat = np.maximum(heat, heat_map(jitter.point(centre)))
    return np.concatenate(warped, axis=-1, dtype=np.uint8), heat


def fit_spotter(crops: Sequence[ObjectCrop], steps: int, rng: np.random.Generator) -> Spotter:
    model = Spotter()

    def batch_loss() -> Tensor:
        chosen = [crops[index] for index in rng.integers(len(crops), size=_BATCH)]
        inputs, heat = (
            torch.from_numpy(np.stack(part)) for part in zip(*(_example(c, rng) for c in chosen), strict=True)
        )
        logits = model(inputs)[torch.arange(_BATCH), [crop.kind for crop in chosen]]
        return functional.binary_cross_entropy_with_logits(logits, heat, reduction="sum") / _BATCH

    optimise(model, batch_loss, steps, 6e-3)
    return model
