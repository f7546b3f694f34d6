"""Copies a SQLite database while the server runs. It migrates nothing, so it can precede an upgrade."""

import sqlite3
from contextlib import closing
from pathlib import Path

from aratlive.models.errors import InputError, SetupError
from aratlive.models.folders import private_draft
from aratlive.server.records.database import FILE_NAME
from aratlive.server.records.revocations import new_backup_mark


def back_up(data_dir: Path, target: Path) -> None:
    if not (data_dir / FILE_NAME).exists():
        raise InputError(f"There are no records in {data_dir}.")
    if target.exists():
        raise InputError(f"{target} exists. Choose another name.")
    try:
        with (
            private_draft(target) as draft,
            closing(sqlite3.connect(data_dir / FILE_NAME)) as source,
            closing(sqlite3.connect(draft)) as copy,
        ):
            copy.execute("PRAGMA journal_mode = OFF")  # a draft that fails is thrown away
            source.backup(copy)
            copy.execute(f"PRAGMA user_version = {new_backup_mark()}")
    except sqlite3.Error as error:
        raise SetupError(f"The backup failed: {error}.") from error
