"""Shapley values of any model, from sampled orders of its columns (Štrumbelj and Kononenko, 2014).

A walk starts at a background row and takes on the explained row's cells one by one. Each cell is
credited with the change that it makes, so the credits always add up to the whole change. Every
order is also walked backwards, which makes the result exact for interactions of two columns.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from core.arrays import Floats, Ints
from core.data.sample import Sample
from core.data.table import Table
from core.model.learner import Model
from core.runtime.context import Context

_N_BACKGROUND, _N_BACKGROUND_IF_WIDE, _WIDE = 32, 16, 32
_N_CANDIDATES = 1024
_CELLS_AT_ONCE = 1 << 19


@dataclass(frozen=True, eq=False)
class SampledShap:
    model: Model
    background: Table
    starts: Floats
    """(walks, outputs): the prediction for the background row of each walk."""
    ranks: Ints
    """(walks, columns): the step, from 0, at which each column is taken on."""

    @classmethod
    def of(cls, model: Model, training: Sample, seed: int, context: Context) -> Self:
        random, n_columns = np.random.default_rng(seed), training.table.n_features
        # Evenly spaced draws by weight, which stand for the table better than independent ones.
        marks = (random.permutation(_N_CANDIDATES) + 0.5) / _N_CANDIDATES * training.weights.sum()
        candidates = training.table.take(np.cumsum(training.weights).searchsorted(marks)).held()
        outputs = model.predict(candidates, context)
        n_rows = _N_BACKGROUND if n_columns <= _WIDE else _N_BACKGROUND_IF_WIDE
        chosen = _balanced(np.hstack([candidates.values, outputs]), n_rows)
        ranks = random.permuted(np.tile(np.arange(n_columns), (n_rows, 1)), axis=1)
        both_ways = np.vstack([ranks, n_columns - 1 - ranks])
        return cls(model, candidates.take(chosen), np.tile(outputs[chosen], (2, 1)), both_ways)

    @property
    def mean(self) -> Floats:
        mean: Floats = self.starts.mean(axis=0)
        return mean

    @property
    def n_predictions(self) -> int:
        """For each row that is explained."""
        return self.ranks.size

    @property
    def nbytes(self) -> int:
        return self.background.values.nbytes + self.starts.nbytes + self.ranks.nbytes

    def values(self, table: Table, context: Context) -> Floats:
        """(rows, columns, outputs). With `mean`, a row's values add up to its prediction."""
        (n_walks, n_columns), n_outputs = self.ranks.shape, self.starts.shape[1]
        block = max(1, _CELLS_AT_ONCE // (self.n_predictions * (n_columns + n_outputs)))
        inner = context.for_one_of(len(table) // block)

        def of_block(rows: tuple[int, int]) -> Floats:
            outputs = self._walk(table.take(np.arange(*rows)), inner)
            outputs = outputs.reshape(-1, n_walks, n_columns, n_outputs)
            starts = np.broadcast_to(self.starts[:, None], outputs[:, :, :1].shape)
            changes = np.diff(outputs, axis=2, prepend=starts)
            by_column = np.take_along_axis(changes, self.ranks[None, :, :, None], axis=2)
            means: Floats = by_column.mean(axis=1)
            return means

        return np.concatenate(context.map_blocks(of_block, len(table), block))

    def _walk(self, table: Table, context: Context) -> Floats:
        """(rows × walks × steps, outputs): the prediction after each step."""
        both, shape = Table.join([self.background, table]), (len(table), *self.ranks.shape)
        background, rows = np.split(both.values, [len(self.background)])
        n_steps, at_once = int(np.prod(shape)), max(1, _CELLS_AT_ONCE // table.n_features)
        outputs = []
        for first in range(0, n_steps, at_once):
            context.check()
            row, walk, step = np.unravel_index(
                np.arange(first, min(first + at_once, n_steps)), shape
            )
            is_taken = self.ranks[walk] <= step[:, None]
            mixed = np.where(is_taken, rows[row], background[walk % len(background)])
            outputs.append(self.model.predict(both.with_values(mixed), context))
        return np.concatenate(outputs)


def _balanced(points: Floats, n_chosen: int) -> Ints:
    """A few of some random points, with some swapped so that their mean is near that of all.

    The mean of so few would otherwise be far enough off to shift every row's values.
    """
    with np.errstate(all="ignore"):
        known = np.ma.masked_invalid(points)
        scaled = np.nan_to_num(((known - known.mean(axis=0)) / known.std(axis=0)).filled(0))
    squares, chosen = np.square(scaled).sum(axis=1), np.arange(n_chosen)
    for place in range(n_chosen // 2):
        others = scaled[np.delete(chosen, place)].sum(axis=0)
        chosen[place] = np.argmin(2 * (scaled * others).sum(axis=1) + squares)
    return chosen
