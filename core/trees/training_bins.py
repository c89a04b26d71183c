"""The bins that a tree is grown on.

All folds and bootstraps of a table share edges that are chosen without the target. A sample adds
edges of its own where its own rows' target steps inside a bin, so no held-out label reaches it.
Both are chosen from the table's excerpt, so choosing them bins no other row.
"""

from typing import NamedTuple

import numpy as np

from core.arrays import Floats, Ints
from core.data.extremes import extremes
from core.data.sample import Sample
from core.data.table import Table
from core.runtime.context import Context
from core.trees.bin_columns import NARROW_BINS, BinColumns, empty_columns
from core.trees.binning import MAX_LEVELS, Binner
from core.trees.edges import choose_edges, hidden_steps, may_step

_ROWS_WORTH_THREADS = 3000
_ROWS_PER_PROBE = 16
_FEWEST_PROBES, _MOST_PROBES = 128, 2048


class _Shared(NamedTuple):
    binner: Binner
    coarse: Ints
    """The features that have a bin with several values in it."""
    probes: Ints
    """A few rows from all over the table."""
    probe_order: Ints
    """(coarse features, probes): the probes in the order of that feature."""


class SampleBins(NamedTuple):
    binner: Binner
    bins: BinColumns
    refined: list[int]
    """The features whose bins are not the shared ones."""


def shared_binner(table: Table, max_bins: int, context: Context) -> Binner:
    return _shared(table, max_bins, context).binner


def sample_binner(sample: Sample, max_bins: int, context: Context, quickly: bool = False) -> Binner:
    """`quickly` is for one tree among many: only features that step among the probes are read."""
    shared = _shared(sample.table, max_bins, context)
    if not len(features := shared.coarse):
        return shared.binner
    if sample.weights.min() > 0:
        key = Binner, max_bins
        return sample.table.derived(key, lambda: _refine(shared.binner, sample, features, context))
    if quickly:
        probes = shared.probes
        features = features[may_step(shared.probe_order, probes, sample.target, sample.weights)]
    return _refine(shared.binner, sample, features, context)


def sample_bins(
    sample: Sample, max_bins: int, context: Context, quickly: bool = False
) -> SampleBins:
    """The `sample_binner`, with the bins of all the table's rows, which the table keeps."""
    table, shared = sample.table, shared_binner(sample.table, max_bins, context)
    binner = sample_binner(sample, max_bins, context, quickly)
    refined = [] if binner is shared else _differing(binner, shared)
    if refined and binner.kept(table) is None and (known := shared.kept(table)) is not None:
        binner.keep(table, _rebinned(known, binner, refined, table, context))
    return SampleBins(binner, binner.columns(table, context), refined)


def _shared(table: Table, max_bins: int, context: Context) -> _Shared:
    return table.derived((_Shared, max_bins), lambda: _choose(table, max_bins, context))


def _choose(table: Table, max_bins: int, context: Context) -> _Shared:
    excerpt, n_levels = table.excerpt(context), np.minimum(table.n_levels, MAX_LEVELS)
    values, n_rows = excerpt.values, len(excerpt)

    def choose(feature: int) -> tuple[Floats, bool]:
        if n_levels[feature]:
            return np.empty(0), True
        return choose_edges(values[:, feature], max_bins)

    chosen = _threads(table, context).map(choose, range(table.n_features))
    few_valued = [f for f, (_, exact) in enumerate(chosen) if exact and not n_levels[f]]
    if few_valued and excerpt is not table:
        # The excerpt may have none of the rows in which a rare flag is set.
        least, most, _ = extremes(table, context)
        for f in few_valued:
            chosen[f] = choose_edges(np.append(values[:, f], [least[f], most[f]]), max_bins)
    edges, exact = zip(*chosen, strict=True)
    binner, coarse = Binner.of(edges, n_levels), np.flatnonzero(np.logical_not(exact))
    n_probes = min(max(n_rows // _ROWS_PER_PROBE, _FEWEST_PROBES), _MOST_PROBES, n_rows)
    probes = np.arange(n_probes) * n_rows // n_probes
    probed = binner.block(excerpt.take(probes), (0, n_probes))
    order = np.argsort(probed[coarse], axis=1, kind="stable")
    return _Shared(binner, coarse, table.excerpt_rows[probes], order)


def _refine(binner: Binner, sample: Sample, features: Ints, context: Context) -> Binner:
    if not len(features):
        return binner
    excerpt, chosen = sample.table.excerpt(context), sample.table.excerpt_rows
    bins = binner.columns(excerpt, context)
    target, rows = sample.target[chosen], np.flatnonzero(sample.weights[chosen])

    def find(feature: int) -> Floats:
        column = np.ascontiguousarray(excerpt.column(feature))
        wide = bins.column(feature).astype(np.uint16)
        return hidden_steps(column, wide, binner.n_bins[feature], target, rows)

    found = _threads(excerpt, context).map(find, features.tolist())
    if not any(map(len, found)):
        return binner
    edges = binner.edges_by_feature()
    for feature, steps in zip(features, found, strict=True):
        if binner.n_bins[feature] <= NARROW_BINS < binner.n_bins[feature] + len(steps):
            # Rather than take a second byte, move an edge of the step's own bin.
            below = np.maximum(np.searchsorted(edges[feature], steps) - 1, 0)
            edges[feature] = np.delete(edges[feature], below)
        edges[feature] = np.union1d(edges[feature], steps)
    return Binner.of(edges, binner.n_levels)


def _rebinned(
    known: BinColumns, binner: Binner, features: list[int], table: Table, context: Context
) -> BinColumns:
    """A copy of some bins, in which only these features are read and binned again."""
    chosen, edges = np.array(features), binner.edges_by_feature()
    some = Table(table.read(chosen), binner.n_levels[chosen])
    fresh = Binner.of([edges[f] for f in features], some.n_levels).fill(some, context)
    bins, places = empty_columns(binner.n_bins, len(table)), {f: i for i, f in enumerate(features)}
    for f in range(table.n_features):
        bins.column(f)[:] = fresh.column(places[f]) if f in places else known.column(f)
    return bins


def _differing(binner: Binner, other: Binner) -> list[int]:
    pairs = enumerate(zip(binner.edges_by_feature(), other.edges_by_feature(), strict=True))
    return [feature for feature, (ours, theirs) in pairs if not np.array_equal(ours, theirs)]


def _threads(table: Table, context: Context) -> Context:
    """On short columns, threads would only wait for each other to release the interpreter."""
    return context if len(table) >= _ROWS_WORTH_THREADS else context.inner(1)
