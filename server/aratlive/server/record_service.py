"""The RecordService: who may make each call, and what it does."""

import asyncio
from collections.abc import Callable
from typing import Any, NamedTuple

import grpc
from google.protobuf.message_factory import GetMessageClass

from aratlive.server.access.gate import Gate
from aratlive.server.calls import Context, admitted, with_status
from aratlive.server.records import patients, ratings, trials, visits
from aratlive.server.records.database import Database
from aratlive.server.records.session import Caller, Role, Session, list_audit
from aratlive.v1 import records_pb2 as rpb

SERVICE = rpb.DESCRIPTOR.services_by_name["RecordService"]
_STAFF = (Role.RATER, Role.ADMINISTRATOR)


class _Call(NamedTuple):
    run: Callable[[Session, Any], Any]
    roles: tuple[Role, ...]
    writes: bool = True
    erases: bool = False


_CALLS = {
    "CreatePatient": _Call(patients.create, _STAFF),
    "ListPatients": _Call(patients.list_all, _STAFF, writes=False),
    "ErasePatient": _Call(patients.erase, (Role.ADMINISTRATOR,), erases=True),
    "CreateVisit": _Call(visits.create, _STAFF),
    "GetVisit": _Call(visits.get, _STAFF, writes=False),
    "ListVisits": _Call(visits.list_all, _STAFF, writes=False),
    "UpdateVisit": _Call(visits.change, (Role.RATER,)),
    "SignVisit": _Call(visits.sign, (Role.RATER,)),
    "WithdrawConsent": _Call(visits.withdraw_consent, _STAFF, erases=True),
    "ListTrials": _Call(trials.list_all, tuple(Role), writes=False),
    "GetTrial": _Call(trials.get, tuple(Role), writes=False),
    "GetVideo": _Call(trials.get_video, (*_STAFF, Role.BLINDED)),
    "RateTrial": _Call(ratings.rate, (Role.RATER, Role.BLINDED)),
    "EraseTrial": _Call(trials.erase, (Role.ADMINISTRATOR,), erases=True),
    "ListAudit": _Call(list_audit, (Role.ADMINISTRATOR,), writes=False),
}


def record_handlers(database: Database, gate: Gate) -> grpc.GenericRpcHandler:
    def handler(method: Any) -> Any:
        call = _CALLS[method.name]

        def transact(caller: Caller, request: bytes) -> bytes:
            with database.writing() if call.writes else database.engine.connect() as connection:
                response = call.run(
                    Session(connection, caller), GetMessageClass(method.input_type).FromString(request)
                )
            if call.erases:
                database.scrub()
            return bytes(response.SerializeToString())

        async def handle(request: bytes, context: Context) -> bytes:
            with with_status(method.name, context):
                return await asyncio.to_thread(transact, await admitted(gate, context, call.roles), request)
            return b""

        return grpc.unary_unary_rpc_method_handler(handle)

    return grpc.method_handlers_generic_handler(
        SERVICE.full_name, {m.name: handler(m) for m in SERVICE.methods}
    )
