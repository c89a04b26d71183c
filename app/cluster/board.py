"""The tasks of one computation, handed out in batches and collected in order."""

import heapq
import math
from threading import Condition
from typing import Generic, TypeVar

Result = TypeVar("Result")

BATCH_SECONDS = 0.5
WAIT_SECONDS = 0.1
# How many of its batches a helper may be ahead of the reader. Unread results take memory.
BATCHES_AHEAD = 8


class Board(Generic[Result]):
    """Each worker is known by an id. All methods may be called from any thread."""

    def __init__(self, n_tasks: int) -> None:
        self._n_tasks = n_tasks
        self._open = list(range(n_tasks))
        self._held: dict[str, list[int]] = {}
        self._results: dict[int, Result] = {}
        self._n_collected = 0
        self._changed = Condition()

    @property
    def is_done(self) -> bool:
        return self._n_collected == self._n_tasks

    def join(self, worker: str) -> None:
        with self._changed:
            self._held[worker] = []

    def has(self, worker: str) -> bool:
        return worker in self._held

    def dismiss(self, worker: str) -> None:
        """Open the worker's batch to the others. Whatever it delivers later is ignored."""
        with self._changed:
            for index in self._held.pop(worker, ()):
                heapq.heappush(self._open, index)
            self._changed.notify_all()

    def close(self) -> None:
        with self._changed:
            self._held.clear()
            self._changed.notify_all()

    def take(self, worker: str, threads: int, rate: float, is_reader: bool = False) -> list[int]:
        """The lowest open tasks, for a worker that does `rate` a second. May wait, and give none.

        Batches are long enough to hide a round trip, and shrink towards the end so that all the
        workers finish together.
        """
        with self._changed:
            if worker not in self._held:
                return []
            fair_share = len(self._open) / len(self._held)
            rounds = max(1, int(min(rate * BATCH_SECONDS, fair_share / 2) / threads))
            size = min(rounds * threads, math.ceil(fair_share))
            room = BATCHES_AHEAD * len(self._held) * max(threads, rate * BATCH_SECONDS)
            if not size or (len(self._results) > room and not is_reader):
                if not (is_reader and self._n_collected in self._results):
                    self._changed.wait(WAIT_SECONDS)
                return []
            self._held[worker] = [heapq.heappop(self._open) for _ in range(size)]
            return self._held[worker]

    def deliver(self, worker: str, results: list[Result]) -> None:
        with self._changed:
            if worker in self._held:
                self._results.update(zip(self._held[worker], results, strict=True))
                self._held[worker] = []
                self._changed.notify_all()

    def collect(self) -> list[Result]:
        """The results that are next in order."""
        with self._changed:
            wave = []
            while self._n_collected in self._results:
                wave.append(self._results.pop(self._n_collected))
                self._n_collected += 1
            return wave
