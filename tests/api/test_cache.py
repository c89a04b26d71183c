"""The model cache in this process, over a running service's database, where it can be watched."""

import asyncio
import json
import threading
import weakref
from contextlib import closing

import pytest
import sqlalchemy as sa

from app.budget import Budget
from app.services import cache
from app.services.cache import ModelCache
from app.services.loading import load_model
from app.settings import Settings
from app.storage.database import Database
from core.runtime.context import Context
from tests.api import tables


@pytest.fixture(scope="module")
def models(lite):
    dataset_id = lite.upload(tables.mixed())
    return [lite.train(dataset_id, seed=seed) for seed in range(3)]


@pytest.fixture
def database(sqlite_server):
    with closing(Database(Settings(data_dir=sqlite_server.data_dir))) as database:
        yield database


def test_a_known_reference_waits_for_no_sql_and_is_refreshed_behind_the_scenes(
    database, models, monkeypatch
):
    name, now = models[0]["name"], 100.0
    monkeypatch.setattr(cache, "monotonic", lambda: now)
    asked, may_answer = threading.Event(), threading.Event()

    def stall(*_):
        asked.set()
        may_answer.wait(60)

    async def use():
        nonlocal now
        kept = ModelCache(database, Settings(), Budget(2**30))
        served = await kept.get(name)
        sa.event.listen(database.engine, "before_cursor_execute", stall)
        now += cache.REFRESH_SECONDS + 0.01
        assert await kept.get(name) is served
        assert await asyncio.to_thread(asked.wait, 60)
        assert await kept.get(name) is served
        now += 1 - cache.REFRESH_SECONDS
        too_old = asyncio.create_task(kept.get(name))
        assert not (await asyncio.wait([too_old], timeout=0.1))[0]
        may_answer.set()
        assert await too_old is served

    asyncio.run(use())


def test_requests_that_come_together_share_one_lookup_and_one_load(database, models, monkeypatch):
    monkeypatch.setattr(cache, "monotonic", lambda: 100.0)
    statements = []
    sa.event.listen(database.engine, "before_cursor_execute", lambda *_: statements.append(1))

    async def count_statements(n_requests):
        statements.clear()
        kept = ModelCache(database, Settings(), Budget(2**30))
        served = await asyncio.gather(*(kept.get(models[0]["id"]) for _ in range(n_requests)))
        assert len(set(served)) == 1
        return len(statements)

    assert asyncio.run(count_statements(8)) == asyncio.run(count_statements(1))


def test_the_model_used_longest_ago_makes_room(database, models):
    first, second, third = (model["id"] for model in models)

    async def use():
        room = load_model(database, first).size_bytes * 5 // 2
        kept = ModelCache(database, Settings(model_cache_bytes=room), Budget(2**30))
        loaded = {ref: weakref.ref(await kept.get(ref)) for ref in (first, second, first, third)}
        assert [loaded[ref]() is not None for ref in (first, second, third)] == [True, False, True]

    asyncio.run(use())


def test_requests_that_share_a_call_get_their_own_answers_though_one_leaves(database, models):
    rows = tables.as_rows(tables.mixed(10, seed=1))
    bodies = [json.dumps({"rows": part}).encode() for part in (rows[:1], rows[1:4], rows[4:])]

    async def use():
        served = await ModelCache(database, Settings(), Budget(2**30)).get(models[0]["id"])
        parts = [served.encoder.from_json(body).table for body in bodies]
        alone = [served.model.fitted.model.predict(part, Context()).tolist() for part in parts]
        first, leaving, *others = [served.batcher.submit(part) for part in [parts[0], *parts]]
        leaving.cancel()
        assert [(await outputs).tolist() for outputs in [first, *others]] == alone

    asyncio.run(use())
