"""Each fault has a clear outcome, and loses nothing."""

import signal
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
import sqlalchemy as sa

from app.storage.tables import chunks, datasets, models
from tests.harness import Postgres, calls, wait_until
from tests.harness.processes import is_gone


def test_damage_is_named_and_what_it_hit_can_be_deleted(server):
    sound, damaged = (calls.upload(server, seed=seed) for seed in (1, 2))
    model_id = calls.train(server, sound)
    with calls.database_of(server) as database, database.write() as connection:
        of_model = sa.select(models.c.blob_id).where(models.c.id == model_id)
        of_dataset = sa.select(datasets.c.blob_id).where(datasets.c.id == damaged)
        connection.execute(chunks.update().where(chunks.c.blob_id.in_(of_model)).values(data=b"?"))
        connection.execute(chunks.delete().where(chunks.c.blob_id.in_(of_dataset)))

    for reply, words in [
        (calls.ask(server, model_id), "fails its checksum"),
        (server.client.get(f"/api/v1/datasets/{damaged}/rows"), "is missing"),
    ]:
        assert reply.status_code == 503
        assert words in reply.json()["detail"]
    calls.ok(server.client.delete(f"/api/v1/models/{model_id}"), 204)
    calls.ok(server.client.delete(f"/api/v1/datasets/{damaged}"), 204)
    calls.predict(server, calls.train(server, sound))


def test_a_database_from_a_newer_release_stops_the_start(launch, tmp_path):
    with closing(sqlite3.connect(tmp_path / "ensembled.db")) as database:
        database.executescript("CREATE TABLE alembic_version AS SELECT '9999' AS version_num")
        server = launch(wait=False, data_dir=tmp_path)
        assert server.process.exit_code() == 1
        assert server.log.startswith("Error: This database was written by a newer release")
        assert database.execute("SELECT name FROM sqlite_master").fetchall() == [
            ("alembic_version",)
        ]


def test_a_second_service_on_one_data_folder_is_refused(launch, sqlite_server):
    second = launch(wait=False, data_dir=sqlite_server.data_dir)
    assert second.process.exit_code() == 1
    assert second.log.startswith("Error: Another ensembled service is using")
    calls.train(sqlite_server, calls.upload(sqlite_server))


@pytest.mark.slow
def test_an_orderly_stop_in_mid_job_is_not_a_try(launch, long_model):
    server = launch(threads=1)
    job_id = calls.submit(server, calls.upload(server, calls.LONG_ROWS), calls.LONG)
    for stop in (
        lambda: server.stop(),
        lambda: server.process.signal_all(signal.SIGTERM),
        lambda: server.process.signal_all(signal.SIGINT),
    ):
        with server.client.stream("GET", f"/api/v1/jobs/{job_id}/events") as events:
            calls.under_way(server, job_id)
            others = server.process.descendants()
            stop()
            events.read()
        assert server.process.exit_code() == 0
        wait_until(lambda others=others: all(map(is_gone, others)))
        server.start()
    job = calls.outcome(server, job_id)
    assert (job["state"], job["attempts"]) == ("succeeded", 1)
    assert calls.stored_bytes(server, job["model_id"]) == long_model
    assert "Traceback" not in server.log


@pytest.mark.slow
@pytest.mark.usefixtures("postgres")
def test_a_restart_of_the_database_is_survived(launch, long_model):
    with closing(Postgres()) as postgres, ThreadPoolExecutor() as pool:
        server = launch(database_url=postgres.new_database(), threads=1)
        job_id = calls.submit(server, calls.upload(server, calls.LONG_ROWS), calls.LONG)
        waiting = pool.submit(calls.job, server, job_id, wait=60)
        calls.under_way(server, job_id)
        postgres.stop("immediate")
        assert server.client.get("/healthz").status_code == 200
        assert server.client.get("/readyz").status_code == 503
        assert server.client.get("/api/v1/models").status_code == 503
        assert "ensembled_database_up 0" in server.client.get("/metrics").text
        postgres.start()
        assert waiting.result()["id"] == job_id
        job = calls.outcome(server, job_id)
        assert (job["state"], job["attempts"]) == ("succeeded", 1)
        assert calls.stored_bytes(server, job["model_id"]) == long_model
