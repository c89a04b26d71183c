"""What a user does with the service, for tests that are about something else."""

import io
from contextlib import closing
from functools import cache
from typing import Any

import httpx
import numpy as np
import sqlalchemy as sa

from app.settings import Settings
from app.storage import blobs
from app.storage.database import Database
from app.storage.tables import models
from tests.harness.processes import wait_until
from tests.harness.server import Server

N_FEATURES = 12
COLUMNS = [f"x{number}" for number in range(N_FEATURES)]
QUICK = {"method": "random_forest", "n_estimators": 10}
# Takes some seconds on `LONG_ROWS` rows, and gives a small model.
LONG = {
    "method": "random_forest",
    "n_estimators": 350,
    "max_features": "all",
    "min_samples_leaf": 40,
}
LONG_ROWS = 50_000


@cache
def table(n_rows: int, seed: int = 0) -> bytes:
    """A CSV file whose column `y` depends on the others, with noise."""
    random = np.random.default_rng(seed)
    features = random.normal(size=(n_rows, N_FEATURES))
    target = features[:, 0] * features[:, 1] + features[:, 2] + random.normal(size=n_rows) > 0
    file, header = io.BytesIO(), ",".join([*COLUMNS, "y"])
    np.savetxt(file, np.c_[features, target], "%.12g", ",", header=header, comments="")
    return file.getvalue()


def ok(reply: httpx.Response, status: int = 200) -> Any:
    assert reply.status_code == status, f"{reply.status_code} {reply.text}"
    return reply.json() if reply.content else None


def upload(server: Server, n_rows: int = 500, seed: int = 0) -> str:
    return upload_file(server, table(n_rows, seed))


def upload_file(server: Server, content: bytes) -> str:
    return ok(server.client.post("/api/v1/datasets", content=content), 201)["id"]


def appended(server: Server, dataset_id: str, other_id: str) -> str:
    path = f"/api/v1/datasets/{dataset_id}/revisions"
    return ok(server.client.post(path, json={"append": other_id}), 201)["id"]


def submit(server: Server, dataset_id: str, learner: dict = QUICK, **fields: object) -> str:
    order = {"dataset_id": dataset_id, "target": "y", "learner": learner, **fields}
    return ok(server.client.post("/api/v1/jobs", json=order), 202)["id"]


def job(server: Server, job_id: str, wait: float = 0) -> dict:
    return ok(server.client.get(f"/api/v1/jobs/{job_id}", params={"wait": wait}))


def outcome(server: Server, job_id: str) -> dict:
    def ended() -> dict | None:
        now = job(server, job_id, wait=60)
        return None if now["state"] in ("queued", "running") else now

    return wait_until(ended, seconds=600)


def under_way(server: Server, job_id: str) -> None:
    """Wait for the job's first members. Loading its data accounts for a progress of 0.02."""

    def has_begun() -> bool:
        now = job(server, job_id)
        assert now["state"] in ("queued", "running"), now
        return now["progress"] > 0.021

    wait_until(has_begun, seconds=600)


def model_of(server: Server, job_id: str) -> str:
    ended = outcome(server, job_id)
    assert ended["state"] == "succeeded", ended
    return ended["model_id"]


def train(server: Server, dataset_id: str, learner: dict = QUICK, **fields: object) -> str:
    return model_of(server, submit(server, dataset_id, learner, **fields))


def ask(server: Server, model: str, n_rows: int = 20) -> httpx.Response:
    data = np.random.default_rng(1).normal(size=(n_rows, N_FEATURES)).tolist()
    body = {"columns": COLUMNS, "data": data}
    return server.client.post(f"/api/v1/models/{model}/predict", json=body)


def predict(server: Server, model: str) -> list[list[float]]:
    return ok(ask(server, model))["probabilities"]


def listed(server: Server, things: str) -> list[dict]:
    return ok(server.client.get(f"/api/v1/{things}", params={"limit": 100_000}))["items"]


def database_of(server: Server) -> closing[Database]:
    url = server.settings.get("database_url")
    return closing(Database(Settings(data_dir=server.data_dir, database_url=url)))


def stored_bytes(server: Server, model_id: str) -> bytes:
    with database_of(server) as database:
        with database.read() as connection:
            blob_id = connection.scalar(sa.select(models.c.blob_id).where(models.c.id == model_id))
        return blobs.read(database, blob_id).tobytes()
