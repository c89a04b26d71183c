"""A team of threads that share the steps of one tree, each too short to go through Python.

A leader announces a phase of numbered tasks, and everyone claims tasks until none is left. The
leader waits only for tasks that were claimed, so a helper that has lost its core to another
process holds nothing up, as it would at a barrier.

A phase is one word: its serial number, its steps and its count of tasks. A thread that works alone
has phases without a serial number, which do not touch the queue.
"""

import numpy as np

from core.arrays import Ints
from core.runtime.intrinsics import increment_shared, load_shared, raise_shared, yield_processor
from core.runtime.jit import inline

DISMISSED = 1 << 62

_LINE = 8
_ANNOUNCEMENT, _N_DONE, _CLAIMS = 0, _LINE, 2 * _LINE
_STEPS_SHIFT, _SERIAL_SHIFT = 20, 30
_SPINS_BEFORE_YIELDING = 4000


def new_queue(max_tasks: int) -> Ints:
    """A team's work queue: the phase, the number of its tasks that are done, and each task's claim.

    Each is on a cache line of its own. Phases only grow, and a claim is the last phase to make it.
    """
    return np.zeros(_CLAIMS + _LINE * max_tasks, np.int64)


def dismiss(queue: Ints) -> None:
    queue[_ANNOUNCEMENT] = DISMISSED


def reopen(queue: Ints) -> None:
    queue[:] = 0


@inline
def announce(queue: Ints, steps: int, n_tasks: int, shared: bool) -> int:
    phase = (steps << _STEPS_SHIFT) | n_tasks
    if shared:
        queue[_N_DONE] = 0
        phase |= ((queue[_ANNOUNCEMENT] >> _SERIAL_SHIFT) + 1) << _SERIAL_SHIFT
        raise_shared(queue, _ANNOUNCEMENT, phase)
    return phase


@inline
def steps_of(phase: int) -> int:
    return (phase & ((1 << _SERIAL_SHIFT) - 1)) >> _STEPS_SHIFT


@inline
def n_tasks_of(phase: int) -> int:
    return phase & ((1 << _STEPS_SHIFT) - 1)


@inline
def claim(queue: Ints, phase: int, task: int) -> bool:
    if not phase >> _SERIAL_SHIFT:
        return True
    place = _CLAIMS + _LINE * task
    mine: bool = load_shared(queue, place) < phase and raise_shared(queue, place, phase) < phase
    return mine


@inline
def finish(queue: Ints, phase: int) -> None:
    if phase >> _SERIAL_SHIFT:
        increment_shared(queue, _N_DONE)


@inline
def await_tasks(queue: Ints, phase: int) -> None:
    if phase >> _SERIAL_SHIFT:
        _await_above(queue, _N_DONE, n_tasks_of(phase) - 1)


@inline
def await_next(queue: Ints, phase: int) -> int:
    return _await_above(queue, _ANNOUNCEMENT, phase)


@inline
def _await_above(queue: Ints, place: int, floor: int) -> int:
    n_spins = 0
    while load_shared(queue, place) <= floor:
        n_spins += 1
        if n_spins > _SPINS_BEFORE_YIELDING:
            yield_processor()
    value: int = load_shared(queue, place)
    return value
