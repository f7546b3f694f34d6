"""The loaded networks, shared by every trial, and the check that they agree with the CPU's."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from aratlive.models.arrays import Picture, lengths
from aratlive.models.errors import SetupError
from aratlive.models.geometry.triangulation import Sightings, triangulate_all
from aratlive.models.runtime.backends import candidates, open_backend
from aratlive.models.runtime.network import Backend, Jpeg, Region
from aratlive.models.steps import Steps, T, run_steps
from aratlive.models.vision.crops import Crop
from aratlive.models.vision.detector_store import BODY, DETECTORS, HAND, Detector

log = logging.getLogger(__name__)

MAX_DISAGREEMENT_PX = 1.0
PROBE = Path(__file__).with_name("probe.jpg")  # a frame of a rendered trial
_PROBE_CROPS = [
    (BODY, Crop(np.array([320.0, 155]), 600, np.array([0, -1.0]))),
    (HAND, Crop(np.array([232.0, 265]), 130, np.array([0, 1.0]))),
]
_UPPER_BODY_POINTS = 25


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
            detectors.error_px = error_px = detectors.disagreement_px(reference)
            if error_px <= MAX_DISAGREEMENT_PX:
                return detectors
            log.warning(
                "In fp%d, the %s back end is %.1f px from the CPU.", 16 if half else 32, name, error_px
            )
        raise SetupError(f"The {name} back end does not agree with the CPU. Use --backend cpu.")

    def disagreement_px(self, other: "Detectors") -> float:
        """The largest distance between two back ends' landmarks, fingers included, on a picture of a
        patient."""
        found = []
        for detectors in (self, other):
            (image,) = detectors.backend.decode([Jpeg(PROBE.read_bytes())])
            results = detectors.answer([Request(detector, image, crop) for detector, crop in _PROBE_CROPS])
            found.append(np.concatenate([result["points_px"][:_UPPER_BODY_POINTS] for result in results]))
        return float(np.nan_to_num(lengths(found[0] - found[1]), nan=np.inf).max())

    def run(self, task: Steps[T]) -> T:
        return run_steps(task, self.answer)

    def answer(self, jobs: Sequence[Request | Sightings]) -> list[Any]:
        """The networks are started first, so that they run during the triangulation."""
        started = {}
        for name, network in self._networks.items():
            requests = [job for job in jobs if isinstance(job, Request) and job.detector.name == name]
            if requests:
                started[name] = network([Region(r.image, r.crop.unit_to_image) for r in requests])
        points = iter(triangulate_all([job for job in jobs if isinstance(job, Sightings)]))
        rows = {name: iter(wait()) for name, wait in started.items()}
        return [next(rows[job.detector.name]) if isinstance(job, Request) else next(points) for job in jobs]
