"""The procedure in docs/reliability.md, on a service that is in the middle of a job."""

import sqlite3
from contextlib import closing

import pytest

from tests.harness import calls


@pytest.mark.slow
def test_a_backup_of_a_running_service_restores_everything(
    server, launch, request, tmp_path, long_model
):
    model_id = calls.train(server, calls.upload(server), name="backed-up")
    calls.ok(server.client.put(f"/api/v1/models/{model_id}/aliases/staging"))
    job_id = calls.submit(server, calls.upload(server, calls.LONG_ROWS), calls.LONG)
    calls.under_way(server, job_id)

    if url := server.settings.get("database_url"):
        postgres = request.getfixturevalue("postgres")
        postgres.run("pg_dump", "--format=custom", "--file=backup.dump", url)
        place = {"database_url": postgres.new_database()}
        postgres.run("pg_restore", "--no-owner", f"--dbname={place['database_url']}", "backup.dump")
    else:
        place = {"data_dir": tmp_path}
        with closing(sqlite3.connect(server.data_dir / "ensembled.db")) as database:
            database.execute(f"VACUUM INTO '{tmp_path}/ensembled.db'")
    calls.ok(server.client.post(f"/api/v1/jobs/{job_id}/cancel"))

    restored = launch(**place)
    assert calls.listed(restored, "datasets") == calls.listed(server, "datasets")
    assert calls.predict(restored, "backed-up@staging") == calls.predict(server, model_id)
    assert calls.stored_bytes(restored, calls.model_of(restored, job_id)) == long_model
