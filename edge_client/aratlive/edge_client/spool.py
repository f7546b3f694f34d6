"""Keeps each trial on disk, readable by its owner alone, until a server has stored its result.

A file is a line of magic, then the trial's requests, each after its length and CRC-32.
"""

import hashlib
import logging
import os
import struct
import threading
import time
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from io import FileIO
from pathlib import Path

from filelock import FileLock, Timeout

from aratlive.edge_client.client import as_request
from aratlive.edge_client.sources.source import Step
from aratlive.models.arat.rules import TRIAL_LIMIT_S
from aratlive.models.errors import InputError
from aratlive.models.folders import data_dir
from aratlive.v1 import assessment_pb2 as pb

log = logging.getLogger(__name__)

_MAGIC, _HEADER = b"aratlive spool 1\n", struct.Struct("<II")
_SYNC_PERIOD_S = 1.0


def spool_folder(address: str | None) -> Path:
    """One for each server, so that a trial never goes to another. None is this machine's own."""
    return data_dir() / "spool" / (hashlib.sha256(address.encode()).hexdigest()[:12] if address else "local")


class SpooledTrial:
    """One thread records, while any number of tries read from the start."""

    def __init__(self, path: Path) -> None:
        self.path, self._lock = path, FileLock(path.with_suffix(".lock"), thread_local=False, blocking=False)
        self._file: FileIO | None = None
        self._records: list[tuple[int, int] | bytes] = []  # its place on disk, or itself if the disk failed
        self._changed = threading.Condition()
        self._ended = False
        self.on_disk = True
        self.error: Exception | None = None  # of the source

    @staticmethod
    def begin(folder: Path, start: pb.Start) -> "SpooledTrial":
        trial = SpooledTrial(folder / f"{start.trial_id}.trial")
        try:
            folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            trial._lock.acquire()
            trial._file = FileIO(trial.path, "x+", opener=lambda name, flags: os.open(name, flags, 0o600))
            trial._file.write(_MAGIC)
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
    def waiting(folder: Path) -> Iterator["SpooledTrial"]:
        """The oldest first, leaving those that another process is sending. One that was cut off is
        interrupted."""
        for path in sorted(
            folder.glob("*.trial"), key=lambda path: path.stat().st_mtime if path.exists() else 0
        ):
            trial = SpooledTrial(path)
            try:
                trial._lock.acquire()
                trial._file = FileIO(path, "r+")
            except (Timeout, FileNotFoundError):
                trial.close()
                continue
            if trial._read_back(trial._file):
                yield trial
            else:
                trial.close()

    def _read_back(self, file: FileIO) -> bool:
        size, magic = self.path.stat().st_size, file.read(len(_MAGIC))
        if magic != _MAGIC[: len(magic)]:
            log.warning("%s is not a spooled trial of this release, and is left as it is.", self.path)
            return False
        end, last = file.tell(), pb.AssessRequest()
        while len(header := file.read(_HEADER.size)) == _HEADER.size:
            length, checksum = _HEADER.unpack(header)
            if not 0 < length <= size - file.tell() or zlib.crc32(data := file.read(length)) != checksum:
                break
            self._records.append((end + _HEADER.size, length))
            end, last = file.tell(), pb.AssessRequest.FromString(data)
        if not self._records:
            if size < 2**12:  # cut off before its first message, so nothing was captured
                self.delete()
            return False
        self._ended = last.HasField("end")
        if not self._ended:
            file.truncate(end)
            self._append(as_request(pb.End(reason=pb.END_REASON_INTERRUPTED)))
        return True

    def record(self, steps: Iterable[Step]) -> None:
        """Runs until the source ends, whether or not a server is there."""
        synced_s, first_s = time.monotonic(), None
        try:
            for step in steps:
                self._append(as_request(step))
                if isinstance(step, pb.End) or time.monotonic() - synced_s > _SYNC_PERIOD_S:
                    synced_s = self._sync()
                if not isinstance(step, pb.End):
                    first_s = step.time_s if first_s is None else first_s
                    if step.time_s - first_s > TRIAL_LIMIT_S + 1:  # no more is scored
                        self._append(as_request(pb.End(reason=pb.END_REASON_ATTEMPT_OVER)))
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
            record: tuple[int, int] | bytes = data
            if self._file and self.on_disk:
                try:
                    place, whole = (
                        self._file.seek(0, os.SEEK_END),
                        _HEADER.pack(len(data), zlib.crc32(data)) + data,
                    )
                    while whole:
                        whole = whole[self._file.write(whole) :]
                    record = place + _HEADER.size, len(data)
                except OSError as error:
                    self._disk_failed(error)
            self._records.append(record)
            self._ended = request.HasField("end")
            self._changed.notify_all()

    def _sync(self) -> float:
        with suppress(OSError, ValueError):  # or it has been delivered and closed meanwhile
            if self._file:
                os.fsync(self._file.fileno())
        return time.monotonic()

    def _disk_failed(self, error: OSError) -> None:
        self.on_disk = False
        log.warning(
            "Cannot write the spool (%s). This trial is only in memory: do not quit until it is scored.",
            error.strerror,
        )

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
        if self._file:
            self._file.close()
            self.path.unlink(missing_ok=True)
        self.close()
        with suppress(OSError):
            self.path.with_suffix(".lock").unlink()
