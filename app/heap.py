"""Keeping a process's memory close to what its work is using."""

import ctypes
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Lock, Thread

import psutil
import pyarrow as pa

GROWTH_BYTES = 64 << 20
IDLE_SECONDS = 1
_LOOK_SECONDS = 0.02

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8
_MALLOC_OPTIONS = {
    # By default each thread has a heap of its own, which keeps up to 64 MB that is free.
    _M_ARENA_MAX: 1,
    # Small blocks are kept for the next work, which would otherwise fault their pages in again.
    _M_TRIM_THRESHOLD: GROWTH_BYTES,
}
WORKER_BLOCK_BYTES = 16 << 20
"""A worker reads one row group after another, and each should get the memory of the last."""


def share_one_heap(largest_kept: int = 4 << 20) -> None:
    """Let any thread or library use again what another has freed.

    A larger block goes back to the system as soon as it is freed, unless it filled a gap in the
    heap. Arrow's own pool would keep hundreds of megabytes for threads that have ended.
    """
    pa.set_memory_pool(pa.system_memory_pool())
    if sys.platform == "linux":
        for option, value in (_MALLOC_OPTIONS | {_M_MMAP_THRESHOLD: largest_kept}).items():
            ctypes.CDLL(None).mallopt(option, value)


class Trimmer:
    """Hands the heap's free pages back whenever the process has grown, and when it falls idle.

    So freed memory adds little to a peak. Yet steady work keeps its pages, and is spared faulting
    them in again, which would double its cost.
    """

    def __init__(self) -> None:
        self._lock = Lock()
        self._n_working, self._ended_at, self._is_watching = 0, 0.0, False

    @contextmanager
    def watching(self) -> Iterator[None]:
        with self._lock:
            if not self._is_watching:
                Thread(target=self._watch, name="trimmer", daemon=True).start()
            self._n_working, self._is_watching = self._n_working + 1, True
        try:
            yield
        finally:
            with self._lock:
                self._n_working, self._ended_at = self._n_working - 1, time.monotonic()

    def _watch(self) -> None:
        process = psutil.Process()
        least = process.memory_info().rss
        while self._goes_on():
            time.sleep(_LOOK_SECONDS)
            least = min(least, resident := process.memory_info().rss)
            if resident - least > GROWTH_BYTES:
                release_freed()
                least = process.memory_info().rss
        release_freed()

    def _goes_on(self) -> bool:
        with self._lock:
            is_recent = time.monotonic() < self._ended_at + IDLE_SECONDS
            self._is_watching = is_recent or self._n_working > 0
            return self._is_watching


def release_freed() -> None:
    """Hand the heap's free pages back to the system."""
    if sys.platform == "linux":
        ctypes.CDLL(None).malloc_trim(0)
