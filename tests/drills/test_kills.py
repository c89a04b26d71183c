"""SIGKILL at seeded random moments, in mid-upload and in mid-store, while clients keep working."""

import random
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache
from itertools import count, cycle, islice, product
from threading import Event

import httpx
import pytest
import sqlalchemy as sa

from app.storage.columns import new_id
from app.storage.tables import blobs, chunks, metadata
from tests.harness import calls, wait_until
from tests.harness.processes import is_gone

LEARNER = {"method": "random_forest", "n_estimators": 60, "min_samples_leaf": 5}
SEEDS = range(3)
# The larger is stored in more than one chunk.
SIZES = (300, 50_000)
TRAINING_ROWS = 8_000
KEYS = [key for table in metadata.tables.values() for key in table.foreign_keys]
NAMED = sa.union(*(sa.select(key.parent) for key in KEYS if key.references(blobs)))


class Clients:
    """Keep the service busy, and a ledger of what it has acknowledged."""

    def __init__(self, server):
        self.server, self.done = server, Event()
        self.service_is_up = Event()
        self.service_is_up.set()
        self.dataset_id = calls.upload(server, TRAINING_ROWS)
        self.expected = {
            seed: calls.predict(server, calls.train(server, self.dataset_id, LEARNER, seed=seed))
            for seed in SEEDS
        }
        self.datasets, self.jobs, self.deleted = set(), {}, set()

    def insist(self, call, *arguments, **options):
        """As a careful client does: ask again until the service answers."""

        def answer():
            self.service_is_up.wait()
            with suppress(httpx.TransportError):
                return [call(*arguments, **options)]

        return wait_until(answer, seconds=600)[0]

    def delete(self, things, thing_id):
        reply = self.insist(self.server.client.delete, f"/api/v1/{things}/{thing_id}")
        assert reply.status_code in (204, 404), reply.text
        self.deleted.add(thing_id)

    def upload(self, chance):
        earlier = None
        while not self.done.wait(0.2):
            dataset_id = self.insist(calls.upload, self.server, chance.choice(SIZES))
            self.datasets.add(dataset_id)
            if earlier and chance.random() < 0.3:
                # It shares the stored rows of both, and must outlive them.
                self.datasets.add(self.insist(calls.appended, self.server, dataset_id, earlier))
            if earlier and chance.random() < 0.8:
                self.delete("datasets", earlier)
            earlier = dataset_id

    def train(self, chance, client):
        earlier = None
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
            if model_id:
                assert self.insist(calls.predict, self.server, model_id) == self.expected[seed]
                if earlier and chance.random() < 0.5:
                    self.delete("models", earlier)
                earlier = model_id


class Killer:
    """Kills the worker, the API process or everything, and has the service running again."""

    def __init__(self, server, clients, database):
        self.server, self.clients, self.database = server, clients, database
        self.chance, self.moments, self.tally = random.Random(0), [], Counter()

    def at_any_moment(self, victim):
        time.sleep(self.chance.uniform(0, 1.2))
        self.kill(victim)
        return "any moment"

    def in_mid_upload(self, victim):
        table = calls.table(max(SIZES), 0)

        def part_of_the_table():
            yield table[: self.chance.randrange(1, len(table))]
            time.sleep(self.chance.uniform(0, 0.2))
            self.kill(victim)
            raise InterruptedError

        with pytest.raises(InterruptedError):
            self.server.client.post("/api/v1/datasets", content=part_of_the_table())
        return "mid-upload"

    def in_mid_store(self, victim):
        """A value is being stored while it is the newest, and no row names it yet."""
        before = new_id()

        def being_stored():
            with self.database.read() as connection:
                newest = connection.scalar(sa.select(sa.func.max(blobs.c.id)))
                return newest > before and not is_named(connection, newest) and newest

        blob_id = wait_until(being_stored, every=0.002)
        self.kill(victim)
        with self.database.read() as connection:
            return "just after a store" if is_named(connection, blob_id) else "mid-store"

    def kill(self, victim):
        self.moments.append(datetime.now(UTC))
        if victim == "worker":
            self._dying[0].kill()
        else:
            self.clients.service_is_up.clear()
            self.server.process.kill(everything=victim == "everything")

    def strike(self, when, victim):
        """Gives the moment that the kill turned out to come at."""
        process = self.server.process
        workers = process.wait_until(process.workers)
        self._dying = workers if victim == "worker" else process.descendants()
        moment = when(victim)
        self.tally[victim, moment] += 1
        wait_until(lambda: all(map(is_gone, self._dying)), every=0.01)
        if victim != "worker":
            self.server.spawn().wait_until_listening()
            self.clients.service_is_up.set()
        return moment


@pytest.mark.slow
def test_nothing_acknowledged_is_lost_and_nothing_half_written_shows(launch, database_url, length):
    server = launch(
        database_url=database_url,
        lease_seconds=3,
        orphan_seconds=30,
        threads=1,
    )
    clients = Clients(server)
    with calls.database_of(server) as database, ThreadPoolExecutor() as pool:
        killer = Killer(server, clients, database)
        strikes = [
            (killer.at_any_moment, "worker"),
            (killer.in_mid_store, "everything"),
            (killer.at_any_moment, "api"),
            (killer.in_mid_upload, "everything"),
            (killer.in_mid_store, "api"),
            (killer.at_any_moment, "everything"),
        ]
        work = [pool.submit(clients.train, random.Random(n), n) for n in range(2)]
        work.append(pool.submit(clients.upload, random.Random(2)))
        try:
            for when, victim in islice(cycle(strikes), length(6, 500)):
                killer.strike(when, victim)
                for client in work:
                    assert not client.done(), client.exception()
            # A kill can come too late, so go on until one is known to have cut a store short.
            wait_until(lambda: killer.strike(killer.in_mid_store, "everything") == "mid-store")
        finally:
            clients.done.set()
            clients.service_is_up.set()
    for client in work:
        client.result()

    print(f"Kills by victim and moment: {dict(killer.tally)}")
    check_jobs(server, clients, killer.moments)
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
            assert "lost its worker each time" in job["error"], job
            began, ended = (datetime.fromisoformat(job[at]) for at in ("created_at", "finished_at"))
            assert sum(began <= moment <= ended for moment in kills) >= 3, job
        elif job["model_id"] in stored:
            assert stored[job["model_id"]]["version"] == 1
            assert calls.predict(server, job["model_id"]) == clients.expected[seed]
    outcomes = Counter((job["state"], job["attempts"]) for job in jobs.values())
    assert any(jobs[job_id]["state"] == "succeeded" for job_id in clients.jobs)
    print(f"{len(kills)} kills. Jobs by state and attempts: {dict(outcomes)}")


def check_datasets(server, clients):
    visible = {dataset["id"]: dataset["n_rows"] for dataset in calls.listed(server, "datasets")}
    assert clients.datasets - clients.deleted <= visible.keys()
    assert not clients.deleted & visible.keys()
    for dataset_id, n_rows in visible.items():
        found = [row_of(server, dataset_id, row) for row in (0, n_rows - 1)]
        assert found in [
            [line_of(parts[0], 1), line_of(parts[-1], -1)]
            for parts in [(TRAINING_ROWS,), *product(SIZES), *product(SIZES, SIZES)]
            if sum(parts) == n_rows
        ]
    print(f"Datasets by rows: {dict(Counter(visible.values()))}")


def row_of(server, dataset_id, row):
    page = server.client.get(f"/api/v1/datasets/{dataset_id}/rows?offset={row}&limit=1")
    return list(calls.ok(page)["items"][0].values())


@cache
def line_of(n_rows, line):
    return [float(cell) for cell in calls.table(n_rows, 0).splitlines()[line].split(b",")]


def is_named(connection, blob_id):
    return connection.scalar(sa.select(sa.literal(blob_id).in_(NAMED)))


def n_orphans(server):
    stored = sa.union(sa.select(chunks.c.blob_id), sa.select(blobs.c.id))
    with calls.database_of(server) as database, database.read() as connection:
        return len(set(connection.scalars(stored)) - set(connection.scalars(NAMED)))
