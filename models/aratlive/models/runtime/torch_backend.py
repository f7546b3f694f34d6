"""Pictures stay on the GPU: nvJPEG decodes them, and each detector is one CUDA graph from frame to
landmarks."""

from collections.abc import Callable, Sequence

import torch

from aratlive.kernels.fused.blocks import separable_block
from aratlive.models.errors import SetupError
from aratlive.models.runtime.buckets import BUCKET_SIZES
from aratlive.models.runtime.frames import Decoded, Encoded
from aratlive.models.runtime.network import Detector
from aratlive.models.runtime.torch_decoder import DeviceDecoder, find_library
from aratlive.models.runtime.torch_detector import TorchDetector
from aratlive.models.runtime.torch_graph import TorchGraph


class TorchBackend:
    """A CPU device serves only to test this code, under Triton's interpreter."""

    name = "torch"

    def __init__(
        self, half_precision: bool, device: str = "cuda", sizes: Sequence[int] = BUCKET_SIZES
    ) -> None:
        on_gpu = device == "cuda"
        if on_gpu and not torch.cuda.is_available():
            raise SetupError(f"The {self.name} back end needs a CUDA build of torch and an NVIDIA GPU.")
        torch.set_num_threads(1)
        torch.backends.cudnn.benchmark = True
        torch.backends.cudnn.allow_tf32 = False  # or convolutions in fp32 would round as coarsely as in fp16
        self.half_precision, self._device, self._sizes = half_precision, torch.device(device), sizes
        self._fused_block = separable_block if on_gpu else None
        self.decoder = DeviceDecoder(self._device, find_library() if on_gpu else None)
        self.networks: dict[str, TorchDetector] = {}

    def decode(self, frames: Sequence[Encoded]) -> Callable[[], list[Decoded]]:
        return self.decoder(frames)

    def load(self, detector: Detector) -> TorchDetector:
        model = TorchGraph(detector.graph(self.half_precision), self._device)
        network = TorchDetector(
            detector, model, self.half_precision, self._device, self._sizes, self._fused_block
        )
        self.networks[detector.name] = network
        return network
