"""Puts one server process together."""

import asyncio
import json
import logging
import time
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager

import cv2
import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from aratlive.models.errors import SetupError
from aratlive.models.experts.bundle import Bundle
from aratlive.models.folders import owner_file, private_draft
from aratlive.models.protocol.items import TRIAL_LIMIT_S
from aratlive.server import certificates, upkeep
from aratlive.server.access.gate import Gate
from aratlive.server.admission import Admission
from aratlive.server.engine.device import Device
from aratlive.server.records.database import Database
from aratlive.server.rpc import record_service
from aratlive.server.rpc.service import SERVICE_NAME, AssessmentService
from aratlive.server.settings import Settings, split_address

log = logging.getLogger(__name__)

DRAIN_S = TRIAL_LIMIT_S + 15
_SERVICES = (SERVICE_NAME, record_service.SERVICE.full_name)
_Status = health_pb2.HealthCheckResponse


def _bind(server: grpc.aio.Server, settings: Settings) -> int:
    try:
        if (folder := settings.tls_dir) is None:
            return server.add_insecure_port(settings.listen)
        pair = (folder / certificates.KEY).read_bytes(), (folder / certificates.CERTIFICATE).read_bytes()
        authority = (folder / certificates.AUTHORITY).read_bytes() if settings.client_certificates else None
        credentials = grpc.ssl_server_credentials([pair], authority, settings.client_certificates)
        return server.add_secure_port(settings.listen, credentials)
    except RuntimeError as error:
        raise SetupError(f"Cannot listen on {settings.listen}. Is another server using that port?") from error


def _leave_owners_token(address: str, token: str) -> None:
    """It is new for each run, so it is no use to whoever takes the port afterwards."""
    path = owner_file(address)
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with private_draft(path) as draft:
            draft.write_text(json.dumps({"address": address, "token": token}), encoding="ascii")
    except OSError as error:
        log.warning("Cannot write %s (%s), so nobody can read the records.", path, error.strerror)
    else:
        log.info("Records need the token in %s, which your own commands find.", path)


@asynccontextmanager
async def serving(
    settings: Settings, device: Device, bundle: Bundle, database: Database, admission: Admission | None = None
) -> AsyncIterator[str]:
    """Gives the address that was bound. On leaving, trials in progress may finish and new ones are
    refused."""
    cv2.setNumThreads(0)  # its calls here are tiny, and its workers would spin on the networks' cores
    # Enough that no trial ever waits for a thread that another holds.
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(2 * settings.limits.max_trials + 16))
    server = grpc.aio.server(
        options=[
            ("grpc.max_receive_message_length", settings.limits.max_message_bytes),
            ("grpc.http2.min_ping_interval_without_data_ms", 1500),  # below the client's keepalive time
            (
                "grpc.so_reuseport",
                int(settings.shares_port),
            ),  # or a second server would take half of the calls
        ]
    )
    gate = Gate(database, settings)
    admission = admission or Admission(settings.limits.max_trials)
    service = AssessmentService(settings, device, bundle, database, gate, admission)
    health_service = health.aio.HealthServicer()
    server.add_generic_rpc_handlers([service.handlers(), record_service.record_handlers(database, gate)])
    health_pb2_grpc.add_HealthServicer_to_server(health_service, server)
    reflection.enable_server_reflection([*_SERVICES, health.SERVICE_NAME, reflection.SERVICE_NAME], server)
    for name in _SERVICES:
        await health_service.set(name, _Status.SERVING)
    address = f"{split_address(settings.listen)[0]}:{_bind(server, settings)}"
    if not (settings.tls_dir or settings.for_parent):
        _leave_owners_token(address, settings.owner_token)
    chores = [
        asyncio.create_task(upkeep.report_health(health_service, _SERVICES, database)),
        asyncio.create_task(upkeep.finish_erasures(database)),
    ]
    await server.start()
    try:
        yield address
    finally:
        for chore in chores:
            chore.cancel()
        service.draining, deadline_s = True, time.monotonic() + DRAIN_S
        await health_service.enter_graceful_shutdown()
        while admission.trials_here and time.monotonic() < deadline_s:
            await asyncio.sleep(0.05)
        await server.stop(1.0)
        service.engine.close()
