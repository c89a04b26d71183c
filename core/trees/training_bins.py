"""The bins that a tree is grown on.

All folds and bootstraps of a table share edges that are chosen without the target. A sample adds
edges of its own where its own rows' target steps inside a bin, so no held-out label reaches it.
"""

from typing import NamedTuple

import numpy as np

from core.arrays import Bins, Floats, Ints
from core.data.table import Sample, Table
from core.runtime.context import Context
from core.trees.binning import MAX_LEVELS, Binner, bin_column
from core.trees.edges import choose_edges, hidden_steps, may_step

_ROWS_WORTH_THREADS = 3000
_ROWS_PER_PROBE = 16
_FEWEST_PROBES, _MOST_PROBES = 128, 2048


class SharedBins(NamedTuple):
    binner: Binner
    bins: Bins
    coarse: Ints
    """The features that have a bin with several values in it."""
    probes: Ints
    """A few rows from all over the table."""
    probe_order: Ints
    """(coarse features, probes): the probes in the order of that feature."""


class SampleBins(NamedTuple):
    binner: Binner
    bins: Bins
    refined: list[int]
    """The features whose bins are not the shared ones."""


def shared_bins(table: Table, max_bins: int, context: Context) -> SharedBins:
    return table.derived((SharedBins, max_bins), lambda: _choose(table, max_bins, context))


def binned(sample: Sample, max_bins: int, context: Context, quickly: bool = False) -> SampleBins:
    """`quickly` is for one tree among many: only features that step among the probes are read."""
    shared = shared_bins(sample.table, max_bins, context)
    if not len(shared.coarse):
        return SampleBins(shared.binner, shared.bins, [])
    if sample.weights.min() > 0:
        key = SampleBins, max_bins
        return sample.table.derived(key, lambda: _refine(shared, sample, shared.coarse, context))
    features = shared.coarse
    if quickly:
        probes = shared.probes
        features = features[may_step(shared.probe_order, probes, sample.target, sample.weights)]
    return _refine(shared, sample, features, context)


def _choose(table: Table, max_bins: int, context: Context) -> SharedBins:
    n_levels = np.minimum(table.n_levels, MAX_LEVELS)
    bins = np.empty((table.n_features, len(table)), np.uint16)

    def choose(feature: int) -> tuple[Floats, bool]:
        column = np.ascontiguousarray(table.values[:, feature])
        edges, exact = (np.empty(0), True) if n_levels[feature] else choose_edges(column, max_bins)
        bin_column(column, edges, n_levels[feature], bins[feature])
        return edges, exact

    edges, exact = zip(*_threads(table, context).map(choose, range(table.n_features)), strict=True)
    binner, coarse = Binner.of(edges, n_levels), np.flatnonzero(np.logical_not(exact))
    binner.keep(table, bins)
    n_probes = min(max(len(table) // _ROWS_PER_PROBE, _FEWEST_PROBES), _MOST_PROBES, len(table))
    probes = np.arange(n_probes) * len(table) // n_probes
    order = np.argsort(bins[np.ix_(coarse, probes)], axis=1, kind="stable")
    return SharedBins(binner, bins, coarse, probes, np.ascontiguousarray(order))


def _refine(shared: SharedBins, sample: Sample, features: Ints, context: Context) -> SampleBins:
    binner, table = shared.binner, sample.table

    def column(feature: int) -> Floats:
        return np.ascontiguousarray(table.values[:, feature])

    def find(feature: int) -> Floats:
        bins, n_bins = shared.bins[feature], binner.n_bins[feature]
        return hidden_steps(column(feature), bins, n_bins, sample.target, sample.rows)

    found = _threads(table, context).map(find, features.tolist()) if len(features) else []
    steps = {f: each for f, each in zip(features.tolist(), found, strict=True) if len(each)}
    if not steps:
        return SampleBins(binner, shared.bins, [])
    edges, bins = binner.edges_by_feature(), shared.bins.copy()
    for feature, added in steps.items():
        edges[feature] = np.union1d(edges[feature], added)
        bin_column(column(feature), edges[feature], 0, bins[feature])
    refined = Binner.of(edges, binner.n_levels)
    refined.keep(table, bins)
    return SampleBins(refined, bins, list(steps))


def _threads(table: Table, context: Context) -> Context:
    """On short columns, threads would only wait for each other to release the interpreter."""
    return context if len(table) >= _ROWS_WORTH_THREADS else context.inner(1)
