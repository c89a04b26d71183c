"""The seconds and peak memory of jobs on large tables, through the running service.

`python -m benchmarks.large_tables 300000 600000` tries it on smaller ones.
"""

import sys
from collections.abc import Callable
from functools import partial

from benchmarks.large import load
from benchmarks.race import print_heading, print_row
from benchmarks.service import running_service, timed_in
from tests.harness import Server, calls

N_FEATURES = 28
_BOOSTING = {"method": "gradient_boosting"}
_FOREST = {"method": "random_forest", "n_estimators": 6, "min_samples_leaf": 20}


def _measure(server: Server, title: str, dataset: dict, work: Callable[[], str]) -> str:
    made, seconds, megabytes = timed_in(server, work)
    per_cell = megabytes * 2**20 / (dataset["n_rows"] * N_FEATURES)
    print_row(
        title, f"{dataset['n_rows']:,}", f"{seconds:.1f}", f"{megabytes:,.0f}", f"{per_cell:.2f}"
    )
    return made


def _train(server: Server, title: str, dataset: dict, learner: dict) -> str:
    return _measure(server, title, dataset, partial(calls.train, server, dataset["id"], learner))


def _succeed(server: Server, job: dict) -> str:
    ended = calls.outcome(server, job["id"])
    assert ended["state"] == "succeeded", ended
    return job["id"]


def _score(server: Server, model: str, dataset: dict) -> str:
    asked = {"dataset_id": dataset["id"]}
    reply = server.client.post(f"/api/v1/models/{model}/scorings", json=asked)
    return _succeed(server, calls.ok(reply, 202))


def _evaluate(server: Server, model: str, dataset: dict) -> str:
    asked = {"dataset_id": dataset["id"], "wait": 0}
    reply = server.client.get(f"/api/v1/models/{model}/evaluation", params=asked)
    return _succeed(server, calls.ok(reply, 202))


def main(n_rows: int = 5_000_000, most_rows: int = 30_000_000) -> None:
    columns = ["Job", "Rows", "Seconds", "Peak MB", "Bytes a cell"]
    print_heading(f"Large tables, of {N_FEATURES} numbers and two classes", columns)
    with running_service() as server:
        smaller = load(server.client, n_rows * 3 // 10)
        _train(server, "Forest, 6 trees", smaller, _FOREST)
        model = _train(server, "Boosting, 20 rounds", smaller, _BOOSTING | {"n_estimators": 20})
        dataset = load(server.client, n_rows)
        _train(server, "Boosting, 100 rounds", dataset, _BOOSTING | {"n_estimators": 100})
        _train(server, "Boosting, default options", dataset, _BOOSTING)
        _measure(server, "Scoring", dataset, partial(_score, server, model, dataset))
        _measure(server, "Evaluation", dataset, partial(_evaluate, server, model, dataset))
    with running_service() as server:
        dataset = load(server.client, most_rows)
        _train(server, "Boosting, 10 rounds", dataset, _BOOSTING | {"n_estimators": 10})


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
