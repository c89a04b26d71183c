"""Refuses at once a job that the workers could not hold, and says what it needs."""

from collections.abc import Sequence

from pydantic import ByteSize

from app.cluster.registry import WorkerInfo
from app.errors import Invalid
from app.jobs.division import Division
from app.jobs.job import Order
from app.jobs.placement import Demand, could_start
from app.settings import Settings


def require_fit(order: Order, workers: Sequence[WorkerInfo], settings: Settings) -> None:
    limit = max((worker.memory for worker in workers), default=settings.max_job_bytes)
    if order.memory <= limit or could_start(
        Demand("", order.memory, False, order.division), workers
    ):
        return
    sharded = _if_sharded(order.division, limit, len(workers)) if order.division else ""
    raise Invalid(
        f"This job needs about {_size(order.memory)} of memory, and the limit is {_size(limit)} "
        f"(ENSEMBLED_MAX_JOB_BYTES). {sharded}"
        "Use fewer rows, features or members, or smaller trees."
    )


def _if_sharded(division: Division, limit: int, n_workers: int) -> str:
    if n_needed := division.n_needed(limit):
        return (
            f"Its rows could be divided among {n_needed} workers with that limit, and the service "
            f"has {n_workers}. "
        )
    least = max(division.own, division.each)
    return f"Even with its rows divided among workers, one would need over {_size(least)}. "


def _size(n_bytes: int) -> str:
    return ByteSize(n_bytes).human_readable()
