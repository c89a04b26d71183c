"""The full layout: two API replicas, PostgreSQL, a scheduler and two workers."""

import signal
import socket
import ssl
from contextlib import closing
from functools import partial

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from app.cluster import tls
from tests.api.calls import Api
from tests.harness import calls, wait_until
from tests.harness.cluster import LocalCluster
from tests.harness.processes import is_gone

pytestmark = pytest.mark.slow

SPREAD = {
    "bagging": {
        "method": "bagging",
        "n_estimators": 30,
        "estimator": {"method": "adaboost", "n_estimators": 10},
    },
    "stacking": {
        "method": "stacking",
        "estimators": [calls.LONG | {"n_estimators": 40}, {"method": "logistic"}],
    },
    "search": {
        "method": "search",
        "estimator": {"method": "random_forest", "n_estimators": 10},
        "n_trials": 6,
    },
}


@pytest.fixture(scope="module")
def standing_layout(tmp_path_factory, postgres):
    settings = {"database_url": postgres.new_database(), "lease_seconds": 8}
    folder = tmp_path_factory.mktemp("cluster")
    with closing(LocalCluster(folder, n_workers=2, n_replicas=2, **settings)) as cluster:
        yield cluster


@pytest.fixture
def layout(standing_layout):
    """With every part in place, whatever the last test did."""
    standing_layout.wait_until_whole()
    return standing_layout


def submit(server, learner):
    return calls.submit(server, calls.upload(server, calls.LONG_ROWS), learner)


def begin_long_job(layout):
    """Gives the job, the worker that has it, and the one that is helping."""
    job_id = submit(layout.replicas[0], calls.LONG)
    (owner,) = wait_until(
        lambda: [w for w in layout.workers if w.lines("Table sent", job_id=job_id)]
    )
    calls.under_way(layout.replicas[0], job_id)
    return job_id, owner, *(worker for worker in layout.workers if worker is not owner)


def ends_with(replica, job_id, model, attempts):
    job = calls.outcome(replica, job_id)
    assert (job["state"], job["attempts"]) == ("succeeded", attempts)
    assert calls.stored_bytes(replica, job["model_id"]) == model


@pytest.mark.parametrize("method", SPREAD)
def test_one_job_spreads_and_gives_the_model_of_one_machine(layout, sqlite_server, method):
    replica, learner = layout.replicas[0], SPREAD[method]
    job_id = submit(replica, learner)
    spread = calls.stored_bytes(replica, calls.model_of(replica, job_id))
    alone = calls.model_of(sqlite_server, submit(sqlite_server, learner))
    assert spread == calls.stored_bytes(sqlite_server, alone)
    wait_until(lambda: sum(line["tasks"] for line in layout.logged("Worker helped", job_id)))
    sizes = [line["bytes"] for line in layout.logged("Table sent", job_id)]
    assert len(sizes) == len(set(sizes)) > 0


def test_cross_validation_and_bias_variance_spread_and_give_one_machines_figures(
    layout, sqlite_server
):
    boosting = {"method": "gradient_boosting", "n_estimators": 60, "early_stopping": False}

    def figures(api):
        dataset_id = calls.upload(api.server, calls.LONG_ROWS)
        model = api.train(dataset_id, learner=boosting, cv=6)
        report = api.get(f"/models/{model['id']}/bias-variance", rounds=6, wait=60)
        return model["metrics"]["cv"], report["bias"], report["variance"]

    cluster = Api(layout.replicas[0])
    assert figures(cluster) == figures(Api(sqlite_server))
    for job in cluster.get("/jobs", limit=2)["items"]:
        helped = partial(layout.logged, "Worker helped", job["id"])
        wait_until(lambda helped=helped: sum(line["tasks"] for line in helped()))


def test_a_scoring_spreads_and_gives_the_answers_of_a_prediction(layout):
    api, x = Api(layout.replicas[0]), np.arange(900) // 3 + 0.5
    learner = {"method": "random_forest", "n_estimators": 300, "min_samples_leaf": 3}
    model = api.train({"x": x, "y": [f"c{value}" for value in x]}, learner=learner)
    table = {"x": np.random.default_rng(0).uniform(0, 300, 30_000)}
    path = f"/api/v1/models/{model['id']}/scorings"
    job = api.ended(calls.ok(api.client.post(path, json={"dataset_id": api.upload(table)}), 202))
    wait_until(lambda: sum(line["tasks"] for line in layout.logged("Worker helped", job["id"])))
    file = api.client.get(f"/api/v1/datasets/{job['result_dataset_id']}/file?format=parquet")
    scored = pq.read_table(pa.BufferReader(file.content))["prediction"].to_pylist()
    assert scored[::50] == api.predict(model, {"x": table["x"][::50]})["predictions"]


def test_any_replica_serves_any_job_model_and_alias(layout):
    a, b = layout.replicas
    dataset_id = calls.upload(a)
    job_id = calls.submit(a, dataset_id, name="shared")
    assert "succeeded" in b.client.get(f"/api/v1/jobs/{job_id}/events").text
    first, second = calls.model_of(b, job_id), calls.train(b, dataset_id, name="shared", seed=1)
    for model_id in (first, second):
        calls.ok(a.client.put(f"/api/v1/models/{model_id}/aliases/production"))
        wait_until(lambda m=model_id: calls.ok(calls.ask(b, "shared"))["model_id"] == m, seconds=10)
    calls.ok(calls.ask(b, first))
    calls.ok(a.client.delete(f"/api/v1/models/{first}"), 204)
    wait_until(lambda: calls.ask(b, first).status_code == 404, seconds=10)


def test_cancelling_stops_the_helpers_too(layout):
    replica, endless = layout.replicas[0], calls.LONG | {"n_estimators": 15_000, "max_depth": 5}
    job_id = submit(replica, {"method": "bagging", "n_estimators": 4, "estimator": endless})
    wait_until(lambda: layout.logged("Table sent", job_id))
    processes = [process for worker in layout.workers for process in worker.workers()]
    wait_until(lambda: all(process.cpu_percent(0.5) > 10 for process in processes))
    calls.ok(layout.replicas[1].client.post(f"/api/v1/jobs/{job_id}/cancel"))
    for message in ("Job stopped", "Worker helped"):
        wait_until(lambda message=message: layout.logged(message, job_id), seconds=30)
    assert not any("Compute Failed" in worker.log for worker in layout.workers)


def test_losing_a_helper_loses_only_its_share(layout, long_model):
    job_id, owner, helper = begin_long_job(layout)
    layout.replace(helper)
    ends_with(layout.replicas[1], job_id, long_model, attempts=1)
    assert "A helping worker was lost" in owner.log


def test_losing_a_replica_and_the_jobs_own_worker_gives_the_right_model(layout, long_model):
    job_id, owner, _ = begin_long_job(layout)
    layout.replicas[0].kill()
    layout.replace(owner)
    layout.replicas[0].spawn()
    ends_with(layout.replicas[1], job_id, long_model, attempts=2)


def test_a_stalled_worker_that_wakes_cannot_publish_again(layout, long_model):
    replica = layout.replicas[1]
    n_models = len(calls.listed(replica, "models"))
    job_id, owner, _ = begin_long_job(layout)
    owner.signal_all(signal.SIGSTOP)
    try:
        wait_until(lambda: calls.job(replica, job_id)["attempts"] == 2)
    finally:
        owner.signal_all(signal.SIGCONT)
    wait_until(lambda: owner.lines("Job stopped", job_id=job_id))
    ends_with(replica, job_id, long_model, attempts=2)
    assert len(calls.listed(replica, "models")) == n_models + 1


def test_stopping_a_worker_hands_its_job_over_at_no_cost(layout, long_model):
    job_id, owner, _ = begin_long_job(layout)
    assert owner.stop() == 0
    layout.replace(owner)
    ends_with(layout.replicas[0], job_id, long_model, attempts=1)


def test_the_cluster_forms_again_after_its_scheduler_is_lost(layout, long_model):
    job_id, _, _ = begin_long_job(layout)
    layout.scheduler.kill()
    wait_until(lambda: not layout.replicas[0].is_ready())
    layout.start_scheduler()
    ends_with(layout.replicas[0], job_id, long_model, attempts=1)


def test_the_scheduler_admits_only_the_clusters_own_certificate(layout, tmp_path):
    def is_admitted(bundle):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname = False
        context.load_verify_locations(layout.tls_dir / tls.BUNDLE)
        if bundle:
            context.load_cert_chain(bundle / tls.BUNDLE)
        plain = socket.create_connection(("127.0.0.1", layout.port), timeout=60)
        try:
            with closing(plain), context.wrap_socket(plain) as connection:
                return bool(connection.recv(1))
        except (ssl.SSLError, ConnectionError):
            return False

    tls.make_certificates(tmp_path)
    assert is_admitted(layout.tls_dir)
    assert not is_admitted(None)
    assert not is_admitted(tmp_path)


def test_nothing_listens_beyond_this_machine_unless_told_to(layout, sqlite_server):
    parts = [layout.scheduler, *layout.workers, layout.replicas[0].process, sqlite_server.process]
    hosts = {
        connection.laddr.ip
        for part in parts
        for process in [psutil.Process(part.pid), *part.descendants()]
        if not is_gone(process)
        for connection in process.net_connections()
        if connection.status == psutil.CONN_LISTEN
    }
    assert hosts == {"127.0.0.1"}
