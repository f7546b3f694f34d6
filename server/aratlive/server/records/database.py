"""Opens the database, brings its tables up to date, and gives out its transactions."""

import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from sqlalchemy import URL, Connection, create_engine, event, make_url, text
from sqlalchemy.exc import ArgumentError, DBAPIError, SQLAlchemyError, TimeoutError

from aratlive.models.errors import InputError, SetupError
from aratlive.server.records import findings, revocations

FILE_NAME = "records.sqlite"
_MIGRATION_LOCK = 0x41524154
_WAIT_S, _POOL_WAIT_S = 20, 5
_SCRUB_TRY_S, _SCRUB_PERIOD_S = 0.02, 0.2
# Without the second, macOS leaves a commit in the drive's cache.
_DURABLE = ("synchronous = FULL", "fullfsync = ON")


class Database:
    def __init__(self, data_dir: Path, url: str | None = None) -> None:
        self.path = None if url else data_dir / FILE_NAME
        self._writer = threading.Lock()
        self.erasure_unfinished = True  # the last run may have ended in the middle of one
        try:
            data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
            self.engine = self._sqlite(self.path) if self.path else self._postgres(str(url))
            with self.writing() as connection:
                if self.path is None:  # replicas may start together
                    connection.execute(text(f"SELECT pg_advisory_xact_lock({_MIGRATION_LOCK})"))
                config = Config(attributes={"connection": connection})
                config.set_main_option("script_location", "aratlive.server.records:migrations")
                command.upgrade(config, "head")
                findings.freeze_signed(connection)
                revocations.reapply(connection, data_dir, self._take_backup_mark(connection))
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
            URL.create("sqlite", database=str(path)),
            connect_args={"timeout": _WAIT_S},
            pool_timeout=_POOL_WAIT_S,
            hide_parameters=True,
        )

        @event.listens_for(engine, "connect")
        def configure(connection: sqlite3.Connection, _: object) -> None:
            connection.isolation_level = None  # `writing` begins transactions itself
            for setting in ("journal_mode = WAL", *_DURABLE, "foreign_keys = ON", "secure_delete = ON"):
                connection.execute(f"PRAGMA {setting}")

        return engine

    @staticmethod
    def _postgres(url: str) -> Any:
        try:
            if (parsed := make_url(url)).get_backend_name() not in ("postgresql", "postgres"):
                raise ArgumentError
            parsed = parsed.set(drivername="postgresql+psycopg")
            return create_engine(
                parsed,
                pool_pre_ping=True,
                pool_timeout=_POOL_WAIT_S,
                hide_parameters=True,
                connect_args={"connect_timeout": 5},
            )
        except (ArgumentError, ValueError):
            raise InputError(
                "The database's URL must be like postgresql://USER:PASSWORD@HOST/NAME."
            ) from None
        except ImportError as error:
            raise SetupError("PostgreSQL needs psycopg: install aratlive's `postgres` extra.") from error

    def _take_backup_mark(self, connection: Connection) -> int:
        if self.path is None:
            return 0
        if mark := connection.exec_driver_sql("PRAGMA user_version").scalar_one():
            connection.exec_driver_sql("PRAGMA user_version = 0")
        return int(mark)

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        """One snapshot for all its queries, so that a visit's revision and entries belong together."""
        with self.engine.connect() as connection:
            if self.path:
                connection.exec_driver_sql("BEGIN")
            else:
                connection.execution_options(isolation_level="REPEATABLE READ")
            yield connection

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        if self.path is None:
            with self.engine.begin() as connection:
                yield connection
            return
        # SQLite takes one writer at a time. Those who wait here hold no connection, and wake at once.
        if not self._writer.acquire(timeout=_WAIT_S):
            raise TimeoutError
        try:
            with self.engine.begin() as connection:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
                yield connection
        finally:
            self._writer.release()

    def in_turns(self, step: Callable[[Connection], bool]) -> None:
        """Runs a long job as short transactions, while `step` says that there is more. The pauses let in
        the writers of other processes, which can only poll for SQLite's lock."""
        while True:
            with self.writing() as connection:
                started_s = time.monotonic()
                if not step(connection):
                    return
            if self.path:
                time.sleep((time.monotonic() - started_s) / 2)

    def is_up(self) -> bool:
        try:
            with self.engine.connect() as connection:
                connection.execute(text("SELECT 1 FROM alembic_version"))
        except SQLAlchemyError:
            return False
        return True

    def scrub(self, patience_s: float = _WAIT_S) -> bool:
        """After an erasure, SQLite's log keeps the old pages until no reader needs them. Gives whether it is
        clear. Each try is brief, because it holds up every writer."""
        deadline_s = time.monotonic() + patience_s
        while self.path:
            with closing(sqlite3.connect(self.path, timeout=_SCRUB_TRY_S)) as connection:
                for setting in _DURABLE:
                    connection.execute(f"PRAGMA {setting}")
                is_blocked, *_ = connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
            if not is_blocked:
                break
            if time.monotonic() >= deadline_s:
                self.erasure_unfinished = True
                return False
            time.sleep(_SCRUB_PERIOD_S)
        return True
