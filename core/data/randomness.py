"""Seeds and random draws, all from SplitMix64.

Holdouts and bootstraps are not stored but drawn again from their seeds, so the stream is part of
the model format. NumPy does not promise to keep its own.
"""

import numpy as np

from core.arrays import Floats, Ints, Words
from core.runtime.jit import inline, kernel, signed, unsigned

_GAMMA = 0x9E3779B97F4A7C15


@inline
def scramble(word: int) -> int:
    z = unsigned(word)
    z = (z ^ (z >> unsigned(30))) * unsigned(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> unsigned(27))) * unsigned(0x94D049BB133111EB)
    mixed: int = z ^ (z >> unsigned(31))
    return mixed


@inline
def below(state: Words, limit: int) -> int:
    """The next whole number from 0 up to, but not including, a limit under 2³²."""
    state[0] += unsigned(_GAMMA)
    drawn: int = signed(((scramble(state[0]) >> unsigned(32)) * unsigned(limit)) >> unsigned(32))
    return drawn


@kernel
def derive(seed: int, index: int) -> int:
    """An independent 63-bit seed for the part numbered `index`."""
    word = scramble(scramble(seed) + unsigned(index + 1) * unsigned(_GAMMA))
    derived: int = signed(word >> unsigned(1))
    return derived


@kernel
def permutation(n: int, seed: int) -> Ints:
    state = np.full(1, seed, np.uint64)
    order = np.zeros(n, np.int64)
    for position in range(n):
        other = below(state, position + 1)
        order[position] = order[other]
        order[other] = position
    return order


def scattered(n: int, most: int, seed: int = 0) -> Ints:
    """At most so many of `n` rows, in order: one at random from each of as many equal stretches."""
    if n <= most:
        return np.arange(n)
    starts = np.arange(most + 1) * n // most
    rows: Ints = starts[:-1] + permutation(most, seed) * np.diff(starts) // most
    return rows


@kernel
def count_draws(counts: Floats, candidates: Ints, n_draws: int, seed: int) -> None:
    """Draw candidates with replacement, and add 1 to the count of each one drawn."""
    state = np.full(1, seed, np.uint64)
    for _ in range(n_draws):
        counts[unsigned(candidates[unsigned(below(state, len(candidates)))])] += 1
