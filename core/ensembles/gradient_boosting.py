"""Gradient boosting (Friedman, 2001), with histogram trees and Newton leaf values."""

import math
from typing import Literal, Self

import numpy as np
from pydantic import Field

from core.arrays import Ints
from core.data.randomness import derive
from core.data.splitters import holdout
from core.data.table import Sample, Shape
from core.ensembles.base import Boosted, Ensemble, Listener, NewMembers
from core.errors import Unsuitable
from core.model.learner import Capability, filled
from core.model.options import (
    FeatureCount,
    MaxBins,
    MaxDepth,
    MaxLeafNodes,
    MinSamplesLeaf,
    count_features,
)
from core.objectives.loss import Loss
from core.objectives.losses import LOSSES, LossName, LossOptions
from core.runtime.context import Context
from core.trees.binning import binned
from core.trees.gbdt.booster import Booster, team_size
from core.trees.gbdt.histogram import arrange_features, splittable
from core.trees.gbdt.packing import packing_for
from core.trees.gbdt.state import BoostingParams, arrange_rows

SMALL_TABLE_ROWS = 10_000

_SMALL = {"n_estimators": 400, "learning_rate": 0.05, "subsample": 0.7, "random_cuts": 0.9}
_LARGE = {"n_estimators": 1000, "learning_rate": 0.07, "subsample": 1.0, "random_cuts": 0.7}
_PLAIN = {"n_estimators": 200, "learning_rate": 0.1, "subsample": 1.0, "random_cuts": 0.0}


class GradientBoosting(Ensemble):
    """Small trees, each fitted to the errors so far. Defaults depend on the table's size."""

    method: Literal["gradient_boosting"] = Field(
        "gradient_boosting", description="The method.", examples=["gradient_boosting"]
    )
    loss: LossName | None = Field(
        None,
        description="What is minimised. Default: `log_loss`, or `squared_error` for regression.",
        examples=["log_loss"],
    )
    quantile: float | None = Field(
        None,
        gt=0,
        lt=1,
        description="The quantile for the `quantile` loss. Default: 0.5.",
        examples=[0.9],
    )
    n_estimators: int | None = Field(
        None, ge=1, le=10**6, description="The most rounds.", examples=[300]
    )
    learning_rate: float | None = Field(
        None, gt=0, le=2, description="The share of each tree's step that is taken.", examples=[0.1]
    )
    max_leaf_nodes: MaxLeafNodes = None
    max_depth: MaxDepth = None
    min_samples_leaf: MinSamplesLeaf = None
    subsample: float | None = Field(
        None,
        gt=0,
        le=1,
        description="The fraction of the rows that each tree sees.",
        examples=[1.0],
    )
    max_features: FeatureCount = Field(
        None,
        description="Features drawn for each split: a count, a fraction below 1, `sqrt`, `log2` "
        "or `all`.",
        examples=["all"],
    )
    l2_regularization: float | None = Field(
        None, ge=0, le=1e9, description="The penalty on squared leaf values.", examples=[1.0]
    )
    random_cuts: float | None = Field(
        None,
        ge=0,
        le=1,
        description="The fraction of trees that draw each feature's threshold at random, which "
        "smooths the model. The others take the best.",
        examples=[0.0],
    )
    max_bins: MaxBins = None
    early_stopping: bool | None = Field(
        None,
        description="Set some training rows aside, stop when their loss stops falling, and keep "
        "the best round. Default: true above 10,000 rows.",
        examples=[True],
    )
    validation_fraction: float = Field(
        0.1, gt=0, le=0.5, description="The share of rows for early stopping.", examples=[0.1]
    )
    n_iter_no_change: int = Field(
        30,
        ge=1,
        le=10**6,
        description="Rounds without a better loss before stopping.",
        examples=[30],
    )

    @property
    def capabilities(self) -> set[Capability]:
        return {"curves", "trees"}

    def resolve(self, shape: Shape) -> Self:
        if self.loss and self.loss_function().task != shape.task.name:
            raise Unsuitable(
                f"loss '{self.loss}' does not apply to {shape.task.name}: leave it out."
            )
        if self.quantile is not None and self.loss != "quantile":
            raise Unsuitable(
                "quantile applies only with loss 'quantile': set that, or leave it out."
            )
        count_features(self.max_features, shape.n_features)
        small = shape.n_rows <= SMALL_TABLE_ROWS
        # Randomness takes many small steps to pay off, so it is off once a user sets the pace.
        plain = self.n_estimators is not None or self.learning_rate is not None
        learner = self.with_defaults(**_PLAIN if plain else _SMALL if small else _LARGE)
        return learner.with_defaults(
            loss="log_loss" if shape.n_classes else "squared_error",
            quantile=0.5 if self.loss == "quantile" else None,
            min_samples_leaf=max(1, min(5 if small else 20, shape.n_rows // 10)),
            max_leaf_nodes=16 if small else 31,
            l2_regularization=0.1 if small else 0.01,
            max_features="all" if plain else 0.5,
            max_bins=255,
            early_stopping=not small,
        )

    def loss_function(self) -> Loss:
        return LOSSES[filled(self.loss)](LossOptions(float(self.quantile or 0.5)))

    def memory(self, shape: Shape) -> tuple[int, int]:
        n_leaves = min(filled(self.max_leaf_nodes), shape.n_rows)
        n_trees = filled(self.n_estimators) * _n_scores(shape.n_classes)
        n_cells = sum(n or min(filled(self.max_bins), shape.n_rows) for n in shape.n_levels)
        per_row = 4 * shape.n_features + 12 * shape.n_outputs + 64
        return n_trees * (
            48 * n_leaves + 8 * shape.n_features
        ), 8 * n_leaves * n_cells + per_row * shape.n_rows

    def grow(
        self, sample: Sample, seed: int, context: Context, listener: Listener | None
    ) -> Boosted:
        rows, n_training = self._training_rows_first(sample, derive(seed, -1))
        weights = sample.weights[rows] / sample.weights[rows].mean()
        target, n_scores = sample.target[rows], _n_scores(sample.n_classes)
        loss = self.loss_function()
        baseline = loss.baseline(target[:n_training], weights[:n_training], sample.n_classes)
        target, start, unit = loss.standardise(target, baseline)

        binner, bins = binned(sample, filled(self.max_bins), context)
        features = splittable(bins, sample.features, filled(self.min_samples_leaf))
        n_threads = team_size(len(rows), len(features), n_scores, context)
        booster = Booster(
            arrange_features(binner, bins, features, rows, n_threads, context),
            arrange_rows(target, weights, start, n_training),
            loss,
            self._params(sample, n_training),
            min(filled(self.max_leaf_nodes), max(2, n_training)),
            seed,
            context,
        )
        outputs = np.arange(sample.n_outputs)[-n_scores:]
        stopping = _Stopping(self, booster, n_training < len(rows), context)
        n_told, more = 0, True
        while more:
            more = booster.boost(stopping.go_on)
            # Rounds after the best one so far may yet be dropped, so they are not told.
            if listener and stopping.best_round > n_told:
                forest = booster.forest(binner, range(n_told, stopping.best_round), outputs, unit)
                listener(NewMembers(forest, np.ones(len(forest)), baseline, False, n_scores))
                n_told = stopping.best_round
        forest = booster.forest(binner, range(stopping.best_round), outputs, unit)
        return Boosted(forest, np.ones(len(forest)), baseline, n_scores, 1.0, stopping.reason)

    def _training_rows_first(self, sample: Sample, seed: int) -> tuple[Ints, int]:
        if not self.early_stopping:
            return sample.rows, len(sample.rows)
        aside = holdout(sample, self.validation_fraction, seed)[sample.rows]
        return np.concatenate([sample.rows[~aside], sample.rows[aside]]), int((~aside).sum())

    def _params(self, sample: Sample, n_training: int) -> BoostingParams:
        loss = self.loss_function()
        return BoostingParams(
            gradient_address=loss.compile_gradient(),
            loss_parameter=loss.parameter,
            max_step=loss.max_step,
            leaf_quantile=loss.leaf_quantile or 0.0,
            learning_rate=float(filled(self.learning_rate)),
            l2=float(filled(self.l2_regularization)),
            max_depth=self.max_depth or 1 << 31,
            min_rows=filled(self.min_samples_leaf),
            max_features=count_features(self.max_features, len(sample.features)),
            subsample=float(filled(self.subsample)),
            random_cuts=float(filled(self.random_cuts)),
            packing=packing_for(n_training),
        )


def _n_scores(n_classes: int) -> int:
    return n_classes if n_classes > 2 else 1


class _Stopping:
    """Decides after each round whether to go on, and remembers the best round."""

    def __init__(
        self, options: GradientBoosting, booster: Booster, watching: bool, context: Context
    ) -> None:
        self._options, self._booster, self._watching, self._context = (
            options,
            booster,
            watching,
            context,
        )
        self._best_loss = math.inf
        self.best_round = 0
        self.reason = f"reached n_estimators ({options.n_estimators})"

    def go_on(self) -> bool:
        n_rounds, limit = self._booster.n_rounds, filled(self._options.n_estimators)
        self._context.advance(n_rounds / limit)
        loss = self._booster.watched_loss() if self._watching else -n_rounds
        if loss < self._best_loss or n_rounds == 1:
            self._best_loss, self.best_round = loss, n_rounds
        if n_rounds - self.best_round >= self._options.n_iter_no_change:
            self.reason = f"early stopping: round {self.best_round} of {n_rounds} was the best"
            return False
        return n_rounds < limit
