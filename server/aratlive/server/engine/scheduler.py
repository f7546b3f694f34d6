"""Tracks every waiting trial in shared batches, away from the event loop.

Each round answers what every trial in progress has asked for. A trial leaves as soon as its own frame set is
done, and new ones join between rounds, so a room that is searching for its patient holds nobody back.
"""

import queue
import threading
import time
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from aratlive.models.geometry.triangulation import RayBundle
from aratlive.models.perception.detectors import Detectors
from aratlive.models.perception.frame_tracker import Tracked
from aratlive.models.steps import Steps
from aratlive.models.stopwatch import Stopwatch


@dataclass
class _Task:
    steps: Steps[Tracked]
    stopwatch: Stopwatch
    future: Future[Tracked] = field(default_factory=Future)
    jobs: list[Any] = field(default_factory=list)

    def advance(self, results: Any) -> None:
        try:
            with self.stopwatch.timing("tracking"):
                self.jobs = self.steps.send(results)
        except StopIteration as finished:
            self.future.set_result(finished.value)
        except Exception as error:  # one trial's failure is its own
            self.future.set_exception(error)


class Engine:
    """A trial has at most one frame set here, so a greedy client gets no more than its turn."""

    def __init__(self, detectors: Detectors) -> None:
        self._detectors, self.rooms = detectors, 0
        self._waiting: queue.SimpleQueue[_Task | None] = queue.SimpleQueue()
        self._closed = False
        threading.Thread(target=self._run, name="engine", daemon=True).start()

    def track(self, steps: Steps[Tracked], stopwatch: Stopwatch) -> Future[Tracked]:
        task = _Task(steps, stopwatch)
        task.future.set_running_or_notify_cancel()
        self._waiting.put(task)
        return task.future

    def close(self) -> None:
        self._waiting.put(None)

    def _run(self) -> None:
        tasks: list[_Task] = []
        while not self._closed:
            for task in self._arrivals(idle=not tasks):
                task.advance(None)
                tasks.append(task)
            while ready := [t for t in tasks if not t.future.done() and isinstance(t.jobs[0], RayBundle)]:
                self._answer(ready, "triangulation")
            self._answer([task for task in tasks if not task.future.done()], "networks")
            tasks = [task for task in tasks if not task.future.done()]

    def _arrivals(self, idle: bool) -> list[_Task]:
        """An idle engine gives the other rooms until a deadline to join the first that comes."""
        arrived = [self._waiting.get()] if idle else []
        deadline_s = time.perf_counter() + self._detectors.backend.batch_wait_s * idle
        with suppress(queue.Empty):
            while True:
                wait_s = max(deadline_s - time.perf_counter(), 0) * (len(arrived) < self.rooms)
                arrived.append(self._waiting.get(timeout=wait_s))
        self._closed = None in arrived
        return [task for task in arrived if task is not None]

    def _answer(self, tasks: list[_Task], stage: str) -> None:
        started_s = time.perf_counter()
        try:
            results = iter(self._detectors.answer([job for task in tasks for job in task.jobs]))
        except Exception as error:
            for task in tasks:
                if len(tasks) == 1:
                    task.future.set_exception(error)
                else:  # alone, so that only the trial at fault fails
                    self._answer([task], stage)
            return
        elapsed_s = time.perf_counter() - started_s
        for task in tasks:
            task.stopwatch.add(stage, elapsed_s)
            task.advance([next(results) for _ in task.jobs])
