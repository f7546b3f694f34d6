"""Lets a stage be written for one view of one trial, and run in batches across all of them.

Such code is a generator: it yields the jobs that it wants done, and is sent their results.
"""

from collections.abc import Callable, Generator, Sequence
from typing import Any, Generic, TypeVar

T = TypeVar("T")
Steps = Generator[list[Any], list[Any], T]


def together(tasks: Sequence[Steps[T]]) -> Steps[list[T]]:
    """Runs tasks side by side, so that what they ask for in the same round shares a batch."""
    results: list[Any] = [None] * len(tasks)
    replies: dict[int, Any] = dict.fromkeys(range(len(tasks)))
    while True:
        asked: dict[int, list[Any]] = {}
        for index, reply in replies.items():
            try:
                asked[index] = tasks[index].send(reply)
            except StopIteration as finished:
                results[index] = finished.value
        if not asked:
            return results
        outputs = iter((yield [job for jobs in asked.values() for job in jobs]))
        replies = {index: [next(outputs) for _ in jobs] for index, jobs in asked.items()}


class Instalments(Generic[T]):
    """A task that is run a round at a time, from within others."""

    def __init__(self, task: Steps[T]) -> None:
        self._task, self._jobs = task, list[Any]()
        self._result: T | None = None
        self._send(None)

    def next_round(self) -> Steps[T | None]:
        """Gives None until the task has ended."""
        if self._jobs:
            self._send((yield self._jobs))
        return self._result

    def rest(self) -> Steps[T | None]:
        while self._jobs:
            yield from self.next_round()
        return self._result

    def _send(self, results: Any) -> None:
        try:
            self._jobs = self._task.send(results)
        except StopIteration as finished:
            self._jobs, self._result = [], finished.value


def run_steps(task: Steps[T], answer: Callable[[list[Any]], list[Any]]) -> T:
    results: Any = None
    while True:
        try:
            jobs = task.send(results)
        except StopIteration as finished:
            result: T = finished.value
            return result
        results = answer(jobs)
