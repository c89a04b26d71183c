"""Past each limit comes a refusal that names the setting, and the service goes on."""

import gzip
import socket
from contextlib import closing

import httpx
import numpy as np
import pytest

from tests.api import tables
from tests.api.calls import V1, Api, refused
from tests.harness import Server
from tests.harness.calls import ok

LIMITS = {
    "max_upload_bytes": 400_000,
    "max_columns": 30,
    "max_classes": 25,
    "max_predict_rows": 500,
    "max_predict_bytes": 60_000,
    "max_members": 3_000,
    "max_nesting": 3,
    "max_queued_jobs": 2,
    "model_cache_bytes": 400_000,
    "jobs_per_worker": 1,
}
DATASETS = f"{V1}/datasets"
ROW = tables.mixed(1)


@pytest.fixture(scope="module")
def tight(tmp_path_factory):
    with closing(Server(tmp_path_factory.mktemp("limits"), **LIMITS)) as server:
        yield Api(server.start())


@pytest.fixture(scope="module")
def dataset_id(tight):
    return tight.upload(tables.mixed(2000, "regression"))


def test_upload_size(tight):
    big = b"a,b\n" + b"1,2\n" * 200_000
    for content in (big, iter([big]), gzip.compress(big)):
        detail = refused(tight.client.post(DATASETS, content=content), 413)
        assert "ENSEMBLED_MAX_UPLOAD_BYTES" in detail
    refused(tight.client.post(DATASETS, files={"file": big}), 413)


def test_an_upload_declared_too_large_is_refused_before_it_is_sent(tight):
    url: httpx.URL = tight.client.base_url
    with socket.create_connection((url.host, url.port), timeout=60) as connection:
        head = f"POST {DATASETS} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {2**40}\r\n\r\n"
        connection.sendall(head.encode())
        assert connection.recv(100).startswith(b"HTTP/1.1 413")


def test_columns(tight):
    wide = tables.as_csv({f"x{i}": [1, 2] for i in range(31)})
    reply = tight.client.post(DATASETS, content=wide)
    assert reply.status_code in (413, 422) and "ENSEMBLED_MAX_COLUMNS" in reply.text


def test_classes(tight):
    table = {"x": np.arange(260) / 2, "y": [f"class {i % 26}" for i in range(260)]}
    assert "ENSEMBLED_MAX_CLASSES" in refused(tight.submit(table))


def test_members_and_nesting(tight, dataset_id):
    forest = {"method": "random_forest", "n_estimators": 100}
    many = {"method": "bagging", "n_estimators": 100, "estimator": forest}
    assert "3,000" in refused(tight.submit(dataset_id, learner=many))
    deep = {"method": "tree"}
    for _ in range(3):
        deep = {"method": "bagging", "n_estimators": 2, "estimator": deep}
    assert "nest" in refused(tight.submit(dataset_id, learner=deep))


def test_the_size_of_a_prediction_and_its_reply(tight):
    table = {"x": np.arange(500) / 2, "y": [f"class {i % 25}" for i in range(500)]}
    model = tight.train(table, learner={"method": "tree", "max_depth": 3})
    path = f"{V1}/models/{model['id']}/predict"
    tight.predict(model, [{"x": 1}] * 300)
    assert "at most 300 rows" in refused(tight.ask(model, [{"x": 1}] * 301), 413)
    assert "ENSEMBLED_MAX_PREDICT_ROWS" in refused(tight.ask(model, [{"x": 1}] * 501), 413)
    assert "ENSEMBLED_MAX_PREDICT_BYTES" in refused(tight.ask(model, [{"x": 1}] * 9000), 413)
    bomb = gzip.compress(b"x\n" + b"1\n" * 5_000_000)
    for headers in ({}, {"content-encoding": "gzip"}):
        detail = refused(tight.client.post(path, content=bomb, headers=headers), 413)
        assert "ENSEMBLED_MAX_PREDICT_BYTES" in detail


def test_a_model_larger_than_the_cache_says_so(tight, dataset_id):
    model = tight.train(dataset_id, learner={"method": "random_forest", "min_samples_leaf": 1})
    assert "ENSEMBLED_MODEL_CACHE_BYTES" in model["warnings"][-1]
    assert "ENSEMBLED_MODEL_CACHE_BYTES" in refused(tight.ask(model, ROW))


def test_models_that_do_not_fit_in_the_cache_together_take_turns(tight, dataset_id):
    learner = {"method": "random_forest", "n_estimators": 5, "min_samples_leaf": 1}
    models = []
    while sum(model["size_bytes"] for model in models) < 2 * LIMITS["model_cache_bytes"]:
        models.append(tight.train(dataset_id, learner=learner, seed=len(models)))
    first, second = ([tight.predict(model, ROW) for model in models] for _ in range(2))
    assert first == second


def test_queued_jobs(tight, dataset_id):
    slow = {"method": "bagging", "n_estimators": 1400, "estimator": {"method": "svm", "C": 100}}
    replies = [tight.submit(dataset_id, learner=slow) for _ in range(6)]
    for reply in replies:
        if reply.is_success:
            ok(tight.client.post(f"{reply.headers['location']}/cancel"))
    full = next(reply for reply in replies if not reply.is_success)
    assert "ENSEMBLED_MAX_QUEUED_JOBS" in refused(full, 429)
    assert full.headers["retry-after"]
    tight.train(dataset_id, learner={"method": "tree"})
