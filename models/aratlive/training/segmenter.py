"""Trains the phase segmenter."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from aratlive.models.phases.features import FEATURE_COUNT, frame_features
from aratlive.models.runtime.bundle import WindowLayout
from aratlive.simulation.cohort import LabelledTrial
from aratlive.training.mmta import Segmenter
from aratlive.training.optimise import optimise

_CLIP_FRAMES, _CLIP_BATCH = 96, 24
_NEWEST_FRAMES, _NEWEST_WEIGHT = 10, 3.0


def fit_segmenter(
    trials: Sequence[LabelledTrial], layout: WindowLayout, steps: int, rng: np.random.Generator
) -> Segmenter:
    """Trains on random prefixes, weighting their newest frames, so that provisional labels are good."""
    model = Segmenter(layout)
    sequences = [(frame_features(trial.item, trial.motion), trial.labels) for trial in trials]

    def batch_loss() -> Tensor:
        features = np.zeros((_CLIP_BATCH, _CLIP_FRAMES, FEATURE_COUNT), np.float32)
        labels = np.zeros((_CLIP_BATCH, _CLIP_FRAMES), np.int64)
        weights = np.zeros((_CLIP_BATCH, _CLIP_FRAMES), np.float32)
        for row, index in enumerate(rng.integers(len(sequences), size=_CLIP_BATCH)):
            trial_features, trial_labels = sequences[index]
            stop = min(int(rng.integers(8, len(trial_labels) + 24)), len(trial_labels))
            start = max(stop - _CLIP_FRAMES + int(rng.integers(layout.stride)), 0)
            count = stop - start
            features[row, :count], labels[row, :count] = trial_features[start:stop], trial_labels[start:stop]
            weights[row, :count] = np.where(np.arange(count) >= count - _NEWEST_FRAMES, _NEWEST_WEIGHT, 1)
        blocks = (_CLIP_BATCH, -1, layout.stride)
        weight = torch.from_numpy(weights)
        logits = model(
            torch.from_numpy(features).reshape(*blocks, FEATURE_COUNT), (weight > 0).float().reshape(blocks)
        )
        losses = functional.cross_entropy(
            logits.flatten(0, 2), torch.from_numpy(labels).flatten(), reduction="none"
        )
        return (losses * weight.flatten()).sum() / weight.sum()

    optimise(model, batch_loss, steps, 4e-3)
    return model
