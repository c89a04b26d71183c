"""A forest as the attributes of ONNX's `TreeEnsemble`.

A leaf there adds to one output, and one of ours may hold shares of several classes. So a tree is
written in layers: layer j gives each leaf's j-th share that is not zero, and is pruned to the
leaves that have one. Most leaves are pure, so the layers after the first are small.
"""

import numpy as np
from scipy.sparse import csr_array

from app.budget import claim
from app.errors import Invalid
from core.arrays import Array, Floats, Ints
from core.trees.binning import Binner
from core.trees.forest import Forest
from core.trees.level_sets import LevelSets, numbered
from core.trees.nodes import LEAF, Splits, read_splits

_BRANCH_LEQ, _BRANCH_MEMBER = 0, 6
_MEMORY_PER_FILE_BYTE = 8
_BYTES_PER_SPLIT, _BYTES_PER_MEMBER = 60, 8
# ONNX Runtime merges successive sets of members from 1 to 64 when their leaves have equal weights,
# even for different classes. A last member that no row has keeps them apart. NaN closes a set.
_SET_ENDING = (65_536.0, np.nan)


def tree_ensemble(forest: Forest, weights: Floats, max_bytes: int) -> dict[str, Array]:
    """For inputs in which a number is itself, and a category is its bin."""
    layers = _Layers(forest)
    split_bytes = _BYTES_PER_SPLIT * int(layers.counts.sum())
    _check_size(split_bytes, max_bytes)
    claim(_MEMORY_PER_FILE_BYTE * split_bytes)
    positions, layer = numbered(layers.counts)
    splits = read_splits(forest.nodes, positions)
    sets = LevelSets.of(forest, positions[splits.by_levels])
    _check_size(split_bytes + _BYTES_PER_MEMBER * sets.n_bins, max_bytes)
    claim(_MEMORY_PER_FILE_BYTE * _BYTES_PER_MEMBER * sets.n_bins)

    # The true branch is the left one, unless a set lists the bins that go right.
    swapped = np.zeros(len(positions), bool)
    swapped[splits.by_levels] = sets.lists_right
    children = np.where(swapped, [splits.rights, splits.lefts], [splits.lefts, splits.rights])
    ends = (forest.nodes[children] <= LEAF) | (layers.counts[children] <= layer)
    ids = layers.first_ids[children] + layer
    ids[ends] = np.arange(np.count_nonzero(ends))
    leaves = children[ends]
    outputs, values = layers.shares(leaves, np.broadcast_to(layer, ends.shape)[ends])
    trees = np.searchsorted(forest.roots, leaves, "right") - 1

    attributes = {
        "tree_roots": np.flatnonzero(np.isin(positions, forest.roots)),
        "nodes_featureids": splits.features,
        "nodes_modes": np.where(splits.by_levels, _BRANCH_MEMBER, _BRANCH_LEQ).astype(np.uint8),
        "nodes_splits": _cuts(forest.binner, splits),
        "nodes_missing_value_tracks_true": ~(splits.missing_right | splits.by_levels),
        "nodes_truenodeids": ids[0],
        "nodes_trueleafs": ends[0],
        "nodes_falsenodeids": ids[1],
        "nodes_falseleafs": ends[1],
        "leaf_targetids": forest.first_outputs[trees] + outputs,
        "leaf_weights": weights[trees] * values,
    }
    return attributes | ({"membership_values": _members(sets)} if sets.n_bins else {})


class _Layers:
    """`counts` has, for each position in the forest, the number of layers in which it splits."""

    def __init__(self, forest: Forest) -> None:
        self._forest = forest
        self._shares = csr_array(forest.values)
        self._n_shares = np.diff(self._shares.indptr)
        roots = forest.roots[:-1]
        most_shares = self._most_shares_below(roots)
        self.counts = np.where(forest.nodes <= LEAF, 0, most_shares)
        # ONNX has no tree without a split, so a lone leaf becomes a split between two copies.
        self.counts[roots] = np.maximum(most_shares[roots], 1)
        self.first_ids = np.cumsum(self.counts) - self.counts

    def shares(self, positions: Ints, layers: Ints) -> tuple[Ints, Floats]:
        """The output and the amount that each adds. A pruned branch adds 0."""
        outputs, values = np.zeros(len(positions), np.int64), np.zeros(len(positions))
        leaves = np.flatnonzero(self._forest.nodes[positions] <= LEAF)
        leaves = leaves[layers[leaves] < self._n_shares[self._forest.nodes[positions[leaves]]]]
        entries = self._shares.indptr[self._forest.nodes[positions[leaves]]] + layers[leaves]
        outputs[leaves], values[leaves] = self._shares.indices[entries], self._shares.data[entries]
        return outputs, values

    def _most_shares_below(self, roots: Ints) -> Ints:
        """Walks from the roots, since `nodes` also holds level sets and gaps."""
        nodes = self._forest.nodes
        most = np.zeros(len(nodes), np.int64)
        generations, frontier = [], roots
        while len(frontier):
            at_leaf = nodes[frontier] <= LEAF
            leaves, parents = frontier[at_leaf], frontier[~at_leaf]
            most[leaves] = self._n_shares[self._forest.nodes[leaves]]
            splits = read_splits(nodes, parents)
            frontier = np.concatenate([splits.lefts, splits.rights])
            generations.append((parents, frontier.reshape(2, -1)))
        for parents, children in reversed(generations):
            most[parents] = most[children].max(axis=0)
        return most


def _members(sets: LevelSets) -> Floats:
    """Each set's bins, and then its ending."""
    owners, bins = sets.bins()
    listed = np.zeros(len(bins) + len(_SET_ENDING) * len(sets.lists_right), bool)
    listed[np.arange(len(bins)) + len(_SET_ENDING) * owners] = True
    members = np.empty(len(listed))
    members[listed] = bins
    members[~listed] = np.tile(_SET_ENDING, len(sets.lists_right))
    return members


def _cuts(binner: Binner, splits: Splits) -> Floats:
    """The greatest number that goes left: the upper edge of the threshold's bin."""
    cuts = np.where(splits.thresholds == 0, -np.inf, np.inf)
    edges = binner.starts[splits.features] + splits.thresholds - 1
    bounded = (splits.thresholds > 0) & (edges < binner.starts[splits.features + 1])
    cuts[bounded] = binner.edges[edges[bounded]]
    return cuts


def _check_size(n_bytes: int, max_bytes: int) -> None:
    if n_bytes > max_bytes:
        raise Invalid(
            f"As ONNX this model would take about {n_bytes:,} bytes, and the limit is "
            f"{max_bytes:,}. Train with fewer members, or with max_depth or max_leaf_nodes."
        )
