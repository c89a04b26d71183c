"""Monotone constraints.

A split on a constrained feature must put its children in order. The point midway between their
values then bounds all leaves below the one from above, and all below the other from below.
"""

from typing import Any

import numpy as np

from core.arrays import Array, Floats
from core.runtime.jit import inline, routine
from core.trees.gbdt.packing import Packing, count_of, gradient_of, hessian_of


@inline
def bounded_value(
    packing: Packing, total: int, l2: float, bounds: tuple[float, float]
) -> tuple[float, float]:
    """The best value that a leaf may take, and the gain lost to its bounds, in packed units."""
    weight = max(hessian_of(packing, total) + l2, 1.0)
    best = gradient_of(packing, total) / weight
    value = min(max(best, bounds[0]), bounds[1])
    return value, weight * (value - best) ** 2


@inline
def divide_bounds(leaf: Any, sibling: Any, between: float) -> None:
    """Give a new leaf the bounds of the one that it was split from, and part them at `between`."""
    leaf.lower, leaf.upper = sibling.lower, sibling.upper
    between = min(max(between, leaf.lower), leaf.upper)
    if leaf.side > 0:
        leaf.lower = sibling.upper = between
    elif leaf.side < 0:
        leaf.upper = sibling.lower = between


@routine
def restore_order(leaves: Array, values: Floats, packing: Packing) -> None:
    """Bound leaves whose values were not known while the tree grew, as quantiles are not.

    Slots are taken in the order of the splits, so going back through them merges each subtree.
    """
    for slot in range(len(leaves)):
        leaf = leaves[slot]
        leaf.mean, leaf.weight = values[slot], max(count_of(packing, leaf.total), 1)
    for slot in range(len(leaves) - 1, 0, -1):
        leaf = leaves[slot]
        sibling = leaves[leaf.sibling]
        leaf.between = (leaf.mean + sibling.mean) / 2
        sibling.weight += leaf.weight
        sibling.mean += (leaf.mean - sibling.mean) * leaf.weight / sibling.weight
    leaves[0].lower, leaves[0].upper = -np.inf, np.inf
    for slot in range(1, len(leaves)):
        divide_bounds(leaves[slot], leaves[leaves[slot].sibling], leaves[slot].between)
    for slot in range(len(leaves)):
        values[slot] = min(max(values[slot], leaves[slot].lower), leaves[slot].upper)
