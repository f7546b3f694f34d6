"""Captures the room's attempts. They go on whatever the page or the server does."""

import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from aratlive.edge_client.client import Client, ServerError, start_message
from aratlive.edge_client.console.cameras import Cameras
from aratlive.edge_client.console.capture import Capture
from aratlive.edge_client.console.outbox import Outbox
from aratlive.edge_client.delivery import deliver, spool
from aratlive.edge_client.sources.source import SideName, Source
from aratlive.edge_client.spool import SpooledTrial
from aratlive.edge_client.visit import actions
from aratlive.edge_client.visit.journal import Journal
from aratlive.edge_client.visit.state import Attempt, VisitState
from aratlive.models.errors import InputError
from aratlive.models.protocol.vocabulary import Side
from aratlive.v1 import assessment_pb2 as pb

Tracker = Callable[[Source, str, SideName], Source]
_RETRY_S = 0.25
_LATE_S = 3.0  # after which the therapist is told to go on
_ONLY_IN_MEMORY = "The disk cannot be written, so it is only in memory. Keep the console open."


class Station:
    def __init__(
        self,
        client: Client,
        cameras: Cameras,
        journal: Journal,
        outbox: Outbox,
        folder: Path,
        tracker: Tracker,
        time_rule: pb.TimeRule.ValueType,
    ) -> None:
        self._client, self._cameras, self._journal, self._outbox = client, cameras, journal, outbox
        self._folder, self._tracker, self._time_rule = folder, tracker, time_rule
        self._starting = threading.Lock()
        self.captures: dict[str, Capture] = {}  # by trial, until it is scored or left to the outbox

    def is_scoring(self, trial_id: str) -> bool:
        capture = self.captures.get(trial_id)
        return capture is not None and time.monotonic() - (capture.ended_s or time.monotonic()) < _LATE_S

    def start(self, visit_id: str, seen_version: int) -> None:
        with self._starting:
            for other in self._journal.states():
                actions.refuse_while_recording(other)
            state = self._journal.current(visit_id)
            state.refuse_if_stale(seen_version)
            place = actions.current_place(state)
            side: SideName = "left" if place.side is Side.LEFT else "right"
            take, trial_id = self._cameras.take(place.item, side), str(uuid.uuid4())
            capture = self.captures[trial_id] = Capture(take, lambda: self._captured(visit_id, trial_id))
            try:
                source = self._tracker(capture, place.item, side)
                with self._journal.editing(visit_id) as state:
                    state.refuse_if_stale(seen_version)  # the cameras may have taken a while to open
                    state.is_worked_on = True
                    actions.begin_attempt(state, trial_id)
            except Exception:
                self.captures.pop(trial_id).stop(interrupted=True)
                raise
            self._outbox.courier.in_hand.add(trial_id)
        start = start_message(
            source,
            place.item,
            side,
            visit_id=visit_id,
            trial_id=trial_id,
            time_rule=self._time_rule,
            landmarks=True,
        )
        trial = spool(self._folder, start, source)
        threading.Thread(target=self._follow, args=(visit_id, capture, trial), daemon=True).start()

    def end(self, state: VisitState) -> None:
        if (attempt := state.recording) and (capture := self.captures.get(attempt.trial_id)):
            capture.stop()

    def stop_cancelled(self, state: VisitState) -> None:
        for attempt in state.attempts:
            if attempt.is_cancelled and (capture := self.captures.get(attempt.trial_id)):
                capture.stop(interrupted=True)

    def close(self) -> None:
        """Before the cameras go, or an attempt that was cut off could seem to be over, and be scored."""
        for capture in list(self.captures.values()):
            capture.stop(interrupted=True)

    @contextmanager
    def _editing(self, visit_id: str, trial_id: str) -> Iterator[tuple[VisitState, Attempt]]:
        with self._journal.editing(visit_id) as state:
            if (attempt := state.attempt(trial_id)) is None:
                raise InputError("The attempt's visit has been erased.")
            yield state, attempt

    def _captured(self, visit_id: str, trial_id: str) -> None:
        with suppress(InputError), self._editing(visit_id, trial_id) as (_, attempt):
            if attempt.status == "capturing":
                attempt.status = "waiting"

    def _follow(self, visit_id: str, capture: Capture, trial: SpooledTrial) -> None:
        trial_id, problem = trial.path.stem, ""
        try:
            self._stream(visit_id, capture, trial)
        except Exception as error:
            problem = error.details if isinstance(error, ServerError) else str(error)
        trial.wait_until_recorded()  # the patient's attempt is not lost for the server's refusal
        capture.stop(interrupted=True)
        capture.end()
        with suppress(InputError), self._editing(visit_id, trial_id) as (_, attempt):
            if attempt.status != "scored":
                is_lost = trial.is_deleted or trial.error is not None or not trial.on_disk
                attempt.status, attempt.problem = "failed" if is_lost else "waiting", problem
        trial.close()
        self._outbox.courier.in_hand.discard(trial_id)
        del self.captures[trial_id]
        self._outbox.wake()

    def _stream(self, visit_id: str, capture: Capture, trial: SpooledTrial) -> None:
        """Tries for as long as the capture lasts. What is on the disk is then left to the outbox, which sends
        one trial at a time."""
        trial_id = trial.path.stem
        while state := self._journal.get(visit_id):
            was_recorded = trial.is_recorded
            try:
                if state.stored:  # or the server would not know its visit
                    for event in deliver(self._client, trial, 0, capture.task_completed):
                        if self._journal.get(visit_id) is None:
                            break
                        capture.run_experts(event)
                        if event.HasField("assessment"):
                            with self._editing(visit_id, trial_id) as (state, attempt):
                                state.take_result(trial_id, attempt.place, event.assessment)
                            return
            except ServerError as error:
                if trial.is_deleted or (trial.on_disk and not error.retryable):
                    raise
            if was_recorded and trial.on_disk:
                return
            if not trial.on_disk:
                with self._editing(visit_id, trial_id) as (_, attempt):
                    attempt.problem = _ONLY_IN_MEMORY
            time.sleep(_RETRY_S)
        trial.delete()  # its patient was erased
