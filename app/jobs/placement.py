"""Which queued job starts next, and on which worker.

Jobs start oldest first, each on the least busy worker that has room. Small jobs have slots of
their own and may overtake, so they do not wait for long ones. A job on its last try runs alone:
if it is what kills its worker, it takes no other job with it, and if not, nothing else can kill it.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from app.cluster.registry import WorkerInfo

MAX_ATTEMPTS = 3
SMALL_BYTES = 64 << 20


@dataclass(frozen=True)
class Demand:
    job_id: str
    memory: int
    is_last_try: bool

    @property
    def is_small(self) -> bool:
        return self.memory <= SMALL_BYTES


def place(
    queued: Sequence[Demand],
    running: Mapping[str, Sequence[Demand]],
    workers: Sequence[WorkerInfo],
    slots: int,
) -> Iterator[tuple[Demand, WorkerInfo]]:
    """`running` is by worker id."""
    loads = {worker: list(running.get(worker.id, ())) for worker in workers}
    large_one_waits = False
    for demand in queued:
        if large_one_waits and not demand.is_small:
            continue
        roomy = [worker for worker, load in loads.items() if _fits(demand, load, worker, slots)]
        if roomy:
            worker = min(roomy, key=lambda w: (w.memory < demand.memory, len(loads[w]) / w.threads))
            loads[worker].append(demand)
            yield demand, worker
        elif demand.is_last_try and loads:
            # Start nothing more there, so that it falls empty.
            del loads[min(loads, key=lambda w: len(loads[w]))]
        elif not demand.is_small:
            large_one_waits = True


def _fits(demand: Demand, load: Sequence[Demand], worker: WorkerInfo, slots: int) -> bool:
    if not load:
        return True
    together = [demand, *load]
    n_large = sum(not other.is_small for other in load)
    return (
        (len(load) < 2 * slots if demand.is_small else n_large < slots)
        and sum(other.memory for other in together) <= worker.memory
        and not any(other.is_last_try for other in together)
    )
