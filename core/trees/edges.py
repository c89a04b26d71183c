"""Where to cut a numeric column into bins. Edges stay in float64, midway between two values."""

import numpy as np

from core.arrays import Bins, Floats, Ints, Mask
from core.runtime.jit import inline, kernel, unsigned

# Plain quantiles lump a heavy tail into one bin, so bins are shared out by three measures.
_BY_ROWS, _BY_DISTINCT_VALUES, _BY_RANGE = 0.5, 0.35, 0.15
_TWO_RUNS = 0b0000000_1_0000000
"""Between 16 probes, the target changes only once: in the middle."""


def choose_edges(column: Floats, max_bins: int) -> tuple[Floats, bool]:
    """At most `max_bins - 1` edges, and whether every distinct value has a bin of its own."""
    ordered = np.sort(column)
    return _edges_of_sorted(ordered[: np.searchsorted(ordered, np.nan)], max_bins)


@inline
def _between(low: float, high: float) -> float:
    middle = low / 2 + high / 2
    return middle if low <= middle < high else low


@kernel
def _edges_of_sorted(ordered: Floats, max_bins: int) -> tuple[Floats, bool]:
    n_rows, n_distinct = len(ordered), 1
    for row in range(1, n_rows):
        n_distinct += ordered[row] != ordered[row - 1]
    edges = np.empty(min(n_distinct, max_bins) - 1)
    if n_distinct == 1:
        return edges, True
    per_row, per_value = _BY_ROWS / n_rows, _BY_DISTINCT_VALUES / n_distinct
    per_unit = _BY_RANGE / max(ordered[-1] / 2 - ordered[0] / 2, 1e-300)
    n_edges, gaps_left, mass, mass_left = 0, n_distinct - 1, 0.0, 1.0
    for row in range(1, n_rows):
        low, high = ordered[row - 1], ordered[row]
        mass += per_row
        if low == high:
            continue
        mass += per_value + (high / 2 - low / 2) * per_unit
        edges_left = len(edges) - n_edges
        if edges_left and (gaps_left <= edges_left or mass * (edges_left + 1) >= mass_left):
            edges[n_edges] = _between(low, high)
            n_edges += 1
            mass_left -= mass
            mass = 0.0
        gaps_left -= 1
    return edges[:n_edges], n_distinct <= max_bins


@kernel
def may_step(orders: Ints, probes: Ints, target: Floats, weights: Floats) -> Mask:
    """For each order of the probes, whether a run of one target is followed by a run of another.

    Rows of weight 0 are passed over.
    """
    labels, counted = np.empty(len(probes)), np.empty(len(probes), np.bool_)
    for probe in range(len(probes)):
        labels[probe], counted[probe] = target[probes[probe]], weights[probes[probe]] > 0
    found, in_order = np.zeros(len(orders), np.bool_), np.empty(len(probes) + 1)
    for index in range(len(orders)):
        n_counted = 0
        for place in range(len(probes)):
            in_order[unsigned(n_counted)] = labels[unsigned(orders[index, place])]
            n_counted += counted[unsigned(orders[index, place])]
        # One bit for each of the latest probes, set if its target differs from the one before.
        changes, steps = -1, False
        for place in range(1, n_counted):
            changes = (changes << 1) | (in_order[unsigned(place)] != in_order[unsigned(place - 1)])
            steps |= changes & 0x7FFF == _TWO_RUNS
        found[index] = steps
    return found


@kernel
def hidden_steps(column: Floats, bins: Bins, n_bins: int, target: Floats, rows: Ints) -> Floats:
    """Extra edges where these rows' target steps cleanly from one value to another inside a bin.

    A label that flips on a certain day must not be blurred by binning. The neighbouring bins
    have to agree with the step, so that noise earns no edge.
    """
    lowest, highest = np.full(n_bins + 1, np.inf), np.full(n_bins + 1, -np.inf)
    for index in range(len(rows)):
        row = unsigned(rows[index])
        lowest[bins[row]] = min(lowest[bins[row]], target[row])
        highest[bins[row]] = max(highest[bins[row]], target[row])
    lowest[0], highest[0] = np.inf, -np.inf
    steps, n_steps = np.empty(n_bins), 0
    for mixed in range(1, n_bins):
        before, after = mixed - 1, mixed + 1
        if lowest[mixed] >= highest[mixed]:
            continue
        if lowest[before] < highest[before] or lowest[after] < highest[after]:
            continue
        if lowest[before] == lowest[after] == np.inf:
            continue
        for left, right in ((lowest[mixed], highest[mixed]), (highest[mixed], lowest[mixed])):
            if lowest[before] in (left, np.inf) and lowest[after] in (right, np.inf):
                steps[n_steps] = _clean_cut(column, bins, target, rows, mixed, left)
                if not np.isnan(steps[n_steps]):
                    n_steps += 1
                    break
    return steps[:n_steps]


@inline
def _clean_cut(
    column: Floats, bins: Bins, target: Floats, rows: Ints, mixed: int, left: float
) -> float:
    """The edge below which all of a bin's rows have the target `left`, and above which none has."""
    last_left, first_right = -np.inf, np.inf
    for index in range(len(rows)):
        row = unsigned(rows[index])
        if bins[row] == mixed:
            if target[row] == left:
                last_left = max(last_left, column[row])
            else:
                first_right = min(first_right, column[row])
            if last_left >= first_right:
                return np.nan
    return _between(last_left, first_right)
