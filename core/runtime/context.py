"""The execution context of a long computation: its threads, progress, cancellation and cluster."""

import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass, field, replace
from itertools import chain, count
from threading import Lock
from typing import Protocol, Self, TypeVar

import numpy as np

from core.arrays import Ints
from core.errors import Cancelled
from core.runtime.sharding import Sharding

Shared = TypeVar("Shared")
Item = TypeVar("Item")
Result = TypeVar("Result")

WAVE_SECONDS = 0.5

# Threads start on demand. Each context asks only for its own share, so none waits in this queue.
_POOL = ThreadPoolExecutor(max_workers=1024, thread_name_prefix="kernel")


class Cluster(Protocol):
    """Runs tasks on other machines. See `Context.share_out` for the contract."""

    def __call__(
        self,
        task: Callable[[Shared, int, "Context"], Result],
        shared: Shared,
        n_tasks: int,
        context: "Context",
    ) -> Iterator[list[Result]]: ...


def _ignore(fraction: float) -> None:
    pass


@dataclass(frozen=True)
class Context:
    """No result depends on any of these fields."""

    threads: int = 1
    on_progress: Callable[[float], None] = _ignore
    """Called often and from any thread, with the share done so far."""
    cluster: Cluster | None = None
    stop_flag: Ints = field(default_factory=lambda: np.zeros(1, np.int64))
    """An array, so that a kernel can watch it with `core.runtime.intrinsics.load_shared`."""
    sharding: Sharding | None = None
    """If set, workers each hold a stretch of the rows, for whatever goes through `Shards`."""

    def cancel(self) -> None:
        """From any thread: make the computation raise `Cancelled` soon."""
        self.stop_flag[0] = 1

    def check(self) -> None:
        if self.stop_flag[0]:
            raise Cancelled

    def advance(self, fraction: float) -> None:
        self.check()
        self.on_progress(fraction)

    def wave_deadline(self) -> float:
        """When, by `time.monotonic`, work that starts now should pause to report."""
        return time.monotonic() + WAVE_SECONDS

    def part(self, start: float, stop: float) -> Self:
        """A context for one stretch of this one's progress."""
        return replace(self, on_progress=lambda f: self.on_progress(start + f * (stop - start)))

    def inner(self, threads: int | None = None) -> Self:
        """A context for a nested computation, which shares out no tasks and reports nothing."""
        return type(self)(threads or self.threads, stop_flag=self.stop_flag, sharding=self.sharding)

    def quiet(self) -> Self:
        """A context that reports no progress, but may still use other workers."""
        return replace(self, on_progress=_ignore)

    def unsharded(self) -> Self:
        """A context for tasks that each hold few rows, and so may run anywhere, many at a time."""
        return replace(self, sharding=None)

    def for_one_of(self, n_tasks: int) -> Self:
        """The inner context of tasks that share this one's threads."""
        return self.inner(max(1, self.threads // max(1, n_tasks)))

    def together(self, work: Callable[[int], None], n_threads: int) -> None:
        """Call `work(0)` to `work(n_threads - 1)` at the same time, each on its own thread."""
        if n_threads <= 1:
            work(0)
            return
        others = [_POOL.submit(work, thread) for thread in range(1, n_threads)]
        try:
            work(0)
        finally:
            wait(others)
        for other in others:
            other.result()

    def map(self, function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        """The function's result for each item, computed on this machine's threads."""
        return self._wave(lambda index: function(items[index]), 0, len(items), np.inf)

    def map_blocks(
        self, function: Callable[[tuple[int, int]], Result], n_rows: int, block: int
    ) -> list[Result]:
        """Like `map`, over the (start, stop) of consecutive blocks of rows."""
        if n_rows <= block:
            return [function((0, n_rows))]
        starts = range(0, n_rows, block)
        return self.map(function, [(start, min(start + block, n_rows)) for start in starts])

    def share_out(
        self, task: Callable[[Shared, int, "Context"], Result], shared: Shared, n_tasks: int
    ) -> Iterator[list[Result]]:
        """Yield `task(shared, index, context)` for each index in order, in waves, with progress.

        The tasks may run on a cluster, so `task` is a module's function and the rest can be
        pickled. On one machine, nothing runs while the caller holds a wave.
        """
        run = _in_turn if self.sharding else self.cluster or _on_threads
        waves = run(task, shared, n_tasks, self)
        done = 0
        for wave in waves:
            done += len(wave)
            self.advance(done / n_tasks)
            yield wave

    def gather(
        self, task: Callable[[Shared, int, "Context"], Result], shared: Shared, n_tasks: int
    ) -> list[Result]:
        """Like `share_out`, in one piece: with uneven tasks, threads would idle after each wave."""
        if self.cluster or self.sharding:
            return list(chain.from_iterable(self.share_out(task, shared, n_tasks)))
        inner, n_done = self.for_one_of(n_tasks), count(1)

        def do(index: int) -> Result:
            result = task(shared, index, inner)
            self.advance(next(n_done) / n_tasks)
            return result

        return self.map(do, range(n_tasks))

    def _wave(
        self, task: Callable[[int], Result], start: int, stop: int, deadline: float
    ) -> list[Result]:
        """Do tasks from `start` on, until they or the time run out."""
        n_threads = max(1, min(self.threads, stop - start))
        lock, n_taken = Lock(), 0
        results: dict[int, Result] = {}

        def take() -> int | None:
            nonlocal n_taken
            with lock:
                # Only when each thread has had as many, or the rest would wait for a whole task.
                may_end = n_taken >= 4 * n_threads and n_taken % n_threads == 0
                if start + n_taken >= stop or (may_end and time.monotonic() > deadline):
                    return None
                n_taken += 1
                return start + n_taken - 1

        def work(_thread: int) -> None:
            nonlocal stop
            while (index := take()) is not None:
                try:
                    self.check()
                    results[index] = task(index)
                except BaseException:
                    stop = 0
                    raise

        self.together(work, n_threads)
        return [results[start + offset] for offset in range(len(results))]


def _in_turn(
    task: Callable[[Shared, int, Context], Result], shared: Shared, n_tasks: int, context: Context
) -> Iterator[list[Result]]:
    """Each task of a sharded job takes all its workers, and would be too large for any one."""
    for index in range(n_tasks):
        yield [task(shared, index, context.quiet())]


def _on_threads(
    task: Callable[[Shared, int, Context], Result], shared: Shared, n_tasks: int, context: Context
) -> Iterator[list[Result]]:
    inner = context.for_one_of(n_tasks)
    done = 0
    while done < n_tasks:
        deadline = context.wave_deadline()
        wave = context._wave(lambda index: task(shared, index, inner), done, n_tasks, deadline)
        done += len(wave)
        yield wave
