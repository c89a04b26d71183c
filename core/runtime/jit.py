"""The one place that sets Numba's options.

Kernels are serial and release the GIL; `Context` puts them on threads. No fast-math flag is set, so
NaN is honoured and every processor gives the same bits.
"""

import hashlib
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import llvmlite.binding as llvm
import numba
import numpy as np

Function = TypeVar("Function", bound=Callable[..., Any])

unsigned: Any = np.uint64
"""Marks an index as not negative, which spares a wrap-around check on every use."""
signed: Any = np.int64
single: Any = np.float32
"""Keeps arithmetic in float32, which fills twice as many vector lanes."""
narrow: Any = np.int32


def _cache_folder() -> Path:
    """Numba misses a change to a callee in another file, so the sources name the folder.

    So does all else that Numba files its code by: a full folder then means nothing to compile.
    """
    core = Path(__file__).resolve().parents[1]
    processor = llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()
    setting = core, processor, sys.version, numba.__version__, numba.config.BOUNDSCHECK
    digest = hashlib.sha256(repr(setting).encode())
    for path in sorted(core.rglob("*.py")):
        source = path.read_bytes()
        if b"core.runtime.jit" in source or b"numba" in source:
            digest.update(source)
    user_cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    root = Path(os.environ.get("NUMBA_CACHE_DIR") or user_cache / "ensembled")
    return root / digest.hexdigest()[:16]


CACHE_FOLDER = _cache_folder()
numba.config.CACHE_DIR = str(CACHE_FOLDER)
_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, and cache it on disk."""
    return cast(Function, numba.njit(cache=True, **_OPTIONS)(function))


def inline(function: Function) -> Function:
    """Compile a step that only kernels call, into each of its callers.

    It cannot allocate. In return, no array that it touches is reference-counted, which would cost
    two atomic operations for each array on each call.
    """
    compiler = numba.njit(forceinline=True, no_cpython_wrapper=True, _nrt=False, **_OPTIONS)
    return cast(Function, compiler(function))


def routine(function: Function) -> Function:
    """Like `inline`, for a step that is too large to copy into its callers."""
    # Left unsaid, `forceinline` would be taken over from whichever caller compiles it first.
    compiler = numba.njit(forceinline=False, no_cpython_wrapper=True, _nrt=False, **_OPTIONS)
    return cast(Function, compiler(function))
