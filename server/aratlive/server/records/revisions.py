"""A visit's revisions: no write replaces one that its author did not see."""

from typing import Any

from grpc import StatusCode
from sqlalchemy import insert, select, update

from aratlive.server.records.schema import revisions, visits
from aratlive.server.records.session import Session
from aratlive.server.refusal import STALE, Refusal

_MOST_CHARACTERS = 800  # gRPC carries a status's text, escaped, in a header of 8 KiB


def advance(session: Session, visit: Any, words: str, change_id: str = "") -> None:
    """The caller holds the lock on the visit's row."""
    revision = visit.revision + 1
    session.execute(update(visits).where(visits.c.id == visit.id).values(revision=revision))
    row = {"revision": revision, "change_id": change_id, "rater": session.caller.name, "words": words}
    session.execute(insert(revisions), row | {"visit_id": visit.id})


def was_made(session: Session, visit: Any, change_id: str) -> bool:
    query = select(revisions.c.revision).filter_by(visit_id=visit.id, change_id=change_id)
    return session.execute(query).first() is not None


def refuse_if_stale(session: Session, visit: Any, seen_revision: int) -> None:
    if seen_revision == visit.revision:
        return
    unseen = revisions.c.revision > min(seen_revision, visit.revision)
    query = select(revisions).where(revisions.c.visit_id == visit.id, unseen).order_by(revisions.c.revision)
    changes = " ".join(
        f"{row.words} ({row.rater})." if row.rater else f"{row.words}." for row in session.execute(query)
    )
    if len(changes) > _MOST_CHARACTERS:
        changes = f"{changes[:_MOST_CHARACTERS]}… and more."
    details = f"The visit has changed since it was shown, so nothing was saved. {changes}"
    raise Refusal(StatusCode.FAILED_PRECONDITION, details.strip(), STALE)
