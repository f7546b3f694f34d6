"""Consented video. It is written and deleted a few megabytes at a time, to let other rooms' writes in."""

from collections.abc import Callable, Iterable, Sequence

from sqlalchemy import ColumnElement, Connection, delete, exists, func, insert, select, update

from aratlive.server.records.database import Database
from aratlive.server.records.schema import frame_sets, trials, visits
from aratlive.server.records.session import Session
from aratlive.v1 import records_pb2 as rpb

BATCH_BYTES, _PAGE_ROWS, _DELETED_ROWS = 3 * 2**20, 30, 500
_SIZES = select(frame_sets.c.seq, func.length(frame_sets.c.frames).label("size_bytes"))


def _fitting(sizes_bytes: Iterable[int]) -> int:
    """How many of the first frame sets make one batch. A single one always does."""
    count = total_bytes = 0
    for size_bytes in sizes_bytes:
        total_bytes += size_bytes
        if count and total_bytes > BATCH_BYTES:
            break
        count += 1
    return count


def _has_consent(connection: Connection, visit_id: str | None, lock: bool = False) -> bool:
    query = select(visits.c.video_consent).where(visits.c.id == visit_id)
    return bool(connection.execute(query.with_for_update() if lock else query).scalar())


def store(
    database: Database, visit_id: str, trial_id: str, sizes_bytes: Sequence[int], read: Callable[[int], bytes]
) -> None:
    """Goes on from the last frame set stored, so a trial that is sent again after a crash is completed."""

    def next_batch(connection: Connection) -> bool:
        if not _has_consent(connection, visit_id, lock=True):  # it may have been withdrawn meanwhile
            return False
        last = connection.execute(select(func.max(frame_sets.c.seq)).filter_by(trial_id=trial_id)).scalar()
        first = 0 if last is None else last + 1
        stop = first + _fitting(sizes_bytes[first:])
        if rows := [{"trial_id": trial_id, "seq": seq, "frames": read(seq)} for seq in range(first, stop)]:
            connection.execute(insert(frame_sets), rows)
        return stop < len(sizes_bytes)

    database.in_turns(next_batch)


def delete_unconsented(database: Database, *conditions: ColumnElement[bool]) -> None:
    """Of the visits that meet the conditions."""
    has_video = exists().where(frame_sets.c.trial_id == trials.c.id)
    query = select(trials.c.id).join(visits).where(~visits.c.video_consent, has_video, *conditions)
    with database.engine.connect() as connection:
        trial_ids = list(connection.execute(query).scalars())

    def next_batch(connection: Connection) -> bool:
        its_own = frame_sets.c.trial_id == trial_ids[-1]
        rows = connection.execute(_SIZES.where(its_own).order_by(frame_sets.c.seq).limit(_DELETED_ROWS)).all()
        if rows:
            last = rows[_fitting(row.size_bytes for row in rows) - 1]
            connection.execute(delete(frame_sets).where(its_own, frame_sets.c.seq <= last.seq))
        else:
            trial_ids.pop()
        return bool(trial_ids)

    if trial_ids:
        database.in_turns(next_batch)


def end_consent(session: Session, which_visits: ColumnElement[bool]) -> None:
    """From here on their video is neither shown nor added to, and only waits to be deleted."""
    session.execute(update(visits).where(which_visits).values(video_consent=False))


def is_kept(session: Session, trial_id: str, visit_id: str | None) -> bool:
    has_frames = session.execute(select(exists().where(frame_sets.c.trial_id == trial_id))).scalar()
    return bool(has_frames) and _has_consent(session.connection, visit_id)


def get(session: Session, request: rpb.GetVideoRequest) -> rpb.GetVideoResponse:
    trial = session.row(trials, request.trial_id)
    its_own = frame_sets.c.trial_id == trial.id
    page = rpb.Page(size=min(request.page.size or _PAGE_ROWS, _PAGE_ROWS), token=request.page.token)
    # Sizes first, so that no frames are read but those that are sent.
    rows, token = session.page(_SIZES.where(its_own), page, frame_sets.c.seq, rising=True)
    if not (rows and _has_consent(session.connection, trial.visit_id)):
        return rpb.GetVideoResponse()
    last = rows[_fitting(row.size_bytes for row in rows) - 1]
    response = rpb.GetVideoResponse(next_token=token if last is rows[-1] else str(last.seq))
    query = select(frame_sets.c.frames).where(its_own, frame_sets.c.seq.between(rows[0].seq, last.seq))
    for frames in session.execute(query.order_by(frame_sets.c.seq)).scalars():
        response.frame_sets.add().MergeFromString(frames)
    session.audit("view_video", trial.id)
    return response
