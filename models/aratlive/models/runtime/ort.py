"""The one place that imports ONNX Runtime, which must not send telemetry."""

import os
from collections.abc import Sequence
from typing import Any

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read when the library loads

import onnxruntime

__all__ = ["onnxruntime", "open_session", "run_named"]

onnxruntime.disable_telemetry_events()


def open_session(graph: bytes, providers: Sequence[Any] = ("CPUExecutionProvider",)) -> Any:
    """A session that computes on the calling thread alone, so that results never depend on load."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3  # errors only
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    # With fallback on, a provider that fails is silently replaced by the CPU.
    return onnxruntime.InferenceSession(graph, options, providers=list(providers), enable_fallback=0)


def run_named(session: Any, inputs: dict[str, Any]) -> dict[str, Any]:
    names = [output.name for output in session.get_outputs()]
    return dict(zip(names, session.run(names, inputs), strict=True))


def weights_of(graph: bytes) -> dict[str, Any]:
    from onnx import load_from_string, numpy_helper

    return {
        weight.name: numpy_helper.to_array(weight) for weight in load_from_string(graph).graph.initializer
    }
