"""`explain` and `reasons`: what each column of a row adds to its prediction."""

from typing import Any

import numpy as np
from pydantic import BaseModel, Field

from app.budget import claim
from app.encoding import Label
from app.encoding.cells import MAX_TEXT, cells_of
from app.errors import TooLarge
from app.services.cache import ModelCache
from app.services.loading import LoadedModel, load_for_request
from app.services.predictions.option import BYTES_PER_FIGURE, Answer, Option
from app.services.served import Served
from app.writers.spreadsheet import Column
from core.arrays import Floats
from core.inspection.explainers import Explainer, explainer_for
from core.model.members import Scale
from core.runtime.context import Context

MAX_REASONS = 100
_BYTES_PER_REASON = 80
_COPIES_OF_MODEL = 3
"""An explainer has two figures for each node of a forest, and more while it is being made."""
_BYTES_PER_CELL = 11
"""Of the training rows that are run down the trees at once: a feature and its bins."""


class Explanation(BaseModel):
    features: list[str] = Field(description="The model's columns.", examples=[["age", "income"]])
    scale: Scale = Field(
        description="What `base` and a row's contributions add up to. The prediction is the "
        "softmax of that sum on `log_odds`, and its exponential on `log`.",
        examples=["value"],
    )
    exact: bool = Field(description="False if the values are sampled.", examples=[True])
    base: list[float] = Field(
        description="The usual training row's prediction on that scale, for each output.",
        examples=[[4.2]],
    )
    contributions: list[list[list[float]]] = Field(
        description="Shapley values, by row, feature and output. Classification has an output for "
        "each class.",
        examples=[[[[0.3], [-1.1]]]],
    )


class Reason(BaseModel):
    feature: str = Field(description="The column.", examples=["income"])
    value: Label | None = Field(
        description="The row's value, as the model read it.", examples=[18000]
    )
    contribution: float = Field(
        description="What it adds to the prediction, or to the predicted class, on the scale "
        "that `explain` gives.",
        examples=[-1.1],
    )


class Explain(Option):
    class Query(BaseModel):
        explain: bool = Field(
            False,
            description="Adds `explanation`: what each column adds to each prediction.",
            examples=[True],
        )
        reasons: int | None = Field(
            None,
            ge=1,
            le=MAX_REASONS,
            description="Adds `reasons`: this many of the columns that moved each row most.",
            examples=[3],
        )

    class Reply(BaseModel):
        explanation: Explanation | None = Field(None, description="With `explain`.")
        reasons: list[list[Reason]] | None = Field(
            None,
            description="With `reasons`: for each row, the strongest first, for or against.",
            examples=[[[{"feature": "income", "value": 18000, "contribution": -1.1}]]],
        )

    async def prepare(self, served: Served, models: ModelCache) -> None:
        self._names = tuple(feature.name for feature in self.model.schema.features)
        self._n_reasons = min(self.query.reasons or 0, len(self._names))
        self._threads = models.settings.threads
        self._max_seconds = models.settings.max_explain_seconds
        key = self.model.id, "explainer"
        self._explainer = await models.keep(key, lambda: _explainer(models, self.model))

    def row_bytes(self) -> int:
        # `reasons` alone shows few of the contributions, but computes them all.
        figures = len(self._names) * len(self._explainer.base)
        text = MAX_TEXT * any(column.kind == "text" for column in self.model.schema.columns)
        return BYTES_PER_FIGURE * figures + (_BYTES_PER_REASON + text) * self._n_reasons

    def check_request(self, n_rows: int) -> None:
        seconds = self._explainer.seconds_per_row / self._threads
        if n_rows * seconds > self._max_seconds:
            most = int(self._max_seconds / seconds)
            fewer = f"Send at most {most:,} rows at a time, or store" if most else "Store"
            raise TooLarge(
                f"Explaining {n_rows:,} rows would take about {n_rows * seconds:,.1f} s, and the "
                f"limit is {self._max_seconds:g} s (ENSEMBLED_MAX_EXPLAIN_SECONDS). {fewer} them "
                f"as a dataset and start a job with POST /api/v1/models/{self.model.id}/scorings."
            )

    def fields(self, answer: Answer, context: Context) -> dict[str, Any]:
        explainer, fields = self._explainer, dict[str, Any]()
        contributions = explainer.contributions(answer.inputs.table, context)
        if self.query.explain:
            fields["explanation"] = {
                "features": self._names,
                "scale": explainer.scale,
                "exact": explainer.is_exact,
                "base": tuple(explainer.base.tolist()),
                "contributions": contributions,
            }
        if self._n_reasons:
            fields["reasons"] = self._reasons(answer, _of_prediction(answer, contributions))
        return fields

    def columns(self, answer: Answer) -> dict[str, Column]:
        columns: dict[str, Column] = {}
        if explanation := answer.extras.get("explanation"):
            contributions = explanation["contributions"]
            suffixes = [""] if answer.labels is None else [f"_{label}" for label in answer.labels]
            for output, suffix in enumerate(suffixes):
                columns[f"base{suffix}"] = np.full(len(contributions), explanation["base"][output])
                for name, values in zip(self._names, contributions[:, :, output].T, strict=True):
                    columns[_unused(f"contribution_{name}{suffix}", columns)] = values
        for rank, reasons in enumerate(zip(*answer.extras.get("reasons", ()), strict=True), 1):
            columns[f"reason_{rank}"] = [reason["feature"] for reason in reasons]
            # As text, since the column holds values of different features.
            values = (reason["value"] for reason in reasons)
            columns[f"reason_{rank}_value"] = [None if v is None else str(v) for v in values]
            columns[f"reason_{rank}_contribution"] = np.array([r["contribution"] for r in reasons])
        return columns

    def _reasons(self, answer: Answer, contributions: Floats) -> list[list[dict[str, Any]]]:
        strongest = np.argsort(-np.abs(contributions), axis=1, kind="stable")[:, : self._n_reasons]
        cells = np.empty(strongest.shape, object)
        for column in np.unique(strongest).tolist():
            places = np.nonzero(strongest == column)
            feature = self.model.schema.features[column]
            cells[places] = cells_of(feature, answer.inputs.table, column, places[0])
        amounts = np.take_along_axis(contributions, strongest, axis=1)
        return [
            [
                {"feature": self._names[column], "value": value, "contribution": amount}
                for column, value, amount in zip(*row, strict=True)
            ]
            for row in zip(strongest.tolist(), cells.tolist(), amounts.tolist(), strict=True)
        ]


def _of_prediction(answer: Answer, contributions: Floats) -> Floats:
    """(rows, columns): to the value, or to each row's predicted class."""
    outputs = 0 if answer.decided is None else answer.decided
    return contributions[np.arange(len(contributions)), :, outputs]


def _unused(name: str, columns: dict[str, Column]) -> str:
    """Feature `a_b` with class `c` would otherwise share a name with `a` and `b_c`."""
    return _unused(f"{name}_", columns) if name in columns else name


def _explainer(models: ModelCache, model: LoadedModel) -> Explainer:
    context = Context(models.settings.threads)
    training = load_for_request(models.database, model, models.settings).training
    table, predictor = training.table, model.fitted.model
    n_rows = table.stretches()[0][1] if table.stored else len(table)
    n_features = predictor.unwrap(table.take(slice(1)).held(), context)[1].n_features
    claim(_COPIES_OF_MODEL * model.size_bytes + _BYTES_PER_CELL * n_rows * n_features)
    return explainer_for(predictor, training, model.plan.seed, context)
