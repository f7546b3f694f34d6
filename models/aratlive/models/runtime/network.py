"""What a back end must do: decode frames, run the detectors on regions of them, and run the segmenter."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

from aratlive.models.arrays import Floats, Picture
from aratlive.models.phases.stream import SegmenterNetwork
from aratlive.models.runtime.bundle import Networks
from aratlive.models.vision.detector_store import Detector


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
    batch_wait_s: float  # how long other rooms are worth waiting for

    def load(self, detector: Detector) -> Network:
        """Returns a warmed-up network, or raises SetupError if it would not run on this device."""

    def decode(self, jpegs: Sequence[Jpeg]) -> Sequence[Picture]:
        """From any thread. Raises CorruptJpeg."""

    def segmenter(self, networks: Networks) -> SegmenterNetwork:
        """The result may be called from any thread."""
