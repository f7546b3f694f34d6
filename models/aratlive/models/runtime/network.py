"""What a back end must do: decode frames, and run the detectors on regions of them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from aratlive.models.arrays import Floats, Picture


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


class Jpeg(NamedTuple):
    data: bytes
    mirrored: bool = False  # it is flipped back as it is decoded


class Region(NamedTuple):
    image: Picture
    unit_to_image: Floats


class CorruptJpeg(ValueError):
    def __init__(self, index: int, cause: Exception) -> None:
        super().__init__(str(cause))
        self.index = index


# One region's, without a batch axis. Landmarks are decoded, as `kernels.landmarks` gives them.
Outputs = dict[str, Floats]
Pending = Callable[[], list[Outputs]]  # waits for a batch that was started
Network = Callable[[Sequence[Region]], Pending]  # starts a batch of any size, from one thread at a time


class Backend(Protocol):
    name: str
    half_precision: bool
    torch_device: str | None  # where other networks may run beside the detectors, if they are in torch
    batch_wait_s: float  # how long other rooms are worth waiting for

    def load(self, detector: Detector) -> Network:
        """Returns a warmed-up network, or raises SetupError if it would not run on this device."""

    def decode(self, jpegs: Sequence[Jpeg]) -> Sequence[Picture]:
        """From any thread. Raises CorruptJpeg."""
