"""The isolation forest as a learner and a model."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np
from pydantic import Field

from core.arrays import Floats, Ints, Singles
from core.data.randomness import derive, permutation
from core.data.sample import Sample, Shape
from core.data.table import Table
from core.ensembles.isolation.columns import as_numbers
from core.ensembles.isolation.extremes import Extremes
from core.ensembles.isolation.space import Space
from core.ensembles.isolation.trees import IsolationTrees
from core.errors import Unsuitable
from core.features.derived import Features
from core.model.learner import Learner, Model, Reads
from core.runtime.context import Context

USUAL_SCORE = 0.5

_POOL_ROWS = 4096
_ROWS_PER_BLOCK = 512


@dataclass(frozen=True, eq=False)
class Isolation(Model, tag="isolation"):
    """Scores a row 2^(−its path length / the usual length): up to 1, and higher if stranger.

    The path length is the trees' mean, divided by 1 + the row's greatest excess. That is what a
    first cut would do that is drawn across both the bulk and the row.
    """

    derived: Features
    features: Ints
    """Those of the derived table that it reads."""
    space: Space
    extremes: Extremes
    trees: IsolationTrees

    @property
    def n_members(self) -> int:
        return len(self.trees)

    @property
    def nbytes(self) -> int:
        return (
            3 * self.trees.links.nbytes
            + 1024 * len(self.features)
            + 4 * int(self.space.n_levels.sum())
        )

    def predict(self, table: Table, context: Context) -> Floats:
        def score(points: Singles) -> Floats:
            excess = self.extremes.excesses(points).max(axis=0)
            return self._score(self.trees.path_lengths(points) / (1 + excess))

        return self._by_block(score, table, context)[:, None]

    def contributions(self, table: Table, context: Context) -> Floats:
        """(rows, columns): each column's part in the score's distance from `USUAL_SCORE`."""

        sources = self.derived.apply(table.take(slice(1)), context).sources[self.features]

        def share_out(points: Singles) -> Floats:
            savings, excesses = self.trees.savings(points), self.extremes.excesses(points)
            length, excess = self.trees.usual_length - savings.sum(axis=0), excesses.max(axis=0)
            savings += excesses / (excesses.sum(axis=0) + 1e-30) * length * excess / (1 + excess)
            length = length / (1 + excess)
            # The score's slope between the usual length and the row's own turns one into the other.
            saved = self.trees.usual_length - length.astype(np.float64)
            saved[np.abs(saved) < 1e-6] = 1e-6
            slope = (self._score(self.trees.usual_length - saved) - USUAL_SCORE) / saved
            parts = np.zeros((table.n_features, points.shape[1]))
            for source, saving in zip(
                sources, self.space.to_features(savings, points), strict=True
            ):
                parts[source] += saving * slope
            return parts.T

        return self._by_block(share_out, table, context)

    def _score(self, lengths: Singles | Floats) -> Floats:
        return np.exp2(lengths.astype(np.float64) / -self.trees.usual_length)

    def _by_block(
        self, find: Callable[[Singles], Floats], table: Table, context: Context
    ) -> Floats:
        if table.stored:
            parts = (table.take(slice(*rows)).held() for rows in table.stretches())
            return np.concatenate([self._by_block(find, part, context) for part in parts])
        by_feature = self.derived.apply(table, context).values.T

        def in_block(rows: tuple[int, int]) -> Floats:
            return find(self.space.points(by_feature[self.features, slice(*rows)]))

        return np.concatenate(context.map_blocks(in_block, len(table), _ROWS_PER_BLOCK))


class IsolationForest(Learner):
    """Random cuts, of which few are needed to set an unusual row apart. It takes no target."""

    needs_target = False
    method: Literal["isolation_forest"] = Field(
        "isolation_forest", description="The method.", examples=["isolation_forest"]
    )
    n_estimators: int = Field(
        100, ge=1, le=10_000, description="The number of trees.", examples=[100]
    )
    max_samples: int = Field(
        256, ge=2, le=_POOL_ROWS, description="The rows that each tree draws.", examples=[256]
    )

    @property
    def n_fits(self) -> int:
        return self.n_estimators

    @property
    def reads(self) -> Reads:
        return "columns"

    def resolve(self, shape: Shape) -> Self:
        if shape.task.has_target:
            raise Unsuitable(
                "isolation_forest scores how unusual a row is, and predicts no target. Use it "
                "alone, with `task` set to `anomaly` and no `target`."
            )
        return self.model_copy(update={"max_samples": max(2, min(self.max_samples, shape.n_rows))})

    def fit(self, sample: Sample, seed: int, context: Context) -> Isolation:
        sample = sample.excerpt(context)
        sample = replace(sample, table=sample.table.held(context))
        derived = as_numbers(sample)
        sample = derived.of(sample, context)
        table, features = sample.table, sample.features
        # All that is learnt of numbers comes from one pool of rows, whatever the table's size.
        n_pooled = max(_POOL_ROWS, 4 * self.max_samples)
        drawn = permutation(len(sample.rows), derive(seed, 0))[:n_pooled]
        values = table.take(np.sort(sample.rows[drawn])).values.T[features]
        space = Space.of(values, table.n_levels[features])
        points = space.points(values)
        codes = [table.values[sample.rows, each] for each in features if table.n_levels[each]]
        trees = IsolationTrees.grow(
            points,
            space.is_category,
            space.candidates(self.n_estimators),
            min(self.max_samples, len(drawn)),
            derive(seed, 1),
        )
        return Isolation(derived, features, space, Extremes.of(space, points, codes), trees)

    def memory(self, shape: Shape) -> tuple[int, int]:
        n_nodes = 2 * self.n_estimators * self.max_samples
        pool = 60 * shape.n_features * min(shape.n_rows, 4 * _POOL_ROWS)
        return 20 * n_nodes + 300 * shape.n_features, 40 * n_nodes + pool
