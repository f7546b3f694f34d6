"""The table of back ends. Each is imported only when it is chosen."""

from aratlive.models.errors import InputError, SetupError
from aratlive.models.runtime.network import Backend
from aratlive.models.runtime.nvidia import gpu_name

_GPU_BACKENDS = ("torch", "tensorrt")  # in the order that `auto` tries them
BACKEND_NAMES = ("auto", "cpu", *_GPU_BACKENDS)


def candidates(name: str) -> tuple[str, ...]:
    """The back ends to try in turn. One that was asked for by name has no substitute."""
    if name not in BACKEND_NAMES:
        raise InputError(f"Unknown back end {name!r}. Choose from: {', '.join(BACKEND_NAMES)}.")
    if name != "auto":
        return (name,)
    return (*_GPU_BACKENDS, "cpu") if gpu_name() else ("cpu",)


def open_backend(name: str, half_precision: bool = True) -> Backend:
    if name == "cpu":
        from aratlive.models.runtime.cpu_backend import CpuBackend

        return CpuBackend()
    if not gpu_name():
        raise SetupError(f"The {name} back end needs an NVIDIA GPU and its driver, and none was found.")
    try:
        from aratlive.models.runtime.torch_backend import TorchBackend

        if name == "torch":
            return TorchBackend(half_precision)
        from aratlive.models.runtime.tensorrt_backend import TensorRtBackend

        return TensorRtBackend(half_precision)
    except ImportError as error:
        extra = "triton" if name == "torch" else "gpu"
        raise SetupError(
            f"The {name} back end needs {error.name}: install aratlive's `{extra}` extra."
        ) from error
