"""Boosting a table that no one worker may hold, on two workers and on four, each of one thread.

The clusters are real, with TLS, and take turns on one database. A worker gets the least memory with
which the service accepts the job, and is killed if its resident memory ever grows by more.
"""

import tempfile
import time
from bisect import bisect_left
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from threading import Event, Thread

import numpy as np
import psutil

from app.cluster.all_reduce import n_steps
from app.jobs.job import Order
from app.schemas.jobs import JobRequest
from app.services.jobs import training_order
from app.settings import Settings
from benchmarks.large import load, two_classes
from benchmarks.race import peak_bytes, print_heading, print_row
from tests.harness import calls, wait_until
from tests.harness.cluster import LocalCluster

N_ROWS, N_FEATURES, N_TREES = 2_000_000, 84, 20
BOOSTING = {"method": "gradient_boosting", "n_estimators": N_TREES, "early_stopping": False}
SMALL_ROWS, PART_ROWS = 10_000, 250_000
MB = 1e6
FAR_ROWS, FAR_WORKERS, FAR_TREES, FAR_BYTES_PER_SECOND = 10**9, 100, 1000, 1.25e9


@dataclass(frozen=True)
class Run:
    limit: int | None
    seconds: float
    model: bytes
    peaks: list[int]
    """Each worker's growth in resident bytes, the job's own first."""
    bytes_read: list[int]
    rows: list[int]
    closed: list[dict]
    """What each shard logged as it closed, those that scored the test rows included."""

    @property
    def shards(self) -> list[dict]:
        """Those that grew the trees."""
        return [line for line in self.closed if line["exchanges"]]


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        with _cluster(Path(name), 1, None) as cluster:
            dataset = load(cluster.replicas[0].client, N_ROWS, _columns, PART_ROWS)
            order, messages = _order(cluster, dataset["id"]), {1: _rehearse(cluster)}
            runs = {1: _train(cluster, dataset["id"], None)}
        for n_workers in (2, 4):
            limit = _least_limit(order, n_workers)
            with _cluster(Path(name), n_workers, limit) as cluster:
                messages[n_workers] = _rehearse(cluster)
                runs[n_workers] = _train(cluster, dataset["id"], limit)
    _report(runs, dataset)
    _project(runs, dataset, order, messages[2])


def _columns(n_rows: int, seed: int) -> dict[str, np.ndarray]:
    columns = two_classes(n_rows, seed)
    noise = np.random.default_rng(seed + 1).random((N_FEATURES + 1 - len(columns), n_rows), "f4")
    return {f"z{number}": values for number, values in enumerate(noise)} | columns


@contextmanager
def _cluster(folder: Path, n_workers: int, limit: int | None) -> Iterator[LocalCluster]:
    settings = {"data_dir": folder / "data", "max_job_bytes": limit or Settings().max_job_bytes}
    with closing(LocalCluster(folder / str(n_workers), n_workers, 1, **settings)) as cluster:
        cluster.wait_until_whole()
        yield cluster


def _order(cluster: LocalCluster, dataset_id: str) -> Order:
    request = JobRequest(dataset_id=dataset_id, target="y", learner=BOOSTING)
    with calls.database_of(cluster.replicas[0]) as database:
        return training_order(database, Settings(threads=1), request)


def _least_limit(order: Order, n_workers: int) -> int:
    def is_enough(limit: int) -> bool:
        return 0 < (order.division.n_needed(limit) or 0) <= n_workers

    limits = range(0, order.memory, 1 << 20)
    return limits[bisect_left(limits, True, key=is_enough)]


def _train(cluster: LocalCluster, dataset_id: str, limit: int | None) -> Run:
    api, processes = cluster.replicas[0], [worker.workers()[0] for worker in cluster.workers]
    read_before = [process.io_counters().read_chars for process in processes]
    with _capped(processes, limit) as peaks:
        began = time.perf_counter()
        job_id = calls.submit(api, dataset_id, BOOSTING)
        model_id = calls.model_of(api, job_id)
        seconds = time.perf_counter() - began
    read = [p.io_counters().read_chars - n for p, n in zip(processes, read_before, strict=True)]
    rows = [sum(x["rows"] for x in w.lines("Shard opened", job_id=job_id)) for w in cluster.workers]
    is_other = [not worker.lines("Job started", job_id=job_id) for worker in cluster.workers]
    _, *columns = zip(*sorted(zip(is_other, peaks, read, rows, strict=True)), strict=True)
    model = calls.stored_bytes(api, model_id)
    return Run(limit, seconds, model, *map(list, columns), _closed_shards(cluster, job_id))


def _closed_shards(cluster: LocalCluster, job_id: str) -> list[dict]:
    n_opened = len(cluster.logged("Shard opened", job_id))
    wait_until(lambda: len(cluster.logged("Shard closed", job_id)) == n_opened)
    return cluster.logged("Shard closed", job_id)


@contextmanager
def _capped(processes: list[psutil.Process], limit: int | None) -> Iterator[list[int]]:
    """It reads the kernel's record of each one's peak, which no brief excess can slip past."""
    for process in processes:
        Path(f"/proc/{process.pid}/clear_refs").write_text("5")
    idle, peaks, done = [peak_bytes(each.pid) for each in processes], [0] * len(processes), Event()

    def watch() -> None:
        is_last = False
        while not is_last:
            is_last = done.wait(0.05)
            for index, process in enumerate(processes):
                peaks[index] = peak_bytes(process.pid) - idle[index]
                if limit and peaks[index] > limit:
                    process.kill()
                    return

    watcher = Thread(target=watch)
    watcher.start()
    try:
        yield peaks
    finally:
        done.set()
        watcher.join()
    assert not limit or max(peaks) <= limit, f"a worker was killed: {peaks} of {limit} bytes"


def _rehearse(cluster: LocalCluster) -> float:
    """A small job, to load the workers' libraries. Gives the seconds of a bare exchange."""
    api = cluster.replicas[0]
    request = {"dataset_id": load(api.client, SMALL_ROWS, _columns)["id"], "learner": BOOSTING}
    calls.model_of(api, job_id := cluster.submit_sharded(len(cluster.workers), request))
    growing = [shard for shard in _closed_shards(cluster, job_id) if shard["exchanges"]]
    return min((shard["exchange_seconds"] / shard["exchanges"] for shard in growing), default=0)


def _report(runs: dict[int, Run], dataset: dict) -> None:
    title = f"{N_TREES} boosted trees on {dataset['n_rows']:,} × {N_FEATURES}, with capped workers"
    print_heading(title, ["Workers", *map(str, runs)])

    def each(numbers: list[int], unit: float) -> str:
        return ", ".join(f"{number / unit:,.0f}" for number in numbers)

    def per_tree(run: Run, name: str) -> float:
        return max(shard[name] for shard in run.shards) / N_TREES

    stored = each([dataset["size_bytes"]], MB)
    whole = {
        "Each one's cap, MB": lambda r: each([r.limit], MB) if r.limit else "none",
        "Peak of each, MB; the job's own first": lambda r: each(r.peaks, MB),
        f"Read by each in all passes, MB of {stored}": lambda r: each(r.bytes_read, MB),
        "Shards": lambda r: len(r.shards) or "",
        "The whole job, s": lambda r: f"{r.seconds:.1f}",
        "The model of one machine, bit for bit": lambda r: ["NO", "yes"][r.model == runs[1].model],
    }
    sharded = {
        "Rows in each one's shards, thousands": lambda r: each(r.rows, 1000),
        "A tree, ms": lambda r: f"{1000 * per_tree(r, 'call_seconds'):.0f}",
        "Round trips for a tree": lambda r: f"{per_tree(r, 'exchanges'):.0f}",
        "Sent by a worker for a tree, MB": lambda r: (
            f"{per_tree(r, 'bytes_summed') * (len(r.shards) - 1).bit_length() / MB:.2f}"
        ),
    }
    for name, cell in whole.items():
        print_row(name, *map(cell, runs.values()))
    for name, cell in sharded.items():
        print_row(name, *(cell(run) if run.shards else "" for run in runs.values()))


def _project(runs: dict[int, Run], dataset: dict, order: Order, message_seconds: float) -> None:
    """From the run on two workers, which had a core each."""
    two, scale = runs[2], FAR_ROWS / dataset["n_rows"]
    growing = sum(s["call_seconds"] - s["exchange_seconds"] for s in two.closed) / N_TREES
    making = sum(s["making_seconds"] for s in two.closed)
    n_sums, n_bytes = (two.shards[0][name] / N_TREES for name in ("exchanges", "bytes_summed"))
    talking = n_steps(FAR_WORKERS) * (n_sums * message_seconds + n_bytes / FAR_BYTES_PER_SECOND)
    serial = two.seconds - sum(s["making_seconds"] + s["call_seconds"] for s in two.closed) / 2
    reading = scale * sum(two.bytes_read) / FAR_BYTES_PER_SECOND
    times = {
        "Growing and testing the trees, on the shards": FAR_TREES * growing * scale / FAR_WORKERS,
        f"Exchanging sums, at {1000 * message_seconds:.2f} ms a message": FAR_TREES * talking,
        "Decoding and binning, on the shards": making * scale / FAR_WORKERS,
        "Reading from the one database": reading,
        "The rest, if none of it spreads: screening, splitting, metrics": serial * scale,
    }
    title = f"Projected: {FAR_TREES:,} trees on {FAR_ROWS:,} such rows and {FAR_WORKERS} workers"
    print_heading(f"{title} at {FAR_BYTES_PER_SECOND * 8e-9:.0f} Gbit/s", ["Part", "Takes"])
    for name, seconds in times.items():
        print_row(name, f"{seconds / 60:.1f} min")
    own, shard = scale * order.division.own, order.division.memory(scale / FAR_WORKERS)
    print_row("Memory for a shard, by the service's estimate", f"{shard / 1e9:.1f} GB")
    print_row("Memory on the job's own worker, likewise", f"{own / 1e9:.0f} GB")
    longest = max(times, key=times.__getitem__).partition(",")[0].lower()
    print(f"\nThe job's own worker needs {own / shard:.0f} times the memory of any other.", end=" ")
    print(f"Given that, {longest} takes longest.")
