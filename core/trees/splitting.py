"""The search for one node's best split, among a random few of the features."""

from typing import NamedTuple

from core.arrays import Array, Bins, Ints, Words
from core.jit import inline, signed, unsigned
from core.randomness import below
from core.trees import nodes
from core.trees.binning import MISSING
from core.trees.histogram import (
    MAX_LANES,
    Histogram,
    Node,
    bin_weight,
    clear,
    fill,
    lane_of,
    list_occupied,
    mark_occupied,
)
from core.trees.impurity import best_cut, node_impurity, rank_levels
from core.trees.levels import chance_gain, sort_by_key
from core.trees.plain_cuts import Cut, best_threshold, gather, given_threshold

NO_SPLIT = -1
_NO_GAIN = -1e200
_SPARSE = 16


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
    by_column: Bins
    by_row: Bins
    """The same bins, flat in both orders; this one is empty for a table that fits the cache."""
    n_bins: Ints
    n_levels: Ints
    features: Ints
    """Shuffled in place. Those known to be constant in the node come first."""
    level_set: Ints
    """The best split's set, if it is by levels."""
    gathered: Bins
    random_state: Words


@inline
def layout_for(search: Search, n_rows: int) -> tuple[Bins, int, int]:
    """The bins to read for a node, with the steps between rows and between features.

    A small node's rows lie far apart, and by row all features of each share one cache line.
    """
    n_features = len(search.n_bins)
    table_rows = len(search.by_column) // n_features
    if len(search.by_row) and n_rows * _SPARSE < table_rows:
        return search.by_row, n_features, 1
    return search.by_column, 1, table_rows


@inline
def find_split(
    search: Search, rules: Rules, histogram: Histogram, node: Node, n_constant: int
) -> tuple[int, float, int]:
    """The split (or `NO_SPLIT`), its gain, and how many features are now known to be constant."""
    features = search.features
    values, row_stride, feature_stride = layout_for(search, len(node.keys))
    plain = not rules.entropy and rules.min_rows == 1
    one_by_one = plain and rules.random_cuts
    # Whatever separates two rows is as good as anything else.
    n_wanted = rules.max_features if len(node.keys) > 2 else 1
    split, gain, end = NO_SPLIT, _NO_GAIN, n_constant
    while end < len(features) and (n_wanted > 0 or split == NO_SPLIT):
        n_lanes = 1 if one_by_one else min(max(n_wanted, 1), len(features) - end)
        n_lanes = 3 if n_lanes == 5 else min(n_lanes, MAX_LANES)
        first, end = end, end + n_lanes
        for position in range(first, end):
            _swap(
                features, position, position + below(search.random_state, len(features) - position)
            )
            histogram.sources[unsigned(position - first)] = (
                features[unsigned(position)] * feature_stride
            )

        if one_by_one and not search.n_levels[features[first]]:
            column = values[unsigned(histogram.sources[0]) :]
            lowest, highest = gather(node, column, row_stride, search.gathered)
            if lowest == highest:
                _swap(features, first, n_constant)
                n_constant += 1
                continue
            if lowest != MISSING:
                drawn = lowest + below(search.random_state, highest - lowest)
                cut = given_threshold(histogram, node, search.gathered, drawn)
                split, gain = _better(split, gain, features[first], cut)
                n_wanted -= 1
                continue

        fill(histogram, node, values, row_stride, n_lanes)
        for lane in range(n_lanes):
            h, feature = lane_of(histogram, node, lane), features[unsigned(first + lane)]
            n_occupied, lowest, highest = mark_occupied(h, search.n_bins[unsigned(feature)])
            if n_occupied == 1:
                _swap(features, first + lane, n_constant)
                n_constant += 1
                h.order[0] = lowest
                clear(h, node, 1)
            elif plain and lowest != MISSING and not search.n_levels[unsigned(feature)]:
                split, gain = _better(
                    split, gain, feature, best_threshold(h, node, n_occupied, highest)
                )
                n_wanted -= 1
            else:
                split, gain, tried = _split_any(
                    search, rules, h, node, feature, n_occupied, split, gain
                )
                n_wanted -= tried
    return split, gain, n_constant


@inline
def _better(split: int, gain: float, feature: int, cut: Cut) -> tuple[int, float]:
    offered, threshold, right_is_heavier = cut
    candidate = nodes.threshold_split(feature, threshold, right_is_heavier)
    return candidate if offered > gain else split, max(offered, gain)


@inline
def _swap(features: Ints, a: int, b: int) -> None:
    features[unsigned(a)], features[unsigned(b)] = features[unsigned(b)], features[unsigned(a)]


@inline
def _split_any(
    search: Search,
    rules: Rules,
    h: Histogram,
    node: Node,
    feature: int,
    n_occupied: int,
    split: int,
    gain: float,
) -> tuple[int, float, bool]:
    """The better of the split so far and this feature's, and whether that used up a draw."""
    list_occupied(h, n_occupied)
    tried = True
    if search.n_levels[feature]:
        chance = chance_gain(n_occupied, search.n_bins[feature], 1 / (len(node.keys) - 1))
        if chance:
            chance *= node_impurity(h, node, rules.entropy)
        order = h.order[:n_occupied]
        bound = rank_levels(h, node, order, rules.entropy) - chance
        if bound > gain:
            split, gain = _split_levels(search, rules, h, node, feature, order, chance, split, gain)
        # A column that cannot beat chance is only a last resort.
        tried = bound >= 0
    else:
        split, gain = _split_number(search, rules, h, node, feature, n_occupied, split, gain)
    clear(h, node, n_occupied)
    return split, gain, tried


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
