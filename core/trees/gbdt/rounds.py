"""Many rounds in one call from Python.

A team shares each tree, or with many classes each thread grows whole trees in its own workspace.
"""

import numpy as np

from core.arrays import Words
from core.data.randomness import derive
from core.runtime.callbacks import call
from core.runtime.intrinsics import load_shared
from core.runtime.jit import kernel, routine
from core.trees.gbdt import team
from core.trees.gbdt.grower import grow
from core.trees.gbdt.ledger import Ledger
from core.trees.gbdt.phases import FINISH, TREES, Grower
from core.trees.gbdt.scores import finish_round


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
    for round_ in range(max(n_rounds, 1)):
        ledger.place[1] = round_
        if n_rounds:
            phase = team.announce(queue, TREES, n_outputs, by_class)
            _do_round_tasks(grower, ledger, phase, thread, random_state)
            team.await_tasks(queue, phase)
        if n_outputs > 1 or ledger.mistakes.size:
            phase = team.announce(queue, FINISH, ledger.n_threads, shared and n_rounds > 0)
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
