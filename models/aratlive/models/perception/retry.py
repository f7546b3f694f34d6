"""Spaces out searches in a view that keeps finding nothing, so that it cannot take all the time."""

from dataclasses import dataclass

_QUICK_TRIES = 3
_BACKOFF_S = 0.05


@dataclass
class Retry:
    failures: int = 0
    due_s: float = 0.0

    def failed(self, time_s: float, max_wait_s: float = 0.5) -> None:
        self.failures += 1
        self.due_s = time_s + min(_BACKOFF_S * max(self.failures - _QUICK_TRIES, 0), max_wait_s)

    def succeeded(self) -> None:
        self.failures, self.due_s = 0, 0.0
