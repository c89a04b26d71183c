"""Keeping an API process's memory close to what its work is using."""

import ctypes
import sys

import pyarrow as pa

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8
_MALLOC_OPTIONS = {
    # By default each thread has a heap of its own, which keeps up to 64 MB that is free.
    _M_ARENA_MAX: 1,
    # A larger block goes back to the system as soon as it is freed.
    _M_MMAP_THRESHOLD: 4 << 20,
    # Smaller ones are kept for the next request, which would otherwise fault their pages in again.
    _M_TRIM_THRESHOLD: 64 << 20,
}


def share_one_heap() -> None:
    """Let any thread or library use again what another has freed.

    Arrow's own pool keeps hundreds of megabytes for threads that have ended.
    """
    pa.set_memory_pool(pa.system_memory_pool())
    if sys.platform == "linux":
        for option, value in _MALLOC_OPTIONS.items():
            ctypes.CDLL(None).mallopt(option, value)


def release_freed() -> None:
    """Hand the heap's free pages back to the system."""
    if sys.platform == "linux":
        ctypes.CDLL(None).malloc_trim(0)
