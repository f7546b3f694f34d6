"""ONNX Runtime's CUDA and TensorRT providers, in fp16."""

import hashlib
import importlib
from typing import Any

import onnx

from aratlive.models.cache import cache_dir
from aratlive.models.errors import SetupError
from aratlive.models.runtime.buckets import BUCKET_SIZES, bucketed, warm_up
from aratlive.models.runtime.network import Network
from aratlive.models.runtime.ort import onnxruntime, open_session, run_named

_CUDA, _TENSORRT = "CUDAExecutionProvider", "TensorrtExecutionProvider"


class OrtGpuBackend:
    half_precision = True

    def __init__(self, name: str) -> None:
        self.name = name
        self._provider = _TENSORRT if name == "tensorrt" else _CUDA
        if self._provider not in onnxruntime.get_available_providers():
            raise SetupError(f"The {name} back end needs onnxruntime-gpu, on x86-64 Linux or Windows.")
        self._tensorrt_version = _load_tensorrt() if name == "tensorrt" else None
        onnxruntime.preload_dlls()

    def load(self, graph: bytes) -> Network:
        crops = onnx.load_from_string(graph).graph.input[0]
        crop_shape = [axis.dim_value for axis in crops.type.tensor_type.shape.dim[1:]]
        providers: list[Any] = [_CUDA]
        if self._provider == _TENSORRT:
            providers.insert(0, (_TENSORRT, self._tensorrt_options(graph, crops.name, crop_shape)))
        try:
            session = open_session(graph, providers)
        except Exception as error:  # ONNX Runtime's exceptions share no narrower base
            raise SetupError(f"The {self.name} back end did not start: {error}") from error
        # A provider whose libraries do not load is dropped without an exception.
        if session.get_providers()[0] != self._provider:
            raise SetupError(
                f"The {self.name} back end did not start: its libraries are missing. "
                "Install aratlive's `gpu` extra."
            )
        network = bucketed(lambda batch: run_named(session, {crops.name: batch}))
        warm_up(network, crop_shape)
        return network

    def _tensorrt_options(self, graph: bytes, input_name: str, crop_shape: list[int]) -> dict[str, Any]:
        def profile(batch: int) -> str:
            return f"{input_name}:" + "x".join(map(str, [batch, *crop_shape]))

        # ONNX Runtime itself puts the GPU's compute capability in each engine's file name.
        versions = f"{onnxruntime.__version__} {self._tensorrt_version} {BUCKET_SIZES}"
        engines = cache_dir() / "engines" / hashlib.sha256(graph + versions.encode()).hexdigest()[:16]
        engines.mkdir(parents=True, exist_ok=True)
        return {
            "trt_fp16_enable": True,
            "trt_engine_cache_enable": True,
            "trt_engine_cache_path": str(engines),
            "trt_profile_min_shapes": profile(BUCKET_SIZES[0]),
            "trt_profile_opt_shapes": profile(BUCKET_SIZES[2]),
            "trt_profile_max_shapes": profile(BUCKET_SIZES[-1]),
        }


def _load_tensorrt() -> str:
    """Importing the package loads the libraries that the provider links to."""
    try:
        return str(importlib.import_module("tensorrt").__version__)
    except ImportError as error:
        raise SetupError(
            "The tensorrt back end needs TensorRT 10: install aratlive's `gpu` extra."
        ) from error
