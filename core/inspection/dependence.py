"""Partial dependence (Friedman, 2001): the outputs when all rows have one value in a column."""

from dataclasses import dataclass

import numpy as np

from core.arrays import Floats
from core.data.randomness import scattered
from core.data.table import Table
from core.model.learner import Model
from core.runtime.context import Context

MOST_ROWS = 1000
_GRID_ROWS = 20_000
_MOST_CELLS = 2_000_000


@dataclass(frozen=True, eq=False)
class Dependence:
    grid: Table
    """A row for each value that was tried, which only that column holds."""
    curves: Floats
    """(3, values, outputs): the rows' mean, and their 10% and 90% quantiles."""
    n_rows: int


def partial_dependence(
    model: Model, rows: Table, training: Table, column: int, n_values: int, context: Context
) -> Dependence:
    """The values come from training, and the other columns from `rows`."""
    most = _MOST_CELLS // rows.n_features
    rows, training = _some(rows, min(MOST_ROWS, most)), _some(training, min(_GRID_ROWS, most))
    both = Table.join([rows, training])
    values = _values_to_try(both.take(slice(len(rows), None)), column, n_values)
    cells, curves = both.values[: len(rows)], []
    for value in values:
        cells[:, column] = value
        outputs = model.predict(both.with_values(cells), context)
        mean, (low, high) = outputs.mean(axis=0), np.quantile(outputs, [0.1, 0.9], axis=0)
        # The mean of skewed outputs can lie outside their middle 80%.
        curves.append([mean, np.minimum(low, mean), np.maximum(high, mean)])
        context.advance(len(curves) / len(values))
    grid = np.full((len(values), both.n_features), np.nan)
    grid[:, column] = values
    return Dependence(both.with_values(grid), np.swapaxes(curves, 0, 1), len(rows))


def _some(table: Table, most: int) -> Table:
    return table.take(scattered(len(table), most)).held()


def _values_to_try(table: Table, column: int, most: int) -> Floats:
    """Numbers and dates at even quantiles; the commonest levels or texts, commonest first."""
    cells, kind = table.values[:, column], table.columns[column].kind
    cells = cells[cells >= 0 if kind == "category" else ~np.isnan(cells)]
    if not len(cells):
        return np.array([np.nan])
    keys = table.texts[column].strings[cells.astype(np.int64)] if kind == "text" else cells
    _, firsts, counts = np.unique(keys, return_index=True, return_counts=True)
    if kind in ("category", "text"):
        return cells[firsts[np.argsort(-counts, kind="stable")[:most]]]
    if len(firsts) <= most:
        return cells[firsts]
    # A value that most rows share, such as 0, would otherwise take most of the quantiles.
    capped = np.repeat(cells[firsts], np.minimum(counts, max(1, len(cells) // most)))
    shares = np.linspace(0.01, 0.99, most)
    return np.unique(np.quantile(capped, shares, method="nearest"))
