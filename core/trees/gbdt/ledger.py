"""Many rounds in one call from Python.

A team shares each tree, or with many classes each thread grows whole trees in its own workspace.
"""

from typing import NamedTuple

import numpy as np

from core.arrays import Floats, Ints, Words
from core.data.randomness import derive
from core.runtime.callbacks import call
from core.runtime.intrinsics import load_shared
from core.runtime.jit import kernel, routine
from core.trees.gbdt import team
from core.trees.gbdt.grower import grow
from core.trees.gbdt.phases import FINISH, TREES, Grower
from core.trees.gbdt.scores import finish_round

_MOST_ROUNDS, _MOST_CELLS = 64, 1 << 18


class Ledger(NamedTuple):
    """What the rounds of one call start from and give. All threads share it."""

    seed: int
    n_threads: int
    stop_flag: Ints
    place: Ints
    """The number of rounds before this call, and of those finished in it."""
    scales: Floats
    """(outputs, 2): see `packing`."""
    sizes: Ints
    """Each tree's number of words."""
    words: Ints
    """(trees, room), as are the next two."""
    values: Floats
    gains: Floats
    mistakes: Floats
    """(rounds, blocks) for the training curve, or no blocks if none is wanted."""


def new_ledger(grower: Grower, seed: int, n_threads: int, stop_flag: Ints, n_blocks: int) -> Ledger:
    (max_leaves, n_set_words), n_outputs = grower.space.level_sets.shape, len(grower.rows.scores)
    room = max_leaves * (2 + n_set_words)
    n_rounds = max(1, min(_MOST_ROUNDS, _MOST_CELLS // (room * n_outputs)))
    shape = n_rounds * n_outputs, room
    return Ledger(
        seed=seed,
        n_threads=n_threads,
        stop_flag=stop_flag,
        place=np.zeros(2, np.int64),
        scales=np.zeros((n_outputs, 2)),
        sizes=np.zeros(shape[0], np.int64),
        words=np.zeros(shape, np.int64),
        values=np.zeros(shape),
        gains=np.zeros(shape),
        mistakes=np.zeros((n_rounds, n_blocks)),
    )


class Rounds(NamedTuple):
    """A ledger's entries, with the trees end to end."""

    sizes: Ints
    words: Ints
    values: Floats
    gains: Floats
    mistakes: Floats
    scales: Floats


def take_rounds(ledger: Ledger, n_rounds: int) -> Rounds:
    """Leaves the ledger ready for more."""
    sizes = ledger.sizes[: n_rounds * len(ledger.scales)].copy()
    box = slice(len(sizes)), slice(sizes.max())
    used = np.arange(box[1].stop) < sizes[:, None]
    words, values, gains = (
        ledger.words[box][used],
        ledger.values[box][used],
        ledger.gains[box][used],
    )
    ledger.values[box] = ledger.gains[box] = 0
    return Rounds(
        sizes, words, values, gains, ledger.mistakes[:n_rounds].copy(), ledger.scales.copy()
    )


@kernel
def work(grower: Grower, ledger: Ledger, thread: int, n_rounds: int) -> None:
    """Thread 0 leads so many rounds. Others help until they are dismissed.

    With no rounds, it only works out the probabilities of the scores that it starts from.
    """
    queue, n_outputs, random_state = grower.queue, len(ledger.scales), np.zeros(1, np.uint64)
    shared = ledger.n_threads > 1
    by_class = shared and len(grower.space.part_sums) == 1
    if thread:
        phase = team.await_next(queue, 0)
        while phase != team.DISMISSED:
            if team.steps_of(phase) < TREES:
                call(grower.params.tasks_address, (grower, phase, thread))
            else:
                _do_round_tasks(grower, ledger, phase, thread, random_state)
            phase = team.await_next(queue, phase)
        return
    for half in range(0 if n_rounds else 1, max(2 * n_rounds, 2)):
        ledger.place[1] = half >> 1
        if half & 1 == 0:
            phase = team.announce(queue, TREES, n_outputs, by_class)
        elif n_outputs > 1 or ledger.mistakes.size:
            phase = team.announce(queue, FINISH, ledger.n_threads, shared and n_rounds > 0)
        else:
            continue
        _do_round_tasks(grower, ledger, phase, thread, random_state)
        team.await_tasks(queue, phase)


@routine
def _do_round_tasks(
    grower: Grower, ledger: Ledger, phase: int, thread: int, random_state: Words
) -> None:
    """Trees are claimed in order, so that all shards are at the same ones."""
    step, scratch, n_tasks = grower.space.step[0], grower.space.scratch, team.n_tasks_of(phase)
    finishing = team.steps_of(phase) == FINISH
    for offset in range(n_tasks):
        task = (offset + thread * finishing) % n_tasks
        if not team.claim(grower.queue, phase, task):
            continue
        n_before, round_ = ledger.place[0], ledger.place[1]
        if finishing:
            own, mistakes = thread % len(scratch.doubles), ledger.mistakes[round_]
            doubles, singles = scratch.doubles[own], scratch.singles[own]
            finish_round(grower.rows, task, n_tasks, doubles, singles, mistakes)
        elif not load_shared(ledger.stop_flag, 0):
            tree = round_ * n_tasks + task
            step.output, step.seed = task, derive(ledger.seed, n_before * n_tasks + tree) >> 8
            random_state[0] = step.seed
            words, values, gains = ledger.words[tree], ledger.values[tree], ledger.gains[tree]
            scales = ledger.scales[task]
            ledger.sizes[tree] = grow(grower, random_state, scales, words, values, gains)
        team.finish(grower.queue, phase)
