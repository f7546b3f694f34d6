"""A function of fixed shapes, captured as a CUDA graph, with its copies in and out on its own stream."""

import time
from collections.abc import Callable, Sequence
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor

Arrays = Sequence[NDArray[Any]]
_WARM_UP_RUNS, _TIMED_RUNS = 3, 10

# torch keeps one cuBLAS workspace for each stream, and frees it when any graph that was captured on that
# stream is destroyed, though the others still hold its address. So no graph is ever destroyed, not even one
# that lost its race or whose back end was refused. They are only made at start-up.
_EVERY_GRAPH: list[torch.cuda.CUDAGraph] = []


class Captured:
    """On a CPU device, which serves only to test the code around it, the function is simply called."""

    def __init__(
        self, function: Callable[..., Sequence[Tensor]], example: Arrays, device: torch.device, stream: Any
    ) -> None:
        self._function, self._stream = function, stream
        self._inputs = [torch.tensor(values, device=device) for values in example]
        if stream is None:
            return
        # Capture cannot compile or choose kernels, so those happen first.
        torch.cuda.synchronize()
        with torch.cuda.stream(stream):
            for _ in range(_WARM_UP_RUNS):
                function(*self._inputs)
        torch.cuda.synchronize()
        self._graph = torch.cuda.CUDAGraph()
        _EVERY_GRAPH.append(self._graph)
        # Captured on the stream that replays it, so that graphs which share a workspace never run at once.
        with torch.cuda.graph(self._graph, stream=stream, capture_error_mode="thread_local"):
            self._outputs = function(*self._inputs)

    def start(self, inputs: Arrays) -> Callable[[], Arrays]:
        """Gives a function that waits for the outputs. Everything is queued in order on the one stream, and
        each call has pinned buffers of its own, so another may start at once."""
        if self._stream is None:
            found = [values.numpy() for values in self._function(*map(torch.from_numpy, inputs))]
            return lambda: found
        with torch.cuda.stream(self._stream):
            for fixed, values in zip(self._inputs, inputs, strict=True):
                fixed.copy_(torch.from_numpy(values).pin_memory(), non_blocking=True)
            self._graph.replay()
            pinned = [torch.empty(out.shape, dtype=out.dtype, pin_memory=True) for out in self._outputs]
            for host, out in zip(pinned, self._outputs, strict=True):
                host.copy_(out, non_blocking=True)
            done = self._stream.record_event()

        def wait() -> Arrays:
            done.synchronize()
            return [host.numpy() for host in pinned]

        return wait

    def seconds(self, inputs: Arrays) -> float:
        started_s = time.perf_counter()
        for _ in range(_TIMED_RUNS):
            self.start(inputs)()
        return (time.perf_counter() - started_s) / _TIMED_RUNS


def new_stream(device: torch.device) -> Any:
    stream: Any = torch.cuda.Stream
    return stream(device) if device.type == "cuda" else None
