"""What begins and ends every call."""

import asyncio
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any

import grpc

from aratlive.server import metrics
from aratlive.server.access.gate import Gate
from aratlive.server.records.session import Caller, Role
from aratlive.server.refusal import as_refusal

Context = grpc.aio.ServicerContext[Any, Any]


async def admitted(gate: Gate, context: Context, roles: Collection[Role], or_guest: bool = False) -> Caller:
    metadata = dict(iter(context.invocation_metadata() or ()))
    return await asyncio.to_thread(gate.admit, metadata, roles, or_guest)


@contextmanager
def with_status(method: str, context: Context) -> Iterator[None]:
    code = grpc.StatusCode.CANCELLED
    try:
        yield
        code = grpc.StatusCode.OK
    except Exception as error:
        refusal = as_refusal(error)
        context.set_code(code := refusal.code)
        context.set_details(str(refusal))
        context.set_trailing_metadata(refusal.trailers)
    finally:
        metrics.CALLS.labels(method, code.name).inc()
