"""Divides one job's rows among workers: the implementation of `core.runtime.sharding.Sharding`.

The scheduler only starts each shard's task. Calls, replies and sums go over `links`. When a worker
is lost, all the job's groups close, its rows are placed anew, and the core makes its shards again.
"""

import logging
import pickle
import time
import weakref
from collections.abc import Callable, Mapping
from contextlib import suppress
from contextvars import copy_context
from itertools import pairwise
from secrets import token_hex
from threading import Lock, Thread
from typing import Any, NamedTuple, Protocol

import numpy as np
from distributed import Client, Future, Worker

from app.cluster import registry
from app.cluster.broadcast import Broadcast, pack
from app.cluster.links import Links
from app.cluster.registry import WorkerInfo
from app.cluster.shard_host import CALL, CALLER, MAKER, READY, REPLY, Hosting, Seat, host_shard
from app.logs import fields
from core.runtime.context import Context
from core.runtime.sharding import Divide, Maker, ShardLost

ROLL_CALL_SECONDS = 2
WAIT_SECONDS = 0.2

_log = logging.getLogger(__name__)


class Allotment(Protocol):
    """Whoever decides which workers hold the rows."""

    def shares(self) -> Mapping[str, float]:
        """By worker id. Empty while there is no room."""

    def give_up(self) -> None:
        """Ask for other shares."""


class _Place(NamedTuple):
    worker: WorkerInfo
    start: float
    stop: float


class WorkerSharding:
    def __init__(
        self, client: Client, own: Worker, hosting: Hosting, allotment: Allotment, context: Context
    ) -> None:
        self._client, self._own, self._hosting = client, own, hosting
        self._allotment, self._context = allotment, context
        self._places: dict[_Place, Broadcast] = {}
        """In the order of the rows. A worker keeps its table, and its bins, while it is here."""
        self._is_placed = False
        self._links: weakref.WeakSet[Links] = weakref.WeakSet()
        self._lock, self._next_roll_call = Lock(), 0.0

    def open(self, divide: Divide) -> "_Group":
        with self._lock:
            if not self._is_placed:
                self._place()
            places, broadcasts = list(self._places), list(self._places.values())
            makers = divide(np.array([*(place.start for place in places), 1.0]))
            addresses = [*(places[p].worker.address for p in makers), self._own.address]
            name = token_hex(8)
            self._links.add(links := Links(self._own, name, CALLER))
        seats = [
            (Seat(name, number, addresses), broadcasts[position], describe)
            for number, (position, describe) in enumerate(makers.items())
        ]
        group = _Group(self, links, len(seats))
        # Sending to a frozen worker would block, and the caller must be free to notice it.
        start = [self._start, links, seats, group.tasks]
        Thread(target=copy_context().run, args=start, name="shards", daemon=True).start()
        return group

    def close(self) -> None:
        for links in list(self._links):
            links.close()
        self._places = {}

    def check(self) -> None:
        """A frozen worker breaks no link. Only the scheduler can tell that it is silent."""
        self._context.check()
        if time.monotonic() > self._next_roll_call:
            self._next_roll_call = time.monotonic() + ROLL_CALL_SECONDS
            with suppress(OSError):
                if {p.worker for p in self._places} - set(registry.live_workers(self._client)):
                    raise ShardLost

    def lose(self, links: Links) -> None:
        """Each group of the same placing will report the same loss. Only the first counts."""
        self._context.check()
        with self._lock:
            if links in self._links:
                _log.warning("A shard was lost. Its rows will be given to another worker")
                for each in list(self._links):
                    each.close()
                self._links, self._is_placed = weakref.WeakSet(), False
                self._allotment.give_up()

    def _place(self) -> None:
        shares = self._await_shares()
        # Those that stay keep their turn, so that they need not read other rows.
        before = [place.worker for place in self._places]
        new = [worker for worker in shares if worker not in before]
        order = [w if w in shares else new.pop() if new else None for w in before] + new
        workers = list(filter(None, order))
        bounds = np.cumsum([0, *(shares[worker] for worker in workers)]).round(9).tolist()
        places = [_Place(w, *rows) for w, rows in zip(workers, pairwise(bounds), strict=True)]
        self._places = {
            place: self._places.get(place) or Broadcast(self._client, place.worker.address)
            for place in places
        }
        self._is_placed = True
        named = {worker.name: round(shares[worker], 3) for worker in workers}
        _log.info("Rows sharded", extra=fields(shares=named))

    def _await_shares(self) -> dict[WorkerInfo, float]:
        while True:
            self._context.check()
            with suppress(OSError):
                if shares := self._allotment.shares():
                    alive = {worker.id: worker for worker in registry.live_workers(self._client)}
                    if shares.keys() <= alive.keys():
                        return {alive[worker_id]: share for worker_id, share in shares.items()}
                    self._allotment.give_up()
            time.sleep(WAIT_SECONDS)

    def _start(
        self,
        links: Links,
        seats: list[tuple[Seat, Broadcast, Callable[[], Maker]]],
        tasks: list[Future[None]],
    ) -> None:
        """One shard at a time: each takes a copy of its rows' targets, and dials earlier ones."""
        try:
            for seat, broadcast, describe in seats:
                maker, tables = broadcast.pack(describe())
                tasks.append(broadcast.submit(host_shard, self._hosting, seat, *tables))
                tasks[-1].add_done_callback(lambda _: links.close())
                links.receive(READY, self._context.check)
                links.send(seat.number, MAKER, maker)
                del maker
        except Exception as error:
            if not links.is_closed:
                _log.warning("A shard could not start", exc_info=error)
            links.close()


class _Group:
    def __init__(self, sharding: WorkerSharding, links: Links, n_shards: int) -> None:
        self._sharding, self._links, self._n_shards = sharding, links, n_shards
        self.tasks: list[Future[None]] = []
        weakref.finalize(self, links.close)

    def call(self, method: Callable[..., Any], *arguments: Any) -> list[Any]:
        links, call = self._links, pack((method, arguments))
        results: dict[int, Any] = {}
        for number in range(self._n_shards):
            links.send(number, CALL, call)
        try:
            while len(results) < self._n_shards:
                number, result, error = pickle.loads(links.receive(REPLY, self._sharding.check))
                if error:
                    links.close()
                    raise error
                results[number] = result
        except ShardLost:
            self._sharding.lose(links)
            raise
        return [results[number] for number in range(self._n_shards)]
