"""Wall time by stage."""

import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager


class Stopwatch:
    """Time spent in a nested stage counts for that stage alone. For one thread at a time."""

    def __init__(self) -> None:
        self.seconds: defaultdict[str, float] = defaultdict(float)
        self._running: list[str] = []

    @contextmanager
    def timing(self, stage: str) -> Iterator[None]:
        self._running.append(stage)
        started_s = time.perf_counter()
        try:
            yield
        finally:
            self.add(self._running.pop(), time.perf_counter() - started_s)

    def add(self, stage: str, elapsed_s: float) -> None:
        self.seconds[stage] += elapsed_s
        if self._running:
            self.seconds[self._running[-1]] -= elapsed_s
