"""The rows of a growing tree, kept so that each node's lie together."""

import math
from typing import NamedTuple

from core.arrays import Floats, Ints
from core.runtime.jit import inline, routine, signed, unsigned
from core.trees import nodes
from core.trees.cart.histogram import MAX_WEIGHT, make_key, row_of, weight_of
from core.trees.cart.state import Splitter, layout_for


class Partition(NamedTuple):
    """Keys and payloads are (2, rows + 1). A node at depth d has its rows in copy d mod 2.

    A split moves them to the same stretch of the other copy. The last place is spare.
    """

    keys: Ints
    payloads: Ints
    target: Floats
    n_classes: int


@routine
def load_rows(rows: Partition, weights: Floats) -> tuple[float, float]:
    """Turn the sample's rows into keys and payloads. Gives the payloads' origin and unit.

    Weights are scaled by a power of two, which keeps whole ones exact. Targets are centred, and
    scaled so that their weighted sizes add up to 2⁶¹: no sum can then overflow.
    """
    keys, payloads, target = rows.keys[0], rows.payloads[0], rows.target
    n_rows, heaviest = 0, 0.0
    for row in range(len(weights)):
        keys[unsigned(n_rows)] = row
        n_rows += weights[row] > 0
        heaviest = max(heaviest, weights[row])
    scale = math.ldexp(float(MAX_WEIGHT), -max(math.frexp(heaviest)[1], -990))
    for i in range(n_rows):
        row = row_of(keys[i])
        keys[i] = make_key(keys[i], max(1, int(weights[row] * scale + 0.5)))
        payloads[i] = target[row] if rows.n_classes else 0
    if rows.n_classes:
        return 0.0, 1.0
    centre, size = target[row_of(keys[0])], 1e-280
    for i in range(n_rows):
        size += weight_of(keys[i]) * abs(target[row_of(keys[i])] - centre)
    for i in range(n_rows):
        payloads[i] = weight_of(keys[i]) * (target[row_of(keys[i])] - centre) / size * 2.0**61
    return centre, size / 2.0**61


@inline
def partition(
    rows: Partition, side: int, start: int, stop: int, split: int, splitter: Splitter
) -> int:
    """Move a node's rows to the other copy, left ones from the front and right from the back."""
    keys, payloads = rows.keys[side][start:stop], rows.payloads[side][start:stop]
    new_keys, new_payloads = rows.keys[1 - side][start:], rows.payloads[1 - side][start:]
    values, row_stride, feature_stride = layout_for(splitter, len(keys))
    column, n_right = values[nodes.feature_of(split) * feature_stride :], 0
    for i in range(len(keys)):
        key = keys[i]
        right = nodes.sends_right(
            split, splitter.level_set, signed(column[row_of(key) * unsigned(row_stride)])
        )
        place = unsigned(max(i, (len(keys) - 1) & -right) - n_right)
        new_keys[place], new_payloads[place] = key, payloads[i]
        n_right += right
    middle: int = stop - n_right
    return middle


@inline
def all_equal(keys: Ints, target: Floats) -> bool:
    for i in range(1, len(keys)):  # noqa: SIM110 (a kernel cannot run a generator)
        if target[row_of(keys[i])] != target[row_of(keys[0])]:
            return False
    return True
