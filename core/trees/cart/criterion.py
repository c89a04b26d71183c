"""How much a cut purifies a node, by Gini impurity, entropy or squared error.

A gain is the fall in the weighted impurity. Gini impurity is the squared error of each class's 0
and 1, summed over the classes, so two classes share regression's formula.
"""

import math

from core.arrays import Array
from core.runtime.jit import inline
from core.trees.cart.histogram import Histogram, bin_weight, cell
from core.trees.cart.node import Node, gain_scale, weight_of
from core.trees.cart.state import TreeParams


@inline
def best_cut(
    h: Histogram,
    node: Node,
    params: TreeParams,
    order: Array,
    fewest: int,
    most: int,
    direction: int,
    to_beat: float,
) -> tuple[float, int]:
    """The gain and the number of bins on the left, from `fewest` to `most`; 0 if none beats it."""
    entropy = params.entropy
    by_sums = node.width == 2 and not entropy
    mean, before = node.totals[1] / node.weight, 0.0
    if not by_sums:
        before = _node_purity(node, entropy)
        for slot in range(node.width):
            h.left_totals[slot] = 0
    n_left = left_weight = left_sum = 0
    for position in range(most):
        left_sum += cell(h, node, order[position], 1)
        if by_sums:
            left_weight += bin_weight(h, node, order[position])
            gain = gain_scale(node) * fall_in_squares(node, mean, left_sum, left_weight)
        else:
            left_weight, after = _move_left(h, node, order[position], left_weight, entropy)
            gain = after - before
        # Asked first, so that the comparison of gains compiles without a branch.
        if direction and not _is_monotone(node, direction, left_sum, left_weight):
            continue
        if gain > to_beat and position + 1 >= fewest:
            to_beat, n_left = gain, position + 1
    return to_beat, n_left


@inline
def _is_monotone(node: Node, direction: int, left_sum: int, left_weight: int) -> bool:
    """Whether both children lie within the node's bounds, and in the feature's direction."""
    left, right = left_sum / left_weight, (node.totals[1] - left_sum) / (node.weight - left_weight)
    in_bounds = node.bounds[0] <= min(left, right) and max(left, right) <= node.bounds[1]
    return bool(in_bounds and direction * (right - left) >= 0)


@inline
def fall_in_squares(node: Node, mean: float, left_sum: int, left_weight: int) -> float:
    """A cut's gain over `gain_scale`: (left sum - its expected value)² / (left × right weight)."""
    left = float(left_weight)
    excess = left_sum - left * mean
    return excess * excess / (left * float(node.weight - left_weight))


@inline
def _move_left(
    h: Histogram, node: Node, bin_: int, left_weight: int, entropy: bool
) -> tuple[int, float]:
    """Add a bin to the left side. Gives that side's weight, and the purity of both sides."""
    left_terms = right_terms = 0.0
    for slot in range(node.width):
        amount = cell(h, node, bin_, slot)
        left_weight += amount
        left = h.left_totals[slot] = h.left_totals[slot] + amount
        left_terms += _term(left, entropy)
        right_terms += _term(node.totals[slot] - left, entropy)
    purity = _purity(left_terms, left_weight, entropy)
    return left_weight, purity + _purity(right_terms, node.weight - left_weight, entropy)


@inline
def _term(weight: float, entropy: bool) -> float:
    """w log w for entropy, or w² for Gini.

    The compiler would take a plain `log` on both branches, but does not do so with `log1p`.
    """
    weight = float(weight)
    return weight * math.log1p(max(weight - 1, 0.0)) if entropy else weight * weight


@inline
def _purity(sum_of_terms: float, weight: int, entropy: bool) -> float:
    """Weighted impurity with its sign turned, up to a constant."""
    return sum_of_terms - _term(weight, True) if entropy else sum_of_terms / weight


@inline
def _node_purity(node: Node, entropy: bool) -> float:
    terms = 0.0
    for slot in range(node.width):
        terms += _term(node.totals[slot], entropy)
    return _purity(terms, node.weight, entropy)


@inline
def node_impurity(node: Node, entropy: bool) -> float:
    """The most that any split could gain."""
    if not node.is_regression:
        return (0 if entropy else node.weight) - _node_purity(node, entropy)
    mean, total = node.totals[1] / node.weight, 0.0
    for i in range(len(node.keys)):
        weight = float(weight_of(node.keys[i]))
        total += (node.payloads[i] - weight * mean) ** 2 / weight
    return total


@inline
def rank_levels(h: Histogram, node: Node, order: Array, entropy: bool) -> float:
    """Put each level's mean target in `h.level_keys`, and bound what a cut of them can gain.

    With many classes, the mean is the share of the class that differs most between levels.
    """
    ranked_slot, widest, bound = 1, -1.0, 0.0
    for slot in range(1 if node.width == 2 else 0, node.width):
        mean, spread = node.totals[slot] / node.weight, 0.0
        for position in range(len(order)):
            if slot == 0 or node.width == 2:
                h.bin_weights[position] = bin_weight(h, node, order[position])
            weight = h.bin_weights[position]
            spread += (cell(h, node, order[position], slot) - weight * mean) ** 2 / weight
        bound += spread
        if spread > widest:
            ranked_slot, widest = slot, spread
    for position in range(len(order)):
        h.level_keys[position] = (
            cell(h, node, order[position], ranked_slot) / h.bin_weights[position]
        )
    if entropy:
        return math.inf
    return 2 * bound if node.width == 2 and not node.is_regression else bound
