"""A straight line through time, and any learner fitted to what it leaves.

Trees give every later row the last level that they saw. The line carries on where they stop.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal, Self

import numpy as np
from pydantic import Field

from core.arrays import Floats
from core.data.sample import Sample, Shape
from core.data.table import Table
from core.ensembles.gradient_boosting import GradientBoosting
from core.errors import Unsuitable
from core.features.fitting import fit_model, rehearse_model
from core.model.learner import Learner, Model, Part, Reads, Rehearsal
from core.model.stored import Stored
from core.objectives.metric import RowLoss
from core.runtime.context import Context

if TYPE_CHECKING:
    from core.catalogue import AnyLearner

_FARTHEST = 100
"""In spans of the training period. The line goes no further, so that it cannot overflow."""
_LEAST_FACTOR = 0.2
"""A falling line would reach 0, and the target is divided by it."""


@dataclass(frozen=True)
class Line(Stored, tag="line"):
    column: int
    centre: float
    span: float
    rise: float
    """Over one span: in the target's units, or if it `multiplies`, as a share of their mean."""
    multiplies: bool

    @classmethod
    def fit(cls, sample: Sample, column: int, multiplies: bool) -> Self:
        instants = sample.table.column(column)
        rows = sample.rows[~np.isnan(instants[sample.rows])]
        times, target, weights = (each[rows] for each in (instants, sample.target, sample.weights))
        if not len(rows) or not 0 < (span := float(times.max()) - float(times.min())) < np.inf:
            return cls(column, 0.0, 1.0, 0.0, False)
        centre, mean = (float(np.average(each, weights=weights)) for each in (times, target))
        steps = (times - centre) / span
        rise = float(np.sum(weights * steps * (target - mean)) / np.sum(weights * steps**2))
        multiplies = multiplies and bool(target.min() >= 0 and mean > 0)
        return cls(column, centre, span, rise / mean if multiplies else rise, multiplies)

    def remove(self, sample: Sample) -> Sample:
        """With a table of its own, since what a table keeps may depend on the target."""
        table, line = sample.table.with_values(sample.table.cells), self._at(sample.table)
        rest = sample.target / line if self.multiplies else sample.target - line
        return replace(sample, table=table, target=rest)

    def restore(self, table: Table, rest: Floats) -> Floats:
        return rest * self._at(table) if self.multiplies else rest + self._at(table)

    def _at(self, table: Table) -> Floats:
        steps = np.nan_to_num((table.column(self.column) - self.centre) / self.span)
        change: Floats = self.rise * steps.clip(-_FARTHEST, _FARTHEST)
        return np.maximum(1 + change, _LEAST_FACTOR) if self.multiplies else change


@dataclass(frozen=True, eq=False)
class Trended(Model, tag="trended"):
    line: Line
    model: Model

    def predict(self, table: Table, context: Context) -> Floats:
        return self.line.restore(table, self.model.predict(table, context)[:, 0])[:, None]

    @property
    def n_members(self) -> int:
        return self.model.n_members


class Trend(Learner):
    """Any regressor, on top of a straight line through time that goes on past the last row."""

    method: Literal["trend"] = Field("trend", description="The method.", examples=["trend"])
    estimator: "AnyLearner" = Field(
        GradientBoosting(),
        description="What learns the rest. Default: gradient boosting.",
        examples=[{"method": "gradient_boosting"}],
    )
    mode: Literal["additive", "multiplicative"] = Field(
        "additive",
        description="Whether the line is added to the rest, or scales it, as growth scales a "
        "day's peak. It is always added to a target with negative values.",
        examples=["multiplicative"],
    )

    @property
    def reads(self) -> Reads:
        return "columns"

    def resolve(self, shape: Shape) -> Self:
        if shape.task.name != "regression":
            raise Unsuitable("`trend` predicts numbers: use its `estimator` alone.")
        if not shape.has_times and all(column.kind != "date" for column in shape.columns):
            raise Unsuitable("`trend` needs a date among the features, or a `time`.")
        return self.model_copy(update={"estimator": self.estimator.resolve(shape)})

    def nested(self) -> list[tuple[Learner, int]]:
        return [(self.estimator, 1)]

    def memory(self, shape: Shape) -> tuple[int, int]:
        model, working = self.estimator.memory(shape)
        return model, working + 10 * shape.n_rows * shape.n_features

    def loss_function(self) -> RowLoss | None:
        return self.estimator.loss_function()

    def fit(self, sample: Sample, seed: int, context: Context) -> Model:
        if (column := _time_column(sample.excerpt(context))) is None:
            return fit_model(self.estimator, sample, seed, context)
        line = Line.fit(sample, column, self.mode == "multiplicative")
        return Trended(line, fit_model(self.estimator, line.remove(sample), seed, context))

    def rehearse(self, parts: Sequence[Part], seed: int, context: Context) -> Rehearsal:
        if (column := _time_column(parts[0][0].excerpt(context))) is None:
            return super().rehearse(parts, seed, context)
        multiplies = self.mode == "multiplicative"
        lines = [Line.fit(rows.only(fold.training), column, multiplies) for rows, fold in parts]
        rests = [(line.remove(rows), fold) for line, (rows, fold) in zip(lines, parts, strict=True)]
        models, estimator = rehearse_model(self.estimator, rests, seed, context)
        settled = self.model_copy(update={"estimator": estimator})
        return Rehearsal(list(map(Trended, lines, models)), settled)


def _time_column(sample: Sample) -> int | None:
    """The feature that holds the rows' times, or else the first date. It may have been excluded."""
    table, features = sample.table, sample.features.tolist()
    if sample.times is not None:
        known = np.isfinite(sample.times)
        for column in features:
            if np.array_equal(table.column(column)[known], sample.times[known]):
                return int(column)
    return next((column for column in features if table.columns[column].kind == "date"), None)
