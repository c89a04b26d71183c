"""The options of a growing tree, and the table as its splitter reads it."""

from typing import NamedTuple

from core.arrays import Bins, Ints, Words
from core.runtime.jit import inline

_SPARSE = 16
"""A node with less than one in so many of the table's rows reads its bins by row."""


class TreeParams(NamedTuple):
    n_shared: int
    """See `LooseTree`."""
    max_depth: int
    max_leaves: int
    """0 for no limit."""
    min_rows: int
    """In a leaf."""
    min_rows_to_split: int
    max_features: int
    entropy: bool
    random_cuts: bool
    """Draw one cut for each feature, in place of finding its best."""
    monotone: bool
    """Whether any feature has a direction."""


class Splitter(NamedTuple):
    by_column: Bins
    by_row: Bins
    """The same bins, flat in both orders; this one is empty for a table that fits the cache."""
    n_bins: Ints
    n_levels: Ints
    directions: Ints
    """1 or -1 for a feature along which the prediction may only rise or fall; else 0."""
    features: Ints
    """Shuffled in place. Those known to be constant in the node come first."""
    level_set: Ints
    """If the best split so far is by levels: one bit for each bin that goes right."""
    gathered: Bins
    """The bins of one feature for the rows of one node, when a random cut needs no histogram."""
    random_state: Words


@inline
def layout_for(splitter: Splitter, n_rows: int) -> tuple[Bins, int, int]:
    """The bins to read for a node, with the steps between rows and between features.

    A small node's rows lie far apart, and by row all features of each share one cache line.
    """
    n_features = len(splitter.n_bins)
    table_rows = len(splitter.by_column) // n_features
    if len(splitter.by_row) and n_rows * _SPARSE < table_rows:
        return splitter.by_row, n_features, 1
    return splitter.by_column, 1, table_rows
