"""Choosing the number of boosting rounds by quick fits on folds of the training rows.

What a model has learnt depends on its rounds times its learning rate. So pilots that take longer
steps find where it starts to overfit in a fraction of the time, and the model can have every row.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from core.data.randomness import derive
from core.data.sample import Sample
from core.data.splitters import Fold, cross_validation, split
from core.ensembles.base import Boosted
from core.ensembles.rounds import model_after
from core.model.learner import Part
from core.runtime.context import Context
from core.trees.gbdt.booster import Booster
from core.trees.gbdt.shard import Recipe

_LEARNING_RATE = 0.25
_MARGIN = 1.4
"""More rows and shorter steps both put off overfitting. A deviance gets no margin: a few large
amounts make it noisy, and it punishes too many rounds more than too few."""
_HELD_OUT = 0.2
_PATIENCE = 10
_WORTH_TWICE_THE_ROUNDS = 0.01
"""Of the loss that is left, or of that gained so far if it is less, as with a faint signal."""
_ONE_ROWS_CHANCE = 0.2
"""A fall in the total Brier score that one row could give without changing its label."""


class Advice(NamedTuple):
    n_rounds: int
    shift: float = 0.0
    """To add to every prediction, so that a quantile holds on new rows."""


class Pilots(NamedTuple):
    boosters: list[Booster]
    best_round: int
    advice: Advice

    def models(self) -> list[Boosted]:
        """Each fold's pilot, as it was at the best round."""
        models = [model_after(booster, self.best_round, "") for booster in self.boosters]
        return [replace(each, baseline=each.baseline + self.advice.shift) for each in models]


def advise(
    sample: Sample, recipe: Recipe, n_folds: int, most_rounds: int, seed: int, context: Context
) -> Advice:
    folds = _folds(sample, n_folds, seed)
    if not folds:
        return Advice(most_rounds)
    parts = [(sample, fold) for fold in folds]
    return run_pilots(parts, [recipe] * len(parts), most_rounds, seed, context).advice


def run_pilots(
    parts: Sequence[Part], recipes: list[Recipe], most_rounds: int, seed: int, context: Context
) -> Pilots:
    """One for each fold, in step, until their loss on its test rows all but stops falling."""
    sample, folds = parts[0][0], [fold for _, fold in parts]
    recipe, inner = recipes[0], context.for_one_of(len(folds))
    rate = max(recipe.params.learning_rate, _LEARNING_RATE)
    margin = 1.0 if recipe.loss.link == "log" else _MARGIN
    stretch = margin * rate / recipe.params.learning_rate
    quick = [each._replace(params=each.params._replace(learning_rate=rate)) for each in recipes]
    pilots = [Booster(*part, quick[k], derive(seed, k), inner) for k, part in enumerate(parts)]

    n_rounds = best_round = 0
    first = least = shift = 0.0
    while n_rounds - best_round < _PATIENCE + best_round // 3 and n_rounds * stretch < most_rounds:
        step = 1 + n_rounds // 6
        context.map(partial(Booster.add_rounds, n_rounds=step), pilots)
        n_rounds += step
        context.advance(min(n_rounds * stretch / most_rounds, 1))
        # A few confident mistakes turn the log loss upwards long before the model stops improving.
        loss = sum(p.watched_brier() if sample.n_classes else p.watched_loss() for p in pilots)
        first = first if best_round else loss
        worthwhile = _WORTH_TWICE_THE_ROUNDS * min(least, first - least)
        worthwhile = max(worthwhile, _ONE_ROWS_CHANCE if sample.n_classes else 0)
        if not best_round or least - loss > worthwhile * math.log2(n_rounds / best_round):
            least, best_round = loss, n_rounds
            shift = _shift(sample, folds, pilots, recipe.loss.leaf_quantile)
    advice = Advice(min(most_rounds, math.ceil(best_round * stretch)), shift)
    return Pilots(pilots, best_round, advice)


def _folds(sample: Sample, n_folds: int, seed: int) -> list[Fold]:
    if n_folds > 1:
        return cross_validation(sample, n_folds, seed)
    fold = split(sample, _HELD_OUT, seed)
    return [fold] if fold.training.any() and fold.test.any() else []


def _shift(
    sample: Sample, folds: list[Fold], pilots: list[Booster], quantile: float | None
) -> float:
    """A fit hugs its own rows, so that too few new ones lie inside an outer quantile."""
    if quantile is None:
        return 0.0
    residuals = np.concatenate([pilot.watched_residuals() for pilot in pilots])
    weights = np.concatenate([sample.weights[fold.test] for fold in folds])
    return float(np.quantile(residuals, quantile, weights=weights, method="inverted_cdf"))
