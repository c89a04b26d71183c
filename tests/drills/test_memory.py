"""Large bodies, tables and replies, many at once, and the API process stays within its memory."""

import gzip
import socket
from contextlib import ExitStack
from functools import partial

import numpy as np
import orjson
import pytest

from tests.api.calls import V1
from tests.drills.crowd import JSON, MIB, NAMES, parquet, statuses
from tests.harness.calls import appended

pytestmark = pytest.mark.slow


def test_large_bodies_wait_their_turn(drill):
    call = drill.predict(drill.wide, drill.matrix(217 * MIB), **JSON)
    assert statuses(drill.together(*[call] * drill.n_callers)) == {200}


def test_small_bodies_that_expand(drill):
    packed = {**JSON, "content-encoding": "gzip"}
    legal = drill.predict(drill.wide, gzip.compress(drill.matrix(217 * MIB), 1), **packed)
    bomb = drill.predict(drill.wide, gzip.compress(drill.matrix(300 * MIB), 1), **packed)
    results = drill.together(*[legal, bomb] * (drill.n_callers // 2))
    assert (statuses(results[::2]), statuses(results[1::2])) == ({200}, {413})


@pytest.mark.parametrize(("n_rows", "outcomes"), [(100_000, {200}), (1_000_000, {200, 413})])
def test_bodies_that_are_far_smaller_than_their_tables(drill, n_rows, outcomes):
    """Tables of which a few fit the budget together, and tables that need all of it or more."""
    numbers, texts = drill.matrix(200 * n_rows, b"1"), drill.matrix(40 * n_rows, b'"1"')
    n_rows = drill.rows(n_rows)
    tensor = {"name": "all", "shape": [n_rows, 100], "datatype": "INT8"}
    head = orjson.dumps({"inputs": [tensor | {"parameters": {"binary_data_size": 100 * n_rows}}]})
    length = {"inference-header-content-length": str(len(head))}
    infer = partial(drill.call, f"/v2/models/{drill.wide}/infer")
    text = ",".join(NAMES).encode() + (b"\n" + b"1," * 99 + b"1") * n_rows
    calls = [
        drill.predict(drill.wide, numbers, **JSON),
        drill.predict(drill.wide, texts, **JSON),
        drill.predict(drill.wide, text),
        drill.predict(drill.wide, gzip.compress(text, 1)),
        drill.predict(drill.wide, parquet(dict.fromkeys(NAMES, np.ones(n_rows)))),
        infer(head + bytes(100 * n_rows), **length),
        infer(orjson.dumps({"inputs": [tensor | {"data": [1] * (100 * n_rows)}]})),
    ]
    assert statuses(drill.together(*calls * (drill.n_callers // 6))) <= outcomes


def test_a_million_rows_of_categories_are_not_too_much(drill):
    rng, names = np.random.default_rng(0), NAMES[:20]
    table = {name: rng.choice(["loam", "clay"], 100) for name in names}
    model = drill.api.train(table | {"y": rng.random(100)}, learner={"method": "tree"})["id"]
    data = b",".join([orjson.dumps(["loam"] * len(names))] * drill.rows(1_000_000))
    call = drill.predict(model, b'{"columns":%b,"data":[%b]}' % (orjson.dumps(names), data))
    assert statuses(drill.together(call, call)) == {200}


def test_padding_that_would_become_objects(drill):
    padding = b"[" + b"[]," * drill.rows(60 * MIB) + b"[]]"
    row = orjson.dumps(drill.row[0])[:-1]
    calls = [
        drill.predict(drill.wide, b'{"rows":[%b,"extra":%b}]}' % (row, padding), **JSON),
        drill.predict(drill.wide, b'{"rows":[%b,"x0":%b}]}' % (row, padding), **JSON),
        drill.call(f"/v2/models/{drill.wide}/infer", b'{"inputs":[],"id":%b}' % padding),
        *[drill.call(f"{V1}/jobs", b'{"features":[%b[]]}' % (b"[]," * MIB))] * drill.n_callers,
    ]
    assert statuses(drill.together(*calls)) <= {200, 413, 422}


def test_neighbours_among_rows_that_would_not_fit_as_floats(drill):
    values = np.random.default_rng(0).integers(0, 200, (len(NAMES), drill.rows(200_000)), np.uint8)
    whole = part = drill.api.upload(dict(zip(NAMES, values, strict=True)) | {"y": values[0] % 2})
    for _ in range(4):
        whole = appended(drill.api.server, whole, part)
    forest = {"method": "random_forest", "n_estimators": 2, "max_depth": 8}
    model = drill.api.train(whole, learner=forest)["id"]
    call = drill.predict(model, orjson.dumps({"rows": drill.row}), "neighbors=3", **JSON)
    assert statuses(drill.together(call, call)) == {200}


def test_long_replies(drill):
    many = b'{"columns":["x"],"data":[%b]}' % b",".join([b"[0.5]"] * drill.rows(33_000))
    values = np.random.default_rng(0).random(drill.rows(100_000))
    table = parquet({f"column number {i}": values for i in range(200)})
    dataset_id = drill.client.post(f"{V1}/datasets", content=table).json()["id"]
    calls = [
        drill.predict(drill.classes, many),
        drill.predict(drill.classes, many, accept="text/csv"),
        drill.predict(drill.classes, many, accept="application/vnd.apache.parquet"),
        drill.predict(drill.wide, drill.matrix(41_000 * 202, b"1"), "neighbors=100"),
        drill.call(f"{V1}/datasets/{dataset_id}/rows?limit={len(values)}"),
    ]
    results = drill.together(*calls * (drill.n_callers // 6 // 2 or 1))
    assert statuses(results) == {200}
    assert min(length for _, length in results) > drill.rows(100 * MIB)


def test_uploads(drill):
    rng, upload = np.random.default_rng(0), partial(drill.call, f"{V1}/datasets")
    lines = (b",".join(b"%.6f" % x for x in row) + b"\n" for row in rng.random((1000, 100)))
    text = ",".join(NAMES).encode() + b"\n" + b"".join(lines) * drill.rows(250)
    too_wide = b"\n".join([b",".join(b"c%d" % i for i in range(30_000))] * 3)
    bomb = gzip.compress(b"a,b\n") + gzip.compress(b"1,2\n" * (4 * MIB)) * drill.rows(132)
    results = drill.together(
        *[upload(text), upload(too_wide), upload(bomb)] * (drill.n_callers // 3)
    )
    assert [statuses(results[first::3]) for first in range(3)] == [{201}, {422}, {413}]


def test_callers_that_stop_sending_or_reading_hold_no_one_up(drill):
    url, body = drill.client.base_url, drill.matrix(100 * MIB)
    many = b'{"columns":["x"],"data":[%b]}' % b",".join([b"[0.5]"] * drill.rows(20_000))
    head = "POST {}/models/{}/predict HTTP/1.1\r\nHost: localhost\r\nContent-Length: {}\r\n\r\n"
    with ExitStack() as stack:
        for model, sent, lacking in [(drill.wide, body, 1), (drill.classes, many, 0)] * 4:
            caller = stack.enter_context(socket.create_connection((url.host, url.port)))
            caller.sendall(head.format(V1, model, len(sent) + lacking).encode() + sent)
        assert statuses(drill.together(*[drill.predict(drill.wide, body, **JSON)] * 2)) == {200}
