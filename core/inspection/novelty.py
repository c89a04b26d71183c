"""Novelty: how unlike the training rows a row's features are, as an isolation forest scores it.

A supervised model cannot tell, since its trees treat 1e6 as they treat the largest training value.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from core.arrays import Indices, Singles
from core.data.randomness import derive
from core.data.sample import Sample
from core.data.table import Table
from core.ensembles.isolation.forest import Isolation, IsolationForest
from core.model.learner import Model
from core.model.stored import Stored
from core.runtime.context import Context

N_REASONS = 3
_CELLS_PER_BLOCK = 1 << 18


def novelty_model(model: Model, training: Sample, seed: int, context: Context) -> Isolation:
    """Seeded, so that reports and predictions agree. An anomaly model is its own."""
    if isinstance(model, Isolation):
        return model
    return IsolationForest().fit(training, derive(seed, -7), context)


@dataclass(frozen=True, eq=False)
class Reasons(Stored, tag="novelty_reasons"):
    """(rows, up to `N_REASONS`): the columns that add most to each row's novelty, and how much."""

    columns: Indices
    contributions: Singles

    @classmethod
    def of(cls, model: Isolation, table: Table, context: Context) -> Self:
        def in_block(rows: tuple[int, int]) -> tuple[Indices, Singles]:
            parts = model.contributions(table.take(slice(*rows)), context.inner(1))
            largest = np.argsort(-parts, axis=1, kind="stable")[:, :N_REASONS]
            return largest.astype(np.uint32), np.take_along_axis(parts, largest, 1).astype("f4")

        blocks = context.map_blocks(in_block, len(table), 1 + _CELLS_PER_BLOCK // table.n_features)
        return cls(*map(np.concatenate, zip(*blocks, strict=True)))
