"""One large forest on one worker and on two, each of one thread.

Both clusters are real, with TLS, and take turns. A time runs from the POST to the stored model.
"""

import tempfile
import time
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path

from benchmarks.race import print_heading, print_row
from benchmarks.tables import Generated
from tests.harness import calls, wait_until
from tests.harness.cluster import LocalCluster

TABLE = Generated(200_000)
FOREST = {"method": "random_forest", "n_estimators": 200, "min_samples_leaf": 5}
TURNS = 2


@dataclass(frozen=True, order=True)
class Turn:
    seconds: float
    job_id: str
    model: bytes


def main() -> None:
    table = TABLE.frame()[0].to_parquet()
    with tempfile.TemporaryDirectory() as name, ExitStack() as stack:
        clusters = [stack.enter_context(closing(_cluster(Path(name, str(n)), n))) for n in (1, 2)]
        for cluster in clusters:
            cluster.wait_until_whole()
        ids = [calls.upload_file(cluster.replicas[0], table) for cluster in clusters]
        rounds = [list(map(_train, clusters, ids)) for _ in range(TURNS)]
        one, two = map(min, zip(*rounds, strict=True))
        [help_given] = wait_until(lambda: clusters[1].logged("Worker helped", two.job_id))
        [table_sent] = clusters[1].logged("Table sent", two.job_id)
    _report(one, two, help_given, table_sent["bytes"])


def _cluster(folder: Path, n_workers: int) -> LocalCluster:
    return LocalCluster(folder, n_workers, n_replicas=1, data_dir=folder / "data")


def _train(cluster: LocalCluster, dataset_id: str) -> Turn:
    api, began = cluster.replicas[0], time.perf_counter()
    job_id = calls.submit(api, dataset_id, FOREST)
    model_id = calls.model_of(api, job_id)
    return Turn(time.perf_counter() - began, job_id, calls.stored_bytes(api, model_id))


def _report(one: Turn, two: Turn, help_given: dict, table_bytes: int) -> None:
    n_trees = FOREST["n_estimators"]
    print_heading(f"A forest of {n_trees} trees on {TABLE}", ["Measure", "Result"])
    print_row("One worker", f"{one.seconds:.2f} s")
    print_row("Two workers", f"{two.seconds:.2f} s")
    print_row("Gain from the second", f"{one.seconds / two.seconds:.2f}×")
    print_row("The same model, bit for bit", "yes" if one.model == two.model else "NO")
    print_row("Trees grown by the second", help_given["tasks"])
    sending = f"{help_given['sending_seconds']:.2f} s for {table_bytes / 1e6:.0f} MB"
    print_row("Cost for each worker: sending the table", sending)
    for unit, n in (("batch", help_given["batches"]), ("tree", help_given["tasks"])):
        cost = f"{1000 * help_given['overhead_seconds'] / n:.1f} ms"
        print_row(f"Cost for each {unit}: the round trip and its result", cost)
    for n in (10, 100):
        seconds = _projected(n, one.seconds, two.seconds, help_given)
        print_row(f"Gain from {n} workers, projected", f"{one.seconds / seconds:.1f}×")


def _projected(n_workers: int, one: float, two: float, help_given: dict) -> float:
    """Amdahl's law through the two measured times, with two more bounds.

    Workers join one after another as the table reaches them. And the first worker scores every
    tree, which shows in how many fewer it grew than the second.
    """
    sending = help_given["sending_seconds"]
    serial = min(max(0.0, 2 * two - one - sending), one)
    shared = one - serial
    growing = min(shared / n + (n - 1) * sending / 2 for n in range(1, n_workers + 1))
    scoring = shared * (1 - FOREST["n_estimators"] / (2 * help_given["tasks"]))
    return serial + max(growing, scoring)
