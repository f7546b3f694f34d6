"""Lets tracking be written for one view of one trial, and run in batches across all of them.

Tracking code is a generator: it yields the crops that it wants looked at and is sent their outputs.
"""

import logging
from collections.abc import Generator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from aratlive.kernels.crop import warp_crop
from aratlive.models.arrays import Picture
from aratlive.models.errors import SetupError
from aratlive.models.runtime.backends import candidates, open_backend
from aratlive.models.runtime.network import Backend, Network, Outputs
from aratlive.models.stopwatch import Stopwatch
from aratlive.models.vision.crops import Crop
from aratlive.models.vision.detector_store import DETECTORS, Detector, detector_graph

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Request:
    detector: Detector
    image: Picture
    crop: Crop


T = TypeVar("T")
Steps = Generator[list[Request], list[Outputs], T]


def together(tasks: Sequence[Steps[T]]) -> Steps[list[T]]:
    """Runs tasks side by side, so that what they ask for in the same round shares a batch."""
    results: list[Any] = [None] * len(tasks)
    replies: dict[int, Any] = dict.fromkeys(range(len(tasks)))
    while True:
        asked: dict[int, list[Request]] = {}
        for index, reply in replies.items():
            try:
                asked[index] = tasks[index].send(reply)
            except StopIteration as finished:
                results[index] = finished.value
        if not asked:
            return results
        outputs = iter((yield [request for requests in asked.values() for request in requests]))
        replies = {index: [next(outputs) for _ in requests] for index, requests in asked.items()}


class Detectors:
    """The loaded networks, shared by every trial."""

    def __init__(self, backend: Backend) -> None:
        self.backend_name = backend.name
        self._networks: Mapping[str, Network] = {
            detector.name: backend.load(detector_graph(detector, backend.half_precision))
            for detector in DETECTORS
        }

    @staticmethod
    def on(backend_name: str) -> "Detectors":
        """Loads the networks on the named back end, or for `auto` on the first that works."""
        *preferred, last = candidates(backend_name)
        for name in preferred:
            try:
                return Detectors(open_backend(name))
            except SetupError as error:
                log.info("%s", error)
        return Detectors(open_backend(last))

    def run(self, task: Steps[T], stopwatch: Stopwatch) -> T:
        outputs: Any = None
        while True:
            try:
                requests = task.send(outputs)
            except StopIteration as finished:
                result: T = finished.value
                return result
            with stopwatch.timing("networks"):
                outputs = self._answer(requests)

    def _answer(self, requests: list[Request]) -> list[Outputs]:
        started = {}
        for detector in DETECTORS:
            crops = [
                warp_crop(
                    request.image[:, :], request.crop.unit_to_image, detector.size_px, detector.pad_black
                )
                for request in requests
                if request.detector is detector
            ]
            if crops:
                started[detector.name] = self._networks[detector.name](crops)
        rows = {name: iter(wait()) for name, wait in started.items()}
        return [next(rows[request.detector.name]) for request in requests]
