"""Spreads one job's tasks over the cluster: the implementation of `core.runtime.context.Cluster`.

The job's own worker reads the results, and does tasks between readings. It keeps a thread for each
helping worker, which feeds that worker one batch after another. If a helper fails in any way, its
batch is done by another, so an error that belongs to a task ends up being raised here.
"""

import logging
import pickle
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, suppress
from contextvars import copy_context
from dataclasses import dataclass
from threading import Semaphore, Thread
from typing import Generic, TypeVar

from distributed import Client

from app.cluster import registry
from app.cluster.broadcast import Broadcast, pack
from app.cluster.registry import WorkerInfo
from app.cluster.work_queue import WorkQueue
from app.logs import fields
from core.runtime.context import Context

Shared = TypeVar("Shared")
Result = TypeVar("Result")

# Work that is over sooner than this is not worth sending anywhere.
HEAD_START_SECONDS = 0.05
RECRUIT_SECONDS = 2
TRANSFERS_AT_ONCE = 2

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Tasks(Generic[Shared, Result]):
    task: Callable[[Shared, int, Context], Result]
    shared: Shared

    def do(self, indices: Sequence[int], context: Context) -> list[Result]:
        inner = context.for_one_of(len(indices))
        return context.map(lambda index: self.task(self.shared, index, inner), indices)


class Spread:
    """`helping` is pickled, and called on each helper for a context that stops with the job."""

    def __init__(
        self, client: Client, own_id: str, helping: Callable[[], AbstractContextManager[Context]]
    ) -> None:
        self._client, self._helping = client, helping
        self._broadcasts: dict[WorkerInfo, Broadcast] = {}
        self._not_helping = {own_id}
        # Each transfer holds a copy of the table, and they all share one network link.
        self._transfers = Semaphore(TRANSFERS_AT_ONCE)

    def __call__(
        self,
        task: Callable[[Shared, int, Context], Result],
        shared: Shared,
        n_tasks: int,
        context: Context,
    ) -> Iterator[list[Result]]:
        tasks, queue = _Tasks(task, shared), WorkQueue[Result](n_tasks)
        own_consumer = queue.join()
        consumers: dict[WorkerInfo, int] = {}
        rate, next_recruiting, started, reading = 0.0, 0.0, time.perf_counter(), 0.0
        try:
            while not queue.is_done:
                context.check()
                if time.monotonic() > next_recruiting:
                    self._recruit(consumers, tasks, queue)
                    next_recruiting = time.monotonic() + RECRUIT_SECONDS
                if batch := queue.take(own_consumer, context.threads, rate, is_reader=True):
                    began = time.perf_counter()
                    queue.deliver(own_consumer, tasks.do(batch, context))
                    rate = len(batch) / (time.perf_counter() - began)
                if wave := queue.collect():
                    began = time.perf_counter()
                    yield wave
                    reading += time.perf_counter() - began
            seconds = {"seconds": time.perf_counter() - started, "reading_seconds": reading}
            _log.info("Tasks done", extra=fields(tasks=n_tasks, **seconds))
        finally:
            queue.close()

    def _recruit(
        self,
        consumers: dict[WorkerInfo, int],
        tasks: _Tasks[Shared, Result],
        queue: WorkQueue[Result],
    ) -> None:
        """Dismiss the helpers that have fallen silent, and take on workers that are new or back."""
        alive: list[WorkerInfo] = []
        with suppress(OSError):
            alive = [
                w for w in registry.live_workers(self._client) if w.id not in self._not_helping
            ]
        for silent in consumers.keys() - alive:
            queue.dismiss(consumers.pop(silent))
        # Those that have the data already come first.
        new = sorted(
            set(alive) - consumers.keys(), key=lambda worker: worker not in self._broadcasts
        )
        for worker in new[: max(0, queue.n_open - 1 - len(consumers))]:
            consumers[worker] = queue.join()
            feed = [self._feed, worker, consumers[worker], tasks, queue]
            Thread(target=copy_context().run, args=feed, name="feeder", daemon=True).start()

    def _feed(
        self,
        helper: WorkerInfo,
        consumer: int,
        tasks: _Tasks[Shared, Result],
        queue: WorkQueue[Result],
    ) -> None:
        time.sleep(HEAD_START_SECONDS)
        rate, cost = 0.0, {"tasks": 0, "batches": 0, "overhead_seconds": 0.0}
        try:
            with self._transfers:
                if not queue.has(consumer):
                    return
                broadcast = self._broadcasts.setdefault(
                    helper, Broadcast(self._client, helper.address)
                )
                began = time.perf_counter()
                sent = broadcast.send(tasks)
                cost["sending_seconds"] = time.perf_counter() - began
            while queue.has(consumer):
                if batch := queue.take(consumer, helper.threads, rate):
                    began = time.perf_counter()
                    results, busy = broadcast.submit(_help, self._helping, sent, batch).result()
                    if results is None:
                        queue.dismiss(consumer)
                        break
                    queue.deliver(consumer, pickle.loads(results))
                    seconds = time.perf_counter() - began
                    rate = len(batch) / seconds
                    cost["tasks"] += len(batch)
                    cost["batches"] += 1
                    cost["overhead_seconds"] += seconds - busy
        except Exception as error:
            if queue.has(consumer):
                details = fields(worker=helper.address, error=type(error).__name__)
                _log.warning("A helping worker was lost. The others take its share", extra=details)
            self._not_helping.add(helper.id)
            queue.dismiss(consumer)
        _log.info("Worker helped", extra=fields(worker=helper.address, **cost))


def _help(
    helping: Callable[[], AbstractContextManager[Context]],
    tasks: _Tasks[Shared, Result],
    batch: list[int],
) -> tuple[bytes | None, float]:
    """The batch's results, and the seconds that they took. None if it was cancelled or failed."""
    # Dask would log the error with its message, which may quote a row.
    with helping() as context, suppress(Exception):
        began = time.perf_counter()
        results = tasks.do(batch, context)
        seconds = time.perf_counter() - began
        return pack(results), seconds
    return None, 0.0
