"""What a back end must do: load an ONNX graph and run it on a batch of crops."""

from collections.abc import Callable, Sequence
from typing import Protocol

from aratlive.models.arrays import Floats, Pixels

Outputs = dict[str, Floats]
# Waits for a started batch, and gives the outputs of each crop without the batch axis.
Pending = Callable[[], list[Outputs]]
# Starts a batch of any size, and may return before it has finished.
Network = Callable[[Sequence[Pixels]], Pending]


class Backend(Protocol):
    name: str
    half_precision: bool

    def load(self, graph: bytes) -> Network:
        """Returns a warmed-up network, or raises SetupError if it would not run on this device."""
