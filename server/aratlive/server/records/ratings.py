"""Each rater's own judgement of a trial, kept beside the machine's."""

from collections import defaultdict
from collections.abc import Sequence

from sqlalchemy import delete, insert, select, update

from aratlive.models.arat.elements import elements_of
from aratlive.models.arat.items import Item, find_item
from aratlive.models.arat.rules import TRIAL_LIMIT_S
from aratlive.models.errors import InputError
from aratlive.server.records.schema import ratings, trials
from aratlive.server.records.session import Role, Session, clean_text
from aratlive.v1 import assessment_pb2 as pb
from aratlive.v1 import records_pb2 as rpb


def visible(session: Session, trial_ids: Sequence[str]) -> defaultdict[str, list[rpb.Rating]]:
    """By trial."""
    query = select(ratings).where(ratings.c.trial_id.in_(trial_ids)).order_by(ratings.c.folded_rater)
    if session.caller.role is Role.BLINDED:
        query = query.where(ratings.c.folded_rater == session.caller.name.casefold())
    found = defaultdict(list)
    for row in session.execute(query) if session.caller.role is not Role.DEVICE else ():
        found[row.trial_id].append(rpb.Rating.FromString(row.rating))
    return found


def rate(session: Session, request: rpb.RateTrialRequest) -> rpb.RateTrialResponse:
    trial, rating = session.row(trials, request.trial_id, lock=True), request.rating
    _check(rating, find_item(trial.item))
    rating.DiscardUnknownFields()
    rating.rater, rating.note = session.rater(), clean_text(rating.note, "note")
    _store(session, trial.id, rating)
    return rpb.RateTrialResponse()


def set_task_score(session: Session, trial_id: str, score: int) -> None:
    """A score confirmed during a visit is that rater's rating too."""
    name = session.rater()
    rating = next(
        (r for r in visible(session, [trial_id])[trial_id] if r.rater.casefold() == name.casefold()), None
    )
    rating = rating or rpb.Rating(rater=name)
    rating.score = score
    _store(session, trial_id, rating)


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
            [element.name for element in elements_of(item, phase)],
        )
        if len(set(marked)) < len(marked) or not set(marked) <= set(known):
            raise InputError(f"The elements of {phase.name} are {', '.join(known)}, each at most once.")
        if part.HasField("start_s") or part.HasField("end_s"):
            if not (
                part.HasField("start_s") and last_s - 1e-6 <= part.start_s < part.end_s <= TRIAL_LIMIT_S + 1
            ):
                raise InputError(
                    f"{phase.name} needs a start and a later end, within the trial and after the "
                    "phase before."
                )
            last_s = part.end_s
