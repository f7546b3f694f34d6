"""Times on the device, and the least that they could be.

A floor is the longer of the bytes that must move and the operations that must be done, at ceilings that are
measured in the same run.
"""

import time
from collections.abc import Callable

import torch
from triton.testing import do_bench_cudagraph


class Ceilings:
    def __init__(self, device: torch.device, side: int) -> None:
        self._device = device
        square = torch.randn(side, side, device=device).half()
        large = torch.zeros(8 * side * side, dtype=torch.float16, device=device)
        self.bytes_per_us = 2 * large.nbytes / self.microseconds(large.clone)
        self.operations_per_us = 2 * side**3 / self.microseconds(lambda: square @ square)

    def microseconds(self, function: Callable[[], object]) -> float:
        """On a GPU, replayed as a CUDA graph, as serving does, so that no launch's Python is counted."""
        if self._device.type == "cuda":
            torch.cuda.synchronize()  # its inputs were made on another stream
            return 1000 * float(do_bench_cudagraph(function))
        started_s = time.perf_counter()
        function()
        return 1e6 * (time.perf_counter() - started_s)

    def beside_floor(self, taken_us: float, moved_bytes: float, operations: float) -> dict[str, float]:
        floor_us = max(moved_bytes / self.bytes_per_us, operations / self.operations_per_us)
        return {
            "us": round(taken_us, 1),
            "floor_us": round(floor_us, 2),
            "times_the_floor": round(taken_us / floor_us, 1),
        }
