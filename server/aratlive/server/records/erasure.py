"""The calls that destroy something. Each answers once nothing of it is left, in the tables or the log."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager

from grpc import StatusCode
from sqlalchemy import delete, select
from sqlalchemy.exc import SQLAlchemyError

from aratlive.server.records import video
from aratlive.server.records.database import Database
from aratlive.server.records.schema import patients, trials, visits
from aratlive.server.records.session import Caller, Session
from aratlive.server.refusal import ERASED, RETRY_SOON, Refusal
from aratlive.v1 import records_pb2 as rpb


@contextmanager
def _erasing(database: Database) -> Iterator[None]:
    try:
        yield
        is_clear = database.scrub()
    except (SQLAlchemyError, sqlite3.Error):
        database.erasure_unfinished = True
        raise
    if not is_clear:
        raise Refusal(
            StatusCode.UNAVAILABLE,
            "It is gone from the records, but not yet from the database's files, because a backup or another "
            "program is reading them. They are cleared when that ends. Such a backup still holds it.",
            ERASED + RETRY_SOON,
        )


def erase_patient(
    database: Database, caller: Caller, request: rpb.ErasePatientRequest
) -> rpb.ErasePatientResponse:
    """Each visit's and trial's erasure is recorded too, so that a room that asks for one deletes its copy."""
    with database.writing() as connection:
        session = Session(connection, caller)
        theirs = visits.c.patient_id == session.row(patients, request.patient_id, lock=True).id
        video.end_consent(session, theirs)
    with _erasing(database):
        video.delete_unconsented(database, theirs)
        with database.writing() as connection:
            session = Session(connection, caller)
            patient = session.row(patients, request.patient_id, lock=True)
            for visit in session.execute(select(visits.c.id).where(theirs)).all():
                session.audit("erase_visit", visit.id)
            for trial in session.execute(select(trials.c.id).join(visits).where(theirs)).all():
                session.audit("erase_trial", trial.id)
            session.execute(delete(patients).where(patients.c.id == patient.id))
            session.audit("erase_patient", patient.id)
    return rpb.ErasePatientResponse()


def erase_trial(database: Database, caller: Caller, request: rpb.EraseTrialRequest) -> rpb.EraseTrialResponse:
    with _erasing(database), database.writing() as connection:
        session = Session(connection, caller)
        row = session.row(trials, request.trial_id, lock=True)
        if row.visit_id:
            raise Refusal(
                StatusCode.FAILED_PRECONDITION,
                "This trial is part of a visit. It goes when its patient is erased.",
            )
        session.execute(delete(trials).where(trials.c.id == row.id))
        session.audit("erase_trial", row.id)
    return rpb.EraseTrialResponse()


def withdraw_consent(
    database: Database, caller: Caller, request: rpb.WithdrawConsentRequest
) -> rpb.WithdrawConsentResponse:
    with database.writing() as connection:
        session = Session(connection, caller)
        visit_id = session.row(visits, request.visit_id, lock=True).id
        video.end_consent(session, visits.c.id == visit_id)
        session.audit("withdraw_consent", visit_id)
    with _erasing(database):
        video.delete_unconsented(database, visits.c.id == visit_id)
    return rpb.WithdrawConsentResponse()
