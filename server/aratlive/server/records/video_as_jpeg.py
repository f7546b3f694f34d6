"""Serves stored H.264 and HEVC to a caller that expects JPEG."""

import math
import threading
from collections.abc import Iterator

from sqlalchemy import select

from aratlive.models.runtime.decoding import JpegCopier
from aratlive.models.runtime.frames import VideoFrame, VideoStream, begins_a_stream, encoded_frame
from aratlive.server.records import video
from aratlive.server.records.database import Database
from aratlive.server.records.schema import frame_sets
from aratlive.server.records.session import Caller, Session, as_id
from aratlive.v1 import assessment_pb2 as pb
from aratlive.v1 import records_pb2 as rpb

_PAUSE_S, _MOST_PAUSED = 10.0, 8
# By trial and frame set: decoders that wait there, so that the next page need not go back to a key frame.
_paused: dict[tuple[str, int], JpegCopier] = {}


def get(database: Database, caller: Caller, request: rpb.GetVideoRequest) -> rpb.GetVideoResponse:
    with database.writing() as connection:  # it writes to the audit trail
        page = video.get(Session(connection, caller), request)
    wanted_s = _first_pictures_s(page)
    if request.as_sent or not wanted_s:
        return page
    trial_id, first = as_id(request.trial_id), int(request.page.token or -1) + 1
    copier = _paused.pop((trial_id, first), None) or _led_in(database, trial_id, first, wanted_s)
    copies, size_bytes = rpb.GetVideoResponse(next_token=page.next_token), 0
    for seq, frame_set in enumerate(page.frame_sets, first):
        # A set that has been decoded cannot be put back, so the next is taken to be as large as the last.
        if copies.frame_sets and size_bytes + copies.frame_sets[-1].ByteSize() > video.BATCH_BYTES:
            copies.next_token = str(seq - 1)
            break
        copies.frame_sets.append(copier.copy(frame_set))
        size_bytes += copies.frame_sets[-1].ByteSize()
    if copies.next_token:
        _pause((trial_id, first + len(copies.frame_sets)), copier)
    return copies


def _video_frames(frame_set: pb.FrameSet) -> dict[int, VideoFrame]:
    frames = {frame.camera: encoded_frame(frame, VideoStream(None)) for frame in frame_set.frames}
    return {camera: frame for camera, frame in frames.items() if isinstance(frame, VideoFrame)}


def _first_pictures_s(page: rpb.GetVideoResponse) -> dict[int, float]:
    """For each camera that has video on the page."""
    later_first = (_video_frames(frame_set) for frame_set in reversed(page.frame_sets))
    return {camera: frame.picture_time_s for frames in later_first for camera, frame in frames.items()}


def _stored(database: Database, trial_id: str, seqs: range) -> Iterator[tuple[int, pb.FrameSet]]:
    """One at a time, since a key frame may be far back. They stop if they have been erased meanwhile."""
    for seq in seqs:
        with database.reading() as connection:
            query = select(frame_sets.c.frames).filter_by(trial_id=trial_id, seq=seq)
            stored = connection.execute(query).scalar()
        if stored is None:
            return
        yield seq, pb.FrameSet.FromString(stored)


def _led_in(database: Database, trial_id: str, first: int, wanted_s: dict[int, float]) -> JpegCopier:
    """Each camera's decoder is brought from its last key frame up to the frame set `first`."""
    keys: dict[int, tuple[int, int]] = {}  # by camera: the frame set, and the packet within it
    for seq, frame_set in _stored(database, trial_id, range(first - 1, -1, -1)):
        for camera, frame in _video_frames(frame_set).items():
            for index, (data, time_s) in enumerate(frame.packets):
                # A key frame is sent ahead of the pictures that come just before it.
                if time_s <= wanted_s.get(camera, math.inf) and begins_a_stream(frame.codec, data):
                    keys.setdefault(camera, (seq, index))
        if keys.keys() >= wanted_s.keys() | _video_frames(frame_set).keys():
            break
    copier, earliest = JpegCopier(), min((seq for seq, _ in keys.values()), default=first)
    for seq, frame_set in _stored(database, trial_id, range(earliest, first)):
        for sent in frame_set.frames:
            key_seq, index = keys.get(sent.camera, (first, 0))
            if seq >= key_seq and (codec := sent.WhichOneof("video")):
                del getattr(sent, codec).packets[: index if seq == key_seq else 0]
                copier.pass_over(sent)
    return copier


def _pause(place: tuple[str, int], copier: JpegCopier) -> None:
    if len(_paused) < _MOST_PAUSED:
        _paused[place] = copier
        forgetting = threading.Timer(_PAUSE_S, _paused.pop, (place, None))
        forgetting.daemon = True
        forgetting.start()
