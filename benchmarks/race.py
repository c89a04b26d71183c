"""Run contenders in turns, each in a process of its own, and keep each one's best time."""

import ctypes
import gc
import re
import time
import warnings
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import cache
from multiprocessing import active_children, get_context
from multiprocessing.util import Finalize
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")

_MAX_TURNS = 5
_SECONDS_FOR_A_RACE = 5


@dataclass(frozen=True)
class Result:
    seconds: float
    megabytes: float
    """Peak resident memory above what the process held before."""
    score: float
    has_classes: bool


def race(turn: Callable[..., Result], names: Sequence[str], *arguments: Any) -> dict[str, Result]:
    """Call `turn(name, *arguments)` for each name, again and again while that stays quick."""
    best: dict[str, Result] = {}
    spent = 0.0
    for _ in range(_MAX_TURNS):
        for name in names:
            result = _process(name).submit(turn, name, *arguments).result()
            spent += result.seconds
            best[name] = min(best.get(name, result), result, key=lambda each: each.seconds)
        if spent > _SECONDS_FOR_A_RACE:
            break
    return best


@cache
def _process(_name: str) -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, get_context("spawn"), _set_up)


def _set_up() -> None:
    warnings.simplefilter("ignore")
    # scikit-learn's idle worker processes would hold up the exit for five minutes.
    Finalize(None, lambda: [child.terminate() for child in active_children()], exitpriority=100)


def timed(work: Callable[[], T]) -> tuple[T, float, float]:
    """The result, its seconds, and its peak megabytes (by Linux's high-water mark)."""
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    before, started = _peak_megabytes(), time.perf_counter()
    result = work()
    return result, time.perf_counter() - started, _peak_megabytes() - before


def _peak_megabytes() -> float:
    return int(re.findall(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


def print_heading(title: str, columns: Iterable[str]) -> None:
    names = list(columns)
    print(f"\n### {title}\n")
    print_row(*names)
    print_row("---", *["--:"] * (len(names) - 1))


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)
