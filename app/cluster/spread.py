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

from app.cluster import roster
from app.cluster.board import Board
from app.cluster.courier import Courier, pack
from app.cluster.roster import Member
from app.logs import fields
from core.runtime.context import Context

Shared = TypeVar("Shared")
Result = TypeVar("Result")

# Work that is over sooner than this is not worth sending anywhere.
HEAD_START_SECONDS = 0.05
ROLL_CALL_SECONDS = 2
SENDINGS_AT_ONCE = 2

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Tasks(Generic[Shared, Result]):
    task: Callable[[Shared, int, Context], Result]
    shared: Shared

    def do(self, indices: Sequence[int], context: Context) -> list[Result]:
        inner = context.for_one_of(len(indices))
        return context.map(lambda index: self.task(self.shared, index, inner), indices)


class Spread:
    """`helping` is pickled, and called on each helper for a run that stops when the job does."""

    def __init__(
        self, client: Client, own_id: str, helping: Callable[[], AbstractContextManager[Context]]
    ) -> None:
        self._client, self._helping = client, helping
        self._couriers: dict[Member, Courier] = {}
        self._not_helping = {own_id}
        # Each sending holds a copy of the table, and they all share one network link.
        self._sending = Semaphore(SENDINGS_AT_ONCE)

    def __call__(
        self,
        task: Callable[[Shared, int, Context], Result],
        shared: Shared,
        n_tasks: int,
        context: Context,
    ) -> Iterator[list[Result]]:
        tasks, board = _Tasks(task, shared), Board[Result](n_tasks)
        own_seat = board.join()
        seats: dict[Member, int] = {}
        rate, next_roll_call = 0.0, 0.0
        try:
            while not board.is_done:
                context.check()
                if time.monotonic() > next_roll_call:
                    self._recruit(seats, tasks, board)
                    next_roll_call = time.monotonic() + ROLL_CALL_SECONDS
                if batch := board.take(own_seat, context.threads, rate, is_reader=True):
                    began = time.perf_counter()
                    board.deliver(own_seat, tasks.do(batch, context))
                    rate = len(batch) / (time.perf_counter() - began)
                if wave := board.collect():
                    yield wave
        finally:
            board.close()

    def _recruit(
        self, seats: dict[Member, int], tasks: _Tasks[Shared, Result], board: Board[Result]
    ) -> None:
        """Dismiss the helpers that have fallen silent, and take on workers that are new or back."""
        alive: list[Member] = []
        with suppress(OSError):
            alive = [m for m in roster.members(self._client) if m.id not in self._not_helping]
        for silent in seats.keys() - alive:
            board.dismiss(seats.pop(silent))
        # Those that have the data already come first.
        new = sorted(set(alive) - seats.keys(), key=lambda member: member not in self._couriers)
        for member in new[: max(0, board.n_open - 1 - len(seats))]:
            seats[member] = board.join()
            feed = [self._feed, member, seats[member], tasks, board]
            Thread(target=copy_context().run, args=feed, name="feeder", daemon=True).start()

    def _feed(
        self, helper: Member, seat: int, tasks: _Tasks[Shared, Result], board: Board[Result]
    ) -> None:
        time.sleep(HEAD_START_SECONDS)
        rate, cost = 0.0, {"tasks": 0, "batches": 0, "overhead_seconds": 0.0}
        try:
            with self._sending:
                if not board.has(seat):
                    return
                courier = self._couriers.setdefault(helper, Courier(self._client, helper.address))
                began = time.perf_counter()
                sent = courier.send(tasks)
                cost["sending_seconds"] = time.perf_counter() - began
            while board.has(seat):
                if batch := board.take(seat, helper.threads, rate):
                    began = time.perf_counter()
                    results, busy = courier.submit(_help, self._helping, sent, batch).result()
                    if results is None:
                        board.dismiss(seat)
                        break
                    board.deliver(seat, pickle.loads(results))
                    seconds = time.perf_counter() - began
                    rate = len(batch) / seconds
                    cost["tasks"] += len(batch)
                    cost["batches"] += 1
                    cost["overhead_seconds"] += seconds - busy
        except Exception as error:
            if board.has(seat):
                details = fields(worker=helper.address, error=type(error).__name__)
                _log.warning("A helping worker was lost. The others take its share", extra=details)
            self._not_helping.add(helper.id)
            board.dismiss(seat)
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
