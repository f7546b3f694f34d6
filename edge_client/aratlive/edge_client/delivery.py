"""Gets a spooled trial scored. After any failure that may pass, it is sent again from its start."""

import logging
import threading
import time
from collections.abc import Callable, Hashable, Iterator
from pathlib import Path

from aratlive.edge_client.client import Client, ServerError
from aratlive.edge_client.sources.source import Source
from aratlive.edge_client.spool import SpooledTrial
from aratlive.v1 import assessment_pb2 as pb

log = logging.getLogger(__name__)

_FIRST_WAIT_S, _LONGEST_WAIT_S = 0.05, 1.0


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


def deliver(
    client: Client, trial: SpooledTrial, patience_s: float, on_completed: Callable[[], None] = lambda: None
) -> Iterator[pb.AssessResponse]:
    """Each event once. The trial leaves the spool only when its result is stored, or its patient was erased.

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
            if error.erased:
                trial.delete()
            if failing_since_s is None and error.retryable and patience_s:
                log.warning("%s\nThe trial is kept, and will be sent again.", error)
            failing_since_s = failing_since_s or time.monotonic()
            if not error.retryable or time.monotonic() - failing_since_s >= patience_s:
                raise
            time.sleep(max(wait_s, error.retry_after_s))
            wait_s = min(2 * wait_s, _LONGEST_WAIT_S)


def resend_waiting(
    client: Client, folder: Path, patience_s: float
) -> Iterator[tuple[Path, pb.Assessment | ServerError]]:
    for trial in SpooledTrial.waiting(folder):
        try:
            *_, last = deliver(client, trial, patience_s)
            yield trial.path, last.assessment
        except ServerError as error:
            yield trial.path, error
            patience_s *= not error.retryable
        finally:
            trial.close()
