"""Running binned rows down trees, with hardly a branch that depends on the data."""

from typing import Any

import numpy as np

from core.arrays import Array, Bins, Indices, Ints, Mask
from core.runtime.jit import inline, kernel, routine, signed, unsigned
from core.runtime.vectors import convert, load, repeat, store, to_bits, where
from core.trees import nodes as node
from core.trees.byte_sets import SET_ROWS, SET_WORDS, are_in_set

NO_ROWS = np.zeros(0, np.bool_)
_WALKERS = 2048
_CROWD = 20
_STEPS_BETWEEN_CHECKS = 3
_SWEEP_MAX_WORDS = 160
_SWEEP_MIN_ROWS = 64
# What a walk must be ready for. The narrower the case, the quicker its loop.
_THRESHOLDS, _UNLISTED, _ANY_SPLITS = range(3)


@kernel
def find_leaves(
    nodes: Ints,
    roots: Ints,
    most_levels: int,
    bins: Bins,
    skipped: Mask,
    as_values: bool,
    leaves: Indices,
) -> None:
    """Fill (trees, rows) `leaves` with each leaf's position in `nodes`, or its row of values.

    `roots` has each tree's first position, and then the end of the last. `most_levels` is that of
    the largest category, or 0. Rows that are `skipped` may be left as they are.
    """
    n_trees, n_rows = leaves.shape
    cells, found = bins.reshape(-1), leaves.reshape(-1)
    splits = _ANY_SPLITS if node.may_be_listed(most_levels + 2) else _UNLISTED
    if not most_levels and not _any_missing(cells):
        splits = _THRESHOLDS
    walkers = np.empty((3, max(_WALKERS, n_rows)), np.uint32)
    places, pending = np.empty(n_rows, np.uint16), np.empty(_SWEEP_MAX_WORDS, np.uint16)
    set_words, n_walkers = np.zeros(SET_WORDS, np.int64), 0
    for tree in range(n_trees):
        root, end, n_before = roots[tree], roots[tree + 1], n_walkers
        if n_rows >= _SWEEP_MIN_ROWS and end - root <= _SWEEP_MAX_WORDS:
            words = nodes[root:end]
            _sweep(words, bins, places, pending, set_words)
            for row in range(n_rows):
                leaves[tree, row] = words[places[row]] if as_values else root + places[row]
        else:
            n_walkers = _add_walkers(walkers, n_walkers, root, tree, n_rows, skipped)
            if splits != _THRESHOLDS and n_rows >= _CROWD:
                _move_crowds(nodes, bins, walkers, n_before, n_walkers, tree)
        # A small batch walks many trees at once, to keep as many loads in flight as a large one.
        if n_walkers + n_rows > walkers.shape[1] or tree == n_trees - 1:
            _walk(nodes, cells, n_rows, splits, walkers, n_walkers, as_values, found)
            n_walkers = 0


@kernel
def leaf_positions(nodes: Ints, roots: Ints) -> Ints:
    """Those of the trees that begin at `roots`. A level set's words may look like leaves."""
    is_node = np.zeros(len(nodes) + 1, np.bool_)
    for root in roots:
        is_node[root] = True
    positions, n_leaves = np.empty(len(nodes) // 2 + len(roots) + 1, np.int64), 0
    for position in range(len(nodes)):
        word, here = nodes[position], is_node[position]
        splits = here & ~node.is_leaf(word)
        left = unsigned(position + node.distance_of(word) if splits else len(nodes))
        is_node[left] = is_node[left + unsigned(splits)] = True
        positions[unsigned(n_leaves)] = position
        n_leaves += here & ~splits
    return positions[:n_leaves]


@inline
def _any_missing(cells: Bins) -> bool:
    found = False
    for index in range(len(cells)):
        found |= cells[index] == 0
    return found


@inline
def _add_walkers(walkers: Indices, n: int, root: int, tree: int, n_rows: int, skipped: Mask) -> int:
    """A walker is a position, a row, and the slot for its leaf. Gives their new number."""
    for row in range(n_rows):
        at = unsigned(n)
        walkers[0, at], walkers[1, at], walkers[2, at] = root, row, tree * n_rows + row
        n += 1 - skipped[row] if len(skipped) else 1
    return n


@routine
def _move_crowds(nodes: Ints, bins: Bins, walkers: Indices, first: int, n: int, tree: int) -> None:
    """Part one tree's rows split by split while many are at a node, which is decoded only once.

    The rows of a node lie together. Until they are done, only the first has its position, and its
    slot is spare and holds the node's end.
    """
    positions, rows, spare = walkers[0][first:n], walkers[1][first:n], walkers[2][first:n]
    start = 0
    if len(rows):
        spare[0] = len(rows)
    while start < len(rows):
        position, stop = signed(positions[start]), signed(spare[start])
        word, own = nodes[position], rows[start:stop]
        if len(own) < _CROWD or node.is_leaf(word):
            for i in range(start, stop):
                at = unsigned(i)
                positions[at], spare[at] = position, tree * bins.shape[1] + rows[at]
            start = stop
            continue
        column, left = bins[node.feature_of(word)], position + node.distance_of(word)
        n_left, rights = 0, spare[start:stop]
        for i in range(len(own)):
            row = own[unsigned(i)]
            own[unsigned(n_left)] = rights[unsigned(i - n_left)] = row
            n_left += 1 - node.goes_right(word, nodes, left + 2, signed(column[row]))
        for i in range(len(own) - n_left):
            own[unsigned(n_left + i)] = rights[i]
        if n_left:
            positions[start], spare[start] = left, start + n_left
        if n_left < len(own):
            positions[start + n_left], spare[start + n_left] = left + 1, stop


@inline
def _walk(
    nodes: Ints,
    cells: Bins,
    stride: int,
    splits: int,
    walkers: Indices,
    n: int,
    as_values: bool,
    found: Indices,
) -> None:
    """Step all walkers down together, and now and then drop those that have arrived."""
    positions, rows, slots = walkers[0], walkers[1], walkers[2]
    while n:
        for _ in range(_STEPS_BETWEEN_CHECKS):
            if splits == _THRESHOLDS:
                for i in range(n):
                    word = node.as_split(nodes[positions[i]])
                    bin_ = cells[unsigned(node.feature_of(word) * stride + rows[i])]
                    positions[i] += node.distance_of(word) + (bin_ > node.threshold_of(word))
            elif splits == _ANY_SPLITS:
                for i in range(n):
                    word = node.as_split(nodes[positions[i]])
                    bin_ = signed(cells[unsigned(node.feature_of(word) * stride + rows[i])])
                    left = positions[i] + node.distance_of(word)
                    positions[i] = left + node.goes_right(word, nodes, left + 2, bin_)
            else:
                for i in range(n):
                    word = node.as_split(nodes[positions[i]])
                    bin_ = signed(cells[unsigned(node.feature_of(word) * stride + rows[i])])
                    left, by_levels = positions[i] + node.distance_of(word), node.is_by_levels(word)
                    # As `goes_right`, but a mix of numbers and categories costs no branch.
                    bit = node.in_set(nodes, left + 2 * by_levels, bin_ * by_levels) & by_levels
                    positions[i] = left + (bit | node.above_threshold(word, bin_))
        n_active = 0
        for i in range(n):
            position, row, slot = positions[i], rows[i], slots[i]
            word = nodes[position]
            found[slot] = word if as_values else position
            kept = unsigned(n_active)
            positions[kept], rows[kept], slots[kept] = position, row, slot
            n_active += not node.is_leaf(word)
        n = n_active


@inline
def _sweep(tree: Ints, bins: Bins, places: Array, pending: Array, set_words: Ints) -> None:
    """Apply each split of a small tree to all rows, which the compiler does 16 rows at a time."""
    for row in range(len(places)):
        places[row] = 0
    pending[0], n_pending = 0, 1
    while n_pending:
        n_pending -= 1
        here = np.uint16(pending[n_pending])
        word = tree[here]
        if node.is_leaf(word):
            continue
        left = np.uint16(here + node.distance_of(word))
        right = np.uint16(left + 1)
        pending[n_pending], pending[n_pending + 1] = left, right
        n_pending += 2
        column = bins[node.feature_of(word)]
        if node.is_listed(word):
            for row in range(len(places)):
                if places[row] == here:
                    bin_ = signed(column[row])
                    places[row] = left + node.goes_right(word, tree, signed(left) + 2, bin_)
        elif node.is_by_levels(word):
            n_done = _sweep_by_levels(tree[left + 2 :], column, here, left, places, set_words)
            for row in range(n_done, len(places)):
                child = left + node.in_set(tree, signed(left) + 2, signed(column[row]))
                places[row] = child if places[row] == here else places[row]
        else:
            # As `above_threshold`, but in 16 bits.
            shift = np.uint16(node.missing_goes_right(word))
            threshold = np.uint16(node.threshold_of(word) - shift)
            for row in range(len(places)):
                place = places[row]
                side = right if np.uint16(column[row] - shift) > threshold else left
                places[row] = side if place == here else place


@inline
def _sweep_by_levels(
    level_set: Ints, column: Bins, here: Any, left: Any, places: Array, set_words: Ints
) -> int:
    """Takes whole vectors of rows until one has a bin of two bytes. Gives how many rows it took."""
    for index in range(min(len(level_set), SET_WORDS)):
        set_words[index] = level_set[index]  # A shorter set may end the tree.
    words, lefts, row = load(set_words, 0, SET_WORDS), repeat(left, SET_ROWS), 0
    while row + SET_ROWS <= len(places) and not to_bits(load(column, row, SET_ROWS) > 255):
        goes_right = are_in_set(words, convert(load(column, row, SET_ROWS), np.uint8))
        current = load(places, row, SET_ROWS)
        children = where(goes_right, lefts + 1, lefts)
        store(places, row, where(current == here, children, current))
        row += SET_ROWS
    return row
