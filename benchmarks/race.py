"""Run contenders in turns, each in a process of its own, and keep each one's best time."""

import ctypes
import gc
import os
import re
import time
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from multiprocessing import active_children, get_context
from multiprocessing.util import Finalize
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")

_MAX_TURNS = 5
_SECONDS_FOR_A_RACE = 5
_PROCESSES: dict[str, ProcessPoolExecutor] = {}


@dataclass(frozen=True, order=True)
class Result:
    seconds: float
    megabytes: float
    """Peak resident memory above what the process held before."""
    score: float
    has_classes: bool

    def __str__(self) -> str:
        return f"{self.seconds:.3f}, {self.megabytes:.0f}, {self.score:.4g}"


def race(turn: Callable[..., Result], names: Sequence[str], *arguments: Any) -> dict[str, Result]:
    """Call `turn(name, *arguments)` for each name, again and again while that stays quick."""
    return take_turns({name: in_process(turn, name, *arguments) for name in names})


def in_process(turn: Callable[..., Result], name: str, *arguments: Any) -> Callable[[], Result]:
    return lambda: _process(name).submit(turn, name, *arguments).result()


def take_turns(turns: Mapping[str, Callable[[], Result]]) -> dict[str, Result]:
    results: dict[str, list[Result]] = {name: [] for name in turns}
    for _ in range(_MAX_TURNS):
        for name, turn in turns.items():
            results[name].append(turn())
        if sum(one.seconds for own in results.values() for one in own) > _SECONDS_FOR_A_RACE:
            break
    return {name: best_of(own) for name, own in results.items()}


def best_of(results: Sequence[Result]) -> Result:
    """The quickest turn, with the most memory: later turns reuse what the first has claimed."""
    return replace(min(results), megabytes=max(result.megabytes for result in results))


def best_seconds(work: Callable[[], object]) -> float:
    times: list[float] = []
    while len(times) < _MAX_TURNS and sum(times) < _SECONDS_FOR_A_RACE:
        times.append(timed(work)[1])
    return min(times)


def _process(name: str) -> ProcessPoolExecutor:
    if name not in _PROCESSES:
        _PROCESSES[name] = ProcessPoolExecutor(1, get_context("spawn"), _set_up)
    return _PROCESSES[name]


def retire(name: str) -> None:
    """Give a contender a new process, which holds no freed memory that it could use again."""
    if process := _PROCESSES.pop(name, None):
        process.shutdown()


def _set_up() -> None:
    warnings.simplefilter("ignore")
    # scikit-learn's idle worker processes would hold up the exit for five minutes.
    Finalize(None, lambda: [child.terminate() for child in active_children()], exitpriority=100)


def timed(work: Callable[[], T], pids: Sequence[int] = ()) -> tuple[T, float, float]:
    """The result, its seconds, and the peak megabytes of these processes, or else of this one."""
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)
    pids = pids or [os.getpid()]
    for pid in pids:
        Path(f"/proc/{pid}/clear_refs").write_text("5")
    before, started = sum(map(peak_bytes, pids)), time.perf_counter()
    result = work()
    seconds = time.perf_counter() - started
    return result, seconds, (sum(map(peak_bytes, pids)) - before) / 2**20


def peak_bytes(pid: int) -> int:
    return 1024 * int(re.findall(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[0])


def print_heading(title: str, columns: Iterable[str]) -> None:
    names = list(columns)
    print(f"\n### {title}\n")
    print_row(*names)
    print_row("---", *["--:"] * (len(names) - 1))


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)
