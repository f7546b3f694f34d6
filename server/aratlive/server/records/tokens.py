"""Tokens. Only their hashes are stored; they are random enough that a plain hash cannot be reversed."""

import hashlib
import secrets
from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, insert, select, update

from aratlive.models.errors import InputError
from aratlive.models.text import NAME_CHARACTERS, clean_text
from aratlive.server.records.schema import tokens
from aratlive.server.records.session import Caller, Role, Session, new_id


def _sha256(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()


def all_tokens(connection: Connection) -> Sequence[Any]:
    return connection.execute(select(tokens).order_by(tokens.c.name, tokens.c.revoked)).all()


def _of(session: Session, name: str) -> list[Any]:
    return [row for row in all_tokens(session.connection) if row.name.casefold() == name.strip().casefold()]


def grant(session: Session, name: str, role: Role) -> str:
    """A name keeps its id when its token is replaced, so a device keeps its trials."""
    if not (name := clean_text(name, "name", NAME_CHARACTERS)):
        raise InputError("A token needs a name.")
    earlier, token = _of(session, name), secrets.token_urlsafe(32)
    if any(not row.revoked for row in earlier):
        raise InputError(f"{name} already has a token. Revoke it first, or choose another name.")
    holder_id = earlier[0].holder_id if earlier else new_id()
    row = {
        "sha256": _sha256(token),
        "holder_id": holder_id,
        "name": name,
        "role": role.value,
        "revoked": False,
    }
    session.execute(insert(tokens), row)
    session.audit(f"grant_{role.value}", holder_id)
    return token


def revoke(session: Session, name: str) -> list[str]:
    """Gives the hashes of the name's tokens."""
    if not (rows := _of(session, name)):
        raise InputError(f"Nobody named {name!r} has a token. `aratlive access list` shows who has.")
    session.execute(update(tokens).where(tokens.c.holder_id == rows[0].holder_id).values(revoked=True))
    session.audit("revoke", rows[0].holder_id)
    return [row.sha256 for row in rows]


def holder_of(connection: Connection, token: str) -> Caller | None:
    row = connection.execute(
        select(tokens).where(tokens.c.sha256 == _sha256(token), ~tokens.c.revoked)
    ).first()
    return Caller(row.holder_id, row.name, Role(row.role)) if row else None


def any_granted(connection: Connection) -> bool:
    return connection.execute(select(tokens.c.sha256).limit(1)).first() is not None
