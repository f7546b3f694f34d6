"""The detectors in torch, replayed as CUDA graphs."""

import torch
from torch import Tensor

from aratlive.models.arrays import Pixels
from aratlive.models.errors import SetupError
from aratlive.models.runtime.buckets import BUCKET_SIZES, bucketed, warm_up
from aratlive.models.runtime.network import Network, Outputs
from aratlive.models.runtime.torch_graph import TorchGraph

_WARM_UP_RUNS = 3


class _CapturedGraph:
    """One batch size of one network, with fixed device buffers. Not for use from two threads at once."""

    def __init__(self, model: TorchGraph, batch_size: int) -> None:
        self._crops = torch.zeros((batch_size, *model.crop_shape), dtype=torch.uint8, device="cuda")
        # Capture cannot allocate workspaces or choose kernels, so those happen first, on a side stream.
        side_stream = torch.Stream(device="cuda")
        torch.cuda.synchronize()
        with side_stream:
            for _ in range(_WARM_UP_RUNS):
                model(self._crops)
        torch.cuda.synchronize()
        self._graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self._graph):
            self._outputs = model(self._crops)

    def __call__(self, crops: Tensor) -> dict[str, Tensor]:
        self._crops.copy_(crops)
        self._graph.replay()
        return self._outputs


class TorchBackend:
    name = "torch"
    half_precision = True

    def __init__(self) -> None:
        if not torch.cuda.is_available():
            raise SetupError("The torch back end needs a CUDA build of torch and an NVIDIA GPU.")

    def load(self, graph: bytes) -> Network:
        model = TorchGraph(graph, torch.device("cuda"))
        captured = {size: _CapturedGraph(model, size) for size in BUCKET_SIZES}

        def run_batch(crops: Pixels) -> Outputs:
            outputs = captured[len(crops)](torch.from_numpy(crops))
            return {name: values.cpu().numpy() for name, values in outputs.items()}

        network = bucketed(run_batch)
        warm_up(network, model.crop_shape)
        return network
