"""What a server does beside its calls: it reports its health, and finishes erasures that were held up."""

import asyncio
import sqlite3
from collections.abc import Collection

from grpc_health.v1 import health, health_pb2
from sqlalchemy.exc import SQLAlchemyError

from aratlive.server.records import video
from aratlive.server.records.database import Database

_PERIOD_S = 1.0
_Status = health_pb2.HealthCheckResponse


async def report_health(
    health_service: health.aio.HealthServicer, names: Collection[str], database: Database
) -> None:
    """A server that cannot store a result is not ready."""
    while True:
        status = _Status.SERVING if await asyncio.to_thread(database.is_up) else _Status.NOT_SERVING
        for name in ("", *names):
            await health_service.set(name, status)
        await asyncio.sleep(_PERIOD_S)


def _finish_erasures(database: Database) -> None:
    database.erasure_unfinished = False
    try:
        video.delete_unconsented(database)
        database.scrub(patience_s=0)
    except (SQLAlchemyError, sqlite3.Error):
        database.erasure_unfinished = True


async def finish_erasures(database: Database) -> None:
    """A crash, a full disk or a backup can stop one half way."""
    while True:
        if database.erasure_unfinished:
            await asyncio.to_thread(_finish_erasures, database)
        await asyncio.sleep(_PERIOD_S)
