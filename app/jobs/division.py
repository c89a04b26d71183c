"""Among which workers a job's rows are divided: as many as it needs, or as make it faster."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from app.cluster.all_reduce import n_steps
from app.cluster.registry import WorkerInfo

# `benchmarks/sharding.py` measures a message between workers. The rate is a gigabit network's.
MESSAGE_SECONDS = 0.001
BYTES_PER_SECOND = 100e6
START_SECONDS = 0.1
"""For each shard."""
WORTHWHILE = 0.8
"""Further workers must cut the time to this share, or they are better left to other jobs."""


@dataclass(frozen=True)
class Division:
    """What a job takes if its rows are sharded. The first three are bytes."""

    own: int
    """On the job's own worker, besides any shard there."""
    rows: int
    """Divided among the shards."""
    each: int
    """On each shard's worker, however few its rows."""
    seconds: float = 0.0
    """Of one thread, for the work that shards divide. 0 if it is never sharded for speed."""
    n_sums: int = 0
    """That the shards exchange."""
    bytes_per_sum: int = 0

    def memory(self, share: float) -> int:
        return self.each + math.ceil(share * self.rows)

    def time_on(self, workers: Sequence[WorkerInfo]) -> float:
        message = MESSAGE_SECONDS + self.bytes_per_sum / BYTES_PER_SECOND
        talk = self.n_sums * n_steps(len(workers)) * message + START_SECONDS * len(workers)
        return self.seconds / sum(worker.threads for worker in workers) + talk

    def n_worthwhile(self, idle: Sequence[WorkerInfo]) -> int:
        """How many of these workers, from the first, are worth using."""
        best = 1
        for n in range(2, len(idle) + 1):
            if self.time_on(idle[:n]) < WORTHWHILE * self.time_on(idle[:best]):
                best = n
        return best

    def n_needed(self, memory: int) -> int | None:
        """The fewest empty workers of this size that would hold it, if any number would."""
        if max(self.own, self.each + 1) > memory:
            return None
        elsewhere = self.rows - max(memory - self.own - self.each, 0)
        return 1 + math.ceil(elsewhere / (memory - self.each))

    def shares(self, rooms: Mapping[WorkerInfo, int], fewest: int) -> dict[WorkerInfo, float]:
        """For the first of these workers that have room between them. Empty if all have not.

        `rooms` are free bytes. Shares go by threads as far as those allow.
        """
        limits = {
            w: (room - self.each) / self.rows for w, room in rooms.items() if room > self.each
        }
        chosen: list[WorkerInfo] = []
        for worker in limits:
            chosen.append(worker)
            if (
                len(chosen) >= min(fewest, len(limits))
                and sum(map(limits.__getitem__, chosen)) >= 1
            ):
                break
        else:
            return {}
        shares, left, threads = {}, 1.0, sum(worker.threads for worker in chosen)
        for worker in sorted(chosen, key=lambda w: limits[w] / w.threads):
            shares[worker] = min(left * worker.threads / threads, limits[worker])
            left, threads = left - shares[worker], threads - worker.threads
        return shares
