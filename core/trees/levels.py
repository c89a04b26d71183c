"""What every split of a category needs: its levels in order, and a guard against chance."""

from core.arrays import Array, Floats
from core.runtime.jit import inline

_FEW_LEVELS = 64
_FREE_LEVELS = 8


@inline
def chance_gain(n_levels: int, n_bins: int, gain_per_level: float) -> float:
    """What a split of so many levels would gain on pure noise; it is taken off the real gain.

    Without this a column of thousands of rare levels wins every split, so there it has a margin.
    A column of few levels (`n_bins`) pays little, since the many thresholds of a number
    profit from chance too, and more would keep a tree from finding its interactions.
    """
    if n_bins <= _FEW_LEVELS:
        return 0.25 * max(0, n_levels - _FREE_LEVELS) * gain_per_level
    return 1.25 * n_levels * gain_per_level


@inline
def sort_by_key(order: Array, keys: Floats) -> None:
    """Sort `order`, and as many `keys`, by the keys. Shell's method needs no extra space."""
    gap = 1
    while gap * 9 < len(order):
        gap = gap * 3 + 1
    while gap:
        for position in range(gap, len(order)):
            item, key = order[position], keys[position]
            while position >= gap and keys[position - gap] > key:
                order[position], keys[position] = order[position - gap], keys[position - gap]
                position -= gap
            order[position], keys[position] = item, key
        gap //= 3
