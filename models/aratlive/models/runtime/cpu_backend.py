"""ONNX Runtime on the CPU."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numpy as np
import psutil

from aratlive.kernels.crop import warp_crop
from aratlive.kernels.landmarks import decode_landmarks
from aratlive.models.arrays import Pixels
from aratlive.models.runtime.decoding import decode_on_host
from aratlive.models.runtime.frames import Decoded, Encoded
from aratlive.models.runtime.network import Detector, Network, Outputs, Region
from aratlive.models.runtime.ort import open_session, run_named

Job = TypeVar("Job")
Result = TypeVar("Result")


def on_pool(
    pool: ThreadPoolExecutor, work: Callable[[Job], Result], jobs: Sequence[Job]
) -> Callable[[], list[Result]]:
    futures = [pool.submit(work, job) for job in jobs]
    return lambda: [future.result() for future in futures]


def look(detector: Detector, infer: Callable[[Pixels], Outputs], region: Region) -> Outputs:
    """`infer` runs the detector's graph on a batch of one crop."""
    crop = warp_crop(region.image[:, :], region.unit_to_image, detector.size_px, detector.pad_black)
    outputs = {name: values[0] for name, values in infer(crop[None]).items()}
    if not detector.gives_landmarks:
        return outputs
    height_px, width_px, _ = region.image.shape
    return decode_landmarks(outputs, region.unit_to_image, detector.size_px, (width_px, height_px))


class CpuBackend:
    """One crop to a core: batching gains nothing here, and a crop's result never depends on its batch."""

    name, half_precision = "cpu", False

    def __init__(self) -> None:
        self._pool = ThreadPoolExecutor(psutil.cpu_count(), thread_name_prefix="network")

    def decode(self, frames: Sequence[Encoded]) -> Callable[[], list[Decoded]]:
        return on_pool(self._pool, decode_on_host, frames)

    def load(self, detector: Detector) -> Network:
        exact, rough_graph = open_session(detector.graph()), detector.rough_graph()
        rough = open_session(rough_graph) if rough_graph else exact

        def run(region: Region) -> Outputs:
            session = rough if region.may_be_rough else exact
            return look(detector, lambda crops: run_named(session, {"crops": crops}), region)

        blank = np.zeros((8, 8, 3), np.uint8)
        on_pool(self._pool, run, [Region(blank, np.eye(2, 3), is_rough) for is_rough in (False, True)])()
        return lambda regions: on_pool(self._pool, run, regions)
