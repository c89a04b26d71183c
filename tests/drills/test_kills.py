"""SIGKILL at seeded random moments, while clients upload, train and delete."""

import random
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime
from itertools import count
from threading import Event

import httpx
import sqlalchemy as sa

from app.storage.tables import blobs, chunks, datasets, models
from tests.harness import calls, wait_until
from tests.harness.processes import is_gone

LEARNER = {"method": "random_forest", "n_estimators": 60, "min_samples_leaf": 5}
SEEDS = range(3)
# The larger is stored in more than one chunk.
SIZES = (300, 50_000)


class Clients:
    """Keep the service busy, and a ledger of what it has acknowledged."""

    def __init__(self, server):
        self.server, self.done = server, Event()
        self.dataset_id = calls.upload(server, 8_000)
        self.expected = {
            seed: calls.predict(server, calls.train(server, self.dataset_id, LEARNER, seed=seed))
            for seed in SEEDS
        }
        self.datasets, self.jobs, self.deleted = set(), {}, set()

    def insist(self, call, *arguments, **options):
        """As a careful client does: ask again until the service answers."""

        def answer():
            with suppress(httpx.TransportError):
                return [call(*arguments, **options)]

        return wait_until(answer, seconds=600, every=0.2)[0]

    def delete(self, things, thing_id):
        reply = self.insist(self.server.client.delete, f"/api/v1/{things}/{thing_id}")
        assert reply.status_code in (204, 404), reply.text
        self.deleted.add(thing_id)

    def upload(self, chance):
        while not self.done.wait(0.2):
            dataset_id = self.insist(calls.upload, self.server, chance.choice(SIZES))
            self.datasets.add(dataset_id)
            if chance.random() < 0.7:
                self.delete("datasets", dataset_id)

    def train(self, chance, client):
        for number in count():
            if self.done.is_set():
                return
            name, seed = f"model-{client}-{number}", chance.choice(SEEDS)
            order = {"dataset_id": self.dataset_id, "target": "y", "learner": LEARNER}
            reply = self.insist(
                self.server.client.post,
                "/api/v1/jobs",
                json=order | {"name": name, "seed": seed},
                headers={"Idempotency-Key": name},
            )
            job_id = calls.ok(reply, 202)["id"]
            self.jobs[job_id] = seed
            model_id = self.insist(calls.outcome, self.server, job_id)["model_id"]
            if model_id and chance.random() < 0.5:
                assert self.insist(calls.predict, self.server, model_id) == self.expected[seed]
                self.delete("models", model_id)


def kill(server, victim):
    if victim == "worker":
        (worker,) = server.process.wait_until(server.process.workers)
        worker.kill()
        wait_until(lambda: is_gone(worker))
        server.process.wait_until(server.process.workers)
        return
    others = server.process.descendants()
    server.process.kill(everything=victim == "everything")
    wait_until(lambda: all(map(is_gone, others)))
    server.start()


def test_nothing_acknowledged_is_lost_and_nothing_half_written_shows(launch, database_url, length):
    n_kills = length(3, 100)
    server = launch(database_url=database_url, lease_seconds=8 if database_url else None)
    clients, chance, kills = Clients(server), random.Random(0), []
    with ThreadPoolExecutor() as pool:
        work = [pool.submit(clients.train, random.Random(n), n) for n in range(2)]
        work.append(pool.submit(clients.upload, random.Random(2)))
        try:
            for number in range(n_kills):
                time.sleep(chance.uniform(0, 2.5))
                kills.append(datetime.now(UTC))
                kill(server, ["worker", "api", "everything"][number % 3])
        finally:
            clients.done.set()
    for client in work:
        client.result()

    check_jobs(server, clients, kills)
    check_datasets(server, clients)
    server.settings["orphan_seconds"] = 0
    server.restart()
    wait_until(lambda: n_orphans(server) == 0)
    # The embedded cluster's certificates, and its worker's folder.
    wait_until(lambda: len(list((server.data_dir / "ensembled.tmp").iterdir())) == 2)


def check_jobs(server, clients, kills):
    jobs = {job["id"]: job for job in calls.listed(server, "jobs")}
    stored = {model["id"]: model for model in calls.listed(server, "models")}
    assert len(jobs) == len(clients.jobs) + len(SEEDS)
    made = {job["model_id"] for job in jobs.values() if job["state"] == "succeeded"}
    assert stored.keys() == made - clients.deleted
    for job_id, seed in clients.jobs.items():
        job = jobs[job_id]
        if job["state"] != "succeeded":
            began, ended = (datetime.fromisoformat(job[at]) for at in ("created_at", "finished_at"))
            assert sum(began <= moment <= ended for moment in kills) >= 3, job
        elif job["model_id"] in stored:
            assert stored[job["model_id"]]["version"] == 1
            assert calls.predict(server, job["model_id"]) == clients.expected[seed]
    outcomes = Counter((job["state"], job["attempts"]) for job in jobs.values())
    print(f"{len(kills)} kills. Jobs by state and attempts: {dict(outcomes)}")


def check_datasets(server, clients):
    visible = {dataset["id"]: dataset["n_rows"] for dataset in calls.listed(server, "datasets")}
    assert clients.datasets - clients.deleted <= visible.keys()
    assert not clients.deleted & visible.keys()
    for dataset_id, n_rows in visible.items():
        page = server.client.get(f"/api/v1/datasets/{dataset_id}/rows?offset={n_rows - 1}")
        (row,) = calls.ok(page)["items"]
        last_line = calls.table(n_rows, 0).splitlines()[-1]
        assert list(row.values()) == [float(cell) for cell in last_line.split(b",")]


def n_orphans(server):
    named = sa.union(sa.select(datasets.c.blob_id), sa.select(models.c.blob_id))
    stored = sa.union(sa.select(chunks.c.blob_id), sa.select(blobs.c.id))
    with calls.database_of(server) as database, database.read() as connection:
        return len(set(connection.scalars(stored)) - set(connection.scalars(named)))
