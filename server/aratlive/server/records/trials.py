"""Trials: storing each once, and showing each caller only what they may see."""

from collections.abc import Sequence
from typing import Any

from grpc import StatusCode
from sqlalchemy import exists, insert, select
from sqlalchemy.exc import IntegrityError

from aratlive.server.records import ratings, schema, video
from aratlive.server.records.schema import motions, patients, trials, visits
from aratlive.server.records.session import Role, Session, as_id, now_us, timestamp
from aratlive.server.refusal import Refusal
from aratlive.v1 import assessment_pb2 as pb
from aratlive.v1 import records_pb2 as rpb


def admit(session: Session, start: pb.Start, bundle_sha256: str, lock: bool = False) -> bool:
    """Refuses a trial that could not be stored. Gives whether its video may be kept."""
    session.refuse_if_erased("trial", start.trial_id)
    if not start.visit_id:
        return False
    visit = session.row(visits, start.visit_id, lock)
    if visit.pinned_bundle not in ("", bundle_sha256):
        details = (
            f"The visit is pinned to bundle {visit.pinned_bundle[:12]}, and this server has "
            f"{bundle_sha256[:12]}."
        )
        raise Refusal(StatusCode.FAILED_PRECONDITION, details)
    return bool(visit.video_consent)


def store(
    session: Session,
    start: pb.Start,
    stream_sha256: str,
    result: pb.Assessment,
    motion: pb.Assessment,
) -> pb.Assessment:
    """Gives the result that stands, which is the first one stored under this id."""
    # Asked again, since the patient may have been erased during the trial.
    admit(session, start, result.provenance.bundle_sha256, lock=True)
    row = {
        "id": start.trial_id,
        "visit_id": start.visit_id or None,
        "owner_id": session.caller.id,
        "created_us": now_us(),
        "item": start.item,
        "side": start.side,
        "stream_sha256": stream_sha256,
        "urgency": ratings.urgency(result),
        "start": start.SerializeToString(),
        "assessment": result.SerializeToString(),
    }
    try:
        with session.connection.begin_nested():
            session.execute(insert(trials), row)
    except IntegrityError:
        first = session.row(trials, start.trial_id)
        if first.stream_sha256 != stream_sha256 or not _may_see(session, first):
            raise Refusal(StatusCode.ALREADY_EXISTS, "A different trial is stored under this id.") from None
        return pb.Assessment.FromString(first.assessment)
    session.execute(insert(motions), {"trial_id": start.trial_id, "motion": motion.SerializeToString()})
    session.audit("store_trial", start.trial_id)
    return result


def _may_see(session: Session, row: Any) -> bool:
    return session.caller.role is not Role.DEVICE or row.owner_id == session.caller.id


def _shown(session: Session, rows: Sequence[Any]) -> list[rpb.Trial]:
    role, rated = session.caller.role, ratings.visible(session, [row.id for row in rows])
    query = (
        select(visits.c.id, patients.c.code)
        .join(patients)
        .where(visits.c.id.in_({r.visit_id for r in rows} - {None}))
    )
    codes = {} if role in (Role.DEVICE, Role.BLINDED) else dict(session.execute(query).all())
    return [
        rpb.Trial(
            id=row.id,
            visit_id=row.visit_id,
            patient_code=codes.get(row.visit_id, ""),
            created=timestamp(row.created_us),
            item=row.item,
            side=row.side,
            assessment=None if role is Role.BLINDED else pb.Assessment.FromString(row.assessment),
            ratings=rated[row.id],
        )
        for row in rows
    ]


def list_all(session: Session, request: rpb.ListTrialsRequest) -> rpb.ListTrialsResponse:
    query, keys, caller = select(trials), [trials.c.seq], session.caller
    if request.visit_id:
        query = query.where(trials.c.visit_id == as_id(request.visit_id))
    if caller.role is Role.DEVICE:
        query = query.where(trials.c.owner_id == caller.id)
    if request.to_review and caller.role is Role.BLINDED:  # for whom the order would give the answer away
        own = (
            schema.ratings.c.trial_id == trials.c.id,
            schema.ratings.c.folded_rater == caller.name.casefold(),
        )
        query = query.where(~exists().where(*own))
    elif request.to_review:
        query, keys = query.where(trials.c.urgency.is_not(None)), [trials.c.urgency, *keys]
    rows, token = session.page(query, request.page, *keys)
    shown = _shown(session, rows)
    for full in (trial.assessment for trial in shown if trial.HasField("assessment")):
        full.CopyFrom(pb.Assessment(status=full.status, task=full.task))
    return rpb.ListTrialsResponse(trials=shown, next_token=token)


def get(session: Session, request: rpb.GetTrialRequest) -> rpb.GetTrialResponse:
    row = session.row(trials, request.trial_id)
    if not _may_see(session, row):
        raise Refusal(StatusCode.NOT_FOUND, "There is no trial with that id.")
    response = rpb.GetTrialResponse(trial=_shown(session, [row])[0])
    if video.is_kept(session, row.id, row.visit_id):
        response.trial.video_cameras.extend(pb.Start.FromString(row.start).cameras)
    if request.want_motion:
        motion = pb.Assessment.FromString(
            session.execute(select(motions.c.motion).where(motions.c.trial_id == row.id)).scalar()
        )
        response.trajectories.CopyFrom(motion.trajectories)
        response.movement.extend(motion.movement if session.caller.role is not Role.BLINDED else [])
    return response
