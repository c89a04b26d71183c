import asyncio
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psutil
import pytest
import sqlalchemy as sa

from app.errors import Busy, Invalid, NotFound
from app.jobs import leases
from app.storage import blobs
from app.storage.tables import chunks, datasets, jobs
from tests.harness import wait_until
from tests.harness.processes import is_gone

LARGE = 100 << 20


def test_a_job_runs_once_and_publishes_its_result(bench):
    job = bench.outcome(bench.submit("quick"))
    assert (job.state, job.progress, job.attempts, job.error) == ("succeeded", 1, 1, None)
    assert job.model_id == f"model of {job.id}"
    assert job.created_at <= job.started_at <= job.finished_at
    assert bench.jobs.cancel(job.id) == job


def test_a_watcher_sees_progress_and_curves_and_then_the_end(bench):
    async def watch():
        seen = []
        async for job, curves in bench.jobs.watch(job_id):
            seen.append((job.state, job.progress, curves))
            if curves:
                bench.mark(job_id, "gate").touch()
        return seen

    job_id = bench.submit("gated")
    assert asyncio.run(watch())[-2:] == [
        ("running", 0.5, {"train": [0.5, 0.25]}),
        ("succeeded", 1, None),
    ]


@pytest.mark.parametrize("key", ["idempotency_key", "work_key"])
def test_orders_with_one_key_at_one_moment_are_one_job(bench, key):
    with ThreadPoolExecutor(16) as pool:
        job_ids = set(pool.map(lambda _: bench.submit("quick", **{key: "k"}), range(32)))
    assert len(job_ids) == 1
    assert bench.outcome(*job_ids).state == "succeeded"
    assert {bench.submit("quick", **{key: "k"})} == job_ids


def test_a_failure_frees_a_work_key_but_not_an_idempotency_key(bench):
    first = bench.outcome(bench.submit("unsuitable", idempotency_key="f", work_key="f")).id
    assert bench.submit("quick", idempotency_key="f") == first
    assert bench.outcome(bench.submit("quick", work_key="f")).state == "succeeded"


def test_a_refusal_is_the_jobs_error_and_leaves_nothing_stored(bench):
    job = bench.outcome(bench.submit("unsuitable"))
    assert (job.state, job.attempts, job.error) == ("failed", 1, "This table has one class.")
    wait_until(lambda: bench.count(chunks) == 0)


def test_a_fault_fails_the_job_without_quoting_a_value(bench):
    job = bench.outcome(bench.submit("faulty", {"cell": "private"}))
    assert job.state == "failed"
    assert "KeyError" in job.error
    assert "private" not in job.error


def test_cancelling_stops_the_work(bench):
    job_id = bench.begin()
    assert bench.jobs.cancel(job_id).state == "cancelled"
    wait_until(bench.mark(job_id, "out").exists)
    assert bench.jobs.get(job_id).state == "cancelled"
    assert bench.n_results(job_id) == 0


def test_a_small_job_does_not_wait_for_long_ones(bench):
    long_ones = [bench.begin(memory=LARGE), bench.begin(memory=LARGE)]
    waiting = bench.submit("quick", memory=LARGE)
    assert bench.outcome(bench.submit("quick")).state == "succeeded"
    assert bench.jobs.get(waiting).state == "queued"
    assert {bench.finish(job_id).state for job_id in [*long_ones, waiting]} == {"succeeded"}


def test_a_full_queue_refuses_more(bench):
    hog = bench.begin(memory=bench.settings.max_job_bytes)
    queued = [bench.submit("quick", memory=1) for _ in range(40)]
    with pytest.raises(Busy, match="ENSEMBLED_MAX_QUEUED_JOBS"):
        bench.submit("quick")
    assert {bench.finish(job_id).state for job_id in [hog, *queued]} == {"succeeded"}


def test_a_dataset_is_held_until_its_job_ends(bench):
    def delete():
        with database.write() as connection:
            connection.execute(sa.delete(datasets))

    database = bench.jobs.database
    blob_id = blobs.write(database, b"rows")
    row = {"id": "d", "name": "d", "n_rows": 1, "size_bytes": 4, "profile": {}, "blob_id": blob_id}
    with database.write() as connection:
        connection.execute(sa.insert(datasets), row)
    job_id = bench.begin(dataset_ids=["d"])
    with pytest.raises(sa.exc.IntegrityError):
        delete()
    bench.finish(job_id)
    delete()
    blobs.discard(database, blob_id)
    with pytest.raises(NotFound, match="deleted"):
        bench.submit("quick", dataset_ids=["d"])


def test_an_attempt_that_lost_its_job_cannot_publish(bench):
    job_id = bench.begin({"deaf": True})
    with bench.jobs.database.write() as connection:
        connection.execute(jobs.update().where(jobs.c.id == job_id).values(lease="another's"))
    bench.mark(job_id, "gate").touch()
    wait_until(bench.mark(job_id, "out").exists)
    with bench.jobs.database.write() as connection:
        leases.forfeit(connection, jobs.c.id == job_id)
    job = bench.outcome(job_id)
    assert (job.state, job.attempts, bench.n_results(job_id)) == ("succeeded", 2, 1)


def test_a_job_that_would_not_fit_in_memory_is_refused(bench):
    with pytest.raises(Invalid, match=r"1\.0GiB of memory.*300\.0MiB.*fewer rows"):
        bench.submit("quick", memory=1 << 30)


def test_a_job_that_outgrows_the_memory_limit_fails_alone(bench):
    bystander = bench.begin()
    job = bench.outcome(bench.submit("greedy", memory=LARGE))
    assert (job.state, job.attempts) == ("failed", 1)
    assert "ran out of memory" in job.error
    job = bench.finish(bystander)
    assert (job.state, job.attempts) == ("succeeded", 1)


@pytest.mark.slow
@pytest.mark.parametrize("last_signal", [signal.SIGKILL, signal.SIGTERM])
def test_a_worker_that_goes_before_it_has_begun_a_job_costs_no_try(bench, last_signal):
    earlier = bench.begin()
    bench.finish(earlier)
    worker = psutil.Process(int(bench.mark(earlier, "in").read_text()))
    worker.suspend()
    job_id = bench.submit("gated")
    wait_until(lambda: bench.jobs.get(job_id).state == "running")
    worker.send_signal(last_signal)
    with suppress(psutil.NoSuchProcess):
        worker.resume()
    wait_until(lambda: is_gone(worker))
    job = bench.finish(job_id)
    assert (job.state, job.attempts) == ("succeeded", 1)


@pytest.mark.slow
def test_a_job_that_kills_its_worker_fails_after_three_tries_and_takes_no_other_along(bench):
    bystander = bench.begin()
    culprit = bench.submit("fatal")

    def awaits_its_last_try():
        job = bench.jobs.get(culprit)
        return (job.state, job.attempts) == ("queued", 2)

    # A gate that stayed shut would keep the worker from that try for ever.
    wait_until(awaits_its_last_try, seconds=600)
    assert bench.finish(bystander).state == "succeeded"
    job = bench.outcome(culprit)
    assert (job.state, job.attempts) == ("failed", 3)
    assert "lost its worker each time" in job.error
    assert bench.outcome(bench.submit("quick")).state == "succeeded"
