"""The walk over a tree's splits that gives every feature its Shapley value.

At a split on a known feature a row takes its own side. On an unknown one it takes both, in the
shares of the training rows. Let each feature be known with chance t. By Owen's formula (1972), a
feature's Shapley value is the integral over t of what knowing it adds to the expected output.
That is a polynomial in t, so Gauss-Legendre quadrature is exact with half as many points as a
path has features, and one walk over a tree's splits serves all of them.

For a row at one split, with `share` the left side's share of the training rows:

    lean   1 − share if the row goes left, −share if it goes right, and 0 if the row has left this
           path at an earlier split on the same feature, since the feature must then be unknown
    kept   the product of the shares at those earlier splits
    known  t / (t + (1 − t) kept): the chance that the feature is known, given that they were passed

The row then goes left with chance share + known × lean, and the split adds to its feature

    P(reaching it) × lean × (E[left] − E[right]) × kept / (t + (1 − t) kept)²
"""

from typing import NamedTuple, Self

import numpy as np

from core.arrays import Bins, Floats, Ints, Words
from core.runtime.intrinsics import load_shared
from core.runtime.jit import inline, kernel, signed, unsigned
from core.trees import nodes as node


class Trees(NamedTuple):
    nodes: Ints
    roots: Ints
    values: Floats
    first_outputs: Ints
    weights: Floats
    shares: Floats
    """By node: its share of its parent's training rows."""
    nonzero: Words
    """By node: bit k % 64 is set if some leaf below it has a value in column k."""
    n_points: Ints
    """By tree: the quadrature points that it needs."""
    points: Floats
    """[n, 0] has the points of the n-point rule on (0, 1), and [n, 1] their weights."""


class _Rows(NamedTuple):
    bins: Bins
    start: int
    n: int


class Path(NamedTuple):
    """The splits from a root down to the one in hand, by depth.

    The two sides of the split at depth d are the edges 2d + 1 and 2d + 2. Edge 0 leads to the root.
    """

    positions: Ints
    sides_done: Ints
    earlier: Ints
    """The last edge above that split which tests the same feature, or 0."""
    last_edge: Ints
    """The same by feature, for the whole path."""
    kept: Floats
    """By edge."""
    passes: Floats
    """(edges, rows): 1 if the row takes this edge, and all above it on the same feature."""
    lean: Floats
    """(depths, rows)"""
    reach: Floats
    """(depths, points, rows): the chance of getting to the split."""
    expected: Floats
    """(edges, points, rows): the expected output below the edge."""
    is_constant: Ints
    """By edge: whether `expected` is the same at every point, and is only written at the first."""

    @classmethod
    def empty(cls, depth: int, n_points: int, n_features: int, n_rows: int) -> Self:
        n_edges = 2 * depth + 1
        positions, sides_done, earlier = np.zeros((3, depth), np.int64)
        return cls(
            positions,
            sides_done,
            earlier,
            last_edge=np.zeros(n_features, np.int64),
            kept=np.ones(n_edges),
            passes=np.ones((n_edges, n_rows)),
            lean=np.empty((depth, n_rows)),
            reach=np.ones((depth, n_points, n_rows)),
            expected=np.empty((n_edges, n_points, n_rows)),
            is_constant=np.zeros(n_edges, np.int64),
        )


@kernel
def add_trees(
    trees: Trees, part: Ints, bins: Bins, start: int, path: Path, to: Floats, stop_flag: Ints
) -> None:
    """Add some trees' values for rows from `start` on to (outputs, features, rows) `to`."""
    for tree in part:
        if load_shared(stop_flag, 0):
            return
        for column in range(trees.values.shape[1]):
            values = to[trees.first_outputs[tree] + column]
            if to.shape[2] == 1:
                # With the count a constant, this copy is compiled without its loops over rows.
                _walk(trees, tree, column, _Rows(bins, start, 1), path, values)
            else:
                _walk(trees, tree, column, _Rows(bins, start, to.shape[2]), path, values)


@inline
def _walk(trees: Trees, tree: int, column: int, rows: _Rows, path: Path, to: Floats) -> None:
    """Depth first, for one column of the leaves' values. A subtree of zeros counts as a leaf."""
    nodes, bit = trees.nodes, unsigned(1) << unsigned(column & 63)
    root, n_points = trees.roots[tree], trees.n_points[tree]
    if node.is_leaf(nodes[root]) or not trees.nonzero[root] & bit:
        return
    points, weights = trees.points[n_points, 0, :n_points], trees.points[n_points, 1]
    depth = 0
    _enter(trees, root, depth, rows, path)
    while depth >= 0:
        position, side = path.positions[unsigned(depth)], path.sides_done[unsigned(depth)]
        word = nodes[unsigned(position)]
        left, feature = position + node.distance_of(word), unsigned(node.feature_of(word))
        if side == 2:
            _leave(depth, trees.shares[unsigned(left)], points, weights, rows, path, to[feature])
            path.last_edge[feature] = path.earlier[unsigned(depth)]
            depth -= 1
            continue
        child, edge = unsigned(left + side), 2 * depth + 1 + side
        path.sides_done[unsigned(depth)] = side + 1
        has_values = trees.nonzero[child] & bit != 0
        is_split = has_values and not node.is_leaf(nodes[child])
        path.is_constant[unsigned(edge)] = not is_split
        if is_split:
            path.last_edge[feature] = edge
            _descend(depth, 1.0 - 2 * side, trees.shares[child], points, rows, path)
            depth += 1
            _enter(trees, left + side, depth, rows, path)
        else:
            value = trees.values[nodes[child], column] if has_values else 0.0
            value, expected = value * trees.weights[tree], path.expected[unsigned(edge), 0]
            for row in range(rows.n):
                expected[row] = value


@inline
def _enter(trees: Trees, position: int, depth: int, rows: _Rows, path: Path) -> None:
    """See which side of a split each row takes."""
    word, at = trees.nodes[unsigned(position)], unsigned(depth)
    left, feature = position + node.distance_of(word), unsigned(node.feature_of(word))
    earlier, share = path.last_edge[feature], trees.shares[unsigned(left)]
    path.positions[at], path.sides_done[at], path.earlier[at] = position, 0, earlier
    on_left, on_right = unsigned(2 * depth + 1), unsigned(2 * depth + 2)
    kept = path.kept[unsigned(earlier)]
    path.kept[on_left], path.kept[on_right] = kept * share, kept * (1 - share)
    passed, lean, cells = path.passes[unsigned(earlier)], path.lean[at], rows.bins[feature]
    lefts, rights = path.passes[on_left], path.passes[on_right]
    if node.is_by_levels(word):
        level_set = node.set_start(word, position)
        for row in range(rows.n):
            bin_ = signed(cells[unsigned(rows.start + row)])
            rights[row] = passed[row] * node.goes_right(word, trees.nodes, level_set, bin_)
    else:
        for row in range(rows.n):
            goes_right = node.above_threshold(word, cells[unsigned(rows.start + row)])
            so_far = passed[row]
            rights[row] = so_far if goes_right else 0.0
    for row in range(rows.n):
        so_far, right = passed[row], rights[row]
        lefts[row], lean[row] = so_far - right, so_far * (1 - share) - right


@inline
def _descend(
    depth: int, sign: float, share: float, points: Floats, rows: _Rows, path: Path
) -> None:
    """The chance of reaching a child, whose `sign` is 1 on the left and −1 on the right."""
    at = unsigned(depth)
    kept, lean = path.kept[unsigned(path.earlier[at])], path.lean[at]
    for point in range(len(points)):
        t = points[point]
        known = sign * t / (t + (1 - t) * kept)
        above, below = path.reach[at, point], path.reach[unsigned(depth + 1), point]
        for row in range(rows.n):
            below[row] = above[row] * (share + known * lean[row])


@inline
def _leave(
    depth: int,
    share: float,
    points: Floats,
    weights: Floats,
    rows: _Rows,
    path: Path,
    values: Floats,
) -> None:
    """With both sides done, add to the feature's values, and pass the expected output up."""
    at, on_left, on_right = unsigned(depth), unsigned(2 * depth + 1), unsigned(2 * depth + 2)
    kept, lean = path.kept[unsigned(path.earlier[at])], path.lean[at]
    above = unsigned(2 * depth - 2 + path.sides_done[unsigned(depth - 1)] if depth else 0)
    for point in range(len(points)):
        t = points[point]
        inverse = 1 / (t + (1 - t) * kept)
        known, factor = t * inverse, weights[point] * kept * inverse * inverse
        lefts = path.expected[on_left, unsigned(point * (1 - path.is_constant[on_left]))]
        rights = path.expected[on_right, unsigned(point * (1 - path.is_constant[on_right]))]
        reach, expected = path.reach[at, point], path.expected[above, point]
        for row in range(rows.n):
            right = rights[row]
            gap, leaning = lefts[row] - right, lean[row]
            values[row] += factor * reach[row] * leaning * gap
            expected[row] = right + gap * (share + known * leaning)
