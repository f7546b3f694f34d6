"""Steps every room that has a frame set, on one thread, away from the event loop.

Each round gives the device one batch with all that the rooms have asked for. While the device works, the
rooms whose tracking is over are measured. A room leaves as soon as its own set is done, and others join
between rounds. Nothing waits to fill a batch: batches grow by themselves when the device is busy.
"""

import asyncio
import queue
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from itertools import islice
from typing import Any, Generic, TypeVar

from aratlive.models.perception.detectors import Request, without_failures
from aratlive.models.steps import Steps
from aratlive.models.stopwatch import Stopwatch
from aratlive.server.engine.device import Device

Result = TypeVar("Result")
# One frame set: its tracking, which ends by giving the work of measuring it.
Task = Steps[Callable[[], Result]]


class Room(Generic[Result]):
    """One trial's place. Results come in the order of their tasks, and a failure is the last."""

    def __init__(self) -> None:
        self.results: asyncio.Queue[Result | Exception] = asyncio.Queue()
        self.stopwatch = Stopwatch()
        self.is_closed = False  # then nothing more is done for it
        self.tasks: deque[Task[Result]] = deque()  # the first is being tracked
        self.jobs: list[Any] = []  # what that one waits for


class Engine:
    """A room tracks one frame set at a time, so a greedy client gets no more than its turn."""

    def __init__(self, device: Device) -> None:
        self._device, self._loop = device, asyncio.get_running_loop()
        self._arrivals: queue.SimpleQueue[tuple[Room[Any], Task[Any]] | None] = queue.SimpleQueue()
        self._rooms: list[Room[Any]] = []  # those that have a task
        self._tracked: list[tuple[Room[Any], Callable[[], Any] | Exception]] = []
        threading.Thread(target=self._run, name="engine", daemon=True).start()

    def submit(self, room: Room[Result], task: Task[Result]) -> None:
        self._arrivals.put((room, task))

    def close(self) -> None:
        self._arrivals.put(None)

    def _run(self) -> None:
        while self._take_arrivals():
            self._round()

    def _take_arrivals(self) -> bool:
        """False once the engine is closed."""
        while not (self._rooms or self._tracked) or not self._arrivals.empty():
            if (arrival := self._arrivals.get()) is None:
                return False
            room, task = arrival
            if not room.tasks:
                self._rooms.append(room)
            room.tasks.append(task)
        return True

    def _round(self) -> None:
        self._rooms = [room for room in self._rooms if not room.is_closed]
        for room in self._rooms:
            if not room.jobs:
                self._advance(room, None)
        asking = [room for room in self._rooms if room.jobs]
        started_s = time.perf_counter()
        wait = self._device.start([job for room in asking for job in room.jobs]) if asking else list
        self._measure()
        results, elapsed_s = iter(wait()), time.perf_counter() - started_s
        for room in asking:
            room.stopwatch.add("networks" if isinstance(room.jobs[0], Request) else "decode", elapsed_s)
            self._advance(room, list(islice(results, len(room.jobs))))
        self._rooms = [room for room in self._rooms if room.tasks]

    def _advance(self, room: Room[Any], results: list[Any] | None) -> None:
        room.jobs = []
        try:
            with room.stopwatch.timing("tracking"):
                task = room.tasks[0]
                room.jobs = next(task) if results is None else task.send(without_failures(results))
        except StopIteration as finished:
            room.tasks.popleft()
            self._tracked.append((room, finished.value))
        except Exception as error:  # one trial's failure is its own
            self._tracked.append((room, error))
            room.tasks.popleft()

    def _measure(self) -> None:
        tracked, self._tracked, results = self._tracked, [], []
        for room, measure in tracked:
            if not room.is_closed:
                try:
                    result = measure if isinstance(measure, Exception) else measure()
                except Exception as error:
                    result = error
                room.is_closed |= isinstance(result, Exception)
                results.append((room, result))
        if results:
            with suppress(RuntimeError):  # the server has stopped
                self._loop.call_soon_threadsafe(_hand_over, results)


def _hand_over(results: list[tuple[Room[Any], Any]]) -> None:
    for room, result in results:
        room.results.put_nowait(result)
