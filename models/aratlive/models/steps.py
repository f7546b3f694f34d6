"""Lets a stage be written for one view of one trial, and run in batches across all of them.

Such code is a generator: it yields the jobs that it wants done, and is sent their results.
"""

from collections.abc import Callable, Generator, Sequence
from typing import Any, TypeVar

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


def run_steps(task: Steps[T], answer: Callable[[list[Any]], list[Any]]) -> T:
    results: Any = None
    while True:
        try:
            jobs = task.send(results)
        except StopIteration as finished:
            result: T = finished.value
            return result
        results = answer(jobs)
