"""Joins calls that many trials' threads make at about the same time into one."""

import queue
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from typing import Generic, TypeVar

Job = TypeVar("Job")
Result = TypeVar("Result")

_CROWDED_S = 1.0  # callers are waited for only this long after two have shared a batch


class Batcher(Generic[Job, Result]):
    def __init__(
        self, run_batch: Callable[[Sequence[Job]], Sequence[Result]], wait_s: float, most: int
    ) -> None:
        self._run_batch, self._wait_s, self._most = run_batch, wait_s, most
        self._waiting: queue.SimpleQueue[tuple[Job, Future[Result]]] = queue.SimpleQueue()
        threading.Thread(target=self._serve, name="batcher", daemon=True).start()

    def __call__(self, job: Job) -> Result:
        future: Future[Result] = Future()
        self._waiting.put((job, future))
        return future.result()

    def _serve(self) -> None:
        crowded_until_s = 0.0
        while True:
            batch = [self._waiting.get()]
            deadline_s = time.perf_counter() + self._wait_s * (time.perf_counter() < crowded_until_s)
            with suppress(queue.Empty):
                while len(batch) < self._most:
                    batch.append(self._waiting.get(timeout=max(deadline_s - time.perf_counter(), 0)))
            if len(batch) > 1:
                crowded_until_s = time.perf_counter() + _CROWDED_S
            self._settle(batch)

    def _settle(self, batch: list[tuple[Job, Future[Result]]]) -> None:
        """A batch that fails is tried again one by one, so that only the job at fault fails."""
        try:
            results = self._run_batch([job for job, _ in batch])
        except Exception as error:
            if len(batch) == 1:
                batch[0][1].set_exception(error)
            for entry in batch if len(batch) > 1 else ():
                self._settle([entry])
        else:
            for (_, future), result in zip(batch, results, strict=True):
                future.set_result(result)
