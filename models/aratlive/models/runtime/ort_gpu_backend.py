"""ONNX Runtime's CUDA and TensorRT providers. Decoding and cropping stay on the CPU."""

import hashlib
import importlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from aratlive.models.arrays import Pixels
from aratlive.models.errors import SetupError
from aratlive.models.folders import cache_dir
from aratlive.models.runtime.buckets import BATCH_WAIT_S, BUCKET_SIZES, buckets, require_finite
from aratlive.models.runtime.host import HostBackend, decoded, network_input
from aratlive.models.runtime.network import Detector, Network, Outputs, Pending, Region
from aratlive.models.runtime.nvidia import gpu_name
from aratlive.models.runtime.ort import onnxruntime, open_session

_CUDA, _TENSORRT = "CUDAExecutionProvider", "TensorrtExecutionProvider"
_USUAL_BATCH = 8


class _BoundBatch:
    """One batch size, with its input and outputs at fixed places on the device."""

    def __init__(self, session: Any, shape: Sequence[int], device: str) -> None:
        self._session, self._binding = session, session.io_binding()
        self._crops = onnxruntime.OrtValue.ortvalue_from_shape_and_type(shape, np.uint8, device, 0)
        self._binding.bind_ortvalue_input("crops", self._crops)
        self._outputs = {
            output.name: onnxruntime.OrtValue.ortvalue_from_shape_and_type(
                [shape[0], *output.shape[1:]], np.float32, device, 0
            )
            for output in session.get_outputs()
        }
        for name, value in self._outputs.items():
            self._binding.bind_ortvalue_output(name, value)
        self(np.zeros(shape, np.uint8))

    def __call__(self, crops: Pixels) -> Outputs:
        self._crops.update_inplace(crops)
        self._session.run_with_iobinding(self._binding)
        return {name: value.numpy().copy() for name, value in self._outputs.items()}


def bound_network(
    session: Any, detector: Detector, device: str, sizes: Sequence[int] = BUCKET_SIZES
) -> Network:
    bound = {
        size: _BoundBatch(session, [size, detector.size_px, detector.size_px, 3], device) for size in sizes
    }

    def start(regions: Sequence[Region]) -> Pending:
        rows: list[Outputs] = []
        for count, crops in buckets([network_input(detector, region) for region in regions], sizes):
            outputs = bound[len(crops)](np.stack(crops))
            require_finite(outputs.values())
            rows += [{name: values[row] for name, values in outputs.items()} for row in range(count)]
        return lambda: [decoded(detector, region, row) for region, row in zip(regions, rows, strict=True)]

    return start


def engine_folder(graph: bytes, *circumstances: object) -> Path:
    """An engine is good only for one graph, precision, range of shapes, GPU and pair of library versions."""
    key = repr((BUCKET_SIZES, _USUAL_BATCH, onnxruntime.__version__, *circumstances))
    return cache_dir() / "engines" / hashlib.sha256(graph + key.encode()).hexdigest()[:16]


def tensorrt_options(detector: Detector, half_precision: bool, engines: Path) -> dict[str, Any]:
    smallest, usual, largest = (
        f"crops:{batch}x{detector.size_px}x{detector.size_px}x3"
        for batch in (1, _USUAL_BATCH, BUCKET_SIZES[-1])
    )
    return {
        "trt_fp16_enable": half_precision,
        "trt_engine_cache_enable": True,
        "trt_engine_cache_path": str(engines),
        "trt_timing_cache_enable": True,
        "trt_timing_cache_path": str(engines),
        "trt_profile_min_shapes": smallest,
        "trt_profile_opt_shapes": usual,
        "trt_profile_max_shapes": largest,
    }


class OrtGpuBackend(HostBackend):
    batch_wait_s = BATCH_WAIT_S

    def __init__(self, name: str, half_precision: bool) -> None:
        self.name, self.half_precision = name, half_precision
        self._provider = _TENSORRT if name == "tensorrt" else _CUDA
        if self._provider not in onnxruntime.get_available_providers():
            raise SetupError(f"The {name} back end needs onnxruntime-gpu, on x86-64 Linux or Windows.")
        self._tensorrt_version = _load_tensorrt() if name == "tensorrt" else None
        onnxruntime.preload_dlls()

    def load(self, detector: Detector) -> Network:
        graph, providers = detector.graph(self.half_precision), list[Any]([_CUDA])
        if self._provider == _TENSORRT:
            engines = engine_folder(graph, self.half_precision, gpu_name(), self._tensorrt_version)
            engines.mkdir(parents=True, exist_ok=True)
            providers.insert(0, (_TENSORRT, tensorrt_options(detector, self.half_precision, engines)))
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
        return bound_network(session, detector, "cuda")


def _load_tensorrt() -> str:
    """Importing the package loads the libraries that the provider links to."""
    try:
        return str(importlib.import_module("tensorrt").__version__)
    except ImportError as error:
        raise SetupError(
            "The tensorrt back end needs TensorRT 10: install aratlive's `gpu` extra."
        ) from error
