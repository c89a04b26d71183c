"""Threads that share the steps of one tree, which are too short to hand over through Python.

A leader announces a phase of numbered tasks, and everyone claims tasks until none is left. The
leader waits only for tasks that were claimed, so a helper that has lost its core to another
process holds nothing up, as it would at a barrier.
"""

import numpy as np

from core.arrays import Ints
from core.runtime.intrinsics import increment_shared, load_shared, raise_shared, yield_processor
from core.runtime.jit import inline

DISMISSED = 1 << 62

_LINE = 8
_ANNOUNCEMENT, _N_DONE, _CLAIMS = 0, _LINE, 2 * _LINE
_SPINS_BEFORE_YIELDING = 4000


def new_board(max_tasks: int) -> Ints:
    """The integers that a crew shares, each on a cache line of its own."""
    return np.zeros(_CLAIMS + _LINE * max_tasks, np.int64)


def dismiss(board: Ints) -> None:
    board[_ANNOUNCEMENT] = DISMISSED


def recall(board: Ints) -> None:
    board[:] = 0


@inline
def announce(board: Ints, kind: int, n_tasks: int) -> int:
    """One word holds the whole phase, so that a late helper never sees half of two."""
    board[_N_DONE] = 0
    phase: int = (((board[_ANNOUNCEMENT] >> 24) + 1) << 24) | (kind << 20) | n_tasks
    raise_shared(board, _ANNOUNCEMENT, phase)
    return phase


@inline
def kind_of(phase: int) -> int:
    return (phase >> 20) & 0xF


@inline
def n_tasks_of(phase: int) -> int:
    return phase & 0xFFFFF


@inline
def claim(board: Ints, phase: int, task: int) -> bool:
    place = _CLAIMS + _LINE * task
    mine: bool = load_shared(board, place) < phase and raise_shared(board, place, phase) < phase
    return mine


@inline
def finish(board: Ints) -> None:
    increment_shared(board, _N_DONE)


@inline
def await_tasks(board: Ints, phase: int) -> None:
    _await_above(board, _N_DONE, n_tasks_of(phase) - 1)


@inline
def await_next(board: Ints, phase: int) -> int:
    return _await_above(board, _ANNOUNCEMENT, phase)


@inline
def _await_above(board: Ints, place: int, floor: int) -> int:
    n_spins = 0
    while load_shared(board, place) <= floor:
        n_spins += 1
        if n_spins > _SPINS_BEFORE_YIELDING:
            yield_processor()
    value: int = load_shared(board, place)
    return value
