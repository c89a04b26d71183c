"""Getting the compiled kernels ready before anything needs them."""

import fcntl
import gc
import logging
import pickletools
import time
from functools import cache
from pathlib import Path
from pickle import UnpicklingError

from app.errors import Unavailable
from core import warmup
from core.runtime.jit import CACHE_FOLDER

_log = logging.getLogger(__name__)


def compile_once() -> None:
    """Fill the cache on disk. Of processes that start together, one does, and the rest wait."""
    if warmup.is_compiled():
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
        if not warmup.is_compiled():
            _log.info("Compiling the kernels for this machine. It takes about a minute, just once")
            began = time.monotonic()
            _warm_up()
            _log.info("Compiled the kernels in %.0f s", time.monotonic() - began)


def load() -> None:
    """The last step of a process's start."""
    compile_once()
    _warm_up()
    # Or each full collection would stall a request or a job, to walk all that has been loaded.
    gc.freeze()


@cache
def _warm_up() -> None:
    try:
        warmup.warm_up()
    except (EOFError, UnpicklingError):
        _log.warning("A file in the kernels' cache is damaged. Compiling it again")
        for file in CACHE_FOLDER.rglob("*.nb[ci]"):
            if _is_cut_short(file):
                file.unlink(missing_ok=True)
        warmup.warm_up()


def _is_cut_short(file: Path) -> bool:
    """Numba's index is two pickles, and a kernel's code is one."""
    try:
        with file.open("rb") as stream:
            for _ in range(2 if file.suffix == ".nbi" else 1):
                list(pickletools.genops(stream))
    except (ValueError, FileNotFoundError):
        return True
    return False
