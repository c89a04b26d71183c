"""95% confidence intervals for a model's metrics on some rows.

The rows are dealt into blocks, and each block is left out in turn (the jackknife). A block keeps a
group whole, or is a stretch of time, so rows that depend on each other do not count as many.

A plain ± interval fails where it matters most: it has no width at an error of 0, and is too low for
a loss that a few rows dominate. So a metric between 0 and 1 gets Wilson's interval at the sample
size that its variance implies, and any other gets the bootstrap-t interval, which follows its skew.
"""

import math
from typing import TypeAlias

import numpy as np
from scipy.special import stdtrit

from core.arrays import Floats, Ints
from core.data.randomness import permutation
from core.data.sample import Sample
from core.evaluation.metrics import figures_of, measure
from core.runtime.context import Context

Interval: TypeAlias = tuple[float | None, float | None]
"""An end is None where the rows put no bound on it."""

_TAIL = 0.025
_MIN_BLOCKS, _MAX_BLOCKS = 20, 200
_CELLS_TO_SCORE = 10_000_000
_CELLS_PER_CALL = 5000
"""The fixed cost of measuring some rows, in cells."""
_AMPLE = 200
"""Independent rows in a block."""
_N_RESAMPLES = 2000
_WORST_BRIER = 2


def affordable_blocks(sample: Sample, n_segments: int) -> int:
    """More blocks give steadier intervals, and each costs a pass over the rows."""
    cells = len(sample) * sample.n_outputs + _CELLS_PER_CALL * n_segments
    return min(max(_CELLS_TO_SCORE // cells, _MIN_BLOCKS), _MAX_BLOCKS)


def confidence_intervals(
    sample: Sample, outputs: Floats, labels: Ints, max_blocks: int, context: Context
) -> dict[str, Interval | None]:
    """By metric. None where the metric is undefined, or all rows are of one group."""
    figures = figures_of(measure(sample, outputs, labels))
    units = _units(sample)
    block_of = _blocks(sample, units, max_blocks)
    n_blocks = int(block_of.max()) + 1
    if n_blocks < 2:
        return dict.fromkeys(figures)
    resamples = np.random.default_rng(0).integers(n_blocks, size=(_N_RESAMPLES, n_blocks))
    sizes = _effective_sizes(sample, units)
    # The sizes allow for weights, and a rare class pulls those of the areas down.
    is_ample = (
        sample.times is None
        and sample.groups is None
        and min(sizes.values(), default=0) >= _AMPLE * n_blocks
    )

    def without_block(block: int) -> dict[str, float | None]:
        if not is_ample:
            return figures_of(measure(sample.only(block_of != block), outputs, labels))
        # With many rows of every class in each block, a figure is the mean of the blocks' own. So
        # one pass over the rows serves all blocks.
        rows = np.flatnonzero(block_of == block)
        alone = figures_of(measure(sample.take(rows), outputs[rows], labels[rows]))
        share = sample.weights[rows].sum() / sample.weights.sum()
        return {
            name: None if value is None or own is None else (value - share * own) / (1 - share)
            for (name, value), own in zip(figures.items(), alone.values(), strict=True)
        }

    replicates = context.map(without_block, range(n_blocks))

    def interval(name: str, value: float) -> Interval:
        without = np.array([replicate[name] for replicate in replicates], np.float64)
        if name in sizes:
            return _wilson(value, without, sizes[name])
        if name == "r2":
            low, high = _bootstrap_t(1 - value, 1 - without, resamples)
            return _finite(1 - high), 1 - low
        low, high = _bootstrap_t(value, without, resamples)
        return low, _finite(min(high, _WORST_BRIER) if name == "brier" else high)

    return {name: None if v is None else interval(name, v) for name, v in figures.items()}


def _units(sample: Sample) -> Ints:
    """For each row, a number from 0 that it shares with the rows that it depends on."""
    keys = sample.times if sample.groups is None else sample.groups
    return np.arange(len(sample)) if keys is None else np.unique(keys, return_inverse=True)[1]


def _blocks(sample: Sample, units: Ints, max_blocks: int) -> Ints:
    n_units = int(units.max()) + 1
    if sample.times is not None and sample.groups is None:
        # Few and long, so that neighbouring blocks have little in common.
        return units * min(n_units, _MIN_BLOCKS) // n_units
    return permutation(n_units, 0)[units] % max_blocks


def _effective_sizes(sample: Sample, units: Ints) -> dict[str, float]:
    """For each metric between 0 and 1: how many independent rows it rests on (Kish, 1965)."""

    def size(rows: Ints) -> float:
        weights = np.bincount(units[rows], sample.weights[rows] / sample.weights[rows].max())
        return float(weights.sum() ** 2 / np.square(weights).sum())

    if not sample.n_classes:
        return {}
    by_class = {k: size(rows) for k, rows in enumerate(sample.rows_by_class) if len(rows)}
    of_mean = len(by_class) ** 2 / sum(1 / n for n in by_class.values())
    of_positive = by_class.get(sample.metric.positive, 1) if sample.n_classes == 2 else of_mean
    # Halved where one more row of a rare class could move the metric by all of that class's part.
    return {
        "error": size(sample.rows),
        "balanced_error": of_mean / 2,
        "roc_auc": of_mean / 2,
        "average_precision": of_positive,
    }


def _wilson(share: float, without: Floats, size: float) -> Interval:
    if np.isnan(without).any():
        return 0.0, 1.0
    variance = (len(without) - 1) * float(without.var())
    # For independent rows this is their number. Near 0 or 1, where the variance tells nothing, it
    # tends to `size`.
    n = (share * (1 - share) + 1 / size) / (variance + 1 / size**2)
    pull = float(stdtrit(len(without) - 1, _TAIL)) ** 2 / n
    centre, reach = share + pull / 2, math.sqrt(pull * share * (1 - share) + pull**2 / 4)
    low, high = (centre - reach) / (1 + pull), (centre + reach) / (1 + pull)
    return min(max(low, 0.0), share), max(min(high, 1.0), share)


def _bootstrap_t(loss: float, without: Floats, resamples: Ints) -> tuple[float, float]:
    n, scale = len(without), float(np.ptp(without))
    if not math.isfinite(scale):
        return 0.0, math.inf
    if not scale:
        return loss, loss
    influence = (without.mean() - without) / scale
    drawn = influence[resamples]
    with np.errstate(divide="ignore", invalid="ignore"):
        ratios = np.nan_to_num(
            drawn.mean(axis=1) / drawn.std(axis=1), posinf=np.inf, neginf=-np.inf
        )
    upper, lower = np.quantile(ratios, [1 - _TAIL, _TAIL], method="inverted_cdf").tolist()
    spread = (n - 1) * float(influence.std()) * scale
    return min(max(loss - upper * spread, 0.0), loss), max(loss - lower * spread, loss)


def _finite(end: float) -> float | None:
    return end if math.isfinite(end) else None
