"""Cuts for every other case: categories, entropy, monotone constraints, and very many bins."""

from core.arrays import Array, Floats, Ints
from core.data.randomness import below
from core.runtime.intrinsics import bits_of_double
from core.runtime.jit import inline, signed, unsigned
from core.runtime.merging import merged
from core.runtime.vectors import add_lanes, load, repeat, store, where
from core.trees import nodes
from core.trees.binning import MISSING
from core.trees.cart.criterion import best_cut, node_impurity, rank_levels
from core.trees.cart.histogram import FEW_LEVELS, Histogram, bin_weight
from core.trees.cart.node import Node
from core.trees.cart.state import Splitter, TreeParams
from core.trees.levels import chance_gain, sort_by_key

_HIGHEST = (1 << 63) - 1


@merged
def split_any(
    splitter: Splitter,
    params: TreeParams,
    h: Histogram,
    node: Node,
    feature: int,
    n_occupied: int,
    split: int,
    gain: float,
) -> tuple[int, float, bool]:
    """The better of the split so far and this feature's, and whether it counts as tried."""
    tried = True
    if splitter.n_levels[feature]:
        chance = chance_gain(n_occupied, splitter.n_bins[feature], 1 / (len(node.keys) - 1))
        if chance:
            chance *= node_impurity(node, params.entropy)
        order = h.order[:n_occupied]
        bound = rank_levels(h, node, order, params.entropy) - chance
        if bound > gain:
            split, gain = _split_levels(
                splitter, params, h, node, feature, order, chance, split, gain
            )
        # A column that cannot beat chance does not use up one of the `max_features`.
        tried = bound >= 0
    else:
        split, gain = _split_number(splitter, params, h, node, feature, n_occupied, split, gain)
    return split, gain, tried


@inline
def _split_number(
    splitter: Splitter,
    params: TreeParams,
    h: Histogram,
    node: Node,
    feature: int,
    n_occupied: int,
    split: int,
    gain: float,
) -> tuple[int, float]:
    """The better of the split so far and this feature's best threshold."""
    has_missing, direction = h.order[0] == MISSING, splitter.directions[feature]
    h.order[n_occupied] = MISSING
    # Missing values are tried before the lowest bin, and then after the highest.
    for missing_last in range(1 + has_missing):
        order = h.order[missing_last : missing_last + n_occupied]
        fewest, most = _allowed_cuts(h, order, params.min_rows)
        threshold = -1
        if params.random_cuts and fewest <= most and order[most] != MISSING:
            low = signed(order[fewest - 1])
            threshold = low + below(splitter.random_state, order[most] - low)
        elif params.random_cuts and fewest <= most:
            threshold = signed(order[fewest - 1 + below(splitter.random_state, most - fewest + 1)])
        if threshold >= 0:
            while fewest < most and order[fewest] <= threshold:
                fewest += 1
            most = fewest
        if direction:
            better, n_left = best_cut(h, node, params, order, fewest, most, direction, gain)
        else:
            # The constant compiles to a loop without the check.
            better, n_left = best_cut(h, node, params, order, fewest, most, 0, gain)
        if not n_left:
            continue
        low, high = signed(order[n_left - 1]), signed(order[n_left])
        if low == MISSING or high == MISSING:
            threshold = MISSING if low == MISSING else splitter.n_bins[feature]
        elif threshold < 0:
            threshold = (low + high - 1) // 2
        missing_right = (
            missing_last == 1 if has_missing else _right_is_heavier(h, node, order, n_left)
        )
        split, gain = nodes.threshold_split(feature, threshold, missing_right), better
    return split, gain


@inline
def _split_levels(
    splitter: Splitter,
    params: TreeParams,
    h: Histogram,
    node: Node,
    feature: int,
    order: Array,
    chance: float,
    split: int,
    gain: float,
) -> tuple[int, float]:
    """The better of the split so far and this feature's best set of levels."""
    if len(order) <= FEW_LEVELS:
        _sort_few(order, h.level_keys, h.ranked)
    else:
        sort_by_key(order, h.level_keys)
    fewest, most = _allowed_cuts(h, order, params.min_rows)
    if params.random_cuts and fewest <= most:
        fewest = most = fewest + below(splitter.random_state, most - fewest + 1)
    better, n_left = best_cut(h, node, params, order, fewest, most, 0, gain + chance)
    if not n_left:
        return split, gain
    words = splitter.level_set[: nodes.set_words(splitter.n_bins[feature])]
    nodes.write_set(words, order, n_left, _right_is_heavier(h, node, order, n_left))
    return nodes.level_split(feature), better - chance


@inline
def _sort_few(order: Array, keys: Floats, ranked: Ints) -> None:
    """A level's place is the number of lower ones, which takes no branch to count."""
    for i in range(len(order)):
        # An integer that sorts as the key does, with the bin in its lowest bits.
        bits = bits_of_double(keys[i])
        ranked[i] = (bits ^ (bits >> 63 & _HIGHEST)) & ~0xFFFF | order[i]
    store(ranked, len(order), repeat(_HIGHEST, 8))
    for i in range(len(order)):
        n_lower = repeat(signed(0), 8)
        for at in range(0, len(order), 8):
            n_lower = n_lower - where(load(ranked, at, 8) < ranked[i], repeat(signed(-1), 8), 0)
        order[unsigned(add_lanes(n_lower))] = ranked[i] & 0xFFFF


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
