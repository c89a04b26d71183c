"""The best thresholds of up to eight numbers at once, by Gini or squared error.

A pass over the bins scores all lanes with vector instructions, which is mostly quicker than finding
out which bins hold rows.
"""

from typing import Any

import numpy as np

from core.arrays import Ints
from core.runtime.intrinsics import lowest_bit
from core.runtime.jit import inline, narrow, routine, signed, single, unsigned
from core.runtime.vectors import convert, highest_lane, load, repeat, store, to_bits, view, where
from core.trees import nodes
from core.trees.binning import MISSING
from core.trees.cart.dense_filling import LANES
from core.trees.cart.dense_histogram import Dense, accumulate
from core.trees.cart.node import Node, gain_scale

_NO_CUT, _NO_ALLOWED_CUT = -2.0, -1.0


@routine
def best_threshold(
    d: Dense, node: Node, bins_of: Ints, n_bins: int, by_rank: bool, min_rows: int
) -> tuple[int, float, int]:
    """The best split of the filled lanes, its gain (negative if none), and a bit per constant lane.

    `bins_of` has each feature's number of bins, and `n_bins` is the most bins or ranks of any lane.
    """
    accumulate(d, node, n_bins, min_rows)
    has_missing = to_bits(load(d.left_weights, MISSING, LANES) > 0)

    split, gain, constant = 0, -1.0, 0
    # Missing values are tried after the highest bin, by leaving theirs out, and before the lowest.
    for missing_last in range(int(has_missing != 0), -1, -1):
        if min_rows > 1 or node.width > 2:
            gains = _scan(d, node, node.width, missing_last, n_bins, min_rows)
        else:  # The usual case, whose constants compile to a shorter loop.
            gains = _scan(d, node, 2, missing_last, n_bins, 1)
        constant = to_bits(gains == _NO_CUT)
        ranks = view(gains, np.int32)  # Floats from 0 up have the order of their bits.
        lane = lowest_bit(to_bits(ranks == highest_lane(ranks)))
        store(d.best_gains, 0, gains)
        feature, found = d.features[lane], np.float64(d.best_gains[lane])
        if found >= max(gain, 0.0):
            gain = found
            threshold, left_weight = _midway(d, lane, n_bins, by_rank, bins_of[feature])
            is_told = (has_missing >> lane) & 1
            missing_right = missing_last == 1 if is_told else 2 * left_weight < node.weight
            split = nodes.threshold_split(feature, threshold, missing_right)
    return split, gain * gain_scale(node) * float(1 << d.scaling[1]) ** 2, constant


@inline
def _midway(d: Dense, lane: int, n_scanned: int, by_rank: bool, n_bins: int) -> tuple[int, int]:
    """A threshold between a lane's best bin and the next with rows, and the weight on its left."""
    low = signed(d.best_bins[lane])
    weight, high = signed(d.left_weights[low * LANES + lane]), low + 1
    while high < n_scanned and d.left_weights[unsigned(high * LANES + lane)] == weight:
        high += 1
    if low == MISSING or high == n_scanned:
        return MISSING if low == MISSING else n_bins, weight
    if by_rank:
        low, high = signed(d.ranks.bins[lane, low]), signed(d.ranks.bins[lane, high])
    return (low + high - 1) >> 1, weight


@inline
def _scan(d: Dense, node: Node, width: int, missing_last: int, n_bins: int, min_rows: int) -> Any:
    """Each lane's best gain, with its bin in `best_bins`."""
    excesses = d.excesses[missing_last if width > 2 else 0]
    missing = load(d.left_weights, MISSING, LANES) * missing_last
    n_missing = load(d.left_counts, MISSING, LANES) * missing_last
    of_missing = load(excesses, MISSING, LANES) * missing_last
    best_bins = bins = repeat(narrow(0), LANES)
    end, best = missing + node.weight, repeat(single(_NO_CUT), LANES)
    for at in range(0, n_bins * LANES, LANES):
        left, squares = load(d.left_weights, at, LANES), load(excesses, at, LANES)
        if width == 2:
            squares = (squares - of_missing) * (squares - of_missing)
        sides = convert(left - missing, np.float32) * convert(end - left, np.float32)
        gains = squares / sides
        if min_rows > 1:
            n_left = load(d.left_counts, at, LANES) - n_missing
            allowed = (n_left > min_rows - 1) & (n_left <= len(node.keys) - min_rows)
            gains = where(allowed, gains, _NO_ALLOWED_CUT)
        gains = where(sides > 0, gains, _NO_CUT)
        best_bins, best = where(gains > best, bins, best_bins), where(gains > best, gains, best)
        bins = bins + 1
    store(d.best_bins, 0, best_bins)
    return best
