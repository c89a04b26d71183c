"""The search for one node's best split, among a random few of the features."""

import math
from typing import NamedTuple

from core.arrays import Array, Bins, Ints, Words
from core.jit import inline, signed
from core.randomness import below
from core.trees import nodes
from core.trees.binning import MISSING
from core.trees.histogram import Histogram, Node, bin_weight, clear, fill
from core.trees.impurity import best_cut, node_impurity, rank_levels
from core.trees.levels import chance_gain, sort_by_key

NO_SPLIT = -1
_NO_GAIN = -1e200


class Rules(NamedTuple):
    max_depth: int
    max_leaves: int
    """0 for no limit."""
    min_rows: int
    """In a leaf."""
    max_features: int
    entropy: bool
    random_cuts: bool


class Search(NamedTuple):
    bins: Bins
    n_bins: Ints
    n_levels: Ints
    features: Ints
    """Shuffled in place. Those known to be constant in the node come first."""
    level_set: Ints
    """The best split's set, if it is by levels."""
    random_state: Words


@inline
def find_split(
    search: Search, rules: Rules, h: Histogram, node: Node, n_constant: int
) -> tuple[int, float, int]:
    """The split (or `NO_SPLIT`), its gain, and how many features are now known to be constant."""
    features, counting = search.features, rules.min_rows > 1
    split, gain, impurity, n_tried = NO_SPLIT, _NO_GAIN, math.nan, 0
    for position in range(n_constant, len(features)):
        drawn = position + below(search.random_state, len(features) - position)
        feature = features[drawn]
        features[drawn], features[position] = features[position], feature
        n_occupied = fill(h, node, search.bins[feature], search.n_bins[feature], counting)
        if n_occupied == 1:
            features[position], features[n_constant] = features[n_constant], feature
            n_constant += 1
        elif search.n_levels[feature]:
            if math.isnan(impurity):
                impurity = node_impurity(h, node, rules.entropy)
            per_level = impurity / (len(node.keys) - 1)
            chance = chance_gain(n_occupied, search.n_bins[feature], per_level)
            order = h.order[:n_occupied]
            bound = rank_levels(h, node, order, rules.entropy) - chance
            if bound > gain:
                split, gain = _split_levels(
                    search, rules, h, node, feature, order, chance, split, gain
                )
            # A column that cannot beat chance is a last resort, and does not use up a draw.
            n_tried += bound >= 0
        else:
            split, gain = _split_number(search, rules, h, node, feature, n_occupied, split, gain)
            n_tried += 1
        clear(h, node, n_occupied, counting)
        # Whatever separates two rows is as good as anything else.
        if split != NO_SPLIT and n_tried >= (rules.max_features if len(node.keys) > 2 else 1):
            break
    return split, gain, n_constant


@inline
def _split_number(
    search: Search,
    rules: Rules,
    h: Histogram,
    node: Node,
    feature: int,
    n_occupied: int,
    split: int,
    gain: float,
) -> tuple[int, float]:
    """The better of the split so far and this feature's best threshold."""
    has_missing = h.order[0] == MISSING
    h.order[n_occupied] = MISSING
    # Missing values are tried before the lowest bin, and then after the highest.
    for missing_last in range(1 + has_missing):
        order = h.order[missing_last : missing_last + n_occupied]
        fewest, most = _allowed_cuts(h, order, rules.min_rows)
        threshold = -1
        if rules.random_cuts and fewest <= most and order[most] != MISSING:
            low = signed(order[fewest - 1])
            threshold = low + below(search.random_state, order[most] - low)
        elif rules.random_cuts and fewest <= most:
            threshold = signed(order[fewest - 1 + below(search.random_state, most - fewest + 1)])
        if threshold >= 0:
            while fewest < most and order[fewest] <= threshold:
                fewest += 1
            most = fewest
        better, n_left = best_cut(h, node, order, fewest, most, rules.entropy, gain)
        if not n_left:
            continue
        low, high = signed(order[n_left - 1]), signed(order[n_left])
        if low == MISSING or high == MISSING:
            threshold = MISSING if low == MISSING else search.n_bins[feature]
        elif threshold < 0:
            threshold = (low + high - 1) // 2
        missing_right = (
            missing_last == 1 if has_missing else _right_is_heavier(h, node, order, n_left)
        )
        split, gain = nodes.threshold_split(feature, threshold, missing_right), better
    return split, gain


@inline
def _split_levels(
    search: Search,
    rules: Rules,
    h: Histogram,
    node: Node,
    feature: int,
    order: Array,
    chance: float,
    split: int,
    gain: float,
) -> tuple[int, float]:
    """The better of the split so far and this feature's best set of levels."""
    sort_by_key(order, h.sort_keys)
    fewest, most = _allowed_cuts(h, order, rules.min_rows)
    if rules.random_cuts and fewest <= most:
        fewest = most = fewest + below(search.random_state, most - fewest + 1)
    better, n_left = best_cut(h, node, order, fewest, most, rules.entropy, gain + chance)
    if not n_left:
        return split, gain
    words = search.level_set[: nodes.set_words(search.n_bins[feature])]
    nodes.write_set(words, order, n_left, _right_is_heavier(h, node, order, n_left))
    return nodes.level_split(feature), better - chance


@inline
def _allowed_cuts(h: Histogram, order: Array, min_rows: int) -> tuple[int, int]:
    """The fewest and the most bins on the left that leave `min_rows` on both sides."""
    fewest, most = 1, len(order) - 1
    if min_rows > 1:
        n_left, n_right = h.counts[order[0]], h.counts[order[most]]
        while n_left < min_rows:
            n_left += h.counts[order[fewest]]
            fewest += 1
        while n_right < min_rows:
            most -= 1
            n_right += h.counts[order[most]]
    return fewest, most


@inline
def _right_is_heavier(h: Histogram, node: Node, order: Array, n_left: int) -> bool:
    left_weight = 0
    for position in range(n_left):
        left_weight += bin_weight(h, node, order[position])
    return 2 * left_weight < node.weight
