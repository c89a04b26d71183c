"""The rows of a growing tree, kept so that each node's lie together."""

import math
from typing import NamedTuple

from core.arrays import Floats, Ints
from core.runtime.jit import inline, routine, unsigned
from core.trees import nodes
from core.trees.cart.node import TOTAL_WEIGHT, make_key, row_of, weight_of
from core.trees.cart.state import Column, Splitter, bin_at, column_of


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
    n_rows, total = 0, 0.0
    for row in range(len(weights)):
        keys[unsigned(n_rows)] = row
        n_rows += weights[row] > 0
        total += weights[row]
    scale = math.ldexp(float(TOTAL_WEIGHT), -max(math.frexp(total)[1], -990))
    for i in range(n_rows):
        row = row_of(keys[i])
        keys[i] = make_key(keys[i], max(1, int(weights[row] * scale + 0.5)))
        payloads[i] = target[row] if rows.n_classes else 0
    if rows.n_classes:
        return 0.0, 1.0
    centre, size = target[row_of(keys[0])], 1e-280
    for i in range(n_rows):
        size += weight_of(keys[i]) * abs(target[row_of(keys[i])] - centre)
    scale = 2.0**61 / size
    for i in range(n_rows):
        payloads[i] = weight_of(keys[i]) * (target[row_of(keys[i])] - centre) * scale
    return centre, size / 2.0**61


@inline
def partition(
    rows: Partition, side: int, start: int, stop: int, split: int, splitter: Splitter
) -> int:
    """Move a node's rows to the other copy. Gives where the right child's begin."""
    old = rows.keys[side][start:stop], rows.payloads[side][start:stop]
    new = rows.keys[1 - side][start:stop], rows.payloads[1 - side][start:stop]
    column = column_of(splitter, nodes.feature_of(split), stop - start)
    return start + _move_rows(old, new, column, split, splitter.level_set)


@routine
def _move_rows(
    old: tuple[Ints, Ints], new: tuple[Ints, Ints], column: Column, split: int, level_set: Ints
) -> int:
    """Left rows fill from the front, and right ones from the back. Gives the number on the left.

    Each row is written to both ends, so that no address has to wait for the row's own bin.
    """
    (keys, payloads), (new_keys, new_payloads) = old, new
    front, back = 0, len(keys) - 1
    for i in range(len(keys)):
        key, payload = keys[i], payloads[i]
        right = nodes.sends_right(split, level_set, bin_at(column, key))
        new_keys[unsigned(front)], new_payloads[unsigned(front)] = key, payload
        new_keys[unsigned(back)], new_payloads[unsigned(back)] = key, payload
        front, back = front + 1 - right, back - right
    return front


@inline
def all_equal(keys: Ints, target: Floats) -> bool:
    for i in range(1, len(keys)):  # noqa: SIM110 (a kernel cannot run a generator)
        if target[row_of(keys[i])] != target[row_of(keys[0])]:
            return False
    return True
