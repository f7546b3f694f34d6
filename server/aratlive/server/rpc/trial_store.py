"""Makes one stream's result durable, with its video if there is consent."""

import hashlib
import tempfile
from contextlib import suppress
from pathlib import Path

from aratlive.models.protocol.items import TRIAL_LIMIT_S
from aratlive.server import metrics
from aratlive.server.records import trials, video
from aratlive.server.records.database import Database
from aratlive.server.records.session import Caller, Session, as_id, new_id
from aratlive.v1 import assessment_pb2 as pb


class TrialStore:
    """The stream's checksum tells a trial that is sent again from another that reuses its id."""

    def __init__(
        self,
        database: Database,
        caller: Caller,
        start: pb.Start,
        bundle_sha256: str,
        folder: Path,
        most_bytes: int,
    ) -> None:
        self._database, self._caller, self._room_bytes = database, caller, most_bytes
        self._start = pb.Start(
            item=start.item,
            side=start.side,
            cameras=start.cameras,
            time_rule=start.time_rule,
            trial_id=as_id(start.trial_id) if start.trial_id else new_id(),
            visit_id=as_id(start.visit_id) if start.visit_id else "",
        )
        self._start.DiscardUnknownFields()
        self._checksum = hashlib.sha256(self._start.SerializeToString(deterministic=True))
        with database.engine.connect() as connection:
            consent = trials.admit(Session(connection, caller), self._start, bundle_sha256)
        # Nameless, so that it goes even if the server is killed.
        self._video = tempfile.TemporaryFile(dir=folder) if consent else None  # noqa: SIM115
        self._first_s: float | None = None
        self._offsets: list[int] = []
        self._sizes_bytes: list[int] = []

    def add_to_checksum(self, message: bytes) -> None:
        """Each message after the start, as it was sent."""
        self._checksum.update(message)

    @property
    def keeps_video(self) -> bool:
        return self._video is not None

    def keep_video(self, sent: pb.FrameSet, time_s: float) -> None:
        """`time_s` is the set's, from the trial's start."""
        if self._video is None or time_s > TRIAL_LIMIT_S:
            return
        frames = self._from_the_start(sent, time_s).SerializeToString()
        self._room_bytes -= len(frames)
        if self._room_bytes >= 0:
            self._offsets.append(self._video.tell())
            self._sizes_bytes.append(self._video.write(frames))

    def _from_the_start(self, sent: pb.FrameSet, time_s: float) -> pb.FrameSet:
        # One origin for the whole trial, because a picture names its packet by their times being equal.
        self._first_s = sent.time_s if self._first_s is None else self._first_s
        kept = pb.FrameSet(time_s=time_s, frames=sent.frames)
        for frame in kept.frames:
            if codec := frame.WhichOneof("video"):
                packets: pb.Video = getattr(frame, codec)
                for packet in packets.packets:
                    packet.time_s -= self._first_s
                if packets.HasField("picture_time_s"):
                    packets.picture_time_s -= self._first_s
        return kept

    def store(self, result: pb.Assessment, motion: pb.Assessment) -> pb.Assessment:
        result.trial_id = self._start.trial_id
        start = self._start
        with metrics.STORE_SECONDS.time():
            with self._database.writing() as connection:
                session = Session(connection, self._caller)
                stored = trials.store(session, start, self._checksum.hexdigest(), result, motion)
            if self._sizes_bytes:
                video.store(
                    self._database, start.visit_id, start.trial_id, self._sizes_bytes, self._frame_set
                )
        return stored

    def _frame_set(self, index: int) -> bytes:
        assert self._video is not None
        self._video.seek(self._offsets[index])
        return self._video.read(self._sizes_bytes[index])

    def close(self) -> None:
        if self._video:
            with suppress(OSError):  # a full disk, while flushing what is no longer wanted
                self._video.close()
