"""Writing a tree's splits and leaves."""

from typing import NamedTuple

from core.arrays import Floats, Indices, Ints
from core.runtime.jit import inline, routine, unsigned
from core.trees import nodes
from core.trees.cart.node import row_of
from core.trees.cart.state import Splitter


class Tree(NamedTuple):
    """A `LooseTree` as it grows, with the rows from which its leaves' values come."""

    nodes: Ints
    values: Floats
    used: Ints
    """How many of the `nodes`, and of the `values`."""
    gains: Floats
    n_shared: int
    votes: Indices
    """Empty, or each row's row of values. It begins as that of a pure leaf."""
    target: Floats
    weights: Floats
    n_classes: int
    origin: float
    """This and `unit` take a mean of the payloads to a leaf's value."""
    unit: float


@inline
def has_room(tree: Tree, splitter: Splitter, n_splits: int) -> bool:
    return bool(tree.used[0] + n_splits * (2 + len(splitter.level_set)) <= len(tree.nodes))


@inline
def place_children(tree: Tree, splitter: Splitter, position: int, split: int) -> int:
    """Reserve the children of the node at `position`, with any level set. Gives the node's word."""
    left, n_set = tree.used[0], 0
    if nodes.is_by_levels(split):
        bits = splitter.level_set[: nodes.set_words(splitter.n_bins[nodes.feature_of(split)])]
        split, n_set = nodes.store_set(split, bits, tree.nodes[left + 2 :])
    tree.nodes[unsigned(left)] = tree.nodes[unsigned(left + 1)] = 0
    tree.used[0] = left + 2 + n_set
    return nodes.with_children(split, left - position)


@inline
def write_split(tree: Tree, position: int, word: int, gain: float) -> int:
    """Gives the position of the left child."""
    tree.nodes[unsigned(position)] = word
    tree.gains[unsigned(nodes.feature_of(word))] += max(gain, 0.0)
    return position + nodes.distance_of(word)


@inline
def shared_value(tree: Tree, row: int) -> int:
    """The row of values of a pure leaf that holds this row of the table."""
    return int(tree.target[unsigned(row)]) if tree.n_classes else int(row)


@routine
def write_leaf(tree: Tree, position: int, keys: Ints, bounds: tuple[float, float]) -> None:
    """A leaf with a value of its own."""
    number, first = tree.n_shared + tree.used[1], tree.target[row_of(keys[0])]
    value, total = tree.values[tree.used[1]], 0.0
    tree.nodes[position], tree.used[1] = number, tree.used[1] + 1
    for output in range(len(value)):
        value[output] = 0.0
    for i in range(len(keys)):
        row = row_of(keys[i])
        target, weight = tree.target[row], tree.weights[row]
        total += weight
        if tree.n_classes:
            value[unsigned(target)] += weight
        else:
            value[0] += weight * (target - first)
        if len(tree.votes):
            tree.votes[row] = number
    for output in range(len(value)):
        value[output] = value[output] / total + (0.0 if tree.n_classes else first)
    lower, upper = tree.origin + tree.unit * bounds[0], tree.origin + tree.unit * bounds[1]
    if not lower <= value[-1] <= upper:
        value[-1] = min(max(value[-1], lower), upper)
        if tree.n_classes:
            value[0] = 1 - value[1]
