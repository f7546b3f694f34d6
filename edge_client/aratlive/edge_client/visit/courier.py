"""Delivers a journal's visits to the server, and brings back what others have done to them."""

import hashlib
import threading
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

from grpc import StatusCode

from aratlive.edge_client.access import Access
from aratlive.edge_client.client import Client, ServerError
from aratlive.edge_client.spool import SpooledTrial
from aratlive.edge_client.visit.changes import Change, SetEntry, request_for
from aratlive.edge_client.visit.journal import Journal
from aratlive.edge_client.visit.state import VisitState
from aratlive.edge_client.visit.wire import place_of
from aratlive.models.protocol.visit import open_places
from aratlive.models.protocol.vocabulary import Side
from aratlive.v1 import records_pb2 as rpb

_TIMEOUT_S = 10.0
_BELIEVABLE_AGE_S = 5 * 365 * 24 * 3600
_OF_THE_CHANGE = (StatusCode.INVALID_ARGUMENT, StatusCode.FAILED_PRECONDITION, StatusCode.NOT_FOUND)


def token_sha256(access: Access) -> str:
    """Empty unless the token names its holder, as those of a server with TLS do."""
    return hashlib.sha256(access.token.encode()).hexdigest() if access.ca_pem else ""


class Courier:
    """It talks to the server outside the journal's lock, so a slow server never holds up a key."""

    def __init__(self, client: Client, journal: Journal, spool: Path) -> None:
        self._client, self._journal, self._spool = client, journal, spool
        self._in_turn = threading.RLock()
        self.in_hand: set[str] = set()  # trials that are being captured or sent, which may be only in memory

    def _call(self, method: str, request: Any, rater: str = "") -> Any:
        return self._client.as_rater(rater).call(getattr(self._client.records, method), request, _TIMEOUT_S)

    def _get(self, visit_id: str) -> rpb.Visit:
        visit: rpb.Visit = self._call("GetVisit", rpb.GetVisitRequest(visit_id=visit_id)).visit
        return visit

    def fetch(self, visit_id: str) -> None:
        """Opens a visit that the journal does not have, at the arm that was being tested."""
        with self._in_turn:
            state = VisitState.of(self._get(visit_id))
            for trial in self._new_trials(state):
                state.take_result(trial.id, place_of(trial), trial.assessment)
            unfinished = {place.side for place in open_places(state.sheet)}
            recorded = [attempt.place.side for attempt in reversed(state.attempts)]
            candidates = [*recorded, *(place.side for place in state.sheet), Side.RIGHT]
            state.side = max(candidates, key=lambda side: side in unfinished)
            state.item = state.next_item()
            self._journal.add(state)

    def sync(self, visit_id: str) -> None:
        """Raises ServerError if something has to go on waiting."""
        with self._in_turn:
            try:
                self._exchange(visit_id)
            except ServerError as error:
                if (state := self._journal.get(visit_id)) and error.erased:
                    self._destroy(state)
                elif state and error.code is StatusCode.NOT_FOUND and not state.visit.entries:
                    self._after_removal(state)
                else:
                    raise

    def ask(self, method: str, request: Any, rater: str) -> None:
        """For a signature or an amendment, which count only once the server has them."""
        with self._in_turn:
            try:
                visit = self._call(method, request, rater).visit
            except ServerError as error:
                if error.stale:
                    self.sync(request.visit_id)
                raise
            with self._journal.editing(visit.id) as state:
                state.adopt(visit)

    def _exchange(self, visit_id: str) -> None:
        if (state := self._journal.get(visit_id)) is None:
            return
        if state.is_removed and self._remove(state):
            return
        if not state.stored:
            self._create(state)
        has_news = self._send_changes(visit_id)
        if not has_news:
            visit = self._get(visit_id)
            with self._journal.editing(visit_id) as state:
                state.adopt(visit)
        self._take_results(visit_id)
        self._send_changes(visit_id)  # a result may have been linked to a score

    def _create(self, state: VisitState) -> None:
        pinned = state.pinned_bundle
        served = self._client.describe(_TIMEOUT_S).provenance.bundle_sha256 if pinned else ""
        if served.startswith(pinned):
            pinned = served  # the console may have been given only the checksum's start
        age_s = time.time() - state.created_us / 1e6
        request = rpb.CreateVisitRequest(
            visit_id=state.id,
            patient_id=state.visit.patient.id,
            patient_code=state.patient_code,
            video_consent=state.video_consent,
            pinned_bundle=pinned,
            age_s=age_s if 0 <= age_s <= _BELIEVABLE_AGE_S else 0,  # or the room's clock has been set since
        )
        visit = self._call("CreateVisit", request).visit
        with self._journal.editing(state.id) as state:
            state.adopt(visit)

    def _send_changes(self, visit_id: str) -> bool:
        """In order, each against the revision before it. Gives whether there was any."""
        count = 0
        while (state := self._journal.get(visit_id)) and state.changes:
            count += 1
            change, refusal = state.changes[0], ""
            sent: Change | None = change
            try:
                visit = self._call("UpdateVisit", self._request(state, change), change.author.name).visit
            except ServerError as error:
                if error.erased or error.code not in _OF_THE_CHANGE:
                    raise
                visit = self._get(visit_id)
                if error.stale:
                    sent = None
                else:
                    refusal = error.details
            with self._journal.editing(visit_id) as state:
                state.adopt(visit, sent, refusal)
        return count > 0

    def _request(self, state: VisitState, change: Change) -> rpb.UpdateVisitRequest:
        edit = change.edit
        is_anothers = change.author.token_sha256 != token_sha256(self._client.access)
        if is_anothers and isinstance(edit, SetEntry) and edit.entry:
            # With its trial, the score would also be stored as the rating of this token's holder.
            edit = replace(edit, entry=replace(edit.entry, trial_id=""))
        request = request_for(edit)
        request.visit_id, request.revision, request.change_id = state.id, state.visit.revision, change.id
        return request

    def _new_trials(self, state: VisitState) -> list[rpb.Trial]:
        """The oldest first."""
        known = {attempt.trial_id for attempt in state.attempts if attempt.status == "scored"}
        request = rpb.ListTrialsRequest(visit_id=state.id, page=rpb.Page(size=500))
        ids = [
            t.id for page in self._client.pages(self._client.records.ListTrials, request) for t in page.trials
        ]
        return [
            self._call("GetTrial", rpb.GetTrialRequest(trial_id=trial_id)).trial
            for trial_id in reversed(ids)
            if trial_id not in known
        ]

    def _take_results(self, visit_id: str) -> None:
        if (state := self._journal.get(visit_id)) is None:
            return
        # A trial leaves the spool only after it is stored, so the spool is looked at first.
        gone = [
            attempt.trial_id
            for attempt in state.attempts
            if attempt.status == "waiting"
            and attempt.trial_id not in self.in_hand
            and not (self._spool / f"{attempt.trial_id}.trial").exists()
        ]
        trials = self._new_trials(state)
        with self._journal.editing(visit_id) as state:
            for trial in trials:
                state.take_result(trial.id, place_of(trial), trial.assessment)
            for attempt in state.attempts:
                if attempt.trial_id in gone and attempt.status == "waiting":
                    attempt.status = "failed"
                    attempt.problem = attempt.problem or "It is neither in the spool nor on the server."

    def _remove(self, state: VisitState) -> bool:
        """False if somebody has put something in it meanwhile."""
        try:
            self._call("RemoveVisit", rpb.RemoveVisitRequest(visit_id=state.id))
        except ServerError as error:
            if error.code is StatusCode.FAILED_PRECONDITION:
                with self._journal.editing(state.id) as state:
                    state.is_removed = False
                return False
            if error.code is not StatusCode.NOT_FOUND:
                raise
        self._journal.forget(state.id)
        return True

    def _after_removal(self, state: VisitState) -> None:
        """Somebody removed it as empty. If it is not empty here, it is begun again."""
        if state.is_empty:
            self._journal.forget(state.id)
        else:
            self._create(state)
            self._exchange(state.id)

    def _destroy(self, state: VisitState) -> None:
        for attempt in state.attempts:
            if trial := SpooledTrial.claim(self._spool / f"{attempt.trial_id}.trial"):
                trial.delete()
        self._journal.forget(state.id)


def deliver_left_behind(client: Client, spool: Path) -> list[str]:
    """Delivers the visits of the consoles that are closed. Gives what went wrong."""
    problems = []
    for journal in Journal.left_behind(spool):
        courier = Courier(client, journal, spool)
        for state in journal.states():
            try:
                courier.sync(state.id)
            except ServerError as error:
                problems.append(f"Visit {state.id} is kept: {error}")
    return problems
