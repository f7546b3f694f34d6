"""What a back end must do: decode frames, and run the detectors on regions of them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from aratlive.models.arrays import Floats, Picture
from aratlive.models.runtime.frames import Decoded, Encoded


@dataclass(frozen=True)
class Detector(ABC):
    """A network that looks at one square crop."""

    name: str
    size_px: int
    input_range: tuple[float, float]
    outputs: dict[str, str]
    pad_black: bool

    @property
    def gives_landmarks(self) -> bool:
        return "points" in self.outputs

    @abstractmethod
    def graph(self, half: bool = False) -> bytes:
        """As ONNX, in fp32 or fp16."""

    def rough_graph(self) -> bytes | None:
        """For a CPU: with the layers that bear it in eight bits, if any do."""
        return None


class Region(NamedTuple):
    image: Picture
    unit_to_image: Floats
    may_be_rough: bool = False  # then a back end may answer with the detector's rough graph


# One region's, without a batch axis. Landmarks are decoded, as `kernels.landmarks` gives them.
Outputs = dict[str, Floats]
Pending = Callable[[], list[Outputs]]  # waits for a batch that was started
Network = Callable[[Sequence[Region]], Pending]  # starts a batch of any size, from one thread at a time


class Backend(Protocol):
    name: str
    half_precision: bool

    def load(self, detector: Detector) -> Network:
        """Returns a warmed-up network, or raises SetupError if it would not run on this device."""

    def decode(self, frames: Sequence[Encoded]) -> Callable[[], list[Decoded]]:
        """Starts a batch, which has at most one frame of each stream, and gives what waits for it."""
