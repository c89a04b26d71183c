"""All the rows of a model's dataset that it knows, whether it was fitted to them or not."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from core.arrays import Ints
from core.data.sample import Sample
from core.data.table import Table
from core.runtime.context import Context


@dataclass(frozen=True, eq=False)
class KnownRows:
    sample: Sample
    """In the dataset's order. Each row counts once, and time plays no part."""
    rows: Ints
    """Each one's position in the dataset."""
    training: Sample
    trained: Ints
    """Each training row's position in `sample`."""

    @classmethod
    def of(cls, *parts: tuple[Sample, Ints]) -> Self:
        """From the training sample and any others, each with its rows' positions in the dataset."""
        samples, positions = zip(*parts, strict=True)
        training, rows = samples[0], np.concatenate(positions)
        order = np.argsort(rows, kind="stable")
        whole = replace(training, weights=np.ones(len(rows)), times=None)
        if len(samples) > 1:
            whole = replace(
                whole,
                table=Table.join([sample.table for sample in samples]),
                target=np.concatenate([sample.target for sample in samples]),
                groups=_joined_groups(samples),
            ).take(order)
        return cls(whole, rows[order], training, rows[order].searchsorted(positions[0]))

    def held(self, context: Context) -> Self:
        """With the cells in memory, for work that reads them again and again."""
        if self.sample.table.stored is None:
            return self
        table = self.sample.table.held(context)
        own = table if len(self.trained) == len(table) else table.take(self.trained)
        sample, training = replace(self.sample, table=table), replace(self.training, table=own)
        return replace(self, sample=sample, training=training)


def _joined_groups(samples: Sequence[Sample]) -> Ints | None:
    """Each sample numbers its own groups from 0."""
    groups = [sample.groups for sample in samples if sample.groups is not None]
    if len(groups) < len(samples):
        return None
    firsts = np.cumsum([0, *(part.max() + 1 for part in groups)])
    return np.concatenate([part + first for part, first in zip(groups, firsts, strict=False)])
