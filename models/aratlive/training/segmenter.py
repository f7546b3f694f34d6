"""Trains the phase segmenter."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from aratlive.models.arrays import Floats, Ints
from aratlive.models.phases.features import FEATURE_COUNT
from aratlive.models.runtime.bundle import WindowLayout
from aratlive.training.export import saved_weights
from aratlive.training.mmta import Segmenter, focal_loss
from aratlive.training.optimise import optimise

_CLIP_FRAMES, _CLIP_BATCH = 96, 24
_NEWEST_FRAMES, _NEWEST_WEIGHT = 10, 3.0
_LEARNING_RATE, _FINE_TUNING_RATE = 4e-3, 4e-4


class LabelledFrames(NamedTuple):
    features: Floats
    labels: Ints


def fit_segmenter(
    trials: Sequence[LabelledFrames],
    layout: WindowLayout,
    steps: int,
    rng: np.random.Generator,
    start: bytes | None = None,
) -> Segmenter:
    """Trains on random prefixes, weighting their newest frames, so that provisional labels are good.

    With `start`, an exported segmenter, it is fine-tuned from that.
    """
    model = Segmenter(layout)
    if start is not None:
        model.load_state_dict(saved_weights(start, model))

    def batch_loss() -> Tensor:
        features = np.zeros((_CLIP_BATCH, _CLIP_FRAMES, FEATURE_COUNT), np.float32)
        labels = np.zeros((_CLIP_BATCH, _CLIP_FRAMES), np.int64)
        weights = np.zeros((_CLIP_BATCH, _CLIP_FRAMES), np.float32)
        for row, index in enumerate(rng.integers(len(trials), size=_CLIP_BATCH)):
            trial_features, trial_labels = trials[index]
            stop = min(int(rng.integers(8, len(trial_labels) + 24)), len(trial_labels))
            first = max(stop - _CLIP_FRAMES + int(rng.integers(layout.stride)), 0)
            count = stop - first
            features[row, :count], labels[row, :count] = trial_features[first:stop], trial_labels[first:stop]
            weights[row, :count] = np.where(np.arange(count) >= count - _NEWEST_FRAMES, _NEWEST_WEIGHT, 1)
        blocks = (_CLIP_BATCH, -1, layout.stride)
        weight = torch.from_numpy(weights)
        logits = model(
            torch.from_numpy(features).reshape(*blocks, FEATURE_COUNT), (weight > 0).float().reshape(blocks)
        )
        losses = focal_loss(logits.flatten(0, 2), torch.from_numpy(labels).flatten())
        return (losses * weight.flatten()).sum() / weight.sum()

    optimise(model, batch_loss, steps, _LEARNING_RATE if start is None else _FINE_TUNING_RATE)
    return model
