"""The weighted median of members' predictions, which is how AdaBoost.R2 combines them."""

from dataclasses import dataclass

import numpy as np

from core.arrays import Floats, Ints
from core.data.sample import Sample
from core.data.table import Table
from core.model.learner import Model
from core.model.members import Members
from core.runtime.context import Context
from core.runtime.jit import kernel

_CELLS_PER_BLOCK = 1 << 18


@dataclass(frozen=True, eq=False)
class MedianBoosted(Model, tag="median_boosted"):
    members: Members
    weights: Floats
    stop_reason: str

    @property
    def n_members(self) -> int:
        return len(self.members)

    def as_members(self) -> Members:
        return self.members

    def member_shares(self) -> Floats:
        return self.weights / float(self.weights.sum())

    def predict(self, table: Table, context: Context) -> Floats:
        def last(rows: tuple[int, int]) -> Floats:
            return self._medians(table, rows, 1, context)

        self.members.prepare(table, context)
        return np.concatenate(context.map_blocks(last, len(table), self._block))

    def error_curve(self, sample: Sample, context: Context) -> Floats:
        """The root mean squared error after each member."""

        def squares(rows: tuple[int, int]) -> Floats:
            medians, part = self._medians(sample.table, rows, self.n_members, context), slice(*rows)
            errors = (medians - sample.target[part, None]) ** 2
            total: Floats = (errors * sample.weights[part, None]).sum(axis=0)
            return total

        total = np.sum(context.map_blocks(squares, len(sample), self._block), axis=0)
        curve: Floats = np.sqrt(total[::-1] / sample.weights.sum())
        return curve

    @property
    def _block(self) -> int:
        return max(64, _CELLS_PER_BLOCK // self.n_members)

    def _medians(
        self, table: Table, rows: tuple[int, int], n_stages: int, context: Context
    ) -> Floats:
        said = np.concatenate(list(self.members.each(table, rows, context)), axis=1)
        return _medians_backwards(
            said, np.argsort(said, axis=1, kind="stable"), self.weights, n_stages
        )


@kernel
def _medians_backwards(said: Floats, order: Ints, weights: Floats, n_stages: int) -> Floats:
    """(rows, stages): the median of all members, of all but the last, and so on.

    Dropping a member moves the median only a few places in the sorted order.
    """
    n_rows, n_members = said.shape
    medians, totals = np.empty((n_rows, n_stages)), np.cumsum(weights)
    rank = np.empty(n_members, np.int64)
    for row in range(n_rows):
        for place in range(n_members):
            rank[order[row, place]] = place
        place, weight_so_far = 0, weights[order[row, 0]]
        for stage in range(n_stages):
            n_left = n_members - stage
            half = totals[n_left - 1] * (0.5 - 1e-9)
            while weight_so_far >= half and place >= 0:
                weight_so_far -= weights[order[row, place]] * (order[row, place] < n_left)
                place -= 1
            while weight_so_far < half and place + 1 < n_members:
                place += 1
                weight_so_far += weights[order[row, place]] * (order[row, place] < n_left)
            medians[row, stage] = said[row, order[row, place]]
            weight_so_far -= weights[n_left - 1] * (rank[n_left - 1] <= place)
    return medians
