"""ONNX Runtime on the CPU."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil

from aratlive.models.runtime.host import HostBackend, decoded, network_input
from aratlive.models.runtime.network import Detector, Network, Outputs, Pending, Region
from aratlive.models.runtime.ort import open_session, run_named


class CpuBackend(HostBackend):
    """One crop to a core: batching gains nothing here, and a crop's result never depends on its batch."""

    name, half_precision, batch_wait_s = "cpu", False, 0.0

    def __init__(self) -> None:
        self._pool = ThreadPoolExecutor(psutil.cpu_count(), thread_name_prefix="network")

    def load(self, detector: Detector) -> Network:
        session = open_session(detector.graph())

        def run(region: Region) -> Outputs:
            outputs = run_named(session, {"crops": network_input(detector, region)[None]})
            return decoded(detector, region, {name: values[0] for name, values in outputs.items()})

        def start(regions: Sequence[Region]) -> Pending:
            futures = [self._pool.submit(run, region) for region in regions]
            return lambda: [future.result() for future in futures]

        start([Region(np.zeros((8, 8, 3), np.uint8), np.eye(2, 3))] * 2)()
        return start
