"""Asks NVIDIA's driver which GPU there is."""

import ctypes
import sys


def gpu_name() -> str | None:
    try:
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return None
    name, device = ctypes.create_string_buffer(256), ctypes.c_int()
    failed = driver.cuInit(0) or driver.cuDeviceGet(ctypes.byref(device), 0)
    return None if failed or driver.cuDeviceGetName(name, len(name), device) else name.value.decode()
