"""Where the kernels write the trees of one call from Python."""

from typing import NamedTuple

import numpy as np

from core.arrays import Floats, Ints
from core.trees.gbdt.phases import Grower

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
