"""How much a cut purifies a node, by Gini, entropy or squared error."""

import math

from core.arrays import Array
from core.runtime.jit import inline
from core.trees.histogram import Histogram, Node, bin_weight, cell, weight_of


@inline
def best_cut(
    h: Histogram, node: Node, order: Array, fewest: int, most: int, entropy: bool, to_beat: float
) -> tuple[float, int]:
    """The gain and the number of bins on the left, from `fewest` to `most`; 0 if none beats it."""
    if node.width == 2 and not entropy:
        return _best_cut_of_sums(h, node, order, fewest, most, to_beat)
    for slot in range(node.width):
        h.left[slot] = 0
    before, n_left, left_weight = _node_purity(h, node, entropy), 0, 0
    for position in range(most):
        left_sum = right_sum = 0.0
        for slot in range(node.width):
            amount = cell(h, node, order[position], slot)
            left_weight += amount
            left = h.left[slot] = h.left[slot] + amount
            left_sum += _term(left, entropy)
            right_sum += _term(h.totals[slot] - left, entropy)
        after = _purity(left_sum, left_weight, entropy)
        after += _purity(right_sum, node.weight - left_weight, entropy)
        if after - before > to_beat and position + 1 >= fewest:
            to_beat, n_left = after - before, position + 1
    return to_beat, n_left


@inline
def _best_cut_of_sums(
    h: Histogram, node: Node, order: Array, fewest: int, most: int, to_beat: float
) -> tuple[float, int]:
    mean, n_left, left_weight, left_sum = h.totals[1] / node.weight, 0, 0, 0
    for position in range(most):
        left_weight += bin_weight(h, node, order[position])
        left_sum += cell(h, node, order[position], 1)
        gain = two_cell_scale(node) * fall_in_squares(node, mean, left_sum, left_weight)
        if gain > to_beat and position + 1 >= fewest:
            to_beat, n_left = gain, position + 1
    return to_beat, n_left


@inline
def fall_in_squares(node: Node, mean: float, left_sum: int, left_weight: int) -> float:
    """Per unit of the node's weight."""
    left = float(left_weight)
    excess = left_sum - left * mean
    return excess * excess / (left * float(node.weight - left_weight))


@inline
def two_cell_scale(node: Node) -> float:
    """Takes `fall_in_squares` to a gain. Gini counts the squared error of both classes."""
    return node.weight * (1.0 if node.is_regression else 2.0)


@inline
def _term(weight: float, entropy: bool) -> float:
    """With `log`, the compiler would take the logarithm even when it is not wanted."""
    weight = float(weight)
    return weight * math.log1p(max(weight - 1, 0.0)) if entropy else weight * weight


@inline
def _purity(sum_of_terms: float, weight: int, entropy: bool) -> float:
    """Weighted impurity with its sign turned, up to a constant."""
    return sum_of_terms - _term(weight, True) if entropy else sum_of_terms / weight


@inline
def _node_purity(h: Histogram, node: Node, entropy: bool) -> float:
    terms = 0.0
    for slot in range(node.width):
        terms += _term(h.totals[slot], entropy)
    return _purity(terms, node.weight, entropy)


@inline
def node_impurity(h: Histogram, node: Node, entropy: bool) -> float:
    """The most that any split could gain."""
    if not node.is_regression:
        return (0 if entropy else node.weight) - _node_purity(h, node, entropy)
    mean, total = h.totals[1] / node.weight, 0.0
    for i in range(len(node.keys)):
        weight = float(weight_of(node.keys[i]))
        total += (node.payloads[i] - weight * mean) ** 2 / weight
    return total


@inline
def perfect_gain(h: Histogram, node: Node, entropy: bool) -> float:
    """A cut that gains this much parts two classes completely, and no other can beat it."""
    if node.is_regression or node.width > 2 or entropy:
        return math.inf
    return (2 - 1e-10) * float(h.totals[0]) * float(h.totals[1]) / node.weight


@inline
def rank_levels(h: Histogram, node: Node, order: Array, entropy: bool) -> float:
    """Put each level's target statistic in `h.sort_keys`, and bound what a cut of them can gain.

    With many classes, the statistic is the share of the class that differs most between levels.
    """
    ranked_slot, widest, bound = 1, -1.0, 0.0
    for slot in range(1 if node.width == 2 else 0, node.width):
        mean, spread = h.totals[slot] / node.weight, 0.0
        for position in range(len(order)):
            if slot == 0 or node.width == 2:
                h.sort_keys[position] = bin_weight(h, node, order[position])
            weight = h.sort_keys[position]
            spread += (cell(h, node, order[position], slot) - weight * mean) ** 2 / weight
        bound += spread
        if spread > widest:
            ranked_slot, widest = slot, spread
    for position in range(len(order)):
        h.sort_keys[position] = cell(h, node, order[position], ranked_slot) / h.sort_keys[position]
    if entropy:
        return math.inf
    return 2 * bound if node.width == 2 and not node.is_regression else bound
