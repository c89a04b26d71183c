"""Many callers at once, each at a limit, and the API process stays within its memory.

At full length the limits are the defaults, and the allowance is 1.5 GiB above idle. The short form
has a quarter of every size, and of the budget.
"""

import gzip
import io
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from functools import partial
from threading import Event

import numpy as np
import orjson
import psutil
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.api.calls import V1, Api
from tests.harness import Server

MIB = 1 << 20
BUDGET = 1280 * MIB
OVERHEAD = 256 * MIB
"""For what no request owns: libraries, threads, caches and the allocators' slack."""
NAMES = [f"x{i}" for i in range(100)]
JSON = {"content-type": "application/json"}

pytestmark = pytest.mark.slow


class Drill:
    def __init__(self, server, is_full):
        self.api, self.client = Api(server), server.client
        self.scale, self.n_callers = (1, 24) if is_full else (1 / 4, 6)
        rng = np.random.default_rng(0)
        table = dict(zip(NAMES, rng.integers(0, 9, (len(NAMES), 2000)), strict=True))
        forest = {"method": "random_forest", "n_estimators": 10, "max_depth": 3}
        self.wide = self.api.train(table | {"y": table["x0"] + 0.5}, learner=forest)["id"]
        table = {"x": rng.random(3000), "y": [f"c{i % 1000}" for i in range(3000)]}
        self.classes = self.api.train(table, learner=forest, test_fraction=0)["id"]
        self.row = [dict.fromkeys(NAMES, 1)]
        self.api.predict(self.wide, self.row)
        self.process = psutil.Process(server.process.pid)
        self.idle = self.process.memory_info().rss

    def rows(self, at_full_size):
        return int(at_full_size * self.scale)

    def matrix(self, n_bytes, cell=b"0.123456789012345"):
        row = b"[" + b",".join([cell] * len(NAMES)) + b"]"
        data = b",".join([row] * (self.rows(n_bytes) // (len(row) + 1)))
        return b'{"columns":%b,"data":[%b]}' % (orjson.dumps(NAMES), data)

    def call(self, path, body=None, **headers):
        """A function that makes the call, and gives its status and the length of its reply."""

        def send():
            # In pieces, or the client would copy the whole body.
            pieces = body and (body[at : at + MIB] for at in range(0, len(body), MIB))
            method = "GET" if body is None else "POST"
            sending = {"content": pieces, "headers": headers, "timeout": 900}
            with self.client.stream(method, path, **sending) as reply:
                return reply.status_code, sum(map(len, reply.iter_raw()))

        return send

    def predict(self, model, body, query="", **headers):
        return self.call(f"{V1}/models/{model}/predict?{query}", body, **headers)

    def together(self, *calls):
        """The statuses and lengths. Small predictions must be answered all the while."""
        done, peak = Event(), 0

        def watch():
            nonlocal peak
            while not done.wait(0.005):
                peak = max(peak, self.process.memory_info().rss - self.idle)

        with ThreadPoolExecutor(len(calls) + 1) as pool:
            pool.submit(watch)
            replies = [pool.submit(call) for call in calls]
            try:
                while not all(reply.done() for reply in replies):
                    self.api.predict(self.wide, self.row)
                    self.api.predict(self.wide, self.row * 50)
                    time.sleep(0.2)
            finally:
                done.set()
        results = [reply.result() for reply in replies]
        left = (self.process.memory_info().rss - self.idle) / MIB
        print(f"{peak / MIB:.0f} MiB above idle, then {left:.0f}: {[s for s, _ in results]}")
        assert peak < BUDGET * self.scale + OVERHEAD
        return results


@pytest.fixture(scope="module")
def drill(request, tmp_path_factory):
    is_full = request.config.getoption("--full-drills")
    sizes = {
        "request_memory_bytes": BUDGET,
        "max_predict_bytes": 256 * MIB,
        "max_upload_bytes": 2048 * MIB,
    }
    settings = {name: size // (1 if is_full else 4) for name, size in sizes.items()}
    with closing(Server(tmp_path_factory.mktemp("memory"), **settings)) as server:
        yield Drill(server.start(), is_full)


def statuses(results):
    return {status for status, _ in results}


def parquet(columns):
    pq.write_table(pa.table(columns), file := io.BytesIO(), compression="zstd")
    return file.getvalue()


def test_large_bodies_wait_their_turn(drill):
    call = drill.predict(drill.wide, drill.matrix(217 * MIB), **JSON)
    assert statuses(drill.together(*[call] * drill.n_callers)) == {200}


def test_small_bodies_that_expand(drill):
    packed = {**JSON, "content-encoding": "gzip"}
    legal = drill.predict(drill.wide, gzip.compress(drill.matrix(217 * MIB), 1), **packed)
    bomb = drill.predict(drill.wide, gzip.compress(drill.matrix(300 * MIB), 1), **packed)
    results = drill.together(*[legal, bomb] * (drill.n_callers // 2))
    assert (statuses(results[::2]), statuses(results[1::2])) == ({200}, {413})


def test_bodies_that_are_far_smaller_than_their_tables(drill):
    n_rows = drill.rows(1_000_000)
    tensor = {"name": "all", "shape": [n_rows, 100], "datatype": "INT8"}
    head = orjson.dumps({"inputs": [tensor | {"parameters": {"binary_data_size": 100 * n_rows}}]})
    length = {"inference-header-content-length": str(len(head))}
    infer = partial(drill.call, f"/v2/models/{drill.wide}/infer")
    text = ",".join(NAMES).encode() + (b"\n" + b"1," * 99 + b"1") * n_rows
    calls = [
        drill.predict(drill.wide, drill.matrix(190 * MIB, b"1"), **JSON),
        drill.predict(drill.wide, drill.matrix(40 * MIB, b'"1"'), **JSON),
        drill.predict(drill.wide, text),
        drill.predict(drill.wide, gzip.compress(text, 1)),
        drill.predict(drill.wide, parquet(dict.fromkeys(NAMES, np.ones(n_rows)))),
        infer(head + bytes(100 * n_rows), **length),
        infer(orjson.dumps({"inputs": [tensor | {"data": [1] * (100 * n_rows)}]})),
    ]
    assert statuses(drill.together(*calls * (drill.n_callers // 6))) <= {200, 413}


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
