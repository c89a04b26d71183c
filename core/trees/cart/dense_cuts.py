"""The best thresholds of up to eight numbers at once, by Gini or squared error.

Each feature has a lane of 32-bit sums. One pass over the bins scores all lanes with vector
instructions, which is quicker than finding out which bins hold rows.
"""

from typing import Any, NamedTuple

import numpy as np

from core.arrays import Array, Ints
from core.runtime.intrinsics import highest_bit, lowest_bit
from core.runtime.jit import inline, kernel, narrow, routine, signed, single, unsigned
from core.runtime.vectors import convert, highest_lane, load, repeat, store, to_bits, view, where
from core.trees import nodes
from core.trees.binning import MISSING
from core.trees.cart.dense_filling import LANES, count_slots, fill_lanes
from core.trees.cart.dense_ranking import Ranks, fill_by_rank, new_ranks, suits_ranks
from core.trees.cart.histogram import Histogram
from core.trees.cart.node import Node, gain_scale, weight_of
from core.trees.cart.state import Splitter

_NO_CUT, _NO_ALLOWED_CUT = -2.0, -1.0


class Dense(NamedTuple):
    features: Ints
    """Of the lanes."""
    cells: tuple[Ints, Array]
    """All zeros between uses. See `dense_filling`."""
    pairs: Ints
    """What each of the node's rows adds to a cell of 64 bits."""
    scaling: Ints
    """In regression: the mean that was taken off the payloads, and how far they were shifted."""
    left_weights: Array
    """(bins, lanes): the weight up to and including each bin."""
    left_counts: Array
    """The same of rows, if leaves have a least number of them."""
    excesses: tuple[Array, Array]
    """The same of targets, less what the node's mean would give. With more than two classes, the
    first has these squared and added up, and the second that without the missing values."""
    left_totals: Array
    """(classes, lanes): the left side of the cut that is being scored."""
    missing_excesses: Array
    shares: Array
    """Each class's share of the node's weight; in regression, the second is the mean target."""
    best_bins: Array
    best_gains: Array
    ranks: Ranks


@kernel
def new_dense(pairs: Ints, most_bins: int, width: int) -> Dense:
    cells = np.zeros(most_bins * max(2, width // 2 + 1) * LANES, np.int64)
    return Dense(
        features=np.zeros(LANES, np.int64),
        cells=(cells, cells.view(np.int32)),
        pairs=pairs,
        scaling=np.zeros(2, np.int64),
        left_weights=np.empty(most_bins * LANES, np.int32),
        left_counts=np.zeros(most_bins * LANES, np.int32),
        excesses=(np.empty(most_bins * LANES, np.float32), np.empty(most_bins * LANES, np.float32)),
        left_totals=np.empty(width * LANES, np.int32),
        missing_excesses=np.empty(width * LANES, np.float32),
        shares=np.empty(width, np.float32),
        best_bins=np.empty(LANES, np.int32),
        best_gains=np.empty(LANES, np.float32),
        ranks=new_ranks(most_bins),
    )


@inline
def suits_dense(n_bins: int, is_category: bool, n_rows: int) -> bool:
    """Not for a few rows among many bins. A category's are visited one by one."""
    return n_bins <= (min(n_rows, 256) if is_category else max(256, LANES * n_rows))


@inline
def open_dense(d: Dense, node: Node) -> None:
    """Once for each node."""
    keys, payloads = node.keys, node.payloads
    if not node.is_regression:
        for slot in range(node.width):
            d.shares[slot] = node.totals[slot] / node.weight
        for i in range(len(keys) if node.width == 2 else 0):
            d.pairs[i] = weight_of(keys[i]) + ((weight_of(keys[i]) & -payloads[i]) << 32)
        return
    # Payloads are centred, and shifted until their sizes add up to 2³⁰.
    mean, size, total = int(node.totals[1] / node.weight), 1, 0
    for i in range(len(keys)):
        d.pairs[i] = centred = payloads[i] - weight_of(keys[i]) * mean
        size += abs(centred)
    shift = max(highest_bit(size) - 29, 0)
    for i in range(len(keys)):
        amount = (d.pairs[i] + (1 << shift >> 1)) >> shift
        d.pairs[i], total = weight_of(keys[i]) + (amount << 32), total + amount
    d.shares[1] = total / node.weight
    d.scaling[0], d.scaling[1] = mean, shift


@inline
def fill_dense(
    d: Dense, n_slots: int, splitter: Splitter, features: Ints, node: Node
) -> tuple[int, bool]:
    """Gives the most bins that a number's lane has, and whether they go by rank."""
    n_bins = 0
    for lane in range(len(features)):
        if not splitter.n_levels[features[lane]]:
            n_bins = max(n_bins, splitter.n_bins[features[lane]])
    if suits_ranks(node, n_bins):
        return fill_by_rank(d.cells[1], n_slots, d.ranks, splitter, features, node), True
    fill_lanes(d.cells, n_slots, splitter, features, node, d.pairs)
    return n_bins, False


@inline
def move_lane(d: Dense, node: Node, lane: int, n_bins: int, h: Histogram) -> int:
    """Empty a lane into a histogram, as its `fill` would leave it. Gives the bins with rows."""
    (wide, cells), width, n_occupied = d.cells, node.width, 0
    n_slots = count_slots(node, 1 + len(h.counts))
    for bin_ in range(n_bins):
        at, weight, n_rows = bin_ * n_slots * LANES + lane, 0, 0
        if width == 2:
            weight, total = wide[unsigned(at)] & 0xFFFFFFFF, wide[unsigned(at)] >> 32
            h.cells[2 * bin_] = weight if node.is_regression else weight - total
            h.cells[2 * bin_ + 1] = (total << d.scaling[1]) + weight * d.scaling[0]
            n_rows = wide[unsigned(at + (n_slots - 1) * LANES)]
            wide[unsigned(at)] = wide[unsigned(at + (n_slots - 1) * LANES)] = 0
        else:
            n_rows = cells[unsigned(at + (n_slots - 1) * LANES)]
            for slot in range(width):
                h.cells[unsigned(bin_ * width + slot)] = cell = cells[unsigned(at + slot * LANES)]
                cells[unsigned(at + slot * LANES)], weight = 0, weight + cell
            cells[unsigned(at + (n_slots - 1) * LANES)] = 0
        if len(h.counts):
            h.counts[bin_] = n_rows
        h.order[unsigned(n_occupied)] = bin_
        n_occupied += weight > 0
    return n_occupied


@routine
def best_threshold(
    d: Dense, node: Node, bins_of: Ints, n_bins: int, by_rank: bool, min_rows: int
) -> tuple[int, float, int]:
    """The best split of the filled lanes, its gain (negative if none), and a bit per constant lane.

    `bins_of` has each feature's number of bins, and `n_bins` is the most bins or ranks of any lane.
    """
    n_slots = count_slots(node, min_rows)
    if node.width == 2:
        _add_pairs(d, n_bins, n_slots)
    else:
        _add_classes(d, node.width, n_bins, n_slots)
    if min_rows > 1:
        _add_counts(d, node.width, n_bins, n_slots)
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
def _add_pairs(d: Dense, n_bins: int, n_slots: int) -> None:
    """Empty the cells of two classes or of regression into `left_weights` and `excesses`."""
    pairs, mean = repeat(signed(0), LANES), d.shares[1]
    for bin_ in range(n_bins):
        pairs = pairs + _take(d.cells[0], bin_ * n_slots * LANES)
        left, total = convert(pairs, np.int32), convert(pairs >> 32, np.int32)
        store(d.left_weights, bin_ * LANES, left)
        store(d.excesses[0], bin_ * LANES, convert(total, np.float32) - convert(left, np.float32) * mean)


@inline
def _add_classes(d: Dense, width: int, n_bins: int, n_slots: int) -> None:
    """The same for more classes."""
    cells, left = d.cells[1], repeat(narrow(0), LANES)
    for slot in range(width):
        store(d.left_totals, slot * LANES, left)
    for bin_ in range(n_bins):
        at = bin_ * n_slots * LANES
        for slot in range(width):
            left = left + load(cells, at + slot * LANES, LANES)
        squares = without_missing = repeat(single(0), LANES)
        for slot in range(width):
            total = load(d.left_totals, slot * LANES, LANES) + _take(cells, at + slot * LANES)
            store(d.left_totals, slot * LANES, total)
            excess = convert(total, np.float32) - convert(left, np.float32) * d.shares[slot]
            if bin_ == MISSING:
                store(d.missing_excesses, slot * LANES, excess)
            rest = excess - load(d.missing_excesses, slot * LANES, LANES)
            squares, without_missing = squares + excess * excess, without_missing + rest * rest
        store(d.left_weights, bin_ * LANES, left)
        store(d.excesses[0], bin_ * LANES, squares)
        store(d.excesses[1], bin_ * LANES, without_missing)


@inline
def _add_counts(d: Dense, width: int, n_bins: int, n_slots: int) -> None:
    """The same for the last slot, into `left_counts`."""
    n_left = repeat(narrow(0), LANES)
    for bin_ in range(n_bins):
        at = ((bin_ + 1) * n_slots - 1) * LANES
        if width == 2:
            n_left = n_left + convert(_take(d.cells[0], at), np.int32)
        else:
            n_left = n_left + _take(d.cells[1], at)
        store(d.left_counts, bin_ * LANES, n_left)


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


@inline
def _take(cells: Array, at: int) -> Any:
    taken = load(cells, at, LANES)
    store(cells, at, taken & 0)
    return taken
