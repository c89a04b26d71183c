"""The search for one node's best split, among a random few of the features."""

from typing import NamedTuple

from core.arrays import Bins
from core.data.randomness import below
from core.runtime.jit import inline, routine, unsigned
from core.trees import nodes
from core.trees.binning import MISSING
from core.trees.cart.dense_cuts import Dense, best_threshold, open_dense, suits_dense
from core.trees.cart.dense_filling import LANES
from core.trees.cart.general_cuts import split_any
from core.trees.cart.histogram import Histogram, clear, fill
from core.trees.cart.node import ClassSums, Node
from core.trees.cart.random_cuts import gather, score_threshold
from core.trees.cart.state import Splitter, TreeParams, column_of, draw_feature, is_plain, swap

NO_SPLIT = -1
NO_GAIN = -1e200


class Scratch(NamedTuple):
    """The working space of each kind of search."""

    sums: ClassSums
    dense: Dense
    histogram: Histogram
    gathered: Bins
    """For a random cut: the bins of one feature for the rows of one node."""


@inline
def find_split(
    splitter: Splitter, params: TreeParams, scratch: Scratch, node: Node, n_constant: int
) -> tuple[int, float, int]:
    """The split (or `NO_SPLIT`), its gain, and how many features are now known to be constant."""
    features, dense, n_rows = splitter.features, scratch.dense, len(node.keys)
    split, gain, end, dense_unit = NO_SPLIT, NO_GAIN, n_constant, 0.0
    # A constant feature does not count as tried. Any split of two rows is perfect.
    n_wanted = params.max_features if n_rows > 2 else 1
    while end < len(features) and (n_wanted > 0 or split == NO_SPLIT):
        first, n_lanes = end, 0
        in_lanes = constant = 0  # A bit for each position from `first` on.
        while end < min(len(features), first + 60) and n_lanes < LANES:
            if n_lanes >= n_wanted and end > first:
                break
            feature, bit, end = draw_feature(splitter, end), 1 << (end - first), end + 1
            is_quick = is_plain(params) and not splitter.n_levels[unsigned(feature)]
            if is_quick and params.random_cuts:
                column = column_of(splitter, feature, n_rows)
                lowest, highest = gather(node.keys, column, scratch.gathered)
                if lowest == highest:
                    constant |= bit
                    continue
                if lowest != MISSING:
                    cut = lowest + below(splitter.random_state, highest - lowest)
                    offered, heavier = score_threshold(scratch.sums, node, scratch.gathered, cut)
                    split = (
                        nodes.threshold_split(feature, cut, heavier) if offered > gain else split
                    )
                    gain, n_wanted = max(gain, offered), n_wanted - 1
                    continue
            elif is_quick and suits_dense(splitter.n_bins[unsigned(feature)], n_rows):
                dense.features[n_lanes] = feature
                n_lanes, in_lanes = n_lanes + 1, in_lanes | bit
                continue
            split, gain, varies, tried = _try_any(
                splitter, params, scratch.histogram, node, feature, split, gain
            )
            n_wanted, constant = n_wanted - tried, constant | bit * (not varies)

        if n_lanes:
            dense_unit = dense_unit or open_dense(dense, node)
            best, offered, idle = best_threshold(dense, splitter, node, n_lanes, params.min_rows)
            if offered >= 0 and offered * dense_unit > gain:
                split, gain = best, offered * dense_unit
            for lane in range(n_lanes):
                is_idle = (idle >> lane) & 1
                n_wanted, constant = (
                    n_wanted - 1 + is_idle,
                    constant | in_lanes & -in_lanes & -is_idle,
                )
                in_lanes &= in_lanes - 1
        # Constant features go to the front, where the node's descendants will skip them.
        for position in range(first, end if constant else first):
            if (constant >> (position - first)) & 1:
                swap(features, position, n_constant)
                n_constant += 1
    return split, gain, n_constant


@routine
def _try_any(
    splitter: Splitter,
    params: TreeParams,
    h: Histogram,
    node: Node,
    feature: int,
    split: int,
    gain: float,
) -> tuple[int, float, bool, bool]:
    """The better split and its gain, and whether the feature varies and counts as tried."""
    column, is_number = column_of(splitter, feature, len(node.keys)), not splitter.n_levels[feature]
    n_occupied, tried = fill(h, node, column, splitter.n_bins[feature], is_number), False
    if n_occupied > 1:
        split, gain, tried = split_any(splitter, params, h, node, feature, n_occupied, split, gain)
    clear(h, node, n_occupied)
    return split, gain, n_occupied > 1, tried
