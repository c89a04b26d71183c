"""Connecting to SQLite or PostgreSQL. What the service assumes of either is set or checked here."""

import re
import sqlite3
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import sqlalchemy as sa

from app.errors import Invalid, Unavailable
from app.settings import Settings
from app.storage.folder import make_private

WAIT_SECONDS = 60
OLDEST_SQLITE = (3, 35)  # It brought RETURNING.

_SQLITE_SETUP = """
    -- Most of the file is datasets and models, which large pages write a third faster.
    PRAGMA page_size = 65536;
    PRAGMA synchronous = FULL;
    PRAGMA foreign_keys = ON;
    -- Freed pages leave the file, so overwriting them first would only double the writes.
    PRAGMA secure_delete = FAST;
    -- The log stays small enough to be merged into the file within the reserve.
    PRAGMA wal_autocheckpoint = 48;
    PRAGMA journal_size_limit = 8388608;
"""
_POSTGRESQL_SETUP = """
    -- A process that stalls inside a transaction must not hold its locks against the others.
    SET idle_in_transaction_session_timeout = '10s';
    SET DateStyle = ISO;
    -- What has been acknowledged must survive a crash. Every other value ensures that.
    SELECT set_config('synchronous_commit', 'on', false)
    WHERE current_setting('synchronous_commit') = 'off';
"""
_CONNECTION_DEFAULTS = {
    "connect_timeout": "5",
    "tcp_user_timeout": "15000",
    "keepalives_idle": "10",
}
_SEVERAL_HOSTS = re.compile(r"(postgres[^/]*//(?:.*@)?)([^/?@]*,[^/?@]*)(/[^?@]*)?(?:\?([^@]*))?")


def create_engine(settings: Settings) -> sa.Engine:
    if settings.database_url is None:
        return _sqlite_engine(settings.data_dir / "ensembled.db")
    url = _parse(settings.database_url.get_secret_value())
    if url.get_backend_name() == "sqlite":
        return _sqlite_engine(Path(str(url.database)))
    if settings.database_password_file is not None:
        url = url.set(password=settings.database_password_file.read_text().strip())
    return _postgresql_engine(url)


def _parse(url: str) -> sa.URL:
    if several := _SEVERAL_HOSTS.fullmatch(url):
        # PostgreSQL's own tools take `a:5432,b:5432`, and SQLAlchemy `?host=a:5432&host=b:5432`.
        start, hosts, database, options = several.groups("")
        listed = urlencode([("host", host) for host in hosts.split(",")])
        url = f"{start}{database or '/'}?{listed}&{options}"
    try:
        return sa.make_url(url)
    except (ValueError, sa.exc.ArgumentError):
        raise Invalid(
            "ENSEMBLED_DATABASE_URL cannot be read. Percent-encode any special character of the "
            "password, in postgresql://USER:PASSWORD@HOST:PORT/NAME."
        ) from None


def _sqlite_engine(file: Path) -> sa.Engine:
    if sqlite3.sqlite_version_info < OLDEST_SQLITE:
        raise Unavailable(
            f"This Python has SQLite {sqlite3.sqlite_version}, and ensembled needs "
            f"{'.'.join(map(str, OLDEST_SQLITE))} or newer. Use a newer build of Python, or set "
            "ENSEMBLED_DATABASE_URL to use PostgreSQL."
        )
    # SQLite gives its other files the permissions of this one. An existing file is not opened
    # here, because closing it would drop the locks of this process's other connections.
    with suppress(FileExistsError):
        file.touch(0o600, exist_ok=False)
    make_private(file)
    engine = sa.create_engine(
        sa.URL.create("sqlite", database=str(file)),
        connect_args={"timeout": WAIT_SECONDS, "isolation_level": None},
        pool_size=8,
        max_overflow=-1,
        hide_parameters=True,
    )

    @sa.event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _record: Any) -> None:
        connection.executescript(_SQLITE_SETUP)
        if not file.stat().st_size:
            # Deleting shrinks the file. On one that has tables, this would wait for the writer.
            connection.execute("PRAGMA auto_vacuum = FULL")
        connection.executescript("PRAGMA journal_mode = WAL")

    return engine


def _postgresql_engine(url: sa.URL) -> sa.Engine:
    if find_spec("psycopg") is None:
        raise Unavailable("PostgreSQL needs its driver: install ensembled with the postgres extra.")
    options = {**_CONNECTION_DEFAULTS, **url.query, "client_encoding": "utf8"}
    engine = sa.create_engine(
        url.set(drivername="postgresql+psycopg", query=options),
        # A transaction that has waited for its turn must see what the one before it wrote.
        isolation_level="READ COMMITTED",
        pool_size=4,
        max_overflow=6,
        pool_timeout=WAIT_SECONDS,
        pool_pre_ping=True,
        hide_parameters=True,
    )

    @sa.event.listens_for(engine, "connect")
    def configure(connection: Any, _record: Any) -> None:
        connection.execute(_POSTGRESQL_SETUP)
        connection.commit()

    return engine
