"""The table of back ends. Each is imported only when it is chosen."""

import ctypes
import sys

from aratlive.models.errors import InputError, SetupError
from aratlive.models.runtime.network import Backend

_GPU_BACKENDS = ("tensorrt", "cuda", "torch")  # in the order that `auto` tries them
BACKEND_NAMES = ("auto", "cpu", *_GPU_BACKENDS)


def candidates(name: str) -> tuple[str, ...]:
    """The back ends to try in turn. One that was asked for by name has no substitute."""
    if name not in BACKEND_NAMES:
        raise InputError(f"Unknown back end {name!r}. Choose from: {', '.join(BACKEND_NAMES)}.")
    if name != "auto":
        return (name,)
    return (*_GPU_BACKENDS, "cpu") if _has_nvidia_gpu() else ("cpu",)


def open_backend(name: str) -> Backend:
    if name == "cpu":
        from aratlive.models.runtime.cpu_backend import CpuBackend

        return CpuBackend()
    if not _has_nvidia_gpu():
        raise SetupError(f"The {name} back end needs an NVIDIA GPU and its driver, and none was found.")
    if name == "torch":
        try:
            from aratlive.models.runtime.torch_backend import TorchBackend
        except ImportError as error:
            raise SetupError("The torch back end needs torch: install aratlive's `train` extra.") from error
        return TorchBackend()
    from aratlive.models.runtime.ort_gpu_backend import OrtGpuBackend

    return OrtGpuBackend(name)


def _has_nvidia_gpu() -> bool:
    try:
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    return bool(driver.cuInit(0) == 0)
