"""Keeps each open visit in a file of its own, readable by its owner alone. A change is on the disk before
any page shows it."""

import copy
import itertools
import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout
from pydantic import TypeAdapter, ValidationError

from aratlive.edge_client.visit.state import VisitState
from aratlive.models.errors import InputError
from aratlive.models.folders import private_draft

log = logging.getLogger(__name__)

_FORMAT = TypeAdapter(VisitState)


def journal_files(spool: Path) -> list[Path]:
    return sorted(spool.glob("visits-*/*.json"))


def read_state(path: Path) -> VisitState | None:
    try:
        return _FORMAT.validate_json(path.read_bytes())
    except FileNotFoundError:
        return None
    except (OSError, ValidationError):
        log.warning("%s is damaged, or a later release wrote it. It is left as it is.", path)
        return None


class Journal:
    """One process has a folder at a time. A state that has been handed out is never changed."""

    def __init__(self, folder: Path) -> None:
        folder.parent.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._folder, self._lock = folder, threading.RLock()
        self._owner = FileLock(folder / "owner.lock", thread_local=False, blocking=False)
        self._owner.acquire()
        self._states = {state.id: state for state in map(read_state, folder.glob("*.json")) if state}
        self.unwritten: set[str] = set()  # visits whose latest state is only in memory
        for draft in folder.glob("*.partial"):
            draft.unlink()
        for attempt in (attempt for state in self._states.values() for attempt in state.attempts):
            if attempt.status == "capturing":  # the spool has what there is of it
                attempt.status = "waiting"

    @staticmethod
    def first_free(spool: Path) -> "Journal":
        """A second console on one machine has its own, and meets the first only through the server. What a
        closed one has left is taken over, so that its visits can be resumed."""
        for number in itertools.count(1):
            with suppress(Timeout):
                journal = Journal(spool / f"visits-{number}")
                break
        for closed in Journal.left_behind(spool):
            for state in closed.states():
                if journal.get(state.id) is None:
                    journal.add(state)
                    if state.id not in journal.unwritten:
                        closed.forget(state.id)
        return journal

    @staticmethod
    def left_behind(spool: Path) -> Iterator["Journal"]:
        """Those that no console has open."""
        for folder in sorted({path.parent for path in journal_files(spool)}):
            try:
                journal = Journal(folder)
            except Timeout:
                continue
            try:
                yield journal
            finally:
                journal.close()

    def close(self) -> None:
        self._owner.release()

    def get(self, visit_id: str) -> VisitState | None:
        return self._states.get(visit_id)

    def current(self, visit_id: str) -> VisitState:
        if (state := self.get(visit_id)) is None:
            raise InputError("This visit has been removed or erased.")
        return state

    def states(self) -> list[VisitState]:
        with self._lock:
            return sorted(self._states.values(), key=lambda state: state.created_us)

    def add(self, state: VisitState) -> None:
        """Does nothing if the visit is here already."""
        with self._lock:
            if state.id not in self._states:
                self._keep(state)

    @contextmanager
    def editing(self, visit_id: str) -> Iterator[VisitState]:
        """All of the edit is kept, or if it raises, none."""
        with self._lock:
            before = self.current(visit_id)
            state = copy.deepcopy(before)
            yield state
            if state != before or visit_id in self.unwritten:
                self._keep(state)

    def forget(self, visit_id: str) -> None:
        with self._lock:
            self._path(visit_id).unlink(missing_ok=True)
            self._states.pop(visit_id, None)
            self.unwritten.discard(visit_id)

    def drop_if_settled(self, visit_id: str) -> None:
        """Frees a visit that was only being looked at."""
        with self._lock:
            if (state := self.get(visit_id)) and not state.is_kept:
                self.forget(visit_id)

    def _path(self, visit_id: str) -> Path:
        return self._folder / f"{visit_id}.json"

    def _keep(self, state: VisitState) -> None:
        try:
            if state.is_kept:
                with private_draft(self._path(state.id)) as draft:
                    draft.write_bytes(_FORMAT.dump_json(state))
            else:
                self._path(state.id).unlink(missing_ok=True)
            self.unwritten.discard(state.id)
        except OSError:  # the visit goes on, and the page says that it depends on the server
            self.unwritten.add(state.id)
        self._states[state.id] = state
