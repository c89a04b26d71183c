"""Which workers are alive."""

import time
from dataclasses import dataclass

from distributed import Client, Scheduler, Status

SILENT_SECONDS = 5
ANSWER_SECONDS = 5


@dataclass(frozen=True)
class WorkerInfo:
    id: str
    """New for each process, and unique across clusters, which an address is not."""
    name: str
    address: str
    threads: int
    memory: int


def live_workers(client: Client) -> list[WorkerInfo]:
    """Raises `OSError` if the scheduler does not answer."""
    if client.status != "running":
        raise ConnectionError("the connection to the scheduler is lost")
    found: list[WorkerInfo] = client.run_on_scheduler(
        _live_workers, callback_timeout=ANSWER_SECONDS
    )
    return found


def _live_workers(dask_scheduler: Scheduler) -> list[WorkerInfo]:
    return [
        WorkerInfo(
            w.server_id,
            str(w.name),
            w.address,
            int(w.resources["threads"]),
            int(w.resources["memory"]),
        )
        for w in dask_scheduler.workers.values()
        if w.status == Status.running and time.time() - w.last_seen < SILENT_SECONDS
    ]
