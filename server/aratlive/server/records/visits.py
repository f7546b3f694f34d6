"""Visits: beginning, reading and removing them."""

from typing import Any

from grpc import StatusCode
from sqlalchemy import delete, exists, func, insert, select

from aratlive.models.errors import InputError
from aratlive.models.protocol.visit import PLACES, allowed_skips
from aratlive.models.text import NAME_CHARACTERS, clean_text
from aratlive.server.records import findings, patients, schema, sheets
from aratlive.server.records.schema import signatures, trials, visits
from aratlive.server.records.session import Session, as_id, new_id, now_us, timestamp
from aratlive.server.refusal import Refusal
from aratlive.v1 import records_pb2 as rpb

_OLDEST_S = 10 * 366 * 24 * 3600


def signatures_of(session: Session, visit_id: str) -> list[rpb.Signature]:
    """The signature, and then the amendments."""
    found = []
    query = select(signatures).where(signatures.c.visit_id == visit_id).order_by(signatures.c.seq)
    for row in session.execute(query):
        found.append(
            rpb.Signature(rater=row.rater, time=timestamp(row.time_us), reason=row.reason, change=row.change)
        )
        found[-1].MergeFromString(row.detail or b"")
    return found


def _message(session: Session, row: Any, in_list: bool = False) -> rpb.Visit:
    sheet, signed = sheets.load(session.connection, row.id), signatures_of(session, row.id)
    return rpb.Visit(
        id=row.id,
        patient=rpb.Patient(id=row.patient_id, code=session.row(schema.patients, row.patient_id).code),
        created=timestamp(row.created_us),
        video_consent=row.video_consent,
        pinned_bundle=row.pinned_bundle,
        note=row.note,
        entries=[sheets.entry_message(place, sheet[place]) for place in PLACES if place in sheet],
        totals=sheets.total_messages(sheet),
        skips=[
            rpb.Skip(side=sheets.WIRE_SIDES[s.side], subscale=s.subscale, score=s.score, items=s.items)
            for s in allowed_skips(sheet)
        ],
        signature=signed[0] if signed else None,
        amendments=signed[1:],
        revision=row.revision,
        number=row.number,
        findings=None if in_list and not signed else findings.of_visit(session.connection, row, sheet),
    )


def read(session: Session, visit_id: str) -> rpb.Visit:
    return _message(session, session.row(visits, visit_id))


def create(session: Session, request: rpb.CreateVisitRequest) -> rpb.CreateVisitResponse:
    if not 0 <= request.age_s <= _OLDEST_S:
        raise InputError("A visit's age must be from 0 to ten years, in seconds.")
    visit_id = as_id(request.visit_id) if request.visit_id else new_id()
    session.refuse_if_erased("visit", visit_id)
    patient_id = request.patient_id
    if request.patient_code:
        if patient_id:
            session.refuse_if_erased("patient", as_id(patient_id))
        patient_id = patients.find_or_add(session, request.patient_code)
    patient = session.row(schema.patients, patient_id, lock=True)
    if earlier := session.execute(select(visits).where(visits.c.id == visit_id)).first():
        if earlier.patient_id != patient.id:
            raise Refusal(StatusCode.ALREADY_EXISTS, "Another patient's visit is stored under this id.")
        return rpb.CreateVisitResponse(visit=_message(session, earlier))
    last_number = session.execute(select(func.max(visits.c.number)).filter_by(patient_id=patient.id)).scalar()
    row = {
        "id": visit_id,
        "patient_id": patient.id,
        "number": (last_number or 0) + 1,
        "created_us": now_us() - round(request.age_s * 1e6),
        "video_consent": request.video_consent,
        "pinned_bundle": clean_text(request.pinned_bundle, "bundle's checksum", NAME_CHARACTERS).lower(),
        "note": "",
    }
    session.execute(insert(visits), row)
    session.audit("create_visit_with_consent" if request.video_consent else "create_visit", visit_id)
    return rpb.CreateVisitResponse(visit=read(session, visit_id))


def get(session: Session, request: rpb.GetVisitRequest) -> rpb.GetVisitResponse:
    return rpb.GetVisitResponse(visit=read(session, request.visit_id))


def list_all(session: Session, request: rpb.ListVisitsRequest) -> rpb.ListVisitsResponse:
    query = select(visits)
    if request.patient_id:
        query = query.where(visits.c.patient_id == as_id(request.patient_id))
    rows, token = session.page(query, request.page, visits.c.seq)
    return rpb.ListVisitsResponse(
        visits=[_message(session, row, in_list=True) for row in rows], next_token=token
    )


def remove(session: Session, request: rpb.RemoveVisitRequest) -> rpb.RemoveVisitResponse:
    """It is not recorded as erased, so a room that scored it meanwhile, cut off, can begin it again."""
    row = session.row(visits, request.visit_id, lock=True)
    has_trials = session.execute(select(exists().where(trials.c.visit_id == row.id))).scalar()
    if has_trials or row.note or sheets.load(session.connection, row.id) or signatures_of(session, row.id):
        raise Refusal(
            StatusCode.FAILED_PRECONDITION, "Only a visit with no score, note or trial can be removed."
        )
    session.execute(delete(visits).where(visits.c.id == row.id))
    session.audit("remove_visit", row.id)
    return rpb.RemoveVisitResponse()
