"""The loaded networks, shared by every trial, and the check that they agree with the CPU's."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from aratlive.models.arrays import Picture
from aratlive.models.errors import SetupError
from aratlive.models.perception.crops import Crop
from aratlive.models.perception.detector_store import DETECTORS
from aratlive.models.perception.parity import POSITIONS, Gap, decoder_gap, network_gaps, probe_frames
from aratlive.models.runtime.backends import candidates, open_backend
from aratlive.models.runtime.buckets import BUCKET_SIZES, NotFinite
from aratlive.models.runtime.network import Backend, Detector, Region
from aratlive.models.steps import Steps, T, run_steps

log = logging.getLogger(__name__)

MAX_DISAGREEMENT_PX = POSITIONS.most
PROBE = Path(__file__).with_name("probe.jpg")  # a frame of a rendered trial


@dataclass(frozen=True)
class Request:
    detector: Detector
    image: Picture
    crop: Crop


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
        reference = Detectors(open_backend("cpu"))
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

    def gaps_from(self, cpu: "Detectors", sizes: Sequence[int] = BUCKET_SIZES) -> list[Gap]:
        """How far this back end's decoder and each of its graphs are from the CPU's, on the probe."""
        jpegs = probe_frames(PROBE.read_bytes())
        pictures = self.backend.decode(jpegs)
        gaps = [decoder_gap(pictures, cpu.backend.decode(jpegs))]
        for detector in DETECTORS:
            network, on_cpu = self._networks[detector.name], cpu._networks[detector.name]
            gaps += network_gaps(detector, network, on_cpu, pictures, sizes)
        return gaps

    def run(self, task: Steps[T]) -> T:
        return run_steps(task, self.answer)

    def answer(self, jobs: Sequence[Request]) -> list[Any]:
        """The networks are started first, so that they run during the triangulation."""
        started = {}
        for name, network in self._networks.items():
            requests = [job for job in jobs if isinstance(job, Request) and job.detector.name == name]
            if requests:
                started[name] = network([Region(r.image, r.crop.unit_to_image) for r in requests])
        rows = {name: iter(wait()) for name, wait in started.items()}
        return [next(rows[job.detector.name]) for job in jobs]
