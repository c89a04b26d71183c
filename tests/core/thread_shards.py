"""Shards on threads of this process. They get their rows as pickles, as a cluster's do."""

import pickle
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import count
from threading import Barrier, BrokenBarrierError

import numpy as np

from core.runtime.context import Context
from core.runtime.sharding import ShardLost


class ThreadSharding:
    """A shard is lost at each exchange numbered in `losses`, and after each of `lost_calls`."""

    def __init__(self, sizes, losses=(), lost_calls=()):
        self.lost_calls, self.calls = lost_calls, count()
        self.sizes, self.losses, self.exchanges = list(sizes), list(losses), count()

    def context(self, threads=2):
        return Context(threads, sharding=self)

    def open(self, divide):
        makers = divide(np.cumsum([0, *self.sizes]) / sum(self.sizes))
        return _Group(
            self, pickle.loads(pickle.dumps([describe() for describe in makers.values()]))
        )


class _Group:
    def __init__(self, sharding, makers):
        self._sharding, self._size = sharding, len(makers)
        self._channels = [(Barrier(self._size), {}) for _ in range(10)]
        # Neighbours have different numbers of threads.
        self._shards = self._each(lambda i: makers[i](partial(self._add_up, i), Context(1 + i % 2)))

    def call(self, method, *arguments):
        results = self._each(lambda index: method(self._shards[index], *arguments))
        if next(self._sharding.calls) in self._sharding.lost_calls:
            raise ShardLost
        return results

    def _each(self, task):
        def run(index):
            try:
                return task(index)
            except BaseException:
                self._break()
                raise

        with ThreadPoolExecutor(self._size) as pool:
            futures = [pool.submit(run, index) for index in range(self._size)]
        futures_by_blame = sorted(futures, key=lambda f: isinstance(f.exception(), ShardLost))
        for future in futures_by_blame:
            future.result()
        return [future.result() for future in futures]

    def _break(self):
        for barrier, _ in self._channels:
            barrier.abort()

    def _add_up(self, index, cells, channel=0):
        (barrier, parts), sharding = self._channels[channel], self._sharding
        if index == 0 and (number := next(sharding.exchanges)) in sharding.losses:
            sharding.losses.remove(number)
            sharding.sizes = [*sharding.sizes[1:], sharding.sizes[0]]
            self._break()
        parts[index] = cells.copy()
        try:
            barrier.wait()
            cells[:] = sum(parts.values())
            barrier.wait()
        except BrokenBarrierError:
            raise ShardLost from None
