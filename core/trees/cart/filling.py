"""Adding a node's rows to the histograms of a few features, in one pass."""

from typing import NamedTuple

from core.arrays import Array, Bins, Ints
from core.runtime.intrinsics import add_pair, prefetch
from core.runtime.jit import inline, routine, signed, unsigned
from core.trees.cart.histogram import MAX_LANES, Histogram, Node, row_of, weight_of

_ROWS_AHEAD = 12
_ROWS_IN_CACHE = 512


class _Pass(NamedTuple):
    """Only what one pass needs of the histogram and the table, so that it stays in registers."""

    cells: Ints
    flags: Array
    lane_bins: int
    n_lanes: int
    values: Bins
    sources: tuple[int, int, int, int]
    row_stride: int


@inline
def fill(h: Histogram, node: Node, values: Bins, row_stride: int, n_lanes: int) -> None:
    """Add a node's rows to their bins in the first few lanes, and flag those bins."""
    sources = h.sources[0], h.sources[1], h.sources[2], h.sources[3]
    this = _Pass(h.cells, h.flags, h.lane_bins, n_lanes, values, sources, row_stride)
    if node.is_regression:
        _add_to_lanes(this, node.keys, node.payloads, 0, True)
    else:
        _add_classes(this, node.keys, node.payloads, node.width)
    for lane in range(n_lanes if len(h.counts) else 0):
        column = values[h.sources[lane] :]
        for i in range(len(node.keys)):
            bin_ = column[row_of(node.keys[i]) * unsigned(row_stride)]
            h.counts[unsigned(lane * h.lane_bins + bin_)] += 1


@routine
def _add_classes(this: _Pass, keys: Ints, payloads: Ints, n_classes: int) -> None:
    """Not inlined, since its loops need every register."""
    if n_classes > 2:
        _add_to_lanes(this, keys, payloads, n_classes, True)
    elif len(keys) < 2 * this.lane_bins:
        _add_to_lanes(this, keys, payloads, 2, True)
    else:
        # With more rows than cells, it is quicker to set the flags afterwards, from the cells.
        _add_to_lanes(this, keys, payloads, 2, False)
        for bin_ in range(this.n_lanes * this.lane_bins):
            either = this.cells[unsigned(2 * bin_)] | this.cells[unsigned(2 * bin_ + 1)]
            this.flags[bin_] = either != 0


@inline
def _add_to_lanes(this: _Pass, keys: Ints, payloads: Ints, n_classes: int, flag: bool) -> None:
    """Each call has a constant number of lanes, and so compiles to its own unrolled loop."""
    if this.n_lanes == 1:
        _add_rows(this, keys, payloads, n_classes, flag, 1)
    elif this.n_lanes == 2:
        _add_rows(this, keys, payloads, n_classes, flag, 2)
    elif this.n_lanes == 3:
        _add_rows(this, keys, payloads, n_classes, flag, 3)
    else:
        _add_rows(this, keys, payloads, n_classes, flag, MAX_LANES)


@inline
def _add_rows(
    this: _Pass, keys: Ints, payloads: Ints, n_classes: int, flag: bool, n_lanes: int
) -> None:
    cells, flags, lane_bins, _, values, sources, row_stride = this
    for i in range(len(keys)):
        weight, payload = weight_of(keys[i]), payloads[i]
        row = signed(row_of(keys[i])) * row_stride
        if row_stride > 1 and len(keys) > _ROWS_IN_CACHE:
            ahead = keys[unsigned(min(i + _ROWS_AHEAD, len(keys) - 1))]
            prefetch(values, signed(row_of(ahead)) * row_stride + sources[0])
        for lane in range(n_lanes):
            bin_ = lane * lane_bins + values[unsigned(row + sources[lane])]
            if n_classes:
                cells[unsigned(bin_ * n_classes + payload)] += weight
            else:
                add_pair(cells, 2 * bin_, weight, payload)
            if flag:
                flags[unsigned(bin_)] = 1
