"""The one process that uses the GPU. It joins the batches of all the server's other processes."""

import itertools
import logging
import selectors
import threading
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from aratlive.models.errors import AratliveError, SetupError
from aratlive.models.perception.detector_store import DETECTORS
from aratlive.models.perception.detectors import Detectors, Job, Request
from aratlive.models.runtime.distant_picture import DistantPicture, thumbnail_of
from aratlive.server.engine.channel import Channel
from aratlive.server.engine.shared_device import KeptPicture, Link, Look, StreamPart

log = logging.getLogger(__name__)

_DETECTORS = {detector.name: detector for detector in DETECTORS}


@dataclass
class _Borrower:
    """One server process, and the pictures and streams that it has claims on."""

    batches: Channel
    kept: dict[int, Any] = field(default_factory=dict)

    def read(self, channel: Channel) -> Any:
        released, message = channel.receive()
        for number in released:
            self.kept.pop(number, None)
        return message


class DeviceOwner:
    def __init__(self, detectors: Detectors) -> None:
        self._detectors, self._numbers = detectors, itertools.count()
        self._selector = selectors.EpollSelector()  # which may be added to while another thread waits on it
        threading.Thread(target=self._serve_batches, name="device", daemon=True).start()

    @contextmanager
    def new_link(self) -> Iterator[Link]:
        """To be handed to a process as it starts. What is kept for that process goes when it ends."""
        (batches, their_batches), (windows, their_windows) = Channel.pair(), Channel.pair()
        borrower = _Borrower(batches)
        self._selector.register(batches, selectors.EVENT_READ, borrower)
        threading.Thread(target=_serve_windows, args=(borrower, windows), name="windows", daemon=True).start()
        try:
            yield Link(self._detectors.facts, their_batches, their_windows)
        finally:
            their_batches.close()
            their_windows.close()

    def _serve_batches(self) -> None:
        while True:
            self._answer([key.data for key, _ in self._selector.select()])

    def _answer(self, borrowers: list[_Borrower]) -> None:
        asked = []
        for borrower in borrowers:
            try:
                asked.append((borrower, [_job(borrower, sent) for sent in borrower.read(borrower.batches)]))
            except OSError:
                self._selector.unregister(borrower.batches)
                borrower.batches.close()
        results = iter(self._detectors.start([job for _, jobs in asked for job in jobs])())
        for borrower, jobs in asked:
            with suppress(OSError):  # it has gone, as the next read will show
                borrower.batches.send([self._sendable(borrower, next(results)) for _ in jobs])

    def _sendable(self, borrower: _Borrower, result: Any) -> Any:
        if isinstance(result, DistantPicture | np.ndarray):
            borrower.kept[number := next(self._numbers)] = result
            return KeptPicture(number, result.shape, thumbnail_of(result))
        return _sendable_error(result) if isinstance(result, Exception) else result


def _job(borrower: _Borrower, sent: Any) -> Job:
    if isinstance(sent, Look):
        picture, unit_to_image = borrower.kept[sent.picture], np.array(sent.unit_to_image)
        return Request(_DETECTORS[sent.detector], picture, unit_to_image, sent.may_be_rough)
    if isinstance(sent, StreamPart):
        return sent.frame._replace(stream=borrower.kept.setdefault(sent.stream, sent.frame.stream))
    job: Job = sent
    return job


def _serve_windows(borrower: _Borrower, channel: Channel) -> None:
    with suppress(OSError):
        while True:
            wanted = borrower.read(channel)
            try:
                answer = wanted and np.ascontiguousarray(borrower.kept[wanted[0]][wanted[1]])
            except Exception as error:  # drivers fail in many ways
                answer = _sendable_error(error)
            channel.send(answer)
    channel.close()


def _sendable_error(error: Exception) -> AratliveError:
    """A library's own error may not survive pickling."""
    if isinstance(error, AratliveError):
        return error
    log.error(
        "The back end failed with %s:\n%s",
        type(error).__name__,
        "".join(traceback.format_tb(error.__traceback__)),
    )
    return SetupError("The back end failed; the server's log has the place.")
