"""Keeps revocations outside the database too, so that restoring an older backup does not undo them.

Each is an empty file named for the token's hash. One copy is beside the certificates, which replicas share.
The other is in the user's state folder, which no restore replaces.
"""

import logging
import secrets
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from sqlalchemy import Connection, select, update

from aratlive.models.folders import state_dir, sync_folder
from aratlive.server.records.schema import tokens
from aratlive.server.records.session import LOCAL_USER, Session

log = logging.getLogger(__name__)


def _leave(folder: Path, names: Iterable[str]) -> None:
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    for name in names:
        (folder / name).touch()
    sync_folder(folder)


def _folders(data_dir: Path) -> tuple[Path, Path]:
    return data_dir / "tls" / "revoked", state_dir() / "revoked"


def remember(data_dir: Path, hashes: list[str]) -> None:
    for folder in _folders(data_dir):
        _leave(folder, hashes)


def new_backup_mark() -> int:
    """For a SQLite backup to carry. A machine that knows the mark also knows every later revocation."""
    mark = 1 + secrets.randbelow(2**31 - 1)
    with suppress(OSError):  # a mark that is not known errs on the safe side
        _leave(state_dir() / "backups", [str(mark)])
    return mark


def reapply(connection: Connection, data_dir: Path, backup_mark: int) -> None:
    """`backup_mark` is 0 unless the database is a backup that has just been restored."""
    active = connection.execute(select(tokens).where(~tokens.c.revoked)).all()
    if active and backup_mark and not (state_dir() / "backups" / str(backup_mark)).exists():
        log.warning(
            "This backup was made on another machine, so which of its tokens have been revoked since is "
            "unknown, and all are revoked. `aratlive access list` names them, and `access grant` renews each."
        )
        ended = list(active)
    else:
        ended = [row for row in active if any((f / row.sha256).exists() for f in _folders(data_dir))]
    for row in ended:
        connection.execute(update(tokens).where(tokens.c.sha256 == row.sha256).values(revoked=True))
        Session(connection, LOCAL_USER).audit("revoke", row.holder_id)
