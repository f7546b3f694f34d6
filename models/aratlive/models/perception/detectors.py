"""The loaded networks, shared by every trial, and the check that they agree with the CPU's."""

import logging
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from aratlive.models.arrays import Floats, Picture
from aratlive.models.errors import SetupError
from aratlive.models.perception.detector_store import DETECTORS
from aratlive.models.perception.parity import POSITIONS, Gap, decoder_gap, network_gaps, probe_frames
from aratlive.models.runtime.backends import candidates, open_backend
from aratlive.models.runtime.buckets import BUCKET_SIZES, NotFinite
from aratlive.models.runtime.cpu_backend import CpuBackend
from aratlive.models.runtime.frames import Encoded
from aratlive.models.runtime.network import Backend, Detector, Region
from aratlive.models.steps import Steps, T, run_steps

log = logging.getLogger(__name__)

MAX_DISAGREEMENT_PX = POSITIONS.most
PROBE = Path(__file__).with_name("probe.jpg")  # a frame of a rendered trial


class Request(NamedTuple):
    detector: Detector
    image: Picture
    unit_to_image: Floats  # see Crop
    may_be_rough: bool = False  # see Region


Job = Request | Encoded


class BackendFacts(NamedTuple):
    name: str
    half_precision: bool
    error_px: float  # from the CPU's landmarks


class Detectors:
    def __init__(self, backend: Backend) -> None:
        self.backend, self.error_px = backend, 0.0  # from the CPU's landmarks
        self._networks = {detector.name: backend.load(detector) for detector in DETECTORS}

    @staticmethod
    def on(backend_name: str) -> "Detectors":
        """Loads the networks on the named back end, or for `auto` on the first that works."""
        *preferred, last = candidates(backend_name)
        for name in preferred:
            try:
                return Detectors._checked(name)
            except Exception as error:  # drivers and compilers fail in many ways
                log.info("Not using the %s back end: %s", name, error)
        return Detectors._checked(last)

    @staticmethod
    def _checked(name: str) -> "Detectors":
        """Half precision can give plausible but wrong points, so it must earn its place."""
        if name == "cpu":
            return Detectors(open_backend(name))
        reference = Detectors(CpuBackend())
        for half in (True, False):
            detectors = Detectors(open_backend(name, half))
            try:
                gaps = detectors.gaps_from(reference)
            except NotFinite:
                problem = "its output is not finite"
            else:
                if all(gap.allowed for gap in gaps):
                    detectors.error_px = max(gap.size for gap in gaps if gap.limit == POSITIONS)
                    return detectors
                problem = str(max(gaps, key=lambda gap: gap.share_of_limit))
            log.warning("The %s back end is refused in fp%d (%s).", name, 16 if half else 32, problem)
        raise SetupError(f"The {name} back end does not agree with the CPU ({problem}). Use --backend cpu.")

    @property
    def facts(self) -> BackendFacts:
        return BackendFacts(self.backend.name, self.backend.half_precision, self.error_px)

    def gaps_from(self, cpu: "Detectors", sizes: Sequence[int] = BUCKET_SIZES) -> list[Gap]:
        """How far this back end's decoder and each of its graphs are from the CPU's, on the probe."""
        jpegs = probe_frames(PROBE.read_bytes())
        pictures = self.answer(jpegs)
        gaps = [decoder_gap(pictures, cpu.answer(jpegs))]
        for detector in DETECTORS:
            network, on_cpu = self._networks[detector.name], cpu._networks[detector.name]
            gaps += network_gaps(detector, network, on_cpu, pictures, sizes)
        return gaps

    def run(self, task: Steps[T]) -> T:
        return run_steps(task, self.answer)

    def answer(self, jobs: Sequence[Job]) -> list[Any]:
        return without_failures(self.start(jobs)())

    def start(self, jobs: Sequence[Job]) -> Callable[[], list[Any]]:
        """One batch for the decoder and one for each network. A job that fails has its error for a result."""
        groups: defaultdict[str | None, list[int]] = defaultdict(list)
        for index, job in enumerate(jobs):
            groups[job.detector.name if isinstance(job, Request) else None].append(index)
        started = [self._start_group([jobs[index] for index in group]) for group in groups.values()]

        def wait() -> list[Any]:
            results: dict[int, Any] = {}
            for group, wait_for_group in zip(groups.values(), started, strict=True):
                results.update(zip(group, wait_for_group(), strict=True))
            return [results[index] for index in range(len(jobs))]

        return wait

    def _start_group(self, jobs: list[Any]) -> Callable[[], list[Any]]:
        def after(error: Exception) -> list[Any]:
            """A look is tried again alone, so that only the one at fault fails. A stream cannot go back."""
            if len(jobs) == 1 or not isinstance(jobs[0], Request):
                return [error] * len(jobs)
            return [result for job in jobs for result in self._start_group([job])()]

        try:
            if isinstance(jobs[0], Request):
                regions = [Region(job.image, job.unit_to_image, job.may_be_rough) for job in jobs]
                pending: Callable[[], list[Any]] = self._networks[jobs[0].detector.name](regions)
            else:
                pending = self.backend.decode(jobs)
        except Exception as error:  # drivers and libraries fail in many ways
            return partial(after, error)

        def wait() -> list[Any]:
            try:
                return pending()
            except Exception as error:
                return after(error)

        return wait


def without_failures(results: list[Any]) -> list[Any]:
    for result in results:
        if isinstance(result, Exception):
            raise result
    return results
