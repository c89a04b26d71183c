"""One large forest on one worker and on two, each of one thread, with the job's timeline.

Both clusters are real, with TLS. A time runs from the POST to the stored model.
"""

import tempfile
import time
from contextlib import ExitStack, closing
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from benchmarks.race import print_heading, print_row
from benchmarks.tables import Generated
from tests.harness import calls, wait_until
from tests.harness.cluster import LocalCluster

TABLE = Generated(400_000)
N_TREES = 400


@dataclass(frozen=True)
class Timeline:
    """Seconds on the job's own worker, from its log."""

    before: float
    growing: float
    reading: float
    after: float

    @property
    def seconds(self) -> float:
        return self.before + self.growing + self.reading + self.after


@dataclass(frozen=True)
class Turn:
    job_id: str
    timeline: Timeline
    model: bytes
    curves: dict


def main(table: Generated = TABLE, n_trees: int = N_TREES) -> None:
    file = table.frame()[0].to_parquet()
    with tempfile.TemporaryDirectory() as name, ExitStack() as stack:
        clusters = [stack.enter_context(closing(_cluster(Path(name, str(n)), n))) for n in (1, 2)]
        for cluster in clusters:
            cluster.wait_until_whole()
        ids = [calls.upload_file(cluster.replicas[0], file) for cluster in clusters]
        one, two = (_train(*pair, n_trees) for pair in zip(clusters, ids, strict=True))
        helped = wait_until(lambda: clusters[1].logged("Worker helped", two.job_id))
    print_heading(f"A forest of {n_trees} trees on {table}", ["Measure", "One worker", "Two"])
    _report(one, two, max(helped, key=lambda line: line["tasks"]), n_trees)


def _cluster(folder: Path, n_workers: int) -> LocalCluster:
    return LocalCluster(folder, n_workers, n_replicas=1, data_dir=folder / "data")


def _train(cluster: LocalCluster, dataset_id: str, n_trees: int) -> Turn:
    api, began = cluster.replicas[0], time.time()
    job_id = calls.submit(api, dataset_id, {"method": "random_forest", "n_estimators": n_trees})
    model_id = calls.model_of(api, job_id)
    ended = time.time()
    [trees] = (line for line in cluster.logged("Tasks done", job_id) if line["tasks"] == n_trees)
    grown, reading = datetime.fromisoformat(trees["time"]).timestamp(), trees["reading_seconds"]
    before, growing = grown - trees["seconds"] - began, trees["seconds"] - reading
    curves = calls.ok(api.client.get(f"/api/v1/models/{model_id}/curves"))
    timeline = Timeline(before, growing, reading, ended - grown)
    return Turn(job_id, timeline, calls.stored_bytes(api, model_id), curves)


def _report(one: Turn, two: Turn, helped: dict, n_trees: int) -> None:
    for name, stage in {
        "Queue, read, screen and bin": "before",
        "Grow the trees and find their votes: this spreads": "growing",
        "Add up the votes and join the trees": "reading",
        "Measure, calibrate and store": "after",
        "The whole job": "seconds",
    }.items():
        print_row(name, *(f"{getattr(turn.timeline, stage):.2f} s" for turn in (one, two)))
    alone = one.timeline
    print_row("The part that does not spread", f"**{1 - alone.growing / alone.seconds:.1%}**", "")
    print_row("Gain from the second worker", "", f"**{alone.seconds / two.timeline.seconds:.2f}×**")
    same = one.model == two.model and one.curves == two.curves
    print_row("The same model and curves, bit for bit", "", "yes" if same else "NO")
    print_row("Trees grown by the second", "", helped["tasks"])
    print_row("Sending it the job", "", f"{helped['sending_seconds']:.2f} s")
    each = helped["overhead_seconds"] / helped["tasks"]
    print_row("Fetching a tree and its votes", "", f"{1000 * each:.1f} ms")
    gains = (
        f"{alone.seconds / _projected(n, alone, helped['sending_seconds'], each * n_trees):.0f}×"
        for n in (10, 100)
    )
    print("\nProjected gains from 10 and 100 workers: {} and {}.".format(*gains))


def _projected(n_workers: int, alone: Timeline, sending: float, fetching: float) -> float:
    """Workers join one after another as the job reaches them. The job's own worker fetches and
    reads every tree while they grow, and cannot finish sooner than that takes."""
    shared = alone.growing + alone.reading + fetching
    growing = min(shared / n + (n - 1) * sending / 2 for n in range(1, n_workers + 1))
    return alone.before + max(growing, alone.reading + fetching) + alone.after
