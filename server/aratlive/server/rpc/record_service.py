"""The RecordService: who may make each call, and what it does."""

import asyncio
from collections.abc import Callable
from typing import Any, NamedTuple

import grpc
from google.protobuf.message_factory import GetMessageClass

from aratlive.models.errors import InputError
from aratlive.models.text import NOTE_CHARACTERS
from aratlive.server.access.gate import Gate
from aratlive.server.records import erasure, patients, ratings, trials, video_as_jpeg, visit_changes, visits
from aratlive.server.records.database import Database
from aratlive.server.records.session import Caller, Role, Session, list_audit
from aratlive.server.rpc.calls import Context, admitted, with_status
from aratlive.v1 import records_pb2 as rpb

SERVICE = rpb.DESCRIPTOR.services_by_name["RecordService"]
_STAFF = (Role.RATER, Role.ADMINISTRATOR)
_MAX_REQUEST_BYTES = 2**17

_Run = Callable[[Database, Caller, Any], Any]


def _reading(function: Callable[[Session, Any], Any]) -> _Run:
    def run(database: Database, caller: Caller, request: Any) -> Any:
        with database.reading() as connection:
            return function(Session(connection, caller), request)

    return run


def _writing(function: Callable[[Session, Any], Any]) -> _Run:
    def run(database: Database, caller: Caller, request: Any) -> Any:
        with database.writing() as connection:
            return function(Session(connection, caller), request)

    return run


class _Call(NamedTuple):
    run: _Run
    roles: tuple[Role, ...]


_CALLS = {
    "CreatePatient": _Call(_writing(patients.create), _STAFF),
    "ListPatients": _Call(_reading(patients.list_all), _STAFF),
    "ErasePatient": _Call(erasure.erase_patient, (Role.ADMINISTRATOR,)),
    "CreateVisit": _Call(_writing(visits.create), _STAFF),
    "GetVisit": _Call(_reading(visits.get), _STAFF),
    "ListVisits": _Call(_reading(visits.list_all), _STAFF),
    "UpdateVisit": _Call(_writing(visit_changes.change), (Role.RATER,)),
    "SignVisit": _Call(_writing(visit_changes.sign), (Role.RATER,)),
    "RemoveVisit": _Call(_writing(visits.remove), _STAFF),
    "WithdrawConsent": _Call(erasure.withdraw_consent, _STAFF),
    "ListTrials": _Call(_reading(trials.list_all), tuple(Role)),
    "GetTrial": _Call(_reading(trials.get), tuple(Role)),
    "GetVideo": _Call(video_as_jpeg.get, (*_STAFF, Role.BLINDED)),
    "RateTrial": _Call(_writing(ratings.rate), (Role.RATER, Role.BLINDED)),
    "EraseTrial": _Call(erasure.erase_trial, (Role.ADMINISTRATOR,)),
    "ListAudit": _Call(_reading(list_audit), (Role.ADMINISTRATOR,)),
}


def record_handlers(database: Database, gate: Gate) -> grpc.GenericRpcHandler:
    def handler(method: Any) -> Any:
        call = _CALLS[method.name]

        def answer(caller: Caller, request: bytes) -> bytes:
            if len(request) > _MAX_REQUEST_BYTES:
                raise InputError(
                    f"A request for records must be at most {_MAX_REQUEST_BYTES // 1024} KiB, and a note at "
                    f"most {NOTE_CHARACTERS} characters."
                )
            response = call.run(database, caller, GetMessageClass(method.input_type).FromString(request))
            return bytes(response.SerializeToString())

        async def handle(request: bytes, context: Context) -> bytes:
            with with_status(method.name, context):
                return await asyncio.to_thread(answer, await admitted(gate, context, call.roles), request)
            return b""

        return grpc.unary_unary_rpc_method_handler(handle)

    return grpc.method_handlers_generic_handler(
        SERVICE.full_name, {m.name: handler(m) for m in SERVICE.methods}
    )
