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
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from threading import Event

import httpx
import numpy as np
import pandas as pd
from skl2onnx import to_onnx
from sklearn.ensemble import RandomForestClassifier

from tests.harness import Process, Server

N_ROWS, N_FEATURES, N_TREES = 10_000, 28, 100
THREADS = os.cpu_count() or 1
ROUNDS, BATCH_ROUNDS, LOAD_SECONDS = 3, 15, 2
JSON, CSV = "application/json", "text/csv"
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
  print(summary.requests / summary.duration * 1e6, latency:percentile(99) / 1e3,
        errors.status + errors.connect + errors.read + errors.write + errors.timeout)
end
"""


@dataclass(frozen=True)
class Load:
    per_second: float
    p99_ms: float


def make_table(n_rows: int, seed: int) -> pd.DataFrame:
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(n_rows, N_FEATURES)).round(5)
    score = values[:, :4].sum(axis=1) + values[:, 4] * values[:, 5] + rng.normal(size=n_rows)
    return pd.DataFrame(values).add_prefix("x").assign(y=(score > 0).astype(int))


def as_json(rows: pd.DataFrame) -> bytes:
    return json.dumps({"columns": list(rows), "data": rows.to_numpy().tolist()}).encode()


def load(url: str, folder: Path) -> Load:
    """Single rows, all different, on 16 connections."""
    command = ["wrk", "-t1", "-c16", f"-d{LOAD_SECONDS}s", "-s", "post.lua", url, "--", "rows"]
    output = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True).stdout
    per_second, p99_ms, n_errors = map(float, output.splitlines()[-1].split())
    if n_errors:
        raise RuntimeError(f"{n_errors:.0f} requests to {url} failed")
    return Load(per_second, p99_ms)


def typical(loads: list[Load]) -> Load:
    return Load(median(one.per_second for one in loads), median(one.p99_ms for one in loads))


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


def show(
    work: str, ours: float, other: float, against: str, higher_is_better: bool = False
) -> None:
    ratio = ours / other if higher_is_better else other / ours
    digits = 0 if higher_is_better else 1
    print(f"| {work} | {ours:,.{digits}f} | {other:,.{digits}f} | {against} | {ratio:.2f}× |")


def compare(server: Server, peer: str, dataset_id: str, folder: Path) -> None:
    client, ours, name = server.client, server.url + PREDICT, "FastAPI + ONNX Runtime"
    fresh = make_table(N_ROWS, seed=1)
    rows = fresh.drop(columns="y")
    (folder / "post.lua").write_text(WRK_SCRIPT)
    (folder / "rows").write_bytes(b"\n".join(as_json(rows[i : i + 1]) for i in range(1000)))
    batches = {
        "JSON": (as_json(rows), JSON, f"{peer}/json"),
        "CSV": (rows.to_csv(index=False).encode(), CSV, f"{peer}/csv"),
    }
    errors = [
        np.mean(post(client, url, batches["JSON"][0], JSON).json()["predictions"] != fresh.y)
        for url in (ours, f"{peer}/json")
    ]
    print("| Work | ensembled | Other | The other is | Advantage |\n|---|--:|--:|---|--:|")
    show("Error on new rows, %", 100 * errors[0], 100 * errors[1], name)

    turns = [(load(ours, folder), load(f"{peer}/json", folder)) for _ in range(ROUNDS)]
    idle, theirs = (typical(list(loads)) for loads in zip(*turns, strict=True))
    show("One row, 16 connections: requests/s", idle.per_second, theirs.per_second, name, True)
    show("One row, 16 connections: p99, ms", idle.p99_ms, theirs.p99_ms, name)

    for form, (body, media_type, other) in batches.items():
        times: dict[str, list[float]] = {ours: [], other: []}
        for url in [ours, other] * BATCH_ROUNDS:
            start = time.perf_counter()
            post(client, url, body, media_type)
            times[url].append(1000 * (time.perf_counter() - start))
            time.sleep(0.05)  # ONNX Runtime's threads spin for a while after a batch.
        show(f"{N_ROWS:,} rows as {form}, ms", median(times[ours]), median(times[other]), name)

    beside_batches = []
    for url in (ours, f"{peer}/json"):
        with repeating(lambda url=url: post(client, url, batches["JSON"][0], JSON)):
            beside_batches.append(typical([load(url, folder) for _ in range(ROUNDS)]).p99_ms)
    show("One row beside such JSON batches: p99, ms", *beside_batches, name)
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
        compare(server, peer.said(r"Serving at (\S+)")[1], dataset_id, folder)


if __name__ == "__main__":
    main()
