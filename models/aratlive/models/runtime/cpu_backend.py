"""ONNX Runtime on the CPU."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import psutil

from aratlive.models.arrays import Pixels
from aratlive.models.runtime.network import Network, Outputs, Pending
from aratlive.models.runtime.ort import open_session, run_named


class CpuBackend:
    """One crop to a core: batching gains nothing here, and a crop's result never depends on its batch."""

    name = "cpu"
    half_precision = False

    def __init__(self) -> None:
        self._pool = ThreadPoolExecutor(psutil.cpu_count(), thread_name_prefix="network")

    def load(self, graph: bytes) -> Network:
        session = open_session(graph)
        input_name = session.get_inputs()[0].name

        def run(crop: Pixels) -> Outputs:
            return {name: value[0] for name, value in run_named(session, {input_name: crop[None]}).items()}

        def start(crops: Sequence[Pixels]) -> Pending:
            futures = [self._pool.submit(run, crop) for crop in crops]
            return lambda: [future.result() for future in futures]

        return start
