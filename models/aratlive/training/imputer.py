"""The self-attention imputer, which learns what a straight line across a gap gets wrong."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from aratlive.models.arrays import Floats
from aratlive.models.state.imputer import MAX_GAP_FRAMES, WINDOW_FRAMES, bridged
from aratlive.training.optimise import optimise

_WIDTH, _BATCH, _JOINTS_A_WINDOW = 32, 32, 3
_SCALE_M = 0.02
_JITTER_M = 0.001


class Imputer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embed = nn.Linear(7, _WIDTH)
        self.position = nn.Parameter(0.3 * torch.randn(WINDOW_FRAMES, _WIDTH))
        self.layers = nn.Sequential(
            *(
                nn.TransformerEncoderLayer(_WIDTH, 2, 2 * _WIDTH, 0.0, batch_first=True, norm_first=True)
                for _ in range(2)
            )
        )
        self.correct = nn.Linear(_WIDTH, 3)

    def forward(self, lines_m: Tensor, seen: Tensor) -> Tensor:
        """Takes batch x joints x frames x 3, and batch x frames."""
        steps = torch.diff(lines_m, dim=2, prepend=lines_m[:, :, :1]) / _SCALE_M
        turns = torch.diff(steps, dim=2, append=steps[:, :, -1:])
        flags = seen[:, None, :, None].expand(-1, lines_m.shape[1], -1, 1)
        tokens = self.embed(torch.cat([steps, 3 * turns, flags], dim=-1)) + self.position
        corrections: Tensor = self.correct(self.layers(tokens.flatten(0, 1))).reshape(lines_m.shape)
        return _SCALE_M * corrections


def _gapped(hands_m: Sequence[Floats], count: int, rng: np.random.Generator) -> tuple[Tensor, ...]:
    """Bridged windows, the frames seen, and the corrections that would restore the truth."""
    examples = []
    for index in rng.integers(len(hands_m), size=count):
        start, gap = rng.integers(len(hands_m[index]) - WINDOW_FRAMES), rng.integers(1, MAX_GAP_FRAMES + 1)
        true_m = hands_m[index][start : start + WINDOW_FRAMES, rng.integers(21, size=_JOINTS_A_WINDOW)]
        seen = rng.random(WINDOW_FRAMES) > 0.05
        seen[(WINDOW_FRAMES - gap) // 2 :][:gap] = False
        lines_m = bridged(true_m + rng.normal(0, _JITTER_M, true_m.shape), seen)
        examples.append((lines_m.swapaxes(0, 1), seen, (true_m - lines_m).swapaxes(0, 1)))
    return tuple(torch.from_numpy(np.array(part, np.float32)) for part in zip(*examples, strict=True))


def _mean_error_m(errors_m: Tensor, seen: Tensor) -> Tensor:
    distances_m: Tensor = torch.linalg.vector_norm(errors_m, dim=-1).mean(dim=1)
    return distances_m[seen == 0].mean()


def fit_imputer(hands_m: Sequence[Floats], steps: int, rng: np.random.Generator) -> Imputer:
    model = Imputer()

    def batch_loss() -> Tensor:
        lines_m, seen, corrections_m = _gapped(hands_m, _BATCH, rng)
        return _mean_error_m(model(lines_m, seen) - corrections_m, seen) / _SCALE_M

    optimise(model, batch_loss, steps, 6e-3)
    return model


@torch.no_grad()
def imputer_figures(model: Imputer, hands_m: Sequence[Floats], rng: np.random.Generator) -> dict[str, float]:
    lines_m, seen, corrections_m = _gapped(hands_m, 2000, rng)
    return {
        "gap_error_imputed_mm": 1000 * float(_mean_error_m(model(lines_m, seen) - corrections_m, seen)),
        "gap_error_interpolated_mm": 1000 * float(_mean_error_m(corrections_m, seen)),
    }
