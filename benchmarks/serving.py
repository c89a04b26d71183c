"""Predictions over HTTP, beside FastAPI with ONNX Runtime.

Each serves a forest of 100 full trees, grown on the same 10,000 × 28 table, from one process, and
gets the same request bodies. Their turns alternate.
"""

import io
import os
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from threading import Event, Timer

import httpx
import numpy as np
import orjson
import pandas as pd
import pyarrow as pa
from pyarrow import csv
from skl2onnx import to_onnx
from sklearn.ensemble import RandomForestClassifier

from benchmarks.contenders import THREADS
from benchmarks.load import Endpoint, load, typical
from benchmarks.race import print_heading, print_row
from benchmarks.service import running_service
from tests.harness import Process, Server, calls

N_ROWS, N_FEATURES, N_TREES = 10_000, 28, 100
FOREST = {"method": "random_forest", "n_estimators": N_TREES}
ROUNDS, BATCH_ROUNDS = 3, 9
REST_SECONDS = 2
JSON, CSV = "application/json", "text/csv"
PREDICT = "/api/v1/models/served/predict"


def make_table(n_rows: int, seed: int) -> pd.DataFrame:
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(n_rows, N_FEATURES)).round(5)
    score = values[:, :4].sum(axis=1) + values[:, 4] * values[:, 5] + rng.normal(size=n_rows)
    return pd.DataFrame(values).add_prefix("x").assign(y=(score > 0).astype(int))


def as_json(rows: pd.DataFrame) -> bytes:
    return orjson.dumps({"columns": list(rows), "data": rows.to_numpy().tolist()})


def as_csv(rows: pd.DataFrame) -> bytes:
    csv.write_csv(pa.table(rows), file := io.BytesIO(), csv.WriteOptions(quoting_header="none"))
    return file.getvalue()


def post(client: httpx.Client, url: str, body: bytes, media_type: str) -> httpx.Response:
    return client.post(url, content=body, headers={"content-type": media_type}).raise_for_status()


def start_peer(table: pd.DataFrame, folder: Path) -> Process:
    values = table.drop(columns="y").to_numpy(np.float32)
    forest = RandomForestClassifier(N_TREES, n_jobs=THREADS, random_state=0).fit(values, table.y)
    model = to_onnx(forest, values[:1], options={"zipmap": False})
    path = folder / "forest.onnx"
    path.write_bytes(model.SerializeToString())
    command = [sys.executable, "-m", "benchmarks.serving_peer", str(path), str(THREADS)]
    return Process(command, {}, folder / "peer.log")


@contextmanager
def _service_as_installed() -> Iterator[Server]:
    """Without pandas. The service does not need it, but Arrow loads any that it finds."""
    with TemporaryDirectory() as folder:
        Path(folder, "pandas.py").write_text("raise ImportError")
        path = os.pathsep.join([folder, os.environ.get("PYTHONPATH", ".")])
        with running_service(PYTHONPATH=path) as server:
            yield server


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
def training(server: Server, dataset_id: str) -> Iterator[None]:
    endless = FOREST | {"n_estimators": 30_000, "max_depth": 6, "max_features": "all"}
    job_id = calls.submit(server, dataset_id, endless)
    calls.under_way(server, job_id)
    yield
    if calls.ok(server.client.post(f"/api/v1/jobs/{job_id}/cancel"))["state"] != "cancelled":
        raise RuntimeError("the job did not last as long as the load")


def show(work: str, ours: float, theirs: float, is_rate: bool = False) -> None:
    advantage, digits = (ours / theirs, 0) if is_rate else (theirs / ours, 1)
    print_row(work, f"{ours:,.{digits}f}", f"{theirs:,.{digits}f}", f"{advantage:.2f}×")


def compare_batches(client: httpx.Client, urls: list[str], body: bytes, media_type: str) -> None:
    times: dict[str, list[float]] = {url: [] for url in urls}
    for url in urls * BATCH_ROUNDS:
        start = time.perf_counter()
        post(client, url, body, media_type)
        times[url].append(1000 * (time.perf_counter() - start))
        time.sleep(0.05)  # ONNX Runtime's threads spin for a while after a batch.
    ours, theirs = map(median, times.values())
    show(f"{N_ROWS:,} rows as {media_type.partition('/')[2].upper()}, ms", ours, theirs)


def compare_single_rows(pair: list[Endpoint], singles: list[bytes], connections: int) -> None:
    turns = [[load(endpoint, singles, connections) for endpoint in pair] for _ in range(ROUNDS)]
    own, other = (typical(list(loads)) for loads in zip(*turns, strict=True))
    work = f"One row, {connections} connection{'s' * (connections > 1)}"
    show(f"{work}: requests/s", own.per_second, other.per_second, is_rate=True)
    show(f"{work}: p99, ms", own.p99_ms, other.p99_ms)
    show(f"{work}: the server's processor time, µs", own.cpu_us, other.cpu_us)


def compare_memory(server: Server, pair: list[Endpoint]) -> None:
    """After the same requests and the same rest."""
    time.sleep(REST_SECONDS)
    show("The serving process's resident memory, MB", *map(Endpoint.megabytes, pair))
    show("That without libraries' shared files, MB", *map(Endpoint.own_megabytes, pair))
    [worker] = server.process.workers()
    print_row("The idle worker that trains, MB", f"{worker.memory_info().rss / 2**20:.1f}", "", "")


def compare(server: Server, peer: Process, fresh: pd.DataFrame, singles: list[bytes]) -> None:
    client, peer_url = server.client, peer.said(r"Serving at (\S+)")[1]
    ours = Endpoint(server.url + PREDICT, server.process.pid)
    pair = [ours, Endpoint(f"{peer_url}/json", peer.pid)]
    rows = fresh.drop(columns="y")
    batch = as_json(rows)

    def error_percent(endpoint: Endpoint) -> float:
        predictions = post(client, endpoint.url, batch, JSON).json()["predictions"]
        return 100 * float(np.mean(predictions != fresh.y))

    def p99_beside_batches(endpoint: Endpoint) -> float:
        with repeating(lambda: post(client, endpoint.url, batch, JSON)):
            return load(endpoint, singles, seconds=2).p99_ms

    print_heading("Over HTTP", ["Work", "ensembled", "FastAPI + ONNX Runtime", "Advantage"])
    show("Error on new rows, %", *map(error_percent, pair))
    compare_single_rows(pair, singles, 1)
    compare_single_rows(pair, singles, 16)
    compare_batches(client, [endpoint.url for endpoint in pair], batch, JSON)
    compare_batches(client, [ours.url, f"{peer_url}/csv"], as_csv(rows), CSV)
    show("One row beside such JSON batches: p99, ms", *map(p99_beside_batches, pair))
    compare_memory(server, pair)


def beside_other_work(server: Server, dataset_id: str, singles: list[bytes]) -> None:
    ours, client = Endpoint(server.url + PREDICT, server.process.pid), server.client
    large = make_table(20 * N_ROWS, seed=2)
    rows = large.drop(columns="y")
    bodies = {JSON: as_json(rows), CSV: as_csv(rows)}
    noise_id = calls.upload_file(server, large.assign(y=large.x0 * large.x1).to_parquet())
    heavy = FOREST | {"n_estimators": 50, "max_features": 1}
    unloaded = f"/api/v1/models/{calls.train(server, noise_id, heavy)}"
    size = calls.ok(client.get(unloaded))["size_bytes"] >> 20

    def row(work: str) -> None:
        found = load(ours, singles, seconds=2)
        print_row(work, f"{found.p99_ms:.1f}", f"{found.worst_ms:.1f}")

    print_heading("One row, beside other work", ["Meanwhile", "p99, ms", "Worst, ms"])
    row("Nothing")
    with training(server, dataset_id):
        row("A job trains")
    Timer(0.2, post, [client, f"{unloaded}/predict", singles[0], JSON]).start()
    row(f"A model of {size} MB loads")
    for media_type, body in bodies.items():
        with repeating(partial(post, client, ours.url, body, media_type)):
            row(f"Batches of {len(rows):,} rows as {media_type.partition('/')[2].upper()}")


def main() -> None:
    table, fresh = make_table(N_ROWS, seed=0), make_table(N_ROWS, seed=1)
    rows = fresh.drop(columns="y")
    singles = [as_json(rows[row : row + 1]) for row in range(1000)]
    with _service_as_installed() as server, TemporaryDirectory() as folder:
        dataset_id = calls.upload_file(server, table.to_parquet())
        calls.train(server, dataset_id, FOREST, name="served", test_fraction=0)
        peer = start_peer(table, Path(folder))
        try:
            compare(server, peer, fresh, singles)
        finally:
            peer.kill()
        beside_other_work(server, dataset_id, singles)
