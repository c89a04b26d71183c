"""A whole job, from POST to a stored model with its metrics and curves, against a bare `fit`."""

import time
from contextlib import closing
from pathlib import Path
from statistics import geometric_mean
from tempfile import TemporaryDirectory

import httpx

from benchmarks.contenders import options
from benchmarks.fitting import PEERS, fit_turn
from benchmarks.race import print_heading, print_row, race
from benchmarks.tables import Generated, Real, Source, load
from tests.harness import Server


def job_seconds(client: httpx.Client, work: str, source: Source) -> tuple[float, float]:
    """The best time of a job, and its `fit_seconds`."""
    frame, target, has_classes = source.frame()
    dataset = client.post("/api/v1/datasets", content=frame.to_parquet()).raise_for_status().json()
    request = {
        "dataset_id": dataset["id"],
        "target": target,
        "task": "classification" if has_classes else "regression",
        "learner": options(work, load(source).n_classes),
    }
    times: list[tuple[float, float]] = []
    while len(times) < 5 and sum(seconds for seconds, _ in times) < 3:
        started = time.perf_counter()
        job = client.post("/api/v1/jobs", json=request).raise_for_status().json()
        while job["state"] in ("queued", "running"):
            job = client.get(f"/api/v1/jobs/{job['id']}", params={"wait": 60}).json()
        seconds = time.perf_counter() - started
        model = client.get(f"/api/v1/models/{job['model_id']}").raise_for_status().json()
        times.append((seconds, model["fit_seconds"]))
    return min(times)


def compare(client: httpx.Client, work: str, peers: list[str], tables: list[Source]) -> None:
    title = f"A whole `{work}` job, against the bare fit of {' or '.join(peers)}"
    print_heading(title, ["Table", "Job, s", "Its `fit_seconds`", "Peer, s", "Speed-up"])
    speed_ups = []
    for source in tables:
        whole, fit = job_seconds(client, work, source)
        peer = min(result.seconds for result in race(fit_turn, peers, work, source).values())
        speed_ups.append(peer / whole)
        print_row(source, f"{whole:.3f}", f"{fit:.3f}", f"{peer:.3f}", f"{speed_ups[-1]:.1f}×")
    print(f"\nGeometric mean **{geometric_mean(speed_ups):.1f}×**.")


def main(folder: Path) -> None:
    large = [Real(folder, "shuttle"), Generated(100_000), Generated(60_000, 20, 2, 8)]
    small = [Real(folder, name) for name in ("german_credit", "vowel", "concrete")]
    with TemporaryDirectory() as scratch, closing(Server(Path(scratch)).spawn()) as server:
        client = server.wait_until_ready().client
        compare(client, "random_forest", ["scikit-learn"], small)
        compare(client, "random_forest", PEERS["random_forest"], large)
        compare(
            client,
            "gradient_boosting",
            PEERS["gradient_boosting"],
            [*large, Real(folder, "flights")],
        )
