"""One call's transaction and caller, with what every table's code needs: the audit trail, checks and
paging."""

import time
import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Any

from google.protobuf.timestamp_pb2 import Timestamp
from grpc import StatusCode
from sqlalchemy import Connection, Row, Select, Table, insert, select, tuple_

from aratlive.models.errors import InputError
from aratlive.models.text import NAME_CHARACTERS, clean_text
from aratlive.server.records import schema
from aratlive.server.refusal import ERASED, Refusal
from aratlive.v1 import records_pb2 as rpb

_USUAL_PAGE, _LARGEST_PAGE = 50, 500


class Role(Enum):
    DEVICE = "device"
    RATER = "rater"
    BLINDED = "blinded"  # a rater who is shown nobody else's answer
    ADMINISTRATOR = "administrator"


@dataclass(frozen=True)
class Caller:
    id: str
    name: str
    role: Role | None  # None for the server's owner, who may do anything, and for a guest, who may only score


LOCAL_USER = Caller("local", "", None)
GUEST = Caller("guest", "", None)


@dataclass(frozen=True)
class Session:
    connection: Connection
    caller: Caller

    def execute(self, statement: Any, rows: Any = None) -> Any:
        return self.connection.execute(statement, rows)

    def audit(self, action: str, subject_id: str) -> None:
        row = {"time_us": now_us(), "actor_id": self.caller.id, "action": action, "subject_id": subject_id}
        self.execute(insert(schema.audit), row)

    def rater(self) -> str:
        if not self.caller.name:
            raise Refusal(StatusCode.FAILED_PRECONDITION, "This needs the rater's name.")
        return self.caller.name

    def row(self, table: Table, given_id: str, lock: bool = False) -> Any:
        kind, query = table.name.removesuffix("s"), select(table).where(table.c.id == as_id(given_id))
        if row := self.execute(query.with_for_update() if lock else query).first():
            return row
        self.refuse_if_erased(kind, as_id(given_id))
        raise Refusal(StatusCode.NOT_FOUND, f"There is no {kind} with that id.")

    def refuse_if_erased(self, kind: str, subject_id: str) -> None:
        audit = schema.audit.c
        if self.execute(
            select(audit.seq).where(audit.subject_id == subject_id, audit.action == f"erase_{kind}")
        ).first():
            raise Refusal(StatusCode.NOT_FOUND, f"That {kind} was erased.", ERASED)

    def page(
        self, query: Select[Any], page: rpb.Page, *keys: Any, rising: bool = False
    ) -> tuple[Sequence[Row[Any]], str]:
        """The token holds the last row's keys, so a late page costs no more than the first."""
        if page.size > _LARGEST_PAGE:
            raise InputError(f"A page holds at most {_LARGEST_PAGE} rows.")
        if page.token:
            try:
                parts = clean_text(page.token, "page token", 4 * NAME_CHARACTERS).split(":", len(keys) - 1)
                last = [key.type.python_type(part) for key, part in zip(keys, parts, strict=True)]
                if any(isinstance(value, int) and not 0 <= value < 2**31 for value in last):
                    raise ValueError
            except ValueError:
                raise InputError("The page token is not one that this list gave.") from None
            query = query.where(tuple_(*keys) > tuple(last) if rising else tuple_(*keys) < tuple(last))
        size = page.size or _USUAL_PAGE
        rows = self.execute(
            query.order_by(*(key if rising else key.desc() for key in keys)).limit(size + 1)
        ).all()
        token = ":".join(str(getattr(rows[size - 1], key.name)) for key in keys) if len(rows) > size else ""
        return rows[:size], token


def now_us() -> int:
    return time.time_ns() // 1000


def timestamp(time_us: int) -> Timestamp:
    return Timestamp(seconds=time_us // 10**6, nanos=time_us % 10**6 * 1000)


def new_id() -> str:
    return str(uuid.uuid4())


def as_id(text: str) -> str:
    """Only a UUID, so that no name can reach the audit trail by way of an id."""
    try:
        return str(uuid.UUID(text))
    except ValueError:
        raise InputError("An id must be a UUID.") from None


def list_audit(session: Session, request: rpb.ListAuditRequest) -> rpb.ListAuditResponse:
    query = select(schema.audit)
    if request.subject_id:
        query = query.where(schema.audit.c.subject_id == as_id(request.subject_id))
    rows, token = session.page(query, request.page, schema.audit.c.seq)
    events = [
        rpb.AuditEvent(
            time=timestamp(r.time_us), actor_id=r.actor_id, action=r.action, subject_id=r.subject_id
        )
        for r in rows
    ]
    return rpb.ListAuditResponse(events=events, next_token=token)
