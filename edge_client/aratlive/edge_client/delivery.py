"""Gets a spooled trial scored. After any failure that may pass, it is sent again from its start."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Hashable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from grpc import StatusCode

from aratlive.edge_client.client import Client, ServerError
from aratlive.edge_client.sources.source import Source
from aratlive.edge_client.spool import SpooledTrial, UnreadableTrial, refusal_file, waiting_paths
from aratlive.models.folders import write_private
from aratlive.v1 import assessment_pb2 as pb

log = logging.getLogger(__name__)

REFUSED_KEPT_DAYS = 30
_FIRST_WAIT_S, _LONGEST_WAIT_S = 0.05, 1.0
_FOR_GOOD = (StatusCode.INVALID_ARGUMENT, StatusCode.ALREADY_EXISTS)
_OF_THE_CALLER = (StatusCode.UNAUTHENTICATED, StatusCode.PERMISSION_DENIED)


def spool(folder: Path, start: pb.Start, source: Source) -> SpooledTrial:
    trial = SpooledTrial.begin(folder, start)
    threading.Thread(target=trial.record, args=(source.steps(),), name="spool", daemon=True).start()
    return trial


def _identity(event: pb.AssessResponse) -> Hashable:
    phase = event.phase_scored if event.HasField("phase_scored") else event.phase_started
    return (
        event.WhichOneof("event"),
        event.ack.frame_sets,
        phase.phase,
        phase.occurrence,
        event.phase_scored.revision,
    )


def _note_refusal(trial: SpooledTrial, error: ServerError) -> None:
    """Frames are kept only while they may yet be scored. An unknown visit or another bundle can be mended at
    the server, so such a trial is given some days."""
    if error.erased or error.code in _FOR_GOOD:
        trial.delete()
    elif not (error.retryable or error.code in _OF_THE_CALLER):
        note = refusal_file(trial.path)
        with suppress(OSError):  # the first refusal stands
            write_private(note, error.details.encode())
        if note.exists() and time.time() - note.stat().st_mtime > REFUSED_KEPT_DAYS * 24 * 3600:
            trial.delete()


def deliver(
    client: Client, trial: SpooledTrial, patience_s: float, on_completed: Callable[[], None] = lambda: None
) -> Iterator[pb.AssessResponse]:
    """Each event once. The trial leaves the spool when its result is stored, or it is refused for good.

    It gives up after `patience_s` without progress.
    """
    given: set[Hashable] = set()
    failing_since_s, wait_s = None, _FIRST_WAIT_S
    while True:
        try:
            for event in client.stream(trial.start, trial.steps(), on_completed):
                if event.HasField("assessment"):
                    trial.delete()
                    yield event
                    return
                if _identity(event) not in given:
                    given.add(_identity(event))
                    failing_since_s, wait_s = None, _FIRST_WAIT_S
                    yield event
        except ServerError as error:
            _note_refusal(trial, error)
            if failing_since_s is None and error.retryable and patience_s:
                log.warning("%s\nThe trial will be sent again.", error)
            failing_since_s = failing_since_s or time.monotonic()
            if not error.retryable or time.monotonic() - failing_since_s >= patience_s:
                raise
            time.sleep(max(wait_s, error.retry_after_s))
            wait_s = min(2 * wait_s, _LONGEST_WAIT_S)


@dataclass(frozen=True)
class Resent:
    """A waiting trial whose result is now stored."""

    assessment: pb.Assessment
    mended_bits: int
    lost_bytes: int


Outcome = Resent | ServerError | UnreadableTrial


def resend_once(client: Client, path: Path) -> Outcome | None:
    """None if it has gone, or another process is sending it."""
    try:
        trial = SpooledTrial.open(path)
    except UnreadableTrial as error:
        return error
    except OSError as error:
        return UnreadableTrial(f"It cannot be read ({error.strerror}).")
    if trial is None:
        return None
    try:
        *_, last = deliver(client, trial, 0)
        return Resent(last.assessment, trial.mended_bits, trial.lost_bytes)
    except ServerError as error:
        return error
    finally:
        trial.close()


def resend_waiting(client: Client, folder: Path, patience_s: float) -> Iterator[tuple[Path, Outcome]]:
    """A trial that fails goes to the back, so that it holds up no other. They are given up on when none has
    been stored for `patience_s`."""
    queue, deadline_s = deque(waiting_paths(folder)), time.monotonic() + patience_s
    while queue:
        outcome = resend_once(client, path := queue.popleft())
        if isinstance(outcome, ServerError) and outcome.retryable and time.monotonic() < deadline_s:
            queue.append(path)
            time.sleep(max(_LONGEST_WAIT_S / 4, outcome.retry_after_s))
        elif outcome is not None:
            if isinstance(outcome, Resent):
                deadline_s = time.monotonic() + patience_s
            yield path, outcome
