"""With no room left, the service says so, goes on serving, and can be cleared through its API."""

import shutil
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest

from tests.harness import calls, wait_until
from tests.harness.processes import ENSEMBLED

pytestmark = pytest.mark.slow

MIB = 1 << 20
ENDLESS = {"method": "random_forest", "n_estimators": 20_000, "max_depth": 4, "max_features": "all"}


@pytest.fixture
def on_small_disk(launch, tmp_path, missing):
    """A service whose data folder is a disk of 40 MB, which only that service has mounted."""
    disk = tmp_path / "disk"
    disk.mkdir()
    mount = f'mount -t tmpfs -o size=40m disk "{disk}" && exec "$@"'
    mounting = ["unshare", "--map-root-user", "--mount", "sh", "-c", mount, "sh"]
    if not shutil.which("unshare") or subprocess.run([*mounting, "true"]).returncode:
        missing("Mounting a disk with unshare")
    server = launch(program=[*mounting, *ENSEMBLED], data_dir=disk, threads=1)
    return server, Path(f"/proc/{server.process.pid}/root{disk}")


def upload_until_refused(server, n_rows):
    stored = []
    while (reply := server.client.post("/api/v1/datasets", content=calls.table(n_rows))).is_success:
        stored.append(reply.json()["id"])
    assert "disk is full" in calls.ok(reply, 507)["detail"]
    return stored


def delete(server, things, *ids):
    for thing_id in ids:
        calls.ok(server.client.delete(f"/api/v1/{things}/{thing_id}"), 204)


def test_a_disk_filled_by_another_program(on_small_disk):
    server, disk = on_small_disk
    kept, spare = calls.upload(server, 20_000), [calls.upload(server, 25_000) for _ in range(3)]
    model_id, spare_model = calls.train(server, kept), calls.train(server, kept)
    endless = calls.submit(server, kept, ENDLESS)
    finishing = calls.submit(server, kept, calls.LONG)
    calls.under_way(server, finishing)
    with suppress(OSError), (disk / "filler").open("wb", buffering=0) as filler:
        while True:
            filler.write(bytes(1 << 16))

    assert "disk is full" in calls.ok(server.client.get("/readyz"), 503)["detail"]
    assert upload_until_refused(server, 500) == []
    calls.ok(server.client.post("/api/v1/jobs", json={"dataset_id": kept, "target": "y"}), 507)
    before = calls.predict(server, model_id)
    assert calls.ok(server.client.post(f"/api/v1/jobs/{endless}/cancel"))["state"] == "cancelled"
    failed = calls.outcome(server, finishing)
    assert (failed["state"], failed["attempts"]) == ("failed", 1)
    assert "disk is full" in failed["error"]

    free = shutil.disk_usage(disk).free
    delete(server, "models", spare_model)
    delete(server, "datasets", *spare)
    assert shutil.disk_usage(disk).free > free + 2 * MIB
    (disk / "filler").unlink()
    wait_until(server.is_ready)
    assert calls.predict(server, calls.train(server, calls.upload(server, 20_000))) == before
    assert [len(calls.listed(server, things)) for things in ("datasets", "models")] == [2, 2]


def test_a_disk_filled_by_uploads_is_cleared_by_deleting(on_small_disk):
    server, _ = on_small_disk
    for n_rows in (45_000, 10_000):
        stored = upload_until_refused(server, n_rows)
        assert len(stored) > 1
        assert len(calls.listed(server, "datasets")) == len(stored)
        delete(server, "datasets", *stored)
        assert server.is_ready()
        again = upload_until_refused(server, n_rows)
        assert len(again) >= len(stored) - 1
        delete(server, "datasets", *again)
    calls.predict(server, calls.train(server, calls.upload(server)))


def test_a_limit_on_the_size_of_files_is_a_full_disk(launch, sqlite_server):
    """`sqlite_server` has compiled the kernels, which need files of their own."""
    server = launch(program=["prlimit", f"--fsize={16 * MIB}", *ENSEMBLED])
    assert upload_until_refused(server, 100_000) == []
    stored = upload_until_refused(server, 20_000)
    assert stored and not server.is_ready()
    delete(server, "datasets", *stored)
    calls.predict(server, calls.train(server, calls.upload(server)))
