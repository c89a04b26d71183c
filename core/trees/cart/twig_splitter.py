"""The search for the best split of a node in a twig, as `splitter` does for larger ones."""

from core.arrays import Ints
from core.data.randomness import below
from core.runtime.intrinsics import count_bits, highest_bit, lowest_bit
from core.runtime.jit import inline, unsigned
from core.runtime.merging import merged
from core.runtime.vectors import add_lanes, load, store, to_bits, where
from core.trees import nodes
from core.trees.binning import MISSING
from core.trees.cart.splitter import NO_GAIN, NO_SPLIT
from core.trees.cart.state import Splitter, TreeParams, bin_at, column_of, draw_feature, swap
from core.trees.cart.twig_cuts import (
    TWIG_ROWS,
    Twig,
    TwigNode,
    best_cut,
    highest_of,
    is_constant,
    lowest_of,
    only,
    random_cut,
    rank_levels,
)
from core.trees.levels import chance_gain


@merged
def split_twig_node(
    twig: Twig,
    splitter: Splitter,
    params: TreeParams,
    keys: Ints,
    root: int,
    node: TwigNode,
    n_constant: int,
) -> tuple[int, float, int, int]:
    """The split or `NO_SPLIT`, its gain, the rows on its right, and the constant features."""
    rows, n_rows, position = node.rows, count_bits(node.rows), n_constant
    n_wanted, gain, best_at, best, feature, at = (
        params.max_features if n_rows > 2 else 1,
        NO_GAIN,
        -1,
        0,
        0,
        0,
    )
    missing_next = False
    while missing_next or (position < len(splitter.features) and (n_wanted > 0 or best_at < 0)):
        is_category, chance = False, 0.0
        if missing_next:  # Missing values were tried before the lowest bin. Now they come last.
            bins, at, missing_next = load(twig.bins, at, TWIG_ROWS), at + TWIG_ROWS, False
            store(twig.bins, at, where(bins == MISSING, highest_of(rows, bins) + 1, bins))
        else:
            feature, position = draw_feature(splitter, position), position + 1
            at = _load_bins(twig, splitter, keys, root, feature)
            if is_constant(twig, rows, at):
                swap(splitter.features, position - 1, n_constant)
                n_constant += 1
                continue
            n_wanted, missing_next = n_wanted - 1, rows & twig.missing[unsigned(feature)] != 0
            if splitter.n_levels[unsigned(feature)]:
                n_levels, impurity = rank_levels(twig, node, at)
                chance = chance_gain(n_levels, splitter.n_bins[feature], impurity / (n_rows - 1))
                is_category, at = True, at + TWIG_ROWS
                if chance >= impurity > 0 and gain >= 0:
                    n_wanted += 1
                    continue
        if params.random_cuts:
            offered, cut = random_cut(twig, node, at, is_category, splitter.random_state)
        else:
            offered, cut = best_cut(twig, node, at, params.min_rows)
        # A column that does not beat chance does not use up one of the `max_features`.
        n_wanted += (chance > 0) & (offered < chance)
        offered = offered - chance if offered >= 0 else NO_GAIN
        better = -int(offered > gain)  # As a mask: a branch here would be taken at random.
        best_at, best = best_at ^ (best_at ^ at) & better, best ^ (best ^ cut) & better
        gain = max(gain, offered)
        if gain >= node.perfect_gain:
            break
    if best_at < 0:
        return NO_SPLIT, 0.0, 0, n_constant
    right = rows & to_bits(load(twig.bins, best_at, TWIG_ROWS) > best)
    threshold = best if params.random_cuts else -1
    split = _split_of(twig, splitter, best_at // (2 * TWIG_ROWS), rows ^ right, right, threshold)
    return split, gain, right, n_constant


@inline
def split_pair(
    twig: Twig, splitter: Splitter, params: TreeParams, keys: Ints, rows: int, n_constant: int
) -> tuple[int, int]:
    """A third of all nodes have two rows, which any feature that differs splits perfectly.

    Gives the split and the row on its right, or `NO_SPLIT` if it takes a search.
    """
    first, second = lowest_bit(rows), highest_bit(rows)
    for position in range(n_constant, len(splitter.features)):
        feature = draw_feature(splitter, position)
        column, n_bins = column_of(splitter, feature, len(keys)), splitter.n_bins[unsigned(feature)]
        a, b = bin_at(column, keys[unsigned(first)]), bin_at(column, keys[unsigned(second)])
        is_category = splitter.n_levels[unsigned(feature)] > 0
        if a == b or (is_category and chance_gain(2, n_bins, 1.0)):
            continue
        low, high, right = min(a, b), max(a, b), first + (second - first) * (b > a)
        heavier = twig.weights[unsigned(right)] > twig.weights[unsigned(first + second - right)]
        if is_category:
            twig.listed[0] = low if heavier else high
            return _level_split(splitter, feature, twig.listed[:1], heavier), 1 << right
        threshold = (low + high - 1) >> 1
        if params.random_cuts:
            threshold = low + below(splitter.random_state, high - low)
        is_present = low != MISSING
        return nodes.threshold_split(
            feature, threshold * is_present, heavier & is_present
        ), 1 << right
    return NO_SPLIT, 0


@inline
def _load_bins(twig: Twig, splitter: Splitter, keys: Ints, root: int, feature: int) -> int:
    """Gives where a feature's bins are, which are fetched when the twig first needs them."""
    at = 2 * feature * TWIG_ROWS
    if twig.loaded[unsigned(feature)] != root:
        column, missing = column_of(splitter, feature, len(keys)), 0
        for i in range(len(keys)):
            twig.bins[unsigned(at + i)] = bin_at(column, keys[i])
        if not splitter.n_levels[unsigned(feature)]:
            missing = to_bits(load(twig.bins, at, TWIG_ROWS) == MISSING)
        twig.loaded[unsigned(feature)], twig.missing[unsigned(feature)] = root, missing
    return at


@inline
def _split_of(
    twig: Twig, splitter: Splitter, feature: int, left: int, right: int, threshold: int
) -> int:
    """The split that parts the rows so. A `threshold` of -1 means midway between the sides."""
    at = 2 * feature * TWIG_ROWS
    bins, weights = load(twig.bins, at, TWIG_ROWS), load(twig.weights, 0, TWIG_ROWS)
    heavier = add_lanes(only(right, weights, 0) - only(left, weights, 0)) > 0
    if splitter.n_levels[unsigned(feature)]:
        n_lighter = list_rows(twig, twig.bins[at:], left if heavier else right)
        return _level_split(splitter, feature, twig.listed[:n_lighter], heavier)
    missing = (left | right) & twig.missing[unsigned(feature)]
    if threshold < 0:
        threshold = (highest_of(left, bins) + lowest_of(right & ~missing, bins) - 1) >> 1
    if missing:
        threshold = MISSING if left == missing else threshold
        threshold = splitter.n_bins[feature] if right == missing else threshold
        heavier = right & missing != 0
    return nodes.threshold_split(feature, threshold, heavier)


@inline
def _level_split(splitter: Splitter, feature: int, lighter: Ints, right_is_heavier: bool) -> int:
    """Levels that the node lacks follow its heavier side."""
    words = splitter.level_set[: nodes.set_words(splitter.n_bins[feature])]
    nodes.write_set(words, lighter, len(lighter) * right_is_heavier, right_is_heavier)
    return nodes.level_split(feature)


@inline
def list_rows(twig: Twig, of_all: Ints, rows: int) -> int:
    """Copy some rows' entries to `twig.listed`, and count them."""
    n_listed: int = count_bits(rows)
    for index in range(n_listed):
        twig.listed[index], rows = of_all[unsigned(lowest_bit(rows))], rows & (rows - 1)
    return n_listed
