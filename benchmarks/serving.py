"""Predictions over HTTP, beside FastAPI with ONNX Runtime: `python -m benchmarks.serving`.

Each serves a forest of 100 full trees, grown on the same 10,000 × 28 table, from one process, and
gets the same request bodies. Their turns alternate. The load comes from `wrk`.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from dataclasses import astuple, dataclass
from pathlib import Path
from statistics import median
from threading import Event

import httpx
import numpy as np
import pandas as pd
import psutil
from skl2onnx import to_onnx
from sklearn.ensemble import RandomForestClassifier

from tests.harness import Process, Server

N_ROWS, N_FEATURES, N_TREES = 10_000, 28, 100
THREADS = os.cpu_count() or 1
ROUNDS, BATCH_ROUNDS, LOAD_SECONDS = 3, 15, 2
JSON, CSV = "application/json", "text/csv"
PEER = "FastAPI + ONNX Runtime"
PREDICT = "/api/v1/models/served/predict"

WRK_SCRIPT = """
wrk.method = "POST"
wrk.headers["Content-Type"] = "application/json"
local requests, turn = {}, 0
function init(args)
  for body in io.lines(args[1]) do requests[#requests + 1] = wrk.format(nil, nil, nil, body) end
end
function request()
  turn = turn % #requests + 1
  return requests[turn]
end
function done(summary, latency)
  local errors = summary.errors
  print(summary.requests, summary.requests / summary.duration * 1e6, latency:percentile(99) / 1e3,
        errors.status + errors.connect + errors.read + errors.write + errors.timeout)
end
"""


@dataclass(frozen=True)
class Load:
    per_second: float
    p99_ms: float
    cpu_us: float


@dataclass(frozen=True)
class Endpoint:
    url: str
    pid: int

    def cpu_seconds(self) -> float:
        return sum(psutil.Process(self.pid).cpu_times()[:2])


def make_table(n_rows: int, seed: int) -> pd.DataFrame:
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(n_rows, N_FEATURES)).round(5)
    score = values[:, :4].sum(axis=1) + values[:, 4] * values[:, 5] + rng.normal(size=n_rows)
    return pd.DataFrame(values).add_prefix("x").assign(y=(score > 0).astype(int))


def as_json(rows: pd.DataFrame) -> bytes:
    return json.dumps({"columns": list(rows), "data": rows.to_numpy().tolist()}).encode()


def load(endpoint: Endpoint, folder: Path) -> Load:
    """Single rows, all different, on 16 connections."""
    url, before = endpoint.url, endpoint.cpu_seconds()
    command = f"wrk -t1 -c16 -d{LOAD_SECONDS}s --timeout 60s -s post.lua {url} -- rows".split()
    output = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True).stdout
    n_requests, per_second, p99_ms, n_errors = map(float, output.splitlines()[-1].split())
    if n_errors:
        raise RuntimeError(f"{n_errors:.0f} requests to {url} failed")
    return Load(per_second, p99_ms, (endpoint.cpu_seconds() - before) / n_requests * 1e6)


def typical(loads: list[Load]) -> Load:
    return Load(*map(median, zip(*map(astuple, loads), strict=True)))


def post(client: httpx.Client, url: str, body: bytes, media_type: str) -> httpx.Response:
    return client.post(url, content=body, headers={"content-type": media_type}).raise_for_status()


def submit(client: httpx.Client, dataset_id: str, name: str, **options: object) -> str:
    request = {"dataset_id": dataset_id, "target": "y", "name": name, "test_fraction": 0}
    request |= {"learner": {"method": "random_forest", **options}}
    return client.post("/api/v1/jobs", json=request).raise_for_status().headers["location"]


def start_peer(table: pd.DataFrame, folder: Path) -> Process:
    values = table.drop(columns="y").to_numpy(np.float32)
    forest = RandomForestClassifier(N_TREES, n_jobs=THREADS, random_state=0).fit(values, table.y)
    model = to_onnx(forest, values[:1], options={"zipmap": False})
    path = folder / "forest.onnx"
    path.write_bytes(model.SerializeToString())
    command = [sys.executable, "-m", "benchmarks.serving_peer", str(path), str(THREADS)]
    return Process(command, {}, folder / "peer.log")


@contextmanager
def repeating(action: Callable[[], object]) -> Iterator[None]:
    stop = Event()

    def repeat() -> None:
        while not stop.is_set():
            action()

    with ThreadPoolExecutor(1) as pool:
        repeater = pool.submit(repeat)
        try:
            yield
        finally:
            stop.set()
        repeater.result()


@contextmanager
def training(client: httpx.Client, dataset_id: str) -> Iterator[None]:
    job = submit(client, dataset_id, "busy", n_estimators=30_000, max_depth=6, max_features="all")
    while client.get(job, params={"wait": 0.1}).json()["progress"] == 0:
        pass
    yield
    if client.post(f"{job}/cancel").json()["state"] != "cancelled":
        raise RuntimeError("the job did not last as long as the load")


def show(work: str, ours: float, other: float, against: str = PEER, rate: bool = False) -> None:
    advantage, digits = (ours / other, 0) if rate else (other / ours, 1)
    print(f"| {work} | {ours:,.{digits}f} | {other:,.{digits}f} | {against} | {advantage:.2f}× |")


def compare_single_rows(pair: list[Endpoint], folder: Path) -> Load:
    turns = [[load(endpoint, folder) for endpoint in pair] for _ in range(ROUNDS)]
    ours, theirs = (typical(list(loads)) for loads in zip(*turns, strict=True))
    show("One row, 16 connections: requests/s", ours.per_second, theirs.per_second, rate=True)
    show("One row, 16 connections: p99, ms", ours.p99_ms, theirs.p99_ms)
    show("One row: the server's processor time, µs", ours.cpu_us, theirs.cpu_us)
    return ours


def compare_batches(client: httpx.Client, urls: list[str], body: bytes, media_type: str) -> None:
    times: dict[str, list[float]] = {url: [] for url in urls}
    for url in urls * BATCH_ROUNDS:
        start = time.perf_counter()
        post(client, url, body, media_type)
        times[url].append(1000 * (time.perf_counter() - start))
        time.sleep(0.05)  # ONNX Runtime's threads spin for a while after a batch.
    ours, theirs = map(median, times.values())
    show(f"{N_ROWS:,} rows as {media_type.partition('/')[2].upper()}, ms", ours, theirs)


def compare(server: Server, peer: Process, dataset_id: str, folder: Path) -> None:
    client, peer_url = server.client, peer.said(r"Serving at (\S+)")[1]
    ours = Endpoint(server.url + PREDICT, server.process.pid)
    pair = [ours, Endpoint(f"{peer_url}/json", peer.pid)]
    fresh = make_table(N_ROWS, seed=1)
    rows = fresh.drop(columns="y")
    batch = as_json(rows)
    (folder / "post.lua").write_text(WRK_SCRIPT)
    (folder / "rows").write_bytes(b"\n".join(as_json(rows[i : i + 1]) for i in range(1000)))

    def error_percent(endpoint: Endpoint) -> float:
        predictions = post(client, endpoint.url, batch, JSON).json()["predictions"]
        return 100 * float(np.mean(predictions != fresh.y))

    def p99_beside_batches(endpoint: Endpoint) -> float:
        with repeating(lambda: post(client, endpoint.url, batch, JSON)):
            return typical([load(endpoint, folder) for _ in range(ROUNDS)]).p99_ms

    print("| Work | ensembled | Other | The other is | Advantage |\n|---|--:|--:|---|--:|")
    show("Error on new rows, %", *map(error_percent, pair))
    idle = compare_single_rows(pair, folder)
    compare_batches(client, [endpoint.url for endpoint in pair], batch, JSON)
    compare_batches(client, [ours.url, f"{peer_url}/csv"], rows.to_csv(index=False).encode(), CSV)
    show("One row beside such JSON batches: p99, ms", *map(p99_beside_batches, pair))
    with training(client, dataset_id):
        busy = typical([load(ours, folder) for _ in range(ROUNDS)])
    show("One row while a job trains: p99, ms", busy.p99_ms, idle.p99_ms, "ensembled, idle")


def main() -> None:
    if shutil.which("wrk") is None:
        print("The serving benchmark needs `wrk` on the PATH.")
        return
    table = make_table(N_ROWS, seed=0)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        settings = {"threads": THREADS, "worker_niceness": None}  # As a real service has it.
        server = stack.enter_context(closing(Server(folder, **settings).spawn()))
        peer = start_peer(table, folder)
        stack.callback(peer.kill)
        client = server.wait_until_ready().client
        upload = post(client, "/api/v1/datasets", table.to_csv(index=False).encode(), CSV)
        dataset_id = upload.json()["id"]
        client.get(submit(client, dataset_id, "served", n_estimators=N_TREES), params={"wait": 60})
        compare(server, peer, dataset_id, folder)


if __name__ == "__main__":
    main()
