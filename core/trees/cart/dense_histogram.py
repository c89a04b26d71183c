"""A node's totals in every bin of up to eight features, each in a lane of 32-bit sums."""

from typing import Any, NamedTuple

import numpy as np

from core.arrays import Array, Ints
from core.runtime.intrinsics import highest_bit
from core.runtime.jit import inline, kernel, narrow, signed, single, unsigned
from core.runtime.vectors import convert, load, repeat, store
from core.trees.binning import MISSING
from core.trees.cart.dense_filling import LANES, count_slots, fill_lanes
from core.trees.cart.dense_ranking import Ranks, fill_by_rank, new_ranks, suits_ranks
from core.trees.cart.histogram import Histogram
from core.trees.cart.node import Node, weight_of
from core.trees.cart.state import Splitter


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


@inline
def accumulate(d: Dense, node: Node, n_bins: int, min_rows: int) -> None:
    """Empty the cells into the totals up to each bin."""
    n_slots = count_slots(node, min_rows)
    if node.width == 2:
        _add_pairs(d, n_bins, n_slots)
    else:
        _add_classes(d, node.width, n_bins, n_slots)
    if min_rows > 1:
        _add_counts(d, node.width, n_bins, n_slots)


@inline
def _add_pairs(d: Dense, n_bins: int, n_slots: int) -> None:
    """For two classes, or regression."""
    pairs, mean = repeat(signed(0), LANES), d.shares[1]
    for bin_ in range(n_bins):
        pairs = pairs + _take(d.cells[0], bin_ * n_slots * LANES)
        left, total = convert(pairs, np.int32), convert(pairs >> 32, np.int32)
        store(d.left_weights, bin_ * LANES, left)
        excess = convert(total, np.float32) - convert(left, np.float32) * mean
        store(d.excesses[0], bin_ * LANES, excess)


@inline
def _add_classes(d: Dense, width: int, n_bins: int, n_slots: int) -> None:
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
    n_left = repeat(narrow(0), LANES)
    for bin_ in range(n_bins):
        at = ((bin_ + 1) * n_slots - 1) * LANES
        if width == 2:
            n_left = n_left + convert(_take(d.cells[0], at), np.int32)
        else:
            n_left = n_left + _take(d.cells[1], at)
        store(d.left_counts, bin_ * LANES, n_left)


@inline
def _take(cells: Array, at: int) -> Any:
    taken = load(cells, at, LANES)
    store(cells, at, taken & 0)
    return taken
