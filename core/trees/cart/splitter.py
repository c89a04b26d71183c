"""The search for one node's best split, among a random few of the features."""

from typing import NamedTuple

from core.arrays import Bins, Mask
from core.data.randomness import below
from core.runtime.jit import inline, routine, unsigned
from core.runtime.merging import merged
from core.trees import nodes
from core.trees.binning import MISSING
from core.trees.cart.dense_cuts import best_threshold
from core.trees.cart.dense_filling import LANES, count_slots
from core.trees.cart.dense_histogram import Dense, fill_dense, move_lane, open_dense, suits_dense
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
    is_constant: Mask
    """For each feature, as it was in the last node that tried it."""


class _Found(NamedTuple):
    """The best split so far."""

    split: int
    gain: float
    n_wanted: int
    """The features still to try. A constant one does not count."""


@merged
def find_split(
    splitter: Splitter, params: TreeParams, scratch: Scratch, node: Node, n_constant: int
) -> tuple[int, float, int]:
    """The split (or `NO_SPLIT`), its gain, and how many features are now known to be constant."""
    features, n_rows, end, is_open = splitter.features, len(node.keys), n_constant, False
    # Any split of two rows is perfect, so one feature is enough.
    found = _Found(NO_SPLIT, NO_GAIN, params.max_features if n_rows > 2 else 1)
    while end < len(features) and (found.n_wanted > 0 or found.split == NO_SPLIT):
        first, n_lanes = end, 0
        while end < len(features) and (end == first or n_lanes < min(found.n_wanted, LANES)):
            feature, end, is_done = draw_feature(splitter, end), end + 1, False
            n_bins, is_category = splitter.n_bins[feature], splitter.n_levels[feature] > 0
            if is_plain(params) and params.random_cuts and not is_category:
                found, is_done = _try_random(splitter, scratch, node, feature, found)
            elif is_plain(params) and suits_dense(n_bins, is_category, n_rows):
                scratch.dense.features[n_lanes], n_lanes, is_done = feature, n_lanes + 1, True
            if not is_done:
                found = _try_any(splitter, params, scratch, node, feature, -1, found)
        if n_lanes:
            if not is_open:
                open_dense(scratch.dense, node)
            found, is_open = _try_lanes(splitter, params, scratch, node, n_lanes, found), True
        # Constant features go to the front, where the node's descendants will skip them.
        for position in range(first, end):
            if scratch.is_constant[unsigned(features[position])]:
                swap(features, position, n_constant)
                n_constant += 1
    return found.split, found.gain, n_constant


@inline
def _try_random(
    splitter: Splitter, scratch: Scratch, node: Node, feature: int, found: _Found
) -> tuple[_Found, bool]:
    """Gives false if the feature has missing values, and so needs a histogram."""
    column = column_of(splitter, feature, len(node.keys))
    lowest, highest = gather(node.keys, column, scratch.gathered)
    scratch.is_constant[feature] = lowest == highest
    if lowest in (highest, MISSING):
        return found, lowest == highest
    cut = lowest + below(splitter.random_state, highest - lowest)
    gain, right_is_heavier = score_threshold(scratch.sums, node, scratch.gathered, cut)
    split = nodes.threshold_split(feature, cut, right_is_heavier)
    best = split if gain > found.gain else found.split
    return _Found(best, max(gain, found.gain), found.n_wanted - 1), True


@merged
def _try_lanes(
    splitter: Splitter,
    params: TreeParams,
    scratch: Scratch,
    node: Node,
    n_lanes: int,
    found: _Found,
) -> _Found:
    """Categories share the pass over the rows, and then leave their lanes to be sorted."""
    dense, n_slots = scratch.dense, count_slots(node, params.min_rows)
    features = dense.features[:n_lanes]
    n_bins, by_rank = fill_dense(dense, n_slots, splitter, features, node)
    for lane in range(n_lanes):
        if splitter.n_levels[features[lane]]:
            found = _try_any(splitter, params, scratch, node, features[lane], lane, found)
    if not n_bins:
        return found
    split, gain, constant = best_threshold(
        dense, node, splitter.n_bins, n_bins, by_rank, params.min_rows
    )
    n_wanted = found.n_wanted
    for lane in range(n_lanes):
        if not splitter.n_levels[features[lane]]:
            scratch.is_constant[features[lane]] = (constant >> lane) & 1
            n_wanted -= ~(constant >> lane) & 1
    if gain >= 0 and gain > found.gain:
        return _Found(split, gain, n_wanted)
    return _Found(found.split, found.gain, n_wanted)


@routine
def _try_any(
    splitter: Splitter,
    params: TreeParams,
    scratch: Scratch,
    node: Node,
    feature: int,
    lane: int,
    found: _Found,
) -> _Found:
    """By a histogram, which is filled from the rows if `lane` is -1."""
    h, n_bins, (split, gain, n_wanted) = scratch.histogram, splitter.n_bins[feature], found
    if lane < 0:
        column = column_of(splitter, feature, len(node.keys))
        n_occupied = fill(h, node, column, n_bins, not splitter.n_levels[feature])
    else:
        n_occupied = move_lane(scratch.dense, node, lane, n_bins, h)
    scratch.is_constant[feature] = n_occupied == 1
    if n_occupied > 1:
        split, gain, tried = split_any(splitter, params, h, node, feature, n_occupied, split, gain)
        n_wanted -= tried
    clear(h, node, n_occupied)
    return _Found(split, gain, n_wanted)
