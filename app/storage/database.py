"""Transactions, on SQLite in WAL mode or on PostgreSQL, and their failures in plain words."""

import logging
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Lock

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from app.errors import Invalid, Refusal, StorageFull, Unavailable
from app.settings import Settings
from app.storage.engines import create_engine
from app.storage.reserve import Reserve

_FULL = (
    "The database's disk is full, or its file is at a size limit. Nothing stored before is lost. "
    "Free some space, or delete datasets and models, and try again."
)
_FULL_CODES = ("SQLITE_FULL", "SQLITE_IOERR_WRITE", "SQLITE_IOERR_SHMSIZE", "53100")
_UNTRANSLATABLE_CODE = "22P05"

_log = logging.getLogger(__name__)


class DatabaseAway(Unavailable):
    """The same call may work later."""


class Database:
    """Safe to share among threads. Never begin one transaction inside another."""

    def __init__(self, settings: Settings) -> None:
        self.engine = create_engine(settings)
        self.is_sqlite = self.engine.dialect.name == "sqlite"
        self._reserve = Reserve(Path(str(self.engine.url.database))) if self.is_sqlite else None
        self._sqlite_writer = Lock()

    @contextmanager
    def read(self) -> Iterator[sa.Connection]:
        """Each statement sees what was committed before it."""
        with _plain_errors(), self.engine.connect() as connection:
            yield connection

    @contextmanager
    def write(self) -> Iterator[sa.Connection]:
        """A transaction, committed when the block ends. Keep it short: SQLite has one writer."""
        if self._reserve is None:
            with _plain_errors(), self.engine.begin() as connection:
                yield connection
            return
        # SQLite's own wait is a sleep and retry, in which one thread of many can starve.
        with self._sqlite_writer:
            self._reserve.spend_if_needed()
            try:
                with _plain_errors(), self.engine.begin() as connection:
                    connection.exec_driver_sql("BEGIN IMMEDIATE")
                    yield connection
            except StorageFull:
                self._reserve.spend()  # A quota does not show as a lack of free space.
                raise
            if self._reserve.is_spent:
                self.checkpoint()

    def require_room(self) -> None:
        """Call this before storing anything new, so that the last room is left for deleting."""
        if self._reserve is not None and not self._reserve.has_room():
            self.checkpoint()
            if not self._reserve.has_room():
                raise StorageFull(_FULL)

    def checkpoint(self) -> None:
        """Merge SQLite's log into its file. Only then do deleted pages go back to the disk."""
        with suppress(Refusal), self.read() as connection:
            connection.exec_driver_sql("PRAGMA wal_checkpoint(PASSIVE)").all()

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


def error_code(error: sa.exc.DBAPIError) -> str | None:
    """SQLite's name for the error, or PostgreSQL's SQLSTATE."""
    return getattr(error.orig, "sqlite_errorname", None) or getattr(error.orig, "sqlstate", None)


def first_line(error: sa.exc.DBAPIError) -> str:
    """The driver's message without its details, which may quote a row."""
    return str(error.orig).partition("\n")[0]


@contextmanager
def _plain_errors() -> Iterator[None]:
    try:
        yield
    except sa.exc.TimeoutError as error:
        raise DatabaseAway("The database is too busy to answer. Try again shortly.") from error
    except sa.exc.DBAPIError as error:
        if error_code(error) == _UNTRANSLATABLE_CODE:
            raise Invalid(
                "A name has a character that the database's encoding lacks. Choose another name, "
                "or move to a database that was created with ENCODING 'UTF8'."
            ) from error
        if not (isinstance(error, sa.exc.OperationalError) or error.connection_invalidated):
            raise
        _log.warning("The database failed: %s", first_line(error))
        if error_code(error) in _FULL_CODES:
            raise StorageFull(_FULL) from error
        raise DatabaseAway("The database cannot be reached. Try again shortly.") from error
