"""Patients, and their erasure."""

from grpc import StatusCode
from sqlalchemy import delete, insert, select
from sqlalchemy.exc import IntegrityError

from aratlive.models.errors import InputError
from aratlive.server.records.schema import patients, visits
from aratlive.server.records.session import NAME_CHARACTERS, Session, clean_text, new_id
from aratlive.server.refusal import Refusal
from aratlive.v1 import records_pb2 as rpb


def create(session: Session, request: rpb.CreatePatientRequest) -> rpb.CreatePatientResponse:
    patient = rpb.Patient(id=new_id(), code=clean_text(request.code, "patient's code", NAME_CHARACTERS))
    if not patient.code:
        raise InputError("A patient needs a code.")
    try:
        session.execute(
            insert(patients), {"id": patient.id, "code": patient.code, "folded_code": patient.code.casefold()}
        )
    except IntegrityError:
        raise Refusal(StatusCode.ALREADY_EXISTS, "Another patient has that code.") from None
    session.audit("create_patient", patient.id)
    return rpb.CreatePatientResponse(patient=patient)


def list_all(session: Session, request: rpb.ListPatientsRequest) -> rpb.ListPatientsResponse:
    query = select(patients)
    if request.code:
        query = query.where(
            patients.c.folded_code == clean_text(request.code, "patient's code", NAME_CHARACTERS).casefold()
        )
    rows, token = session.page(query, request.page, patients.c.folded_code, rising=True)
    return rpb.ListPatientsResponse(
        patients=[rpb.Patient(id=r.id, code=r.code) for r in rows], next_token=token
    )


def erase(session: Session, request: rpb.ErasePatientRequest) -> rpb.ErasePatientResponse:
    """Each visit's erasure is recorded too, so that a trial still in a spool is told to go."""
    patient = session.row(patients, request.patient_id, lock=True)
    for visit in session.execute(select(visits.c.id).where(visits.c.patient_id == patient.id)).all():
        session.audit("erase_visit", visit.id)
    session.execute(delete(patients).where(patients.c.id == patient.id))
    session.audit("erase_patient", patient.id)
    return rpb.ErasePatientResponse()
