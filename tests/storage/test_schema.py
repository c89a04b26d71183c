import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from app.errors import Conflict
from app.storage.columns import Clock, Moment
from app.storage.migrate import open_database
from app.storage.tables import metadata, model_names


def test_the_migrations_give_the_declared_schema(database):
    with database.read() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []


def test_a_database_from_a_newer_release_is_refused(settings, database):
    with database.write() as connection:
        connection.execute(sa.text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(Conflict, match=r"newer release.*9999"):
        open_database(settings)


def test_a_failed_transaction_changes_nothing(database):
    with pytest.raises(ZeroDivisionError), database.write() as connection:
        connection.execute(sa.insert(model_names).values(("a", 1)))
        raise ZeroDivisionError
    with database.read() as connection:
        assert connection.execute(sa.select(model_names)).all() == []


def test_many_writers_lose_no_update(database):
    def add_one(_):
        with database.write() as connection:
            connection.execute(model_names.update().values(last_version=counter + 1))

    counter = model_names.c.last_version
    with database.write() as connection:
        connection.execute(sa.insert(model_names).values(("a", 0)))
    with ThreadPoolExecutor(32) as pool:
        list(pool.map(add_one, range(200)))
    with database.read() as connection:
        assert connection.scalar(sa.select(counter)) == 200


def test_text_that_a_database_cannot_hold_finds_nothing(database):
    with database.read() as connection:
        query = sa.select(model_names).where(model_names.c.name == "a\x00b\ud800")
        assert connection.execute(query).all() == []


def test_times_mean_the_same_on_both_databases(database):
    moment = datetime(2030, 1, 2, 3, 4, 5, 6, tzinfo=UTC)
    before = time.time()
    with database.read() as connection:
        clock, same = connection.execute(sa.select(Clock(), sa.literal(moment, Moment))).one()
    assert before - 0.01 <= clock <= time.time() + 0.01
    assert same == moment
