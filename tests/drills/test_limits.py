"""Each limit that is not a body's size, with many callers at it and past it at once."""

import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from threading import Barrier

import numpy as np
import psutil
import pytest

from tests.api import tables
from tests.api.calls import V1, Api
from tests.drills.crowd import JSON, MIB, NAMES, parquet, statuses
from tests.harness.calls import ok

pytestmark = pytest.mark.slow

TREE = {"method": "tree", "max_depth": 2}


@pytest.fixture
def stopped_worker(drill):
    """Jobs are accepted, and do not get on until they have been cancelled."""
    [worker] = drill.api.server.process.workers()
    worker.suspend()
    yield
    for state in ("running", "queued", "running"):
        while jobs := drill.api.get("/jobs", state=state)["items"]:
            for job in jobs:
                ok(drill.client.post(f"{V1}/jobs/{job['id']}/cancel"))
    with suppress(psutil.NoSuchProcess):  # One that is silent for long is replaced.
        worker.resume()


def bagged(learner, n_estimators, times=1):
    for _ in range(times):
        learner = {"method": "bagging", "n_estimators": n_estimators, "estimator": learner}
    return learner


def test_columns(drill):
    def upload(width):
        lines = ([b"c%d" % i for i in range(width)], [b"1"] * width, [b"2"] * width)
        return drill.call(f"{V1}/datasets", b"\n".join(map(b",".join, lines)))

    results = drill.together(*[upload(drill.rows(20_000)), upload(20_001)] * (drill.n_callers // 6))
    assert (statuses(results[::2]), statuses(results[1::2])) == ({201}, {422})


def test_rows_of_a_prediction(drill):
    model = drill.api.train({"x": np.arange(99) / 2, "y": np.arange(99) / 3}, learner=TREE)["id"]

    def in_each_form(n_rows):
        yield b'{"columns":["x"],"data":[%b]}' % b",".join([b"[1]"] * n_rows)
        yield parquet({"x": np.ones(n_rows)})

    bodies = *in_each_form(drill.rows(1_000_000)), *in_each_form(1_000_001)
    calls = [drill.predict(model, body) for body in bodies]
    assert drill.each_many_times(*calls) == [{200}, {200}, {413}, {413}]


def test_the_time_to_explain(drill):
    rng = np.random.default_rng(0)
    table = dict(zip([*NAMES, "y"], rng.random((len(NAMES) + 1, 600)), strict=True))
    model = drill.api.train(table, learner={"method": "svm"})["id"]
    few, many = (drill.matrix(n_bytes, b"0.5") for n_bytes in (2_000, 40_000_000))
    calls = [drill.predict(model, body, "reasons=1", **JSON) for body in (few, many)]
    assert drill.each_many_times(*calls) == [{200}, {413}]


def test_the_first_explanations_of_models_with_many_training_rows(drill):
    cells = np.random.default_rng(0).integers(0, 9, (len(NAMES), drill.rows(300_000)))
    table = parquet(dict(zip(NAMES, cells / 2, strict=True)) | {"y": cells[0] / 3})
    dataset_id = ok(drill.client.post(f"{V1}/datasets", content=table), 201)["id"]
    models = [drill.api.train(dataset_id, learner=TREE)["id"] for _ in range(3)]
    row, queries = drill.matrix(8_000), ("explain=true", "novelty=true")
    calls = [drill.predict(model, row, query, **JSON) for model in models for query in queries]
    assert statuses(drill.together(*calls * 2)) == {200}


def test_classes_members_nesting_and_a_jobs_memory(drill, request):
    def labelled(n_classes):
        rows = np.arange(3 * n_classes)
        return drill.api.upload({"x": rows / 2, "y": [f"c{i % n_classes}" for i in rows]})

    numbers = np.arange(300_000)
    small = drill.api.upload({"x": numbers[:99] / 2, "y": numbers[:99] / 3})
    tall = drill.api.upload({"x": numbers / 2, "y": numbers / 3})
    submit = partial(drill.submit, small)
    huge = {"method": "random_forest", "n_estimators": 20_000, "min_samples_leaf": 1}
    at_limits = [
        drill.submit(labelled(1000), learner=TREE),
        submit(learner=bagged(bagged(TREE, 999), 100)),
        submit(learner=bagged(TREE, 2, times=3)),
    ]
    past_limits = [
        drill.submit(labelled(1001), learner=TREE),
        submit(learner=bagged(bagged(TREE, 1001), 100)),
        submit(learner=bagged(TREE, 2, times=4)),
        drill.submit(tall, learner=bagged(huge, 4)),
    ]
    request.getfixturevalue("stopped_worker")
    assert drill.each_many_times(*at_limits, *past_limits) == [{202}] * 3 + [{422}] * 4


def test_the_queue_takes_exactly_its_limit(drill, request):
    limit = drill.api.server.settings["max_queued_jobs"]
    dataset_id = drill.api.upload({"x": np.arange(99) / 2, "y": np.arange(99) / 3})
    request.getfixturevalue("stopped_worker")
    results = drill.together(*[drill.submit(dataset_id, learner=TREE)] * (limit + 100))
    assert statuses(results) == {202, 429}
    queued, running = (drill.api.get("/jobs", state=s)["total"] for s in ("queued", "running"))
    assert queued + running == sum(status == 202 for status, _ in results)
    # Those that were handed to the worker have left the queue, and may come back to it.
    assert limit <= queued + running <= limit + 6


def test_models_that_take_turns_in_the_cache(launch):
    api = Api(launch(model_cache_bytes=MIB))
    dataset_id = api.upload(tables.mixed(2000, "regression"))
    forest = {"method": "random_forest", "n_estimators": 10, "min_samples_leaf": 1}
    models = [api.train(dataset_id, learner=forest, seed=seed) for seed in range(12)]
    assert sum(model["size_bytes"] for model in models) > MIB
    predict = partial(api.predict, rows=tables.mixed(3))
    alone = list(map(predict, models))
    with ThreadPoolExecutor(48) as pool:
        assert list(pool.map(predict, models * 16)) == alone * 16


def test_bodies_past_the_room_on_disk(launch):
    """Each caller keeps its last byte back, so that all the bodies are under way together."""
    budget, size, n_callers = 32 * MIB, 16 * MIB, 24
    url = launch(request_memory_bytes=budget).client.base_url
    head = f"POST {V1}/models/none/predict HTTP/1.1\r\nHost: localhost\r\nContent-Length: {size}"
    all_sent = Barrier(n_callers)

    def call(_):
        with socket.create_connection((url.host, url.port)) as caller:
            caller.sendall(f"{head}\r\n\r\n".encode() + bytes(size - 1))
            all_sent.wait(120)
            caller.sendall(b" ")
            return int(caller.recv(12)[-3:])

    with ThreadPoolExecutor(n_callers) as pool:
        found = set(pool.map(call, range(n_callers)))
    assert found == {404, 429}
