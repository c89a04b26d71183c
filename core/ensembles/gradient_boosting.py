"""Gradient boosting (Friedman, 2001), with histogram trees and Newton leaf values."""

import math
from collections.abc import Sequence
from typing import Annotated, Literal, Self, TypeAlias

from pydantic import Field

from core.data.randomness import derive
from core.data.sample import Sample, Shape
from core.data.splitters import split
from core.ensembles.base import Boosted, Ensemble, Listener, Predictions
from core.ensembles.boosting_defaults import SMALL_TABLE_ROWS, boosting_defaults
from core.ensembles.pilot import advise, run_pilots
from core.ensembles.rounds import Stopping, run_rounds
from core.errors import Unsuitable
from core.model.learner import Capability, Part, Rehearsal, ShardCost, filled
from core.model.members import ROWS_PER_BLOCK
from core.model.options import (
    FeatureCount,
    MaxBins,
    MaxDepth,
    MaxLeafNodes,
    MinSamplesLeaf,
    MinSamplesSplit,
    MonotonicCst,
    check_monotonic,
    count_features,
    directions,
    rows_to_split,
)
from core.objectives.loss import Loss, check_exposure
from core.objectives.losses import LOSSES, LossName, LossOptions
from core.runtime.context import Context
from core.trees.gbdt.booster import Booster
from core.trees.gbdt.shard import Recipe
from core.trees.gbdt.state import BoostingParams
from core.trees.training_bins import sample_binner

_SECONDS_PER_ROW, _SECONDS_PER_CELL = 5e-9, 1e-9
"""For each tree, roughly."""
_BYTES_PER_ROW, _BYTES_PER_SCORE, _TREE_BYTES_PER_ROW = 22, 16, 14
"""A target, a weight and folds; a score, its probability and loss; and a tree's workspace."""

Quantile: TypeAlias = Annotated[
    float | None,
    Field(
        gt=0,
        lt=1,
        description="The quantile for the `quantile` loss. Default: 0.5.",
        examples=[0.9],
    ),
]
Power: TypeAlias = Annotated[
    float | None,
    Field(
        ge=1,
        le=2,
        description="The `tweedie` loss's power, from Poisson's 1 to the gamma's 2. Default: 1.5.",
        examples=[None],
    ),
]


class GradientBoosting(Ensemble):
    """Small trees, each fitted to the errors so far. Defaults depend on the table's size."""

    method: Literal["gradient_boosting"] = Field(
        "gradient_boosting", description="The method.", examples=["gradient_boosting"]
    )
    loss: LossName | None = Field(
        None,
        description="What is minimised. Default: `log_loss`, `squared_error` for regression, "
        "or `poisson` with an `exposure`. `poisson` is for counts, `gamma` for positive amounts, "
        "and `tweedie` for amounts that are often 0.",
        examples=["log_loss"],
    )
    quantile: Quantile = None
    power: Power = None
    n_estimators: int | None = Field(
        None, ge=1, le=10**6, description="The most rounds.", examples=[300]
    )
    learning_rate: float | None = Field(
        None, gt=0, le=2, description="The share of each tree's step that is taken.", examples=[0.1]
    )
    max_leaf_nodes: MaxLeafNodes = None
    max_depth: MaxDepth = None
    min_samples_leaf: MinSamplesLeaf = None
    min_samples_split: MinSamplesSplit = None
    monotonic_cst: MonotonicCst = None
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
        "the best round. Default: true with `n_iter_no_change`, or above 10,000 rows without "
        "`pilot_folds`.",
        examples=[True],
    )
    validation_fraction: float = Field(
        0.1, gt=0, le=0.5, description="The share of rows for early stopping.", examples=[0.1]
    )
    n_iter_no_change: int | None = Field(
        None,
        ge=1,
        le=10**6,
        description="Rounds without a better loss before stopping. Default: 30.",
        examples=[30],
    )
    pilot_folds: int | None = Field(
        None,
        ge=0,
        le=20,
        description="Choose the number of rounds by quick fits on so many folds of the training "
        "rows, and then fit all of them. 1 is a single holdout, and 0 turns it off. Default: by "
        "the table's size, or 0 once you set the rounds, the learning rate or early stopping.",
        examples=[0],
    )

    @property
    def n_fits(self) -> int:
        return self.n_estimators or 1

    @property
    def capabilities(self) -> set[Capability]:
        return {"curves", "trees"}

    def resolve(self, shape: Shape) -> Self:
        for_numbers = "poisson" if shape.has_exposure else "squared_error"
        learner = self.with_defaults(
            loss="log_loss" if shape.n_classes else for_numbers,
            quantile=0.5 if self.loss == "quantile" else None,
            power=1.5 if self.loss == "tweedie" else None,
            early_stopping=True if self.n_iter_no_change else None,
        )
        learner._check(shape)
        # Randomness takes many small steps to pay off, so it is off once a user sets the pace.
        plain = self.n_estimators is not None or self.learning_rate is not None
        defaults = boosting_defaults(shape, learner.loss_function(), plain)
        if learner.early_stopping is not None:
            defaults["pilot_folds"] = 0
        elif learner.pilot_folds is not None:
            defaults["early_stopping"] = shape.n_rows > SMALL_TABLE_ROWS and not self.pilot_folds
        return learner.with_defaults(**defaults)

    def _check(self, shape: Shape) -> None:
        loss = self.loss_function()
        if loss.task != shape.task.name:
            raise Unsuitable(
                f"loss '{self.loss}' does not apply to {shape.task.name}: leave it out."
            )
        for option, owner in (("quantile", "quantile"), ("power", "tweedie")):
            if getattr(self, option) is not None and self.loss != owner:
                raise Unsuitable(
                    f"{option} applies only with loss '{owner}': set that, or leave it out."
                )
        if self.pilot_folds and self.early_stopping:
            raise Unsuitable("pilot_folds and early stopping both choose the rounds: keep one.")
        check_exposure(loss, shape.has_exposure)
        check_monotonic(self.monotonic_cst, shape)
        count_features(self.max_features, shape.n_features)

    def loss_function(self) -> Loss:
        options = LossOptions(float(self.quantile or 0.5), float(self.power or 1.5))
        return LOSSES[filled(self.loss)](options)

    def memory(self, shape: Shape) -> tuple[int, int]:
        n_scores, n_leaves = _n_scores(shape), min(filled(self.max_leaf_nodes), shape.n_rows)
        n_rounds = filled(self.n_estimators)
        if self.pilot_folds or self.early_stopping:
            # The fewer rows there are for each leaf of a round, the sooner it overfits and stops.
            n_rounds = min(n_rounds, 100 + 4 * shape.n_rows // (n_leaves * n_scores))
        # Levels of only a few rows each seldom beat chance. Others take a few splits of a tree.
        set_words = 3 * max(n // 64 if 8 * n < shape.n_rows else 0 for n in shape.n_levels)
        return n_rounds * n_scores * (48 * n_leaves + 20 * set_words), self.working_memory(shape, 1)

    def working_memory(self, shape: Shape, threads: int) -> int:
        """Beside the table's own bins. With many classes, each thread grows a tree of its own."""
        n_scores, n_leaves = _n_scores(shape), min(filled(self.max_leaf_nodes), shape.n_rows)
        n_cells = sum(n or min(filled(self.max_bins), shape.n_rows) for n in shape.n_levels)
        tree = 8 * (n_leaves + threads) * n_cells + _TREE_BYTES_PER_ROW * shape.n_rows
        per_row = shape.n_features + _BYTES_PER_ROW + _BYTES_PER_SCORE * n_scores
        return (per_row * shape.n_rows + tree * min(threads, n_scores)) * (self.pilot_folds or 1)

    def shard_cost(self, shape: Shape) -> ShardCost:
        n_trees = filled(self.n_estimators) * _n_scores(shape)
        n_cells = sum(n or filled(self.max_bins) for n in shape.n_levels)
        seconds = n_trees * shape.n_rows * (_SECONDS_PER_ROW + _SECONDS_PER_CELL * shape.n_features)
        return ShardCost(seconds, n_trees * (filled(self.max_leaf_nodes) + 2), 8 * n_cells)

    def grow(
        self, sample: Sample, seed: int, context: Context, listener: Listener | None
    ) -> Boosted:
        recipe, most_rounds = self._recipe(sample, context), filled(self.n_estimators)
        stopping, fold, shift = Stopping(most_rounds), None, 0.0
        if self.pilot_folds:
            piloting, context = context.part(0, 0.3), context.part(0.3, 1)
            n_rounds, shift = advise(
                sample, recipe, self.pilot_folds, most_rounds, derive(seed, -2), piloting
            )
            if n_rounds < most_rounds:
                stopping = Stopping(n_rounds, f"pilot fits chose {n_rounds} rounds")
        elif self.early_stopping:
            fold = split(sample, self.validation_fraction, derive(seed, -1))
            fold = fold if fold.test.any() and fold.training.any() else None
            stopping = Stopping(most_rounds, patience=self.n_iter_no_change if fold else None)
            if fold and sample.times is not None:
                # The latest rows were set aside, and the model must learn from them most of all.
                first, context = context.part(0, 0.5), context.part(0.5, 1)
                run_rounds(Booster(sample, fold, recipe, seed, first), stopping, first, None)
                stopping, fold = Stopping(stopping.best_round, stopping.reason), None
        booster = Booster(sample, fold, recipe, seed, context, shift, traced=listener is not None)
        model = run_rounds(booster, stopping, context, listener)
        if listener and booster.has_every_row and booster.n_rounds == model.n_members:
            sums = booster.close()
            for start in range(0, len(sums), ROWS_PER_BLOCK):
                block = sums[start : start + ROWS_PER_BLOCK]
                block[:] = model.finish(block, model.n_members)
            listener(Predictions("train", sums))
        return model

    def rehearse(self, parts: Sequence[Part], seed: int, context: Context) -> Rehearsal:
        """The folds serve as the pilots, so that the fit to all rows needs none of its own."""
        if not self.pilot_folds:
            return super().rehearse(parts, seed, context)
        # Each fold has features and bins of its own, which its test rows have not shaped.
        recipes = [self._recipe(each.only(fold.training), context) for each, fold in parts]
        pilots = run_pilots(parts, recipes, filled(self.n_estimators), seed, context)
        settled = self.model_copy(update={"n_estimators": pilots.advice.n_rounds, "pilot_folds": 0})
        # No option holds a quantile's shift, so there the fit runs pilots again.
        return Rehearsal([*pilots.models()], self if pilots.advice.shift else settled)

    def _recipe(self, sample: Sample, context: Context) -> Recipe:
        loss, signs = self.loss_function(), directions(self.monotonic_cst, sample.table)
        loss.check_target(float(sample.target.min(where=sample.weights > 0, initial=math.inf)))
        params = BoostingParams(
            loss_parameter=loss.parameter,
            max_step=loss.max_step,
            leaf_quantile=loss.leaf_quantile or 0.0,
            learning_rate=float(filled(self.learning_rate)),
            l2=float(filled(self.l2_regularization)),
            max_depth=self.max_depth or 1 << 31,
            min_rows=filled(self.min_samples_leaf),
            min_rows_to_split=rows_to_split(self.min_samples_split, sample),
            max_features=count_features(self.max_features, len(sample.features)),
            subsample=float(filled(self.subsample)),
            random_cuts=float(filled(self.random_cuts)),
            monotone=bool(signs.any()),
        )
        binner = sample_binner(sample, filled(self.max_bins), context)
        return Recipe(loss, params, filled(self.max_leaf_nodes), binner, signs)


def _n_scores(shape: Shape) -> int:
    """The trees in a round."""
    return shape.n_classes if shape.n_classes > 2 else 1
