"""Compiles the arithmetic of each frame with numba. On arrays this small, NumPy's time is all overhead.

A compiled function does not check its indices, so one that comes from a measurement must be clamped.
"""

import hashlib
import inspect
import logging
from collections.abc import Callable
from functools import cache
from typing import Annotated, Any, TypeVar, cast, get_args

import numba
import numpy as np
from numba import types
from numba.extending import is_jitted

from aratlive.models.arrays import Floats, Ints, Mask, Pixels
from aratlive.models.folders import cache_dir

log = logging.getLogger(__name__)

Function = TypeVar("Function", bound=Callable[..., Any])

# The arguments that a compiled function may have. Doubles may be any view of an array.
Doubles1 = Annotated[Floats, types.Array(types.float64, 1, "A", readonly=True)]
Doubles2 = Annotated[Floats, types.Array(types.float64, 2, "A", readonly=True)]
Doubles3 = Annotated[Floats, types.Array(types.float64, 3, "A", readonly=True)]
# These are contiguous, and may be written to.
Buffer1 = Annotated[Floats, types.float64[::1]]
Buffer2 = Annotated[Floats, types.float64[:, ::1]]
Buffer3 = Annotated[Floats, types.float64[:, :, ::1]]
Singles1 = Annotated[Floats, types.float32[::1]]
Singles2 = Annotated[Floats, types.float32[:, ::1]]
Singles3 = Annotated[Floats, types.float32[:, :, ::1]]
Singles4 = Annotated[Floats, types.float32[:, :, :, ::1]]
Indices1 = Annotated[Ints, types.intp[::1]]
Indices2 = Annotated[Ints, types.intp[:, ::1]]
Flags = Annotated[Mask, types.boolean[::1]]
Levels = Annotated[Pixels, types.uint8[:, ::1]]
_SCALARS = {float: types.float64, int: types.intp, bool: types.boolean}

numba.config.CACHE_DIR = str(cache_dir() / "compiled")  # type: ignore[attr-defined]


def helper(function: Function) -> Function:
    """For a function that only compiled ones call."""
    options: dict[str, Any] = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}  # quicker to compile
    return cast(Function, numba.njit(error_model="numpy", **options)(function))


def compiled(function: Function) -> Function:
    """Compiled for its annotations as it is defined, so that no trial ever waits for the compiler."""
    annotations = (parameter.annotation for parameter in inspect.signature(function).parameters.values())
    signature = tuple(_SCALARS.get(annotation) or get_args(annotation)[1] for annotation in annotations)
    function.__qualname__ += f"_{_fingerprint(function)}"
    try:
        dispatcher = numba.njit([signature], cache=True, error_model="numpy")(function)
    except RuntimeError:  # there is no folder that this user may write to
        dispatcher = numba.njit([signature], error_model="numpy")(function)
    if dispatcher.stats.cache_misses:
        _announce()
    return cast(Function, dispatcher)


def _fingerprint(function: Any) -> str:
    """Numba's cache notices a change to a function's own file, but not to what it takes from others."""
    code = function.__code__
    digest = hashlib.sha256(code.co_code + repr((code.co_consts, code.co_names)).encode())
    for name in code.co_names:
        used = function.__globals__.get(name)
        if is_jitted(used):
            digest.update(_fingerprint(used.py_func).encode())
        elif isinstance(used, np.ndarray):
            digest.update(used.tobytes())
        elif isinstance(used, int | float | tuple):
            digest.update(repr(used).encode())
        elif isinstance(used, type):  # an enumeration, or a named tuple
            digest.update(repr(getattr(used, "__members__", None) or getattr(used, "_fields", "")).encode())
    return digest.hexdigest()[:8]


@cache
def _announce() -> None:
    log.info("Compiling for this processor, into %s. This happens once.", cache_dir())
