"""The torch back end's path from frames to landmarks, with TensorRT for the networks' layers."""

import importlib
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from aratlive.models.errors import SetupError
from aratlive.models.runtime.network import Detector
from aratlive.models.runtime.tensorrt_plans import INPUT_NAME, cached_plan
from aratlive.models.runtime.torch_backend import TorchBackend
from aratlive.models.runtime.torch_detector import TorchDetector, batch_sizes


class _Engine:
    """Each batch size has its own context, because a CUDA graph keeps the state that it was captured in."""

    def __init__(self, trt: Any, plan: bytes, outputs: Sequence[str], sizes: Sequence[int]) -> None:
        self._logger = trt.Logger(trt.Logger.ERROR)  # each of these must outlive the next
        self._runtime = trt.Runtime(self._logger)
        self._engine = self._runtime.deserialize_cuda_engine(plan)
        if self._engine is None:
            raise SetupError("TensorRT cannot load an engine. Delete `engines` in aratlive's cache folder.")
        self._outputs, self._sizes = outputs, list(sizes)
        self._contexts: dict[int, Any] = {}

    def from_normalised(self, crops: Tensor) -> dict[str, Tensor]:
        stream = torch.cuda.current_stream().cuda_stream if crops.is_cuda else 0
        if len(crops) not in self._contexts:
            context = self._contexts[len(crops)] = self._engine.create_execution_context()
            context.set_optimization_profile_async(self._sizes.index(len(crops)), stream)
            context.set_input_shape(INPUT_NAME, tuple(crops.shape))
        context = self._contexts[len(crops)]
        outputs = {
            name: torch.empty(tuple(context.get_tensor_shape(name)), dtype=torch.float32, device=crops.device)
            for name in self._outputs
        }
        for name, values in {INPUT_NAME: crops, **outputs}.items():
            context.set_tensor_address(name, values.data_ptr())
        if not context.execute_async_v3(stream):
            raise SetupError("TensorRT could not run a detector. Its own message is above.")
        return outputs


class TensorRtBackend(TorchBackend):
    name = "tensorrt"

    def __init__(self, *settings: Any) -> None:
        self._trt = importlib.import_module("tensorrt")
        super().__init__(*settings)

    def load(self, detector: Detector) -> TorchDetector:
        sizes = batch_sizes(detector, self._sizes)
        plan = cached_plan(self._trt, detector.graph(self.half_precision), sizes)
        engine = _Engine(self._trt, plan, list(detector.outputs), sizes)
        return TorchDetector(detector, engine, self.half_precision, self._device, sizes)
