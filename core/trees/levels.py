"""What every split of a category needs: its levels in order, and a guard against chance."""

from core.arrays import Array, Floats
from core.jit import inline, routine

_FREE_LEVELS = 4
_FEW_LEVELS = 64
_MARGIN = 1.25


@inline
def chance_gain(n_levels: int, n_bins: int, gain_per_level: float) -> float:
    """What a split of so many levels would gain on pure noise; it is taken off the real gain.

    Without this a column of thousands of rare levels wins every split. A column of few levels
    (`n_bins`) gets the first ones free, since a number's many thresholds profit from chance too.
    """
    free = _FREE_LEVELS if n_bins <= _FEW_LEVELS else 0
    return _MARGIN * max(0, n_levels - free) * gain_per_level


@routine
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
