"""A scheduler, one-thread workers and API replicas, each a process of its own on loopback."""

from contextlib import ExitStack
from dataclasses import replace
from itertools import count
from pathlib import Path

from app.jobs import queue
from app.jobs.division import Division
from app.schemas.jobs import JobRequest
from app.services.jobs import training_order
from app.settings import Settings
from tests.harness import calls
from tests.harness.postgres import free_port
from tests.harness.processes import ENSEMBLED, Process, run, wait_until
from tests.harness.server import Server


class LocalCluster:
    """The parts start all at once, so they also race to migrate the database."""

    def __init__(self, folder: Path, n_workers: int, n_replicas: int, **settings: object) -> None:
        self._folder, self._stack, self._numbers = folder, ExitStack(), count()
        self.port = free_port()
        self.tls_dir = folder / "tls"
        place = {"scheduler": f"127.0.0.1:{self.port}", "tls_dir": self.tls_dir, "threads": 1}
        self.settings = place | settings
        run([*ENSEMBLED, "certificates"], self.settings).check_returncode()
        self.start_scheduler()
        self.workers = [self._start("worker") for _ in range(n_workers)]
        self.replicas = [
            Server(folder / f"replica-{number}", **self.settings).spawn()
            for number in range(n_replicas)
        ]
        for replica in self.replicas:
            self._stack.callback(replica.close)

    def wait_until_whole(self) -> None:
        def n_joined() -> int:
            return run([*ENSEMBLED, "cluster"], self.settings).stdout.count("1 threads")

        for replica in self.replicas:
            replica.wait_until_ready()
        wait_until(lambda: n_joined() == len(self.workers), seconds=600)

    def start_scheduler(self) -> None:
        self.scheduler = self._start("scheduler", "--port", str(self.port))

    def replace(self, worker: Process) -> None:
        worker.kill()
        self.workers[self.workers.index(worker)] = self._start("worker")

    def submit_sharded(self, n_workers: int, fields: dict) -> str:
        """Queue a job on a small table, with a claim to need the memory of so many workers."""
        rows = int(int(self.settings["max_job_bytes"]) * (n_workers - 0.5))
        with calls.database_of(self.replicas[0]) as database:
            order = training_order(database, Settings(), JobRequest(**{"target": "y"} | fields))
            order = replace(order, memory=rows, division=Division(own=1, rows=rows, each=1))
            with database.write() as connection:
                return queue.add(connection, order, 10).id

    def logged(self, message: str, job_id: str) -> list[dict]:
        return [line for worker in self.workers for line in worker.lines(message, job_id=job_id)]

    def close(self) -> None:
        self._stack.close()

    def _start(self, *arguments: str) -> Process:
        own = self._folder / f"part-{next(self._numbers)}"
        process = Process([*ENSEMBLED, *arguments], {"data_dir": own, **self.settings}, own / "log")
        self._stack.callback(process.kill)
        return process
