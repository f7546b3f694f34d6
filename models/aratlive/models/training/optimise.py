"""The training loop that every network shares."""

import logging
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

log = logging.getLogger(__name__)


def optimise(model: nn.Module, batch_loss: Callable[[], Tensor], steps: int, learning_rate: float) -> None:
    torch.set_flush_denormal(True)  # masked attention makes denormals, which are very slow on a CPU
    optimiser = torch.optim.AdamW(model.parameters(), learning_rate, weight_decay=0.02, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, learning_rate, total_steps=steps, pct_start=0.15
    )
    losses = []
    for step in range(1, steps + 1):
        loss = batch_loss()
        optimiser.zero_grad()
        torch.autograd.backward(loss)
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimiser.step()
        schedule.step()
        losses.append(loss.item())
        if step % 500 == 0:
            log.info(
                "%s, step %d of %d: loss %.3f", type(model).__name__, step, steps, np.mean(losses[-500:])
            )
    model.eval()
