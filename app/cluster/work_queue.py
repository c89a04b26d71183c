"""The tasks of one computation, handed out in batches and collected in order."""

import heapq
import math
from itertools import count
from threading import Condition
from typing import Generic, TypeVar

Result = TypeVar("Result")

BATCH_SECONDS = 1.0
WAIT_SECONDS = 0.1
# How many of its batches a helper may be ahead of the reader, which is the job's own worker.
# Unread results take memory.
BATCHES_AHEAD = 8


class WorkQueue(Generic[Result]):
    """Each worker joins as a consumer, known by a number. Safe to call from any thread."""

    def __init__(self, n_tasks: int) -> None:
        self._n_tasks = n_tasks
        self._open = list(range(n_tasks))
        self._held: dict[int, list[int]] = {}
        self._results: dict[int, Result] = {}
        self._n_collected = 0
        self._consumers = count()
        self._changed = Condition()

    @property
    def is_done(self) -> bool:
        return self._n_collected == self._n_tasks

    @property
    def n_open(self) -> int:
        return len(self._open)

    def join(self) -> int:
        """A new number, also for a worker that returns, whose late results must not count."""
        with self._changed:
            consumer = next(self._consumers)
            self._held[consumer] = []
            return consumer

    def has(self, consumer: int) -> bool:
        return consumer in self._held

    def dismiss(self, consumer: int) -> None:
        """Put the consumer's batch back in the queue. Whatever it delivers later is ignored."""
        with self._changed:
            for index in self._held.pop(consumer, ()):
                heapq.heappush(self._open, index)
            self._changed.notify_all()

    def close(self) -> None:
        with self._changed:
            self._held.clear()
            self._changed.notify_all()

    def take(self, consumer: int, threads: int, rate: float, is_reader: bool = False) -> list[int]:
        """The lowest open tasks, for a worker that does `rate` a second. May wait, and give none.

        Batches are long enough to hide a round trip, and shrink towards the end so that all the
        workers finish together.
        """
        with self._changed:
            if consumer not in self._held:
                return []
            fair_share = len(self._open) / len(self._held)
            rounds = max(1, int(min(rate * BATCH_SECONDS, fair_share / 2) / threads))
            size = min(rounds * threads, math.ceil(fair_share))
            room = BATCHES_AHEAD * len(self._held) * max(threads, rate * BATCH_SECONDS)
            if not size or (len(self._results) > room and not is_reader):
                if not (is_reader and self._n_collected in self._results):
                    self._changed.wait(WAIT_SECONDS)
                return []
            self._held[consumer] = [heapq.heappop(self._open) for _ in range(size)]
            return self._held[consumer]

    def deliver(self, consumer: int, results: list[Result]) -> None:
        with self._changed:
            if consumer in self._held:
                self._results.update(zip(self._held[consumer], results, strict=True))
                self._held[consumer] = []
                self._changed.notify_all()

    def collect(self) -> list[Result]:
        """The results that are next in order."""
        with self._changed:
            wave = []
            while self._n_collected in self._results:
                wave.append(self._results.pop(self._n_collected))
                self._n_collected += 1
            return wave
