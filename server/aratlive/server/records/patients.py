"""Patients."""

from contextlib import suppress

from grpc import StatusCode
from sqlalchemy import insert, select
from sqlalchemy.exc import IntegrityError

from aratlive.models.errors import InputError
from aratlive.models.text import NAME_CHARACTERS, clean_text
from aratlive.server.records.schema import patients
from aratlive.server.records.session import Session, new_id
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


def find_or_add(session: Session, code: str) -> str:
    """Gives the patient's id."""
    folded_code = clean_text(code, "patient's code", NAME_CHARACTERS).casefold()
    known = select(patients.c.id).where(patients.c.folded_code == folded_code)
    if session.execute(known).first() is None:
        with suppress(Refusal), session.connection.begin_nested():  # another room may be adding them too
            create(session, rpb.CreatePatientRequest(code=code))
    return str(session.execute(known).scalar_one())
