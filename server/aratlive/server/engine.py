"""Runs inference away from the event loop, tracking every waiting trial in one batch."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

from aratlive.models.vision.batching import Detectors
from aratlive.models.watcher import FrameSet, Tracked, Watcher, track_together


class Engine:
    """Each trial has at most one frame set waiting, so a greedy client gets no more than its turn."""

    def __init__(self, detectors: Detectors) -> None:
        self._detectors = detectors
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="engine")
        self._waiting: asyncio.Queue[tuple[Watcher, FrameSet, asyncio.Future[Tracked]]] = asyncio.Queue()

    async def track(self, watcher: Watcher, frames: FrameSet) -> Tracked:
        future: asyncio.Future[Tracked] = asyncio.get_running_loop().create_future()
        self._waiting.put_nowait((watcher, frames, future))
        return await future

    async def run(self) -> None:
        while True:
            await self._run_batch()

    async def _run_batch(self) -> None:
        jobs = [await self._waiting.get()]
        jobs += [self._waiting.get_nowait() for _ in range(self._waiting.qsize())]
        batch = [(watcher, frames) for watcher, frames, _ in jobs]
        try:
            results = await asyncio.wrap_future(self._thread.submit(track_together, self._detectors, batch))
        except Exception as error:  # the back end failed, which no trial in the batch can survive
            results = [error] * len(jobs)
        for (_, _, future), result in zip(jobs, results, strict=True):
            if future.cancelled():
                continue
            if isinstance(result, Exception):
                future.set_exception(result)
            else:
                future.set_result(result)
