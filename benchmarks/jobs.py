"""A whole job, from POST to a stored model with its metrics and curves, against a bare `fit`."""

from functools import partial
from pathlib import Path
from statistics import geometric_mean

from benchmarks.contenders import options
from benchmarks.fitting import PEERS, fit_turn
from benchmarks.race import Result, best_of, print_heading, print_row, race
from benchmarks.service import running_service, timed_in
from benchmarks.tables import Generated, Source, load, named
from tests.harness import Server, calls


def job_turns(server: Server, work: str, source: Source) -> Result:
    frame, target, has_classes = source.frame()
    tested = frame.index % 5 == 0
    ids = [
        calls.upload_file(server, frame[rows].to_parquet(index=False)) for rows in (~tested, tested)
    ]
    fields = {"target": target, "test_dataset_id": ids[1]}
    fields["task"] = "classification" if has_classes else "regression"
    train = partial(calls.train, server, ids[0], options(work, load(source).n_classes), **fields)

    def turn() -> Result:
        model_id, seconds, megabytes = timed_in(server, train)
        test = calls.ok(server.client.get(f"/api/v1/models/{model_id}"))["metrics"]["test"]
        return Result(seconds, megabytes, test["brier" if has_classes else "error"], has_classes)

    return best_of([turn() for _ in range(5)])


def compare(server: Server, work: str, peers: list[str], tables: list[Source]) -> None:
    title = f"A whole `{work}` job, against the bare fit of {' or '.join(peers)}"
    print_heading(title, ["Table", "Job: s, MB, score", "Peer: s, MB, score", "Speed-up"])
    speed_ups = []
    for source in tables:
        ours = job_turns(server, work, source)
        peer = min(race(fit_turn, peers, work, source).values())
        speed_ups.append(peer.seconds / ours.seconds)
        print_row(source, ours, peer, f"{speed_ups[-1]:.1f}×")
    print(f"\nGeometric mean **{geometric_mean(speed_ups):.1f}×**.")


def main(folder: Path | None) -> None:
    large = [named(folder, "shuttle"), Generated(100_000), Generated(60_000, 20, 2, 8)]
    small = [named(folder, name) for name in ("german_credit", "vowel", "concrete")]
    with running_service() as server:
        compare(server, "random_forest", ["scikit-learn"], small)
        for work in ("random_forest", "extra_trees"):
            compare(server, work, PEERS[work], large)
        boosted = [*large, named(folder, "flights")]
        compare(server, "gradient_boosting", PEERS["gradient_boosting"], boosted)
