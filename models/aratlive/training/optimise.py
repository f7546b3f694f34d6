"""The training loop that every network shares."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn


@contextmanager
def _denormals_flushed() -> Iterator[None]:
    """Masked attention makes denormals, which are very slow on a CPU. The setting outlives torch's calls."""
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)


@_denormals_flushed()
def optimise(model: nn.Module, batch_loss: Callable[[], Tensor], steps: int, learning_rate: float) -> None:
    optimiser = torch.optim.AdamW(model.parameters(), learning_rate, weight_decay=0.02, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, learning_rate, total_steps=steps, pct_start=0.15
    )
    model.train()
    for _ in range(steps):
        optimiser.zero_grad()
        torch.autograd.backward(batch_loss())
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimiser.step()
        schedule.step()
    model.eval()
