"""The console's two background jobs: visits go to the server, and so do the trials that wait in the spool."""

import logging
import threading
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

from aratlive.edge_client.client import Client, ServerError
from aratlive.edge_client.delivery import Resent, resend_once
from aratlive.edge_client.spool import waiting_paths
from aratlive.edge_client.visit.courier import Courier, deliver_left_behind
from aratlive.edge_client.visit.journal import Journal
from aratlive.edge_client.visit.state import VisitState
from aratlive.models.errors import AratliveError, InputError

log = logging.getLogger(__name__)

_PERIOD_S = 0.5
_WATCHED_FOR_S = 5.0  # after a page last asked for a visit
_UNWATCHED_PERIOD_S = 30.0  # often enough to learn of an erasure
_LONGEST_REST_S = 60.0  # of a trial that keeps failing
_AWAY = "The server is away."


class Outbox:
    def __init__(self, client: Client, journal: Journal, folder: Path) -> None:
        self._client, self._journal, self._folder = client, journal, folder
        self.courier = Courier(client, journal, folder)
        self.problems: dict[str, str] = {}  # by visit
        self._watched_s: dict[str, float] = {}
        self._synced_s: dict[str, float] = {}
        self._failures: Counter[Path] = Counter()
        self._due_s: dict[Path, float] = {}
        self._woken = threading.Event()

    def start(self) -> None:
        for job in (self._deliver_visits, self._deliver_trials):
            threading.Thread(target=job, name=job.__name__, daemon=True).start()

    def wake(self) -> None:
        self._woken.set()

    def watch(self, visit_id: str) -> None:
        self._watched_s[visit_id] = time.monotonic()

    def _deliver_visits(self) -> None:
        while True:
            self._woken.wait(_PERIOD_S)
            self._woken.clear()
            for state in reversed(self._journal.states()):
                self._attend_to(state)

    def _attend_to(self, state: VisitState) -> None:
        now_s = time.monotonic()
        is_watched = now_s - self._watched_s.get(state.id, -_WATCHED_FOR_S) < _WATCHED_FOR_S
        is_due = now_s - self._synced_s.get(state.id, -_UNWATCHED_PERIOD_S) >= _UNWATCHED_PERIOD_S
        if is_watched or state.has_mail or (is_due and state.is_kept):
            self.sync(state.id)
        elif is_due:
            self._journal.drop_if_settled(state.id)

    def sync(self, visit_id: str) -> None:
        self._synced_s[visit_id] = time.monotonic()
        try:
            self.courier.sync(visit_id)
        except ServerError as error:
            self.problems[visit_id] = _AWAY if error.retryable else error.details
        except Exception as error:  # or one visit's trouble would end the delivery of all
            self.problems[visit_id] = f"It could not be sent: {error}"
        else:
            self.problems.pop(visit_id, None)

    def _deliver_trials(self) -> None:
        has_looked_behind = False
        while True:
            with suppress(ServerError, OSError):
                if not has_looked_behind:  # a closed console's own copy of a visit that this one has too
                    has_looked_behind = not deliver_left_behind(self._client, self._folder)
                self.send_waiting_trials()
            time.sleep(_PERIOD_S)

    def send_waiting_trials(self) -> None:
        """One at a time, and none during a capture. One that fails rests, and holds up no other."""
        for path in waiting_paths(self._folder):
            states = self._journal.states()
            state = next((state for state in states if state.attempt(path.stem)), None)
            if any(other.recording for other in states):
                return
            if time.monotonic() < self._due_s.get(path, 0) or (state and not state.stored):
                continue
            self._client.describe(timeout_s=3)  # so that an absent server is not held against the trial
            outcome = resend_once(self._client, path)
            if outcome and not isinstance(outcome, Resent):
                log.warning("%s: %s", path.name, outcome)
                self._failures[path] += 1
                rest_s = min(_PERIOD_S * 2 ** min(self._failures[path], 10), _LONGEST_REST_S)
                self._due_s[path] = time.monotonic() + rest_s
            if outcome and state:
                self._note(state.id, path.stem, outcome)

    def _note(self, visit_id: str, trial_id: str, outcome: Resent | AratliveError) -> None:
        with suppress(InputError), self._journal.editing(visit_id) as state:
            if attempt := state.attempt(trial_id):
                if isinstance(outcome, Resent):
                    state.take_result(trial_id, attempt.place, outcome.assessment)
                elif not (isinstance(outcome, ServerError) and outcome.retryable):
                    attempt.problem = str(outcome)
