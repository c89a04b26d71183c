"""Getting the compiled kernels ready before anything needs them."""

import fcntl
import gc
import logging
import pickletools
import time
from functools import cache
from importlib import import_module
from pathlib import Path

from app.errors import Unavailable
from core import warmup
from core.runtime.jit import CACHE_FOLDER

JOB_LIBRARIES = ("core.search.sampling", "scipy.optimize", "scipy.stats")
"""Only jobs need these. They load at first use, so that an API process does without them."""

_log = logging.getLogger(__name__)


@cache
def compile_once() -> None:
    """Fill the cache on disk. Of processes that start together, one does, and the rest wait."""
    if warmup.is_compiled() and not _damaged_files():
        return
    try:
        CACHE_FOLDER.mkdir(parents=True, exist_ok=True)
        lock = (CACHE_FOLDER / "lock").open("w")
    except OSError as error:
        raise Unavailable(
            f"Cannot write the compiled kernels to {CACHE_FOLDER}: {error.strerror}. "
            "Set NUMBA_CACHE_DIR to a folder that is writable."
        ) from error
    with lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        for file in (damaged := _damaged_files()):
            _log.warning("A file in the kernels' cache is damaged: %s", file.name)
            file.unlink()
        if damaged or not warmup.is_compiled():
            _log.info("Compiling the kernels for this machine. It takes about a minute, just once")
            began = time.monotonic()
            warmup.compile_apart()
            _log.info("Compiled the kernels in %.0f s", time.monotonic() - began)


def load_for_requests() -> None:
    """The last step of an API process's start. A model loads its own kernels, in milliseconds."""
    compile_once()
    warmup.start_numba()
    gc.freeze()  # Or each full collection would stall a request, to walk all that has been loaded.


@cache
def load() -> None:
    """The last step of a worker's start."""
    compile_once()
    warmup.warm_up()
    for name in JOB_LIBRARIES:
        import_module(name)
    gc.freeze()


def _damaged_files() -> list[Path]:
    return list(filter(_is_cut_short, CACHE_FOLDER.rglob("*.nb[ci]")))


def _is_cut_short(file: Path) -> bool:
    """Numba's index is two pickles, and a kernel's code is one."""
    try:
        with file.open("rb") as stream:
            for _ in range(2 if file.suffix == ".nbi" else 1):
                list(pickletools.genops(stream))
    except (ValueError, FileNotFoundError):
        return True
    return False
