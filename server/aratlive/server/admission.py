"""Counts the trials in progress, over all of a server's processes."""

import multiprocessing
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from grpc import StatusCode

from aratlive.server.refusal import RETRY_SOON, Refusal


def shared_counts(processes: int) -> Any:
    return multiprocessing.get_context("spawn").RawArray("i", processes)


class Admission:
    """Each process writes only its own count, so there is no lock for one that is killed to leave held."""

    def __init__(self, most: int, counts: Any = None, index: int = 0) -> None:
        self._most, self._counts, self._index = most, [0] if counts is None else counts, index

    @property
    def trials_here(self) -> int:
        return int(self._counts[self._index])

    @contextmanager
    def place(self) -> Iterator[None]:
        self._counts[self._index] += 1  # first, so that two processes cannot both take the last place
        try:
            if sum(self._counts) > self._most:
                details = f"The server is busy with its limit of {self._most} trials."
                raise Refusal(StatusCode.RESOURCE_EXHAUSTED, details, RETRY_SOON)
            yield
        finally:
            self._counts[self._index] -= 1
