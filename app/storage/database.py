"""Connections and transactions, on SQLite in WAL mode or on PostgreSQL."""

import logging
import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from threading import Lock
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from app.errors import Refusal, StorageFull, Unavailable
from app.settings import Settings
from app.storage.folder import make_private

WAIT_SECONDS = 60

_log = logging.getLogger(__name__)


class DatabaseAway(Unavailable):
    """The same call may work later."""


class Database:
    """Safe to share among threads. Never begin one transaction inside another."""

    def __init__(self, settings: Settings) -> None:
        url = _url(settings)
        self.is_sqlite = url.get_backend_name() == "sqlite"
        self.engine = _sqlite_engine(url) if self.is_sqlite else _postgresql_engine(url)
        self._sqlite_writer = Lock()

    @contextmanager
    def read(self) -> Iterator[sa.Connection]:
        """Each statement sees what was committed before it."""
        with _plain_errors(), self.engine.connect() as connection:
            yield connection

    @contextmanager
    def write(self) -> Iterator[sa.Connection]:
        """A transaction, committed when the block ends. Keep it short: SQLite has one writer."""
        if not self.is_sqlite:
            with _plain_errors(), self.engine.begin() as connection:
                yield connection
            return
        # SQLite's own wait is a sleep and retry, in which one thread of many can starve.
        with _plain_errors(), self._sqlite_writer, self.engine.begin() as connection:
            connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection

    def is_reachable(self) -> bool:
        try:
            with self.read() as connection:
                connection.execute(sa.select(1))
        except Refusal:
            return False
        return True

    def close(self) -> None:
        self.engine.dispose()


def upsert(connection: sa.Connection, table: sa.Table) -> postgresql.Insert | sqlite.Insert:
    """An insert that has `on_conflict_do_update` and `on_conflict_do_nothing`."""
    return sqlite.insert(table) if connection.dialect.name == "sqlite" else postgresql.insert(table)


def take_turn(connection: sa.Connection, name: str) -> None:
    """Wait for other write transactions that gave this name. On SQLite, all of them take turns."""
    if connection.dialect.name == "postgresql":
        key = sa.literal(zlib.crc32(name.encode()), sa.BigInteger)
        connection.execute(sa.select(sa.func.pg_advisory_xact_lock(key)))


def _url(settings: Settings) -> sa.URL:
    if settings.database_url is None:
        return sa.URL.create("sqlite", database=str(settings.data_dir / "ensembled.db"))
    url = sa.make_url(settings.database_url.get_secret_value())
    if settings.database_password_file is not None:
        url = url.set(password=settings.database_password_file.read_text().strip())
    if url.drivername in ("postgres", "postgresql"):
        return url.set(drivername="postgresql+psycopg")
    return url


def _sqlite_engine(url: sa.URL) -> sa.Engine:
    # SQLite gives its other files the permissions of this one. An existing file is not opened
    # here, because closing it would drop the locks of this process's other connections.
    file = Path(str(url.database))
    with suppress(FileExistsError):
        file.touch(0o600, exist_ok=False)
    make_private(file)
    engine = sa.create_engine(
        url,
        connect_args={"timeout": WAIT_SECONDS, "isolation_level": None},
        pool_size=8,
        max_overflow=-1,
        hide_parameters=True,
    )

    @sa.event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _record: Any) -> None:
        connection.executescript(
            # Most of the file is datasets and models, which large pages write a third faster.
            "PRAGMA page_size = 65536; PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;"
            "PRAGMA wal_autocheckpoint = 256; PRAGMA journal_size_limit = 67108864;"
            "PRAGMA foreign_keys = ON;"
        )

    return engine


def _postgresql_engine(url: sa.URL) -> sa.Engine:
    if find_spec("psycopg") is None:
        raise Unavailable("PostgreSQL needs its driver: install ensembled with the postgres extra.")
    engine = sa.create_engine(
        url,
        connect_args={"connect_timeout": 5, "tcp_user_timeout": 15_000, "keepalives_idle": 10},
        pool_size=4,
        max_overflow=6,
        pool_timeout=WAIT_SECONDS,
        pool_pre_ping=True,
        hide_parameters=True,
    )

    @sa.event.listens_for(engine, "connect")
    def configure(connection: Any, _record: Any) -> None:
        # A process that stalls inside a transaction must not hold its locks against the others.
        connection.execute("SET idle_in_transaction_session_timeout = '10s'")
        connection.commit()

    return engine


@contextmanager
def _plain_errors() -> Iterator[None]:
    try:
        yield
    except sa.exc.TimeoutError as error:
        raise DatabaseAway("The database is too busy to answer. Try again shortly.") from error
    except sa.exc.DBAPIError as error:
        if not (isinstance(error, sa.exc.OperationalError) or error.connection_invalidated):
            raise
        _log.warning("The database failed: %s", str(error.orig).partition("\n")[0])
        code = getattr(error.orig, "sqlite_errorname", None) or getattr(error.orig, "sqlstate", "")
        if code in ("SQLITE_FULL", "SQLITE_IOERR_WRITE", "SQLITE_IOERR_SHMSIZE", "53100"):
            raise StorageFull(
                "The database could not write: its disk is full. Nothing stored before is lost. "
                "Free some space, or delete datasets and models, and try again."
            ) from error
        raise DatabaseAway("The database cannot be reached. Try again shortly.") from error
