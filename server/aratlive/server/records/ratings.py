"""Each rater's own judgement of a trial, kept beside the machine's."""

from collections import defaultdict
from collections.abc import Sequence

from grpc import StatusCode
from sqlalchemy import delete, exists, insert, select, update

from aratlive.models.errors import InputError
from aratlive.models.protocol.items import TRIAL_LIMIT_S, Item, find_item
from aratlive.models.text import clean_text
from aratlive.server.records import findings, revisions
from aratlive.server.records.schema import entries, ratings, trials, visits
from aratlive.server.records.session import Role, Session
from aratlive.server.refusal import STALE, Refusal
from aratlive.v1 import assessment_pb2 as pb
from aratlive.v1 import records_pb2 as rpb


def urgency(result: pb.Assessment) -> int:
    """Of a trial's review: the deferred first, then the least certain."""
    return round(1000 * (result.task.entropy + 2 * (result.status == pb.STATUS_DEFERRED)))


def visible(session: Session, trial_ids: Sequence[str]) -> defaultdict[str, list[rpb.Rating]]:
    """By trial."""
    query = select(ratings).where(ratings.c.trial_id.in_(trial_ids)).order_by(ratings.c.folded_rater)
    if session.caller.role is Role.BLINDED:
        query = query.where(ratings.c.folded_rater == session.caller.name.casefold())
    found = defaultdict(list)
    for row in session.execute(query) if session.caller.role is not Role.DEVICE else ():
        found[row.trial_id].append(rpb.Rating.FromString(row.rating))
    return found


def _own(session: Session, trial_id: str) -> rpb.Rating:
    """An empty one if the caller has none."""
    query = select(ratings.c.rating).filter_by(trial_id=trial_id, folded_rater=session.caller.name.casefold())
    return rpb.Rating.FromString(session.execute(query).scalar() or b"")


def rate(session: Session, request: rpb.RateTrialRequest) -> rpb.RateTrialResponse:
    # A change to a visit rewrites ratings too, so both take the visit's lock before anything else.
    visit_id = session.row(trials, request.trial_id).visit_id
    visit = session.row(visits, visit_id, lock=True) if visit_id else None
    trial, rating = session.row(trials, request.trial_id, lock=True), request.rating
    item = find_item(trial.item)
    _check(rating, item)
    rating.DiscardUnknownFields()
    rating.rater, rating.note = session.rater(), clean_text(rating.note, "note")
    stored = _own(session, trial.id)
    if request.HasField("replaces") and stored not in (request.replaces, rating):
        score = f"a task score of {stored.score}" if stored.HasField("score") else "no task score"
        details = f"Your rating has changed since it was shown, so nothing was saved. It now has {score}."
        raise Refusal(StatusCode.FAILED_PRECONDITION, details, STALE)
    counted = exists().where(entries.c.visit_id == visit_id, entries.c.trial_id == trial.id)
    is_in_a_draft = visit and visit.findings is None and session.execute(select(counted)).scalar()
    before = findings.of_trials(session.connection, [trial.id]) if is_in_a_draft else None
    _store(session, trial.id, rating)
    if before and before != findings.of_trials(session.connection, [trial.id]):
        revisions.advance(session, visit, f"{item.title}: the deficits were rated")
    return rpb.RateTrialResponse()


def set_task_score(session: Session, trial_id: str, score: int) -> None:
    rating = _own(session, trial_id)
    rating.rater, rating.score = session.rater(), score
    _store(session, trial_id, rating)


def take_back_task_score(session: Session, trial_id: str, score: int | None) -> None:
    """Only the caller's own, and only if it is still that score. A trial left unscored is to be reviewed."""
    rating = _own(session, trial_id)
    if not (rating.HasField("score") and rating.score == score):
        return
    rating.ClearField("score")
    _store(session, trial_id, rating)
    if not (rating.phases or rating.note):
        session.execute(delete(ratings).filter_by(trial_id=trial_id, folded_rater=rating.rater.casefold()))
    if not any(other.HasField("score") for other in visible(session, [trial_id])[trial_id]):
        result = pb.Assessment.FromString(session.row(trials, trial_id).assessment)
        session.execute(update(trials).where(trials.c.id == trial_id).values(urgency=urgency(result)))


def _store(session: Session, trial_id: str, rating: rpb.Rating) -> None:
    folded = rating.rater.casefold()
    session.execute(delete(ratings).where(ratings.c.trial_id == trial_id, ratings.c.folded_rater == folded))
    session.execute(
        insert(ratings), {"trial_id": trial_id, "folded_rater": folded, "rating": rating.SerializeToString()}
    )
    if rating.HasField("score") and session.caller.role is not Role.BLINDED:
        session.execute(update(trials).where(trials.c.id == trial_id).values(urgency=None))
    session.audit("rate_trial", trial_id)


def _check(rating: rpb.Rating, item: Item) -> None:
    phases = {pb.Phase.Value(f"PHASE_{phase.name}"): phase for phase in item.phases}
    if any(part.score > 3 for part in rating.phases) or rating.score > 3:
        raise InputError("A score must be from 0 to 3.")
    last_s = 0.0
    for part in sorted(rating.phases, key=lambda part: part.phase):
        if (phase := phases.pop(part.phase, None)) is None:
            raise InputError(
                f"A rating names each phase at most once. {item.name} has: "
                f"{', '.join(p.name for p in item.phases)}."
            )
        marked, known = (
            [*part.impaired, *part.unimpaired],
            [element.name for element in item.elements.get(phase, ())],
        )
        if len(set(marked)) < len(marked) or not set(marked) <= set(known):
            raise InputError(f"The elements of {phase.name} are {', '.join(known)}, each at most once.")
        times_s = [getattr(part, name) for name in ("start_s", "end_s") if part.HasField(name)]
        is_in_trial = all(last_s - 1e-6 <= time_s <= TRIAL_LIMIT_S + 1 for time_s in times_s)
        if not is_in_trial or (len(times_s) == 2 and part.start_s >= part.end_s):
            raise InputError(
                f"{phase.name} must end after it starts, within the trial and after the phase before."
            )
        last_s = max([last_s, *times_s])
