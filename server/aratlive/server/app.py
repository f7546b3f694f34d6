"""Puts the server together and runs it until it is told to stop."""

import asyncio
import ipaddress
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import cv2
import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from aratlive.models.errors import InputError, SetupError
from aratlive.models.runtime.bundle import Bundle
from aratlive.models.vision.batching import Detectors
from aratlive.server.engine import Engine
from aratlive.server.limits import Limits
from aratlive.server.service import AssessmentService
from aratlive.v1 import assessment_pb2 as pb
from aratlive.v1.assessment_pb2_grpc import add_AssessmentServiceServicer_to_server

SERVICE_NAME = pb.DESCRIPTOR.services_by_name["AssessmentService"].full_name
_GRACE_S = 2.0


def loopback_host(address: str) -> str:
    host, _, port = address.rpartition(":")
    if not host or not port.isdecimal() or int(port) > 65535:
        raise InputError(f"Cannot listen on {address!r}: give HOST:PORT, such as 127.0.0.1:50051.")
    try:
        is_loopback = host == "localhost" or ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        is_loopback = False
    if not is_loopback:
        raise InputError(
            f"Refusing to listen on {host}: the server has no TLS or tokens, so patients' video would be "
            "open to the network. Listen on 127.0.0.1, and reach it from elsewhere through an SSH tunnel."
        )
    return host


@asynccontextmanager
async def serving(address: str, detectors: Detectors, bundle: Bundle, limits: Limits) -> AsyncIterator[str]:
    """Gives the address that was bound, which differs from `address` when its port is 0."""
    host = loopback_host(address)
    cv2.setNumThreads(0)  # its calls here are tiny, and its workers would spin on the networks' cores
    server = grpc.aio.server(
        options=[
            ("grpc.max_receive_message_length", limits.max_message_bytes),
            ("grpc.http2.min_ping_interval_without_data_ms", 5000),  # below the client's keepalive time
            ("grpc.so_reuseport", 0),  # or a second server would silently take half of the connections
        ]
    )
    engine, health_service = Engine(detectors), health.aio.HealthServicer()
    add_AssessmentServiceServicer_to_server(
        AssessmentService(engine, bundle, detectors.backend_name, limits), server
    )
    health_pb2_grpc.add_HealthServicer_to_server(health_service, server)
    reflection.enable_server_reflection([SERVICE_NAME, health.SERVICE_NAME, reflection.SERVICE_NAME], server)
    try:
        port = server.add_insecure_port(address)
    except RuntimeError as error:
        raise SetupError(f"Cannot listen on {address}. Is another server using that port?") from error
    await health_service.set(SERVICE_NAME, health_pb2.HealthCheckResponse.SERVING)
    engine_task = asyncio.create_task(engine.run())
    await server.start()
    try:
        yield f"{host}:{port}"
    finally:
        await health_service.enter_graceful_shutdown()
        await server.stop(_GRACE_S)
        engine_task.cancel()
