"""Estimates can be wrong. Past a worker's limit, its largest job fails so that the rest go on."""

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from threading import Lock

import psutil

from app.heap import release_freed
from app.jobs.attempt import OUT_OF_MEMORY, heartbeat
from app.jobs.placement import SMALL_BYTES

_MOST_UNTRIMMED = 400 << 20


@dataclass(frozen=True, eq=False)
class Tenant:
    """A job on this worker, or a shard or some tasks of one."""

    memory: int
    """The bytes that it should need."""
    fail: Callable[[str], None]


class MemoryWatch:
    def __init__(self, limit: int) -> None:
        self._limit, self._lock = limit, Lock()
        self._first_bytes = self._idle_bytes = _resident_bytes()
        self._tenants: list[Tenant] = []

    @contextmanager
    def watching(self, tenant: Tenant) -> Iterator[None]:
        with self._lock:
            if not self._tenants:
                self._idle_bytes = self._bytes_in_use()
            self._tenants.append(tenant)
        try:
            with heartbeat(self._check):
                yield
        finally:
            if tenant.memory > SMALL_BYTES:
                gc.collect()  # A traceback's cycles may hold the job's arrays.
                release_freed()
            with self._lock:
                self._tenants.remove(tenant)

    def _check(self) -> None:
        with self._lock:
            is_over = self._bytes_in_use() > self._idle_bytes + self._limit
            largest = max(self._tenants, key=lambda tenant: tenant.memory, default=None)
        if is_over and largest:
            largest.fail(OUT_OF_MEMORY)

    def _bytes_in_use(self) -> int:
        """The heap keeps what was freed, which is quicker only while there is room to spare."""
        if _resident_bytes() > self._first_bytes + min(self._limit // 4, _MOST_UNTRIMMED):
            release_freed()
        return _resident_bytes()


def _resident_bytes() -> int:
    return int(psutil.Process().memory_info().rss)
