"""Keeps each trial on disk, readable by its owner alone, until a server has stored its result."""

import hashlib
import logging
import mmap
import os
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from io import FileIO
from pathlib import Path

from filelock import FileLock, Timeout
from google.protobuf.message import DecodeError

from aratlive.edge_client.client import as_request
from aratlive.edge_client.sources.source import Step
from aratlive.edge_client.spool_file import HEADER, MAGIC, Record, framed, read_contents
from aratlive.models.errors import AratliveError, InputError
from aratlive.models.folders import data_dir, sync_folder, sync_to_disk
from aratlive.models.protocol.items import TRIAL_LIMIT_S
from aratlive.v1 import assessment_pb2 as pb

log = logging.getLogger(__name__)

_SYNC_PERIOD_S = 1.0
_INTERRUPTED = as_request(pb.End(reason=pb.END_REASON_INTERRUPTED)).SerializeToString()


class UnreadableTrial(AratliveError):
    """A spooled file that cannot be sent. It is left as it is."""


def spool_folder(address: str | None) -> Path:
    """One for each server, so that a trial never goes to another. None is this machine's own."""
    return data_dir() / "spool" / (hashlib.sha256(address.encode()).hexdigest()[:12] if address else "local")


def waiting_paths(folder: Path) -> list[Path]:
    """The oldest first."""
    written_s = {}
    for path in folder.glob("*.trial"):
        with suppress(FileNotFoundError):  # another process has just delivered it
            written_s[path] = path.stat().st_mtime
    return sorted(written_s, key=written_s.__getitem__)


def refusal_file(path: Path) -> Path:
    """Holds why a server first refused the trial at `path`, and by its date, when."""
    return path.with_suffix(".refused")


class SpooledTrial:
    """One thread records, while any number of tries read from the start."""

    def __init__(self, path: Path) -> None:
        self.path, self._lock = path, FileLock(path.with_suffix(".lock"), thread_local=False, blocking=False)
        self._file: FileIO | None = None
        self._records: list[Record] = []
        self._changed = threading.Condition()
        self._ended = False
        self.on_disk = True  # false once a part of it is only in memory
        self.is_deleted = False
        self.mended_bits = self.lost_bytes = 0
        self.error: Exception | None = None  # of the source

    @staticmethod
    def begin(folder: Path, start: pb.Start) -> "SpooledTrial":
        trial = SpooledTrial(folder / f"{start.trial_id}.trial")
        try:
            folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            trial._lock.acquire()
            trial._file = FileIO(trial.path, "x+", opener=lambda name, flags: os.open(name, flags, 0o600))
            trial._file.write(MAGIC)
        except (Timeout, FileExistsError):
            trial.close()
            raise InputError(
                f"Trial {start.trial_id} is already in the spool. `aratlive resend` sends it."
            ) from None
        except OSError as error:
            trial._disk_failed(error)
        trial._append(pb.AssessRequest(start=start))
        return trial

    @staticmethod
    def claim(path: Path) -> "SpooledTrial | None":
        """Takes a waiting trial without reading it. None if it has gone, or another process is sending it."""
        trial = SpooledTrial(path)
        try:
            trial._lock.acquire()
            trial._file = FileIO(path, "r")
        except Timeout:
            return None
        except FileNotFoundError:
            trial.delete()
            return None
        return trial

    @staticmethod
    def open(path: Path) -> "SpooledTrial | None":
        """As `claim`, and ready to be sent. One that was cut off, or has lost a part, ends as interrupted."""
        if (trial := SpooledTrial.claim(path)) is None:
            return None
        try:
            has_start = trial._read_back()
        except (UnreadableTrial, OSError):
            trial.close()
            raise
        if not has_start:
            trial.delete()
            return None
        return trial

    @staticmethod
    def waiting(folder: Path) -> Iterator["SpooledTrial"]:
        """Those that can be opened, the oldest first."""
        for path in waiting_paths(folder):
            try:
                trial = SpooledTrial.open(path)
            except UnreadableTrial:
                continue
            if trial:
                yield trial

    def _read_back(self) -> bool:
        """False if it was cut off before its first message, so that nothing was captured."""
        assert self._file is not None
        if not MAGIC.startswith(self._file.read(len(MAGIC))):
            raise UnreadableTrial("Its first line is damaged, or a later release wrote it.")
        if (size_bytes := self.path.stat().st_size) <= len(MAGIC):
            return False
        with mmap.mmap(self._file.fileno(), 0, access=mmap.ACCESS_READ) as file:
            contents = read_contents(file)
        self._records, self._ended = contents.records, True
        self.mended_bits, self.lost_bytes = contents.mended_bits, contents.lost_bytes
        if not self._records and size_bytes < 2**12:
            return False
        try:
            first, last = self._request(0), self._request(max(len(self._records) - 1, 0))
        except DecodeError:
            first = last = None
        if not (first and last and first.HasField("start")):
            raise UnreadableTrial("Its start is damaged, so its item, arm and cameras are unknown.")
        # No score may rest on what is missing, so damage defers the trial as a cut does.
        if last.HasField("end") and self.lost_bytes:
            self._records[-1] = _INTERRUPTED
        elif not last.HasField("end"):
            self._records.append(_INTERRUPTED)
        return True

    def record(self, steps: Iterable[Step]) -> None:
        """Runs until the source ends, whether or not a server is there."""
        with suppress(OSError):
            sync_folder(self.path.parent)
        synced_s, first_s = time.monotonic(), None
        try:
            for step in steps:
                self._append(as_request(step))
                if not isinstance(step, pb.End):
                    first_s = step.time_s if first_s is None else first_s
                    if step.time_s - first_s > TRIAL_LIMIT_S + 1:  # no more is scored
                        self._append(as_request(pb.End(reason=pb.END_REASON_ATTEMPT_OVER)))
                if self._ended or time.monotonic() - synced_s > _SYNC_PERIOD_S:
                    synced_s = self._sync()
                if self._ended:
                    break
        except Exception as error:
            self.error = error
        with self._changed:
            self._ended = True
            self._changed.notify_all()

    def _append(self, request: pb.AssessRequest) -> None:
        data = request.SerializeToString()
        with self._changed:
            if self._ended:
                return
            record: Record = data
            if self._file and self.on_disk:
                try:
                    place, whole = self._file.seek(0, os.SEEK_END), framed(data)
                    while whole:
                        whole = whole[self._file.write(whole) :]
                    record = place + HEADER.size, len(data)
                except OSError as error:
                    self._disk_failed(error)
            self._records.append(record)
            self._ended = request.HasField("end")
            self._changed.notify_all()

    def _sync(self) -> float:
        with suppress(OSError, ValueError):  # or it has been delivered and closed meanwhile
            if self._file:
                sync_to_disk(self._file.fileno())
        return time.monotonic()

    def _disk_failed(self, error: OSError) -> None:
        self.on_disk = False
        log.warning(
            "Cannot write the spool (%s). This trial is only in memory: do not quit until it is scored.",
            error.strerror,
        )

    @property
    def is_recorded(self) -> bool:
        return self._ended

    def wait_until_recorded(self) -> None:
        with self._changed:
            self._changed.wait_for(lambda: self._ended)

    def _request(self, index: int) -> pb.AssessRequest | None:
        with self._changed:
            self._changed.wait_for(lambda: index < len(self._records) or self._ended)
            if index >= len(self._records):
                return None
            if not isinstance(record := self._records[index], bytes):
                assert self._file is not None
                self._file.seek(record[0])
                record = self._file.read(record[1])
        return pb.AssessRequest.FromString(record)

    @property
    def start(self) -> pb.Start:
        return (self._request(0) or pb.AssessRequest()).start

    def steps(self) -> Iterator[Step]:
        index = 1
        while (request := self._request(index)) is not None:
            yield getattr(request, request.WhichOneof("step") or "end")
            index += 1
        if self.error:
            raise self.error

    def close(self) -> None:
        """Leaves it waiting."""
        with self._changed:
            self._ended, self._records = True, []
            self._changed.notify_all()
            if self._file:
                self._file.close()
        self._lock.release()

    def delete(self) -> None:
        with self._changed:
            if self._file:
                self._file.close()
                self.path.unlink(missing_ok=True)
            self.is_deleted = True
            self.close()
        for beside in (self.path.with_suffix(".lock"), refusal_file(self.path)):
            with suppress(OSError):
                beside.unlink()
