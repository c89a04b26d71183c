"""Boosting on three workers, which are killed, frozen and cancelled in mid-boost."""

import io
import random
import re
import signal
import time
from contextlib import closing

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from app.schemas.jobs import JobRequest
from app.services.jobs import training_order
from app.settings import Settings
from tests.api.calls import refused
from tests.harness import calls, wait_until
from tests.harness.cluster import LocalCluster

pytestmark = pytest.mark.slow

LIMIT = 400 << 20
BOOSTING = {"method": "gradient_boosting", "max_leaf_nodes": 6, "early_stopping": False}
LONG = BOOSTING | {"n_estimators": 200, "subsample": 0.7}
FEW = BOOSTING | {"n_estimators": 4}
JOBS = {
    "pilots": {"learner": FEW | {"early_stopping": None, "pilot_folds": 2}},
    "early stopping": {
        "learner": LONG | {"learning_rate": 2.0, "early_stopping": True, "n_iter_no_change": 2}
    },
    "quantile": {"learner": FEW | {"loss": "quantile", "quantile": 0.3}, "target": "x0"},
    "cross-validation": {"learner": FEW, "cv": 2},
    "search": {
        "learner": {
            "method": "search",
            "estimator": FEW,
            "space": {"max_depth": [1, 2]},
            "n_trials": 2,
            "cv": 2,
        }
    },
}


class Drill:
    def __init__(self, cluster):
        self.cluster, self.api = cluster, cluster.replicas[0]
        self.dataset_id = calls.upload(self.api, calls.LONG_ROWS)
        self.long_result = self.result(calls.submit(self.api, self.dataset_id, LONG), shards=None)

    def submit(self, n_workers, **fields):
        return self.cluster.submit_sharded(n_workers, {"dataset_id": self.dataset_id} | fields)

    def result(self, job_id, shards, attempts=1):
        job = calls.outcome(self.api, job_id)
        assert (job["state"], job["shards"], job["attempts"]) == ("succeeded", shards, attempts), (
            job
        )
        path = f"/api/v1/models/{job['model_id']}"
        model, curves = (calls.ok(self.api.client.get(path + tail)) for tail in ("", "/curves"))
        return calls.stored_bytes(self.api, job["model_id"]), model["metrics"], curves

    def in_mid_boost(self, n_workers, learner=LONG):
        """Gives the job, its own worker, and another that holds a shard."""
        job_id = self.submit(n_workers, learner=learner)
        calls.under_way(self.api, job_id)
        (own,) = [w for w in self.cluster.workers if w.lines("Job started", job_id=job_id)]
        others = [worker for worker in self.cluster.workers if worker is not own]
        return job_id, own, next(w for w in others if w.lines("Shard opened", job_id=job_id))

    def wait_until_freed(self, job_id):
        def n_open():
            opened, closed = (
                self.cluster.logged(f"Shard {x}", job_id) for x in ("opened", "closed")
            )
            return len(opened) - len(closed)

        wait_until(lambda: n_open() == 0, seconds=20)


@pytest.fixture(scope="module")
def standing(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shards")
    settings = {"data_dir": folder / "data", "max_job_bytes": LIMIT, "lease_seconds": 20}
    with closing(LocalCluster(folder, n_workers=3, n_replicas=1, **settings)) as cluster:
        cluster.wait_until_whole()
        yield Drill(cluster)


@pytest.fixture
def shards(standing):
    standing.cluster.wait_until_whole()
    return standing


@pytest.mark.parametrize("kind", JOBS)
def test_the_model_metrics_and_curves_are_those_of_one_machine(standing, kind):
    job_id = standing.submit(3, **JOBS[kind])
    sharded = standing.result(job_id, shards=3)
    alone = calls.submit(standing.api, standing.dataset_id, **JOBS[kind])
    assert sharded == standing.result(alone, shards=None)
    standing.wait_until_freed(job_id)
    held = [line["rows"] for line in standing.cluster.logged("Shard opened", job_id)]
    assert 0 < max(held) < 0.4 * calls.LONG_ROWS


def wide_table(n_rows=100_000):
    random = np.random.default_rng(0)
    numbers = random.integers(0, 1000, (40, n_rows), np.int16)
    shop, day = random.integers(0, 300, (2, n_rows))
    columns = {f"x{number}": values for number, values in enumerate(numbers)} | {
        "shop": np.char.add("shop ", shop.astype(str)),
        "day": np.datetime64("2024-01-01") + day,
        "y": (numbers[0] + numbers[1]) // 700 + (day % 7 == 0) * (shop % 2),
    }
    pq.write_table(pa.table(columns), file := io.BytesIO())
    return file.getvalue()


def test_a_table_that_no_worker_may_hold_is_sharded_and_a_far_larger_one_refused(
    standing, sqlite_server
):
    api, settings = standing.api, Settings(threads=1, max_job_bytes=LIMIT)
    fields = {"target": "y", "task": "classification", "learner": FEW, "time": False}

    def fits_a_worker(dataset_id):
        with calls.database_of(api) as database:
            order = training_order(database, settings, JobRequest(dataset_id=dataset_id, **fields))
        return min(order.memory, order.division.memory(share=1)) <= LIMIT

    parts = wholes = [calls.upload_file(server, wide_table()) for server in (api, sqlite_server)]
    while fits_a_worker(wholes[0]):
        wholes = list(map(calls.appended, (api, sqlite_server), wholes, parts))
    job = calls.outcome(api, calls.submit(api, wholes[0], **fields))
    assert job["state"] == "succeeded" and job["shards"] > 1, job
    alone = calls.train(sqlite_server, wholes[1], **fields)
    assert calls.stored_bytes(api, job["model_id"]) == calls.stored_bytes(sqlite_server, alone)

    larger = wholes[0]
    for _ in range(2):
        larger = calls.appended(api, larger, larger)
    says = refused(api.client.post("/api/v1/jobs", json={"dataset_id": larger, **fields}))
    assert re.search(r"among \d+ workers .* has 3|one would need over", says)


def test_cancelling_frees_every_shard(shards):
    job_id, *_ = shards.in_mid_boost(3, LONG | {"n_estimators": 5000})
    calls.ok(shards.api.client.post(f"/api/v1/jobs/{job_id}/cancel"))
    shards.wait_until_freed(job_id)
    wait_until(lambda: shards.cluster.logged("Job stopped", job_id), seconds=20)


def test_a_frozen_workers_rows_go_to_a_spare_one(shards):
    job_id, own, other = shards.in_mid_boost(2)
    other.signal_all(signal.SIGSTOP)
    try:
        assert shards.result(job_id, shards=2) == shards.long_result
    finally:
        other.signal_all(signal.SIGCONT)
    assert len(own.lines("Rows sharded", job_id=job_id)) == 2
    shards.wait_until_freed(job_id)


def test_with_no_spare_worker_the_job_waits_for_one(shards, length):
    chance = random.Random(0)
    for _ in range(length(1, 20)):
        shards.cluster.wait_until_whole()
        job_id, _, other = shards.in_mid_boost(3)
        time.sleep(chance.uniform(0, 0.5))
        other.kill()
        wait_until(lambda job_id=job_id: calls.job(shards.api, job_id)["shards"] == 0)
        shards.cluster.replace(other)
        assert shards.result(job_id, shards=3) == shards.long_result


def test_killing_the_jobs_own_worker_frees_the_shards_and_the_job_starts_again(shards):
    job_id, own, other = shards.in_mid_boost(2)
    shards.cluster.replace(own)
    wait_until(lambda: other.lines("Shard closed", job_id=job_id), seconds=20)
    assert shards.result(job_id, shards=2, attempts=2) == shards.long_result
