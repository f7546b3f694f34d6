"""What the engine needs of whatever decodes frames and runs the detectors, here or in another process."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol

from aratlive.models.perception.detectors import BackendFacts, Job


class Device(Protocol):
    @property
    def facts(self) -> BackendFacts: ...

    def start(self, jobs: Sequence[Job]) -> Callable[[], list[Any]]:
        """One batch at a time. Gives what waits for it. A job that fails has its error for a result."""
