"""The search for one node's best split, among a random few of the features."""

from typing import NamedTuple

from core.arrays import Bins, Ints
from core.data.randomness import below
from core.runtime.jit import inline, unsigned
from core.trees import nodes
from core.trees.binning import MISSING
from core.trees.cart.criterion import perfect_gain
from core.trees.cart.filling import fill
from core.trees.cart.general_cuts import split_any
from core.trees.cart.histogram import MAX_LANES, Histogram, Node, clear, lane_of, mark_occupied
from core.trees.cart.plain_cuts import Cut, best_threshold, gather, given_threshold
from core.trees.cart.state import Splitter, TreeParams, layout_for

NO_SPLIT = -1
_NO_GAIN = -1e200


class _Found(NamedTuple):
    """The best split so far."""

    split: int
    gain: float
    n_wanted: int
    """The features still to try. A constant one does not count."""
    n_constant: int


@inline
def find_split(
    splitter: Splitter, params: TreeParams, histogram: Histogram, node: Node, n_constant: int
) -> tuple[int, float, int]:
    """The split (or `NO_SPLIT`), its gain, and how many features are now known to be constant."""
    features, layout = splitter.features, layout_for(splitter, len(node.keys))
    perfect = perfect_gain(histogram, node, params.entropy)
    # Any split of two rows is perfect, so one feature is enough.
    found = _Found(NO_SPLIT, _NO_GAIN, params.max_features if len(node.keys) > 2 else 1, n_constant)
    end = n_constant
    while end < len(features) and (found.n_wanted > 0 or found.split == NO_SPLIT):
        first, end = end, min(end + _n_lanes(found.n_wanted), len(features))
        for position in range(first, end):
            drawn = position + below(splitter.random_state, len(features) - position)
            _swap(features, position, drawn)
        if params.random_cuts and _is_plain(params):
            found, first = _try_directly(splitter, histogram, node, layout, first, end, found)
        if first < end and found.gain < perfect:
            found = _try_by_histogram(splitter, params, histogram, node, layout, first, end, found)
        if found.gain >= perfect:
            break
    return found.split, found.gain, found.n_constant


@inline
def _try_directly(
    splitter: Splitter,
    histogram: Histogram,
    node: Node,
    layout: tuple[Bins, int, int],
    first: int,
    end: int,
    found: _Found,
) -> tuple[_Found, int]:
    """Cut the numbers with nothing missing at random. Gives where the other features now begin."""
    features, (values, row_stride, feature_stride) = splitter.features, layout
    for position in range(first, end):
        feature = features[unsigned(position)]
        if splitter.n_levels[unsigned(feature)]:
            continue
        column = values[unsigned(feature * feature_stride) :]
        lowest, highest = gather(node, column, row_stride, splitter.gathered)
        if lowest == MISSING != highest:
            continue
        _swap(features, position, first)
        if lowest == highest:
            found = _set_aside(features, first, found)
        else:
            drawn = lowest + below(splitter.random_state, highest - lowest)
            cut = given_threshold(histogram, node, splitter.gathered, drawn)
            found = _with_cut(found, feature, cut)
        first += 1
    return found, first


@inline
def _try_by_histogram(
    splitter: Splitter,
    params: TreeParams,
    histogram: Histogram,
    node: Node,
    layout: tuple[Bins, int, int],
    first: int,
    end: int,
    found: _Found,
) -> _Found:
    features, (values, row_stride, feature_stride) = splitter.features, layout
    for lane in range(end - first):
        histogram.sources[lane] = features[unsigned(first + lane)] * feature_stride
    fill(histogram, node, values, row_stride, end - first)
    for lane in range(end - first):
        h, feature = lane_of(histogram, node, lane), features[unsigned(first + lane)]
        n_bins, is_number = (
            splitter.n_bins[unsigned(feature)],
            not splitter.n_levels[unsigned(feature)],
        )
        column = values[unsigned(h.sources[lane]) :]
        n_occupied, lowest, highest = mark_occupied(h, node, n_bins, is_number, column, row_stride)
        if n_occupied == 1:
            h.order[0] = lowest
            clear(h, node, 1)
            found = _set_aside(features, first + lane, found)
        elif _is_plain(params) and is_number and lowest != MISSING:
            found = _with_cut(found, feature, best_threshold(h, node, n_occupied, highest))
        else:
            split, gain, tried = split_any(
                splitter, params, h, node, feature, n_occupied, found.split, found.gain
            )
            found = _Found(split, gain, found.n_wanted - tried, found.n_constant)
    return found


@inline
def _is_plain(params: TreeParams) -> bool:
    return not params.entropy and params.min_rows == 1 and not params.monotone


@inline
def _n_lanes(n_wanted: int) -> int:
    """Five features go as three and two, since a pass for one alone is wasteful."""
    return 3 if n_wanted == 5 else min(max(n_wanted, 1), MAX_LANES)


@inline
def _with_cut(found: _Found, feature: int, cut: Cut) -> _Found:
    gain, threshold, right_is_heavier = cut
    offered = nodes.threshold_split(feature, threshold, right_is_heavier)
    split = offered if gain > found.gain else found.split
    return _Found(split, max(gain, found.gain), found.n_wanted - 1, found.n_constant)


@inline
def _set_aside(features: Ints, position: int, found: _Found) -> _Found:
    """Move a constant feature to the front, where the node's descendants will skip it."""
    _swap(features, position, found.n_constant)
    return _Found(found.split, found.gain, found.n_wanted, found.n_constant + 1)


@inline
def _swap(features: Ints, a: int, b: int) -> None:
    features[unsigned(a)], features[unsigned(b)] = features[unsigned(b)], features[unsigned(a)]
