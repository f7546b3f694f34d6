"""A server process's way to the GPU, which another process owns. Pictures stay there, under numbers."""

import itertools
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from aratlive.models.arrays import Pixels
from aratlive.models.perception.detectors import BackendFacts, Job, Request
from aratlive.models.runtime.distant_picture import DistantPicture
from aratlive.models.runtime.frames import VideoFrame, VideoStream
from aratlive.server.engine.channel import Channel

_RELEASE_PERIOD_S = 1.0


class Link(NamedTuple):
    """A window is fetched on a channel of its own, so that it need not wait for a batch."""

    facts: BackendFacts
    batches: Channel
    windows: Channel


class Look(NamedTuple):
    detector: str
    picture: int
    unit_to_image: list[list[float]]
    may_be_rough: bool


class StreamPart(NamedTuple):
    stream: int
    frame: VideoFrame  # with a blank stream, which has only the size


class KeptPicture(NamedTuple):
    number: int
    shape: tuple[int, ...]
    thumbnail: Pixels


class _Claim:
    """The owner keeps what has this number for as long as the claim lasts."""

    def __init__(self, number: int, released: deque[int]) -> None:
        self.number, self._released = number, released

    def __del__(self) -> None:
        self._released.append(self.number)


class _SharedPicture(DistantPicture):
    def __init__(self, kept: KeptPicture, claim: _Claim, device: "SharedDevice") -> None:
        self._shape, self.thumbnail, self.claim, self._device = kept.shape, kept.thumbnail, claim, device

    @property
    def shape(self) -> tuple[int, ...]:
        return self._shape

    def __getitem__(self, window: tuple[slice, slice], /) -> Pixels:
        pixels: Pixels = self._device.fetch((self.claim.number, window))
        return pixels


class SharedDevice:
    def __init__(self, link: Link) -> None:
        self.facts, self._batches, self._windows = link
        self._released: deque[int] = deque()
        self._stream_numbers = itertools.count(-1, -1)  # the owner numbers pictures upwards
        self._fetching = threading.Lock()
        threading.Thread(target=self._keep_releasing, name="release", daemon=True).start()

    def start(self, jobs: Sequence[Job]) -> Callable[[], list[Any]]:
        try:
            self._batches.send((self._take_released(), [self._sendable(job) for job in jobs]))
        except OSError as error:
            failures = [error] * len(jobs)
            return lambda: failures

        # The owner knows the pictures only by their claims, so those are held until it is done.
        def wait() -> list[Any]:
            try:
                return [self._own(result) for result in self._batches.receive()]
            except OSError as error:
                return [error] * len(jobs)

        return wait

    def fetch(self, wanted: tuple[int, tuple[slice, slice]] | None) -> Any:
        with self._fetching:
            self._windows.send((self._take_released(), wanted))
            pixels = self._windows.receive()
        if isinstance(pixels, Exception):
            raise pixels
        return pixels

    def _sendable(self, job: Job) -> Any:
        if isinstance(job, Request):
            assert isinstance(job.image, _SharedPicture)
            return Look(
                job.detector.name, job.image.claim.number, job.unit_to_image.tolist(), job.may_be_rough
            )
        if isinstance(job, VideoFrame):
            job.stream.decoder = job.stream.decoder or _Claim(next(self._stream_numbers), self._released)
            return StreamPart(job.stream.decoder.number, job._replace(stream=VideoStream(job.stream.size_px)))
        return job

    def _own(self, result: Any) -> Any:
        if isinstance(result, KeptPicture):
            return _SharedPicture(result, _Claim(result.number, self._released), self)
        return result

    def _take_released(self) -> list[int]:
        numbers = []
        with suppress(IndexError):
            while True:
                numbers.append(self._released.popleft())
        return numbers

    def _keep_releasing(self) -> None:
        """Or the last trial's pictures would stay until the next began."""
        with suppress(OSError):
            while True:
                time.sleep(_RELEASE_PERIOD_S)
                if self._released:
                    self.fetch(None)
