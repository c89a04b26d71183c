"""A sample's running sums of votes, kept wherever its rows are: here, or on a job's shards."""

from collections.abc import Callable
from functools import partial
from itertools import chain

import numpy as np

from core.arrays import Floats
from core.data.sample import Sample
from core.ensembles.base import NewMembers
from core.model.members import ROWS_PER_BLOCK
from core.model.staged import StagedScores, errors
from core.objectives.loss import Link
from core.runtime.context import Context
from core.runtime.sharding import Exchange
from core.runtime.shards import Shards


class ShardedScores:
    def __init__(self, sample: Sample, baseline: Floats, link: Link, context: Context) -> None:
        self.sample = sample
        self._added: list[NewMembers] = []
        maker = partial(_maker, sample, baseline, link, self._added)
        self._shards = Shards[_Shard](-(-len(sample) // ROWS_PER_BLOCK), maker, context)

    def add(self, new: NewMembers) -> list[float | None]:
        """The error after each of its rounds."""
        totals = list(chain(*self._shards.call(_Shard.add, new)))
        if self._shards.here is None:
            self._added.append(new)  # For a shard that takes over from a lost one.
        return errors(self.sample.task, np.sum(totals, axis=0))

    def sums(self) -> Floats:
        """(rows, outputs)"""
        first, *others = self._shards.call(_Shard.sums)
        return np.concatenate([first, *others]) if others else first


class _Shard:
    def __init__(
        self,
        sample: Sample,
        baseline: Floats,
        link: Link,
        added: list[NewMembers],
        _exchange: Exchange,
        context: Context,
    ) -> None:
        self._scores, self._context = StagedScores(sample, baseline, link), context
        for new in added:
            self.add(new)

    def add(self, new: NewMembers) -> list[Floats]:
        members, per_round = new.members, new.members_per_round
        return self._scores.add_members(members, new.weights, per_round, self._context)

    def sums(self) -> Floats:
        return self._scores.sums


def _maker(
    sample: Sample, baseline: Floats, link: Link, added: list[NewMembers], first: int, stop: int
) -> Callable[[Exchange, Context], _Shard]:
    start, end = first * ROWS_PER_BLOCK, min(stop * ROWS_PER_BLOCK, len(sample))
    table, rows = sample.table.narrow(start, end), slice(start, end)
    stretch = Sample(table, sample.target[rows], sample.task, sample.weights[rows])
    return partial(_Shard, stretch, baseline, link, added)
