"""What the search for a split is told, and what it has to work with."""

from typing import NamedTuple

from core.arrays import Bins, Ints, Words
from core.runtime.jit import inline

_SPARSE = 16


class Rules(NamedTuple):
    max_depth: int
    max_leaves: int
    """0 for no limit."""
    min_rows: int
    """In a leaf."""
    max_features: int
    entropy: bool
    random_cuts: bool


class Search(NamedTuple):
    by_column: Bins
    by_row: Bins
    """The same bins, flat in both orders; this one is empty for a table that fits the cache."""
    n_bins: Ints
    n_levels: Ints
    features: Ints
    """Shuffled in place. Those known to be constant in the node come first."""
    level_set: Ints
    """The best split's set, if it is by levels."""
    gathered: Bins
    random_state: Words


@inline
def layout_for(search: Search, n_rows: int) -> tuple[Bins, int, int]:
    """The bins to read for a node, with the steps between rows and between features.

    A small node's rows lie far apart, and by row all features of each share one cache line.
    """
    n_features = len(search.n_bins)
    table_rows = len(search.by_column) // n_features
    if len(search.by_row) and n_rows * _SPARSE < table_rows:
        return search.by_row, n_features, 1
    return search.by_column, 1, table_rows
