"""The options of a growing tree, and the table as its splitter reads it."""

from typing import NamedTuple

from core.arrays import Bytes, Ints, Words
from core.data.randomness import below
from core.runtime.jit import inline, signed, unsigned
from core.trees.cart.node import row_of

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
    by_column: Bytes
    """This, `offsets` and `stride` are a `BinColumns`."""
    offsets: Ints
    stride: int
    by_row: Bytes
    """The same bytes a row at a time. Empty for a table that fits the cache."""
    n_bins: Ints
    n_levels: Ints
    directions: Ints
    """1 or -1 for a feature along which the prediction may only rise or fall; else 0."""
    features: Ints
    """Shuffled in place. Those known to be constant in the node come first."""
    level_set: Ints
    """If the best split so far is by levels: one bit for each bin that goes right."""
    random_state: Words


class Column(NamedTuple):
    """Where one feature's bins are."""

    cells: Bytes
    first: int
    step: int
    is_wide: bool


@inline
def is_plain(params: TreeParams) -> bool:
    """Whether the quick searches apply."""
    limits_random_cuts = params.random_cuts and params.min_rows > 1
    return not (params.entropy or params.monotone or limits_random_cuts)


@inline
def column_of(splitter: Splitter, feature: int, n_rows: int) -> Column:
    """A small node's rows lie far apart, and by row all features of each share one cache line."""
    offset = splitter.offsets[unsigned(feature)]
    width = splitter.offsets[unsigned(feature + 1)] - offset
    if len(splitter.by_row) and n_rows * _SPARSE < splitter.stride:
        return Column(splitter.by_row, offset, splitter.offsets[-1], width == 2)
    return Column(splitter.by_column, offset * splitter.stride, width, width == 2)


@inline
def bin_at(column: Column, key: int) -> int:
    place = column.first + signed(row_of(key)) * column.step
    bin_: int = signed(column.cells[unsigned(place)])
    return bin_ | signed(column.cells[unsigned(place + 1)]) << 8 if column.is_wide else bin_


@inline
def draw_feature(splitter: Splitter, position: int) -> int:
    """Move a random one of the features from `position` on to there."""
    features = splitter.features
    swap(features, position, position + below(splitter.random_state, len(features) - position))
    feature: int = features[unsigned(position)]
    return feature


@inline
def swap(features: Ints, a: int, b: int) -> None:
    features[unsigned(a)], features[unsigned(b)] = features[unsigned(b)], features[unsigned(a)]
