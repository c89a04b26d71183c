"""Which queued job starts next, and on which workers.

Jobs start oldest first, each on the least busy worker that has room. Small jobs have slots of
their own and may overtake, so they do not wait for long ones. A job on its last try runs alone:
if it is what kills its worker, it takes no other job with it, and if not, nothing else can kill it.

A job that can be sharded is, if no worker could hold it or if idle ones would make it faster. It
gets room for all its shards at once, so that two such jobs cannot wait for each other.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeAlias

from app.cluster.registry import WorkerInfo
from app.jobs.division import Division

MAX_ATTEMPTS = 3
SMALL_BYTES = 64 << 20


@dataclass(frozen=True)
class Demand:
    job_id: str
    memory: int
    is_last_try: bool
    division: Division | None = None
    worker_id: str | None = None
    """Of a job that is running, and has lost a shard."""

    @property
    def is_small(self) -> bool:
        return self.memory <= SMALL_BYTES

    def parts(self, own: str, shares: Mapping[str, float] | None) -> dict[str, "Demand"]:
        """What it takes on each worker, by id. Without `shares`, it is not sharded."""
        if shares is None or self.division is None:
            return {own: self}
        taken = {worker: self.division.memory(share) for worker, share in shares.items()}
        taken[own] = taken.get(own, 0) + self.division.own
        return {w: Demand(self.job_id, n, self.is_last_try and w == own) for w, n in taken.items()}


class Placing(NamedTuple):
    demand: Demand
    worker: WorkerInfo
    shares: dict[str, float] | None = None
    """Each shard's share of the rows, by its worker's id."""


_Loads: TypeAlias = dict[WorkerInfo, list[Demand]]


def place(
    queued: Sequence[Demand],
    running: Mapping[str, Sequence[Demand]],
    workers: Sequence[WorkerInfo],
    slots: int,
) -> Iterator[Placing]:
    """`running` is by worker id."""
    loads = {worker: list(running.get(worker.id, ())) for worker in workers}
    large_one_waits = False
    for demand in queued:
        if large_one_waits and not (demand.is_small or demand.worker_id):
            continue
        if placing := _place_one(demand, loads, slots):
            parts = demand.parts(placing.worker.id, placing.shares)
            for worker, load in loads.items():
                if worker.id in parts:
                    load[:] = [*_others(demand, load), parts[worker.id]]
            yield placing
        elif demand.division and not could_start(demand, workers):
            continue  # It waits for more workers, which is no reason for others to wait.
        elif demand.is_last_try and loads and not demand.worker_id:
            # Start nothing more there, so that it falls empty.
            del loads[min(loads, key=lambda w: len(loads[w]))]
            large_one_waits |= demand.division is not None
        elif not demand.is_small:
            large_one_waits = True


def could_start(demand: Demand, workers: Sequence[WorkerInfo]) -> bool:
    """If these workers had nothing else to do."""
    placing = _place_one(demand, {worker: [] for worker in workers}, 1)
    return bool(placing and (placing.shares or demand.memory <= placing.worker.memory))


def _place_one(demand: Demand, loads: _Loads, slots: int) -> Placing | None:
    roomy = [worker for worker, load in loads.items() if _fits(demand, load, worker, slots)]
    if demand.division:
        needed = bool(demand.worker_id) or all(w.memory < demand.memory for w in loads)
        if (sharded := _shard(demand, demand.division, loads, slots, needed)) or needed:
            return sharded
        roomy = [worker for worker in roomy if demand.memory <= worker.memory]
    if not roomy:
        return None
    return Placing(
        demand, min(roomy, key=lambda w: (w.memory < demand.memory, len(loads[w]) / w.threads))
    )


def _shard(
    demand: Demand, division: Division, loads: _Loads, slots: int, needed: bool
) -> Placing | None:
    loads = {worker: _others(demand, load) for worker, load in loads.items()}
    # Shards move in step, so one on a busy worker slows them all.
    usable = [w for w, load in loads.items() if needed or all(d.is_small for d in load)]
    rooms = {w: w.memory - sum(other.memory for other in loads[w]) for w in usable}
    usable.sort(key=lambda w: (len(loads[w]) / w.threads, -rooms[w], w.id))

    def fits(worker: WorkerInfo, part: Demand) -> bool:
        return part.memory <= rooms[worker] and _fits(part, loads[worker], worker, slots)

    own_part = replace(demand, memory=division.own)
    owners = (
        w for w in usable if (w.id == demand.worker_id if demand.worker_id else fits(w, own_part))
    )
    if (own := next(owners, None)) is None:
        return None
    rooms[own] -= division.own
    others = [w for w in usable if w != own and fits(w, Demand(demand.job_id, rooms[w], False))]
    idle = [worker for worker in others if all(other.is_small for other in loads[worker])]
    fewest = division.n_worthwhile([own, *idle])
    if fewest == 1 and not needed:
        return None
    shares = division.shares({worker: rooms[worker] for worker in (own, *others)}, fewest)
    return Placing(demand, own, {w.id: share for w, share in shares.items()}) if shares else None


def _others(demand: Demand, load: Sequence[Demand]) -> list[Demand]:
    return [other for other in load if other.job_id != demand.job_id]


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
