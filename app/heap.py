"""Keeping a process's memory close to what its work is using."""

import ctypes
import sys

import pyarrow as pa

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8
_MALLOC_OPTIONS = {
    # By default each thread has a heap of its own, which keeps up to 64 MB that is free.
    _M_ARENA_MAX: 1,
    # Small blocks are kept for the next work, which would otherwise fault their pages in again.
    _M_TRIM_THRESHOLD: 64 << 20,
}
WORKER_BLOCK_BYTES = 16 << 20
"""A worker reads one row group after another, and each should get the memory of the last."""


def share_one_heap(largest_kept: int = 4 << 20) -> None:
    """Let any thread or library use again what another has freed.

    A larger block goes back to the system as soon as it is freed. Arrow's own pool would keep
    hundreds of megabytes for threads that have ended.
    """
    pa.set_memory_pool(pa.system_memory_pool())
    if sys.platform == "linux":
        for option, value in (_MALLOC_OPTIONS | {_M_MMAP_THRESHOLD: largest_kept}).items():
            ctypes.CDLL(None).mallopt(option, value)


def release_freed() -> None:
    """Hand the heap's free pages back to the system."""
    if sys.platform == "linux":
        ctypes.CDLL(None).malloc_trim(0)
