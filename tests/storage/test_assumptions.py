"""A database that is not set up in the usual way works, or says what to change."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
import sqlalchemy as sa

from app.errors import Conflict, Invalid, Unavailable
from app.jobs import queue
from app.jobs.job import Order
from app.services.jobs import find_job_id
from app.settings import Settings
from app.storage import blobs
from app.storage.database import Database
from app.storage.migrate import make_shrinkable, open_database, upgrade
from app.storage.tables import jobs
from tests.harness.postgres import free_port


@pytest.fixture
def opened(tmp_path):
    return lambda url=None: closing(open_database(Settings(data_dir=tmp_path, database_url=url)))


def add_job(database, request=None, **options):
    with database.write() as connection:
        return queue.add(connection, Order("train", request or {}, **options), 100)


def test_postgres_with_other_defaults_behaves_the_same(postgres, opened):
    url = postgres.new_database("unusual")
    for default in (
        "default_transaction_isolation = 'repeatable read'",
        "DateStyle = German",
        "synchronous_commit = off",
    ):
        postgres.execute(url, f"ALTER DATABASE unusual SET {default}")

    with opened(url) as database, ThreadPoolExecutor(8) as pool:
        ids = pool.map(lambda n: add_job(database, idempotency_key=str(n // 8)).id, range(64))
        assert len(set(ids)) == 8
        with database.read() as connection:
            assert connection.exec_driver_sql("SHOW synchronous_commit").scalar() == "on"


@pytest.mark.parametrize("encoding", ["UTF8", "LATIN1", "SQL_ASCII"])
def test_postgres_finds_a_job_by_name_whatever_the_requests_hold(postgres, tmp_path, encoding):
    url = postgres.new_database(encoding=encoding)
    with closing(Database(Settings(data_dir=tmp_path, database_url=url))) as database:
        upgrade(database, "0001")
        row = {"kind": "train", "state": "failed", "progress": 0, "attempts": 1, "memory": 0}
        with database.write() as connection:
            request = {"name": "old", "target": "价格\x00"}
            connection.execute(sa.insert(jobs), row | {"id": "1", "request": request})
        upgrade(database)
        new = add_job(database, request, name="new")
        assert new.request == request
        assert [find_job_id(database, name) for name in ("old", "new")] == ["1", new.id]


def test_text_that_postgres_cannot_encode_is_refused(postgres, opened):
    with opened(postgres.new_database(encoding="LATIN1")) as database:
        add_job(database, idempotency_key="café")
        with pytest.raises(Invalid, match="ENCODING 'UTF8'"):
            add_job(database, idempotency_key="价格")


def test_a_postgres_role_that_cannot_make_tables_is_told_what_to_grant(postgres, opened):
    url = postgres.new_database()
    postgres.execute(url, "CREATE ROLE guest LOGIN PASSWORD 'password'")
    postgres.execute(url, "REVOKE CREATE ON SCHEMA public FROM PUBLIC")
    as_guest = url.replace("//ensembled:", "//guest:")
    with pytest.raises(Conflict, match="GRANT USAGE, CREATE ON SCHEMA public TO"):
        opened(as_guest)
    postgres.execute(url, "GRANT USAGE, CREATE ON SCHEMA public TO guest")
    with opened(as_guest) as database:
        add_job(database)


def test_a_postgres_url_may_list_hosts_and_set_its_own_timeout(postgres, opened):
    url = postgres.new_database().replace("@", f"@127.0.0.1:{free_port()},")
    for options, timeout in [("", "5"), ("?connect_timeout=33", "33")]:
        with opened(url + options) as database, database.read() as connection:
            info = connection.connection.driver_connection.info
            assert (info.port, info.get_parameters()["connect_timeout"]) == (postgres.port, timeout)


def test_a_wrong_postgres_url_is_explained_without_its_password(postgres, opened):
    url = postgres.new_database()
    with pytest.raises(Conflict, match=r"no_such_option.*ENSEMBLED_DATABASE_URL"):
        opened(f"{url}?no_such_option=1")
    with pytest.raises(Invalid, match="cannot be read") as refusal:
        opened("postgresql://user:hidden")
    assert "hidden" not in str(refusal.value)


def test_an_old_sqlite_is_named(opened, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    monkeypatch.setattr(sqlite3, "sqlite_version", "3.34.1")
    with pytest.raises(Unavailable, match=r"SQLite 3\.34\.1.*3\.35 or newer"):
        opened()


def test_a_file_that_is_not_a_database_is_named(opened, tmp_path):
    (tmp_path / "ensembled.db").write_text("notes " * 1000)
    with pytest.raises(Conflict, match=r"not a database.*backup"):
        opened()


@pytest.mark.parametrize("is_from_an_old_release", [False, True])
def test_deleting_shrinks_the_sqlite_file(opened, tmp_path, is_from_an_old_release):
    file = tmp_path / "ensembled.db"
    if is_from_an_old_release:
        with closing(sqlite3.connect(file)) as old:
            old.execute("PRAGMA journal_mode = WAL")
    with opened() as database:
        first, second = (blobs.write(database, bytes([n]) * (6 << 20)) for n in range(2))
        if is_from_an_old_release:
            make_shrinkable(database)
        database.checkpoint()
        size = file.stat().st_size
        blobs.discard(database, first)
        database.checkpoint()
        assert file.stat().st_size < size - (5 << 20)
        assert blobs.read(database, second) == b"\1" * (6 << 20)
