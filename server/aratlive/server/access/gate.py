"""Identifies each call's caller, and holds them to their role."""

import secrets
from collections.abc import Collection, Mapping
from dataclasses import replace

from grpc import StatusCode

from aratlive.models.text import NAME_CHARACTERS, clean_text
from aratlive.server.records import tokens
from aratlive.server.records.database import Database
from aratlive.server.records.session import GUEST, LOCAL_USER, Caller, Role
from aratlive.server.refusal import Refusal
from aratlive.server.settings import Settings


class Gate:
    """Once any token has been granted, every server on that database asks for one, whatever its address.

    Until then, records need the owner's token, and a guest on loopback may only score. A server that a
    command started for itself takes its owner's token alone.
    """

    def __init__(self, database: Database, settings: Settings) -> None:
        self._database, self._settings = database, settings

    def admit(self, metadata: Mapping[str, str | bytes], roles: Collection[Role], or_guest: bool) -> Caller:
        caller = self._identify(str(metadata.get("authorization", "")).removeprefix("Bearer "))
        if caller is None:
            raise Refusal(
                StatusCode.UNAUTHENTICATED, "This server needs a valid token. Give --server an access file."
            )
        if caller is GUEST and not or_guest:
            raise Refusal(
                StatusCode.UNAUTHENTICATED,
                "Records need a token. Run this as the user who started the server, or ask them for an "
                "access file (`aratlive access init`, then `access grant`).",
            )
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

    def _identify(self, token: str) -> Caller | None:
        is_owner = secrets.compare_digest(token.encode(), self._settings.owner_token.encode())
        if self._settings.for_parent:
            return LOCAL_USER if is_owner else None
        with self._database.engine.connect() as connection:
            if self._settings.tls_dir or tokens.any_granted(connection):
                return tokens.holder_of(connection, token)
        return LOCAL_USER if is_owner else GUEST
