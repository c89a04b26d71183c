"""Sums over all the shards of a group, by recursive doubling: log2(shards) messages each.

At each step, a shard swaps its sums so far with the one whose number differs in the next bit. Those
past the last power of two hand theirs to a stand-in first, and get the totals from it at the end.
"""

import time
from collections.abc import Callable
from threading import Lock

import numpy as np

from app.cluster.links import Links
from core.arrays import Ints


def n_steps(n_shards: int) -> int:
    """The messages that one sum waits for, one after another."""
    return n_shards.bit_length() - 1 + 2 * (n_shards.bit_count() > 1)


class AllReduce:
    """An implementation of `core.runtime.sharding.Exchange`."""

    def __init__(self, links: Links, n_shards: int, check: Callable[[], None]) -> None:
        self._links, self._check, self._lock = links, check, Lock()
        own, n_bits = links.number, n_shards.bit_length() - 1
        self._is_extra = own >> n_bits > 0
        self._swaps = [] if self._is_extra else [own ^ (1 << bit) for bit in range(n_bits)]
        self._twins = [twin for twin in [own ^ (1 << n_bits)] if twin < n_shards]
        self.partners = self._swaps + self._twins
        self.cost = {"exchanges": 0, "bytes_summed": 0, "exchange_seconds": 0.0}

    def __call__(self, cells: Ints, channel: int = 0, /) -> None:
        links, began = self._links, time.perf_counter()

        def send(other: int) -> None:
            links.send(other, f"{links.number}/{channel}", cells.tobytes())

        def receive(other: int) -> Ints:
            data = links.receive(f"{other}/{channel}", self._check)
            return np.frombuffer(data, np.int64).reshape(cells.shape)

        if self._is_extra:
            send(*self._twins)
            cells[...] = receive(*self._twins)
        else:
            for twin in self._twins:
                cells += receive(twin)
            for other in self._swaps:
                send(other)
                cells += receive(other)
            for twin in self._twins:
                send(twin)
        with self._lock:
            self.cost["exchanges"] += 1
            self.cost["bytes_summed"] += cells.nbytes
            self.cost["exchange_seconds"] += time.perf_counter() - began
