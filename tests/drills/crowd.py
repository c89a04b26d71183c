"""Many callers at once, while the API process's memory is watched.

At full length the limits are the defaults, and the allowance is 1.5 GiB above idle. The short form
has a quarter of every size, and of the budget.
"""

import io
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from threading import Event

import numpy as np
import orjson
import psutil
import pyarrow as pa
import pyarrow.parquet as pq

from tests.api.calls import V1, Api
from tests.harness import Server

MIB = 1 << 20
BUDGET = 1280 * MIB
OVERHEAD = 256 * MIB
"""For what no request owns: libraries, threads, caches and the allocators' slack."""
MOST_CALLERS = 96
NAMES = [f"x{i}" for i in range(100)]
JSON = {"content-type": "application/json"}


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

    def submit(self, dataset_id, **fields):
        request = {"dataset_id": dataset_id, "target": "y", **fields}
        return self.call(f"{V1}/jobs", orjson.dumps(request))

    def each_many_times(self, *calls):
        """The statuses of each call, when they are all made at once by many callers."""
        results = self.together(*calls * max(self.n_callers // len(calls), 3))
        return [statuses(results[first :: len(calls)]) for first in range(len(calls))]

    def together(self, *calls):
        """The statuses and lengths. Small predictions must be answered all the while."""
        done, peak = Event(), 0

        def watch():
            nonlocal peak
            while not done.wait(0.005):
                peak = max(peak, self.process.memory_info().rss - self.idle)

        with ThreadPoolExecutor(min(len(calls), MOST_CALLERS) + 1) as pool:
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
        print(f"{peak / MIB:.0f} MiB above idle, then {left:.0f}: {Counter(s for s, _ in results)}")
        assert peak < BUDGET * self.scale + OVERHEAD
        return results


@contextmanager
def running_drill(folder, is_full):
    sizes = {
        "request_memory_bytes": BUDGET,
        "max_predict_bytes": 256 * MIB,
        "max_upload_bytes": 2048 * MIB,
    }
    settings = {name: size // (1 if is_full else 4) for name, size in sizes.items()}
    settings["max_queued_jobs"] = 1000 if is_full else 50
    with closing(Server(folder, **settings)) as server:
        yield Drill(server.start(), is_full)


def statuses(results):
    return {status for status, _ in results}


def parquet(columns):
    pq.write_table(pa.table(columns), file := io.BytesIO(), compression="zstd")
    return file.getvalue()
