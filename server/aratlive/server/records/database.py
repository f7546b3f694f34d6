"""Opens the database, brings its tables up to date, and backs it up."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from sqlalchemy import URL, Connection, create_engine, event, make_url, text
from sqlalchemy.exc import ArgumentError, DBAPIError

from aratlive.models.errors import InputError, SetupError
from aratlive.models.folders import write_private

FILE_NAME = "records.sqlite"
_MIGRATION_LOCK = 0x41524154
_WAIT_S = 20


class Database:
    def __init__(self, data_dir: Path, url: str | None = None) -> None:
        self.path = None if url else data_dir / FILE_NAME
        try:
            data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
            self.engine = self._sqlite(self.path) if self.path else self._postgres(str(url))
            with self.writing() as connection:
                if self.path is None:  # replicas may start together
                    connection.execute(text(f"SELECT pg_advisory_xact_lock({_MIGRATION_LOCK})"))
                config = Config(attributes={"connection": connection})
                config.set_main_option("script_location", "aratlive.server.records:migrations")
                command.upgrade(config, "head")
        except CommandError as error:
            raise SetupError(f"The database was written by a later release of aratlive ({error}).") from error
        except (DBAPIError, OSError) as error:
            raise SetupError(
                f"Cannot open the database {self.path or ''}: {getattr(error, 'orig', error)}"
            ) from error

    @staticmethod
    def _sqlite(path: Path) -> Any:
        path.touch(0o600)
        engine = create_engine(
            URL.create("sqlite", database=str(path)), connect_args={"timeout": _WAIT_S}, hide_parameters=True
        )

        @event.listens_for(engine, "connect")
        def configure(connection: sqlite3.Connection, _: object) -> None:
            connection.isolation_level = None  # `writing` begins transactions itself
            for setting in (
                "journal_mode = WAL",
                "synchronous = FULL",
                "foreign_keys = ON",
                "secure_delete = ON",
            ):
                connection.execute(f"PRAGMA {setting}")

        return engine

    @staticmethod
    def _postgres(url: str) -> Any:
        try:
            if (parsed := make_url(url)).get_backend_name() not in ("postgresql", "postgres"):
                raise ArgumentError
            parsed = parsed.set(drivername="postgresql+psycopg")
            return create_engine(
                parsed, pool_pre_ping=True, hide_parameters=True, connect_args={"connect_timeout": 5}
            )
        except (ArgumentError, ValueError):
            raise InputError(
                "The database's URL must be like postgresql://USER:PASSWORD@HOST/NAME."
            ) from None
        except ImportError as error:
            raise SetupError("PostgreSQL needs psycopg: install aratlive's `postgres` extra.") from error

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        with self.engine.begin() as connection:
            if self.path:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection

    def is_up(self) -> bool:
        try:
            with self.engine.connect() as connection:
                connection.execute(text("SELECT 1 FROM alembic_version"))
        except DBAPIError:
            return False
        return True

    def scrub(self) -> None:
        """After an erasure: SQLite's log would otherwise keep the old pages."""
        if self.path:
            with self.engine.connect() as connection:
                connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")

    def back_up(self, target: Path) -> None:
        """A consistent copy, while the server runs."""
        if self.path is None:
            raise InputError("Back up PostgreSQL with pg_dump: see docs/deploy.md.")
        write_private(target, b"")
        try:
            with closing(sqlite3.connect(self.path)) as source, closing(sqlite3.connect(target)) as copy:
                source.backup(copy)
        except sqlite3.Error as error:
            target.unlink()
            raise SetupError(f"The backup failed: {error}.") from error
