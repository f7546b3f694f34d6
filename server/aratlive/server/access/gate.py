"""Identifies each call's caller, and holds them to their role."""

import secrets
from collections.abc import Collection, Mapping
from dataclasses import replace

from grpc import StatusCode

from aratlive.server.records import tokens
from aratlive.server.records.database import Database
from aratlive.server.records.session import LOCAL_USER, NAME_CHARACTERS, Caller, Role, clean_text
from aratlive.server.refusal import Refusal


class Gate:
    """Once any token has been granted, every server on that database asks for one, whatever its address.

    A server that a command started for itself has a `local_token` instead, which other users do not know.
    """

    def __init__(self, database: Database, needs_token: bool, local_token: str = "") -> None:
        self._database, self._needs_token, self._local_token = database, needs_token, local_token

    def admit(self, metadata: Mapping[str, str | bytes], roles: Collection[Role]) -> Caller:
        caller = self._identify(str(metadata.get("authorization", "")).removeprefix("Bearer "))
        if caller.role is None and isinstance(name := metadata.get("aratlive-rater-bin"), bytes):
            caller = replace(
                caller, name=clean_text(name.decode(errors="replace"), "rater's name", NAME_CHARACTERS)
            )
        if metadata.get("aratlive-blinded") and caller.role in (None, Role.RATER):
            caller = replace(caller, role=Role.BLINDED)
        if caller.role is not None and caller.role not in roles:
            raise Refusal(
                StatusCode.PERMISSION_DENIED, f"The role {caller.role.value} may not make this call."
            )
        return caller

    def _identify(self, token: str) -> Caller:
        if self._local_token:
            caller = (
                LOCAL_USER if secrets.compare_digest(token.encode(), self._local_token.encode()) else None
            )
        else:
            with self._database.engine.connect() as connection:
                asks = self._needs_token or token or tokens.any_granted(connection)
                caller = tokens.holder_of(connection, token) if asks else LOCAL_USER
        if caller is None:
            raise Refusal(
                StatusCode.UNAUTHENTICATED, "This server needs a valid token. Give --server an access file."
            )
        return caller
