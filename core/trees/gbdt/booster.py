"""Rounds of boosted trees on this machine's threads.

With one output, the threads share each tree as a team. With many classes, each grows whole trees.
"""

import time
from collections.abc import Callable
from queue import SimpleQueue
from typing import NamedTuple

import numpy as np

from core.arrays import Floats, Ints
from core.data.randomness import derive
from core.data.splitters import Fold
from core.data.table import Sample
from core.objectives.loss import Loss
from core.runtime.context import Context
from core.trees.forest import Forest
from core.trees.gbdt import team
from core.trees.gbdt.grower import Grower, work
from core.trees.gbdt.histogram import arrange_features, splittable
from core.trees.gbdt.packing import packing_for
from core.trees.gbdt.state import BoostingParams, arrange_rows, new_workspace
from core.trees.training_bins import binned

_CELLS_PER_THREAD = 20_000

RawTree = tuple[Ints, Floats, Floats]
"""See `work`."""


class Recipe(NamedTuple):
    """How each tree is grown."""

    loss: Loss
    params: BoostingParams
    max_leaves: int
    max_bins: int
    directions: Ints


class Booster:
    """It fits a fold's training rows and watches its test rows; without a fold, it fits all."""

    def __init__(
        self, sample: Sample, fold: Fold | None, recipe: Recipe, seed: int, context: Context
    ) -> None:
        self.trees: list[RawTree] = []
        self.loss, self._seed, self._context = recipe.loss, seed, context
        fitted = sample if fold is None else sample.only(fold.training)
        rows = fitted.rows if fold is None else np.append(fitted.rows, np.flatnonzero(fold.test))
        self._arrange_rows(sample, rows, len(fitted.rows))
        self.n_scores = len(self._rows.scores)
        self._outputs = np.arange(sample.n_outputs)[-self.n_scores :]

        self._binner, bins, _ = binned(fitted, recipe.max_bins, context)
        self._numbers = splittable(bins, sample.features, recipe.params.min_rows)
        self._team_size = _team_size(len(rows), len(self._numbers), self.n_scores, context)
        features = arrange_features(
            self._binner, bins, self._numbers, recipe.directions, rows, self._team_size, context
        )
        params = recipe.params._replace(packing=packing_for(len(fitted.rows)))
        max_leaves = min(recipe.max_leaves, max(2, len(fitted.rows)))
        self._free_growers: SimpleQueue[Grower] = SimpleQueue()
        for _ in range(min(context.threads, self.n_scores)):
            space = new_workspace(features, self._rows, max_leaves, self._team_size)
            self._grower = Grower(features, self._rows, params, space)
            self._free_growers.put(self._grower)
        self._update_probabilities()

    def _arrange_rows(self, sample: Sample, rows: Ints, n_fitted: int) -> None:
        loss, target, weights = self.loss, sample.target[rows], sample.weights[rows]
        if (exposure := sample.table.exposure) is not None:
            target, weights = loss.per_exposure(target, weights, exposure[rows])
        weights = weights / weights.mean()
        self.baseline = loss.baseline(target[:n_fitted], weights[:n_fitted], sample.n_classes)
        target, start, self._unit = loss.standardise(target, self.baseline)
        self._rows = arrange_rows(target, weights, start, n_fitted)

    @property
    def n_rounds(self) -> int:
        return len(self.trees) // self.n_scores

    def boost(self, go_on: Callable[[], bool]) -> bool:
        """Add rounds for a short while, asking after each. Says whether more are wanted."""
        deadline, queue, wanted = self._context.wave_deadline(), self._grower.space.queue, True

        def lead_or_help(thread: int) -> None:
            nonlocal wanted
            if thread:
                work(self._grower, thread, 0, 0)
                return
            try:
                in_time = True
                while wanted and in_time:
                    self._add_round()
                    wanted, in_time = go_on(), time.monotonic() < deadline
            finally:
                team.dismiss(queue)

        team.reopen(queue)
        self._context.together(lead_or_help, self._team_size)
        return wanted

    def add_rounds(self, n_rounds: int) -> None:
        last = self.n_rounds + n_rounds

        def go_on() -> bool:
            self._context.check()
            return self.n_rounds < last

        while self.boost(go_on):
            pass

    def watched_loss(self) -> float:
        """The total loss on the rows that are set aside, in units of its own."""
        rows, watched = self._rows, slice(self._rows.n_training, None)
        predictions = self.loss.inverse_link(rows.scores[:, watched])
        losses = self.loss.row_losses(rows.target[watched], predictions)
        return float((losses * rows.weights[watched]).sum())

    def watched_brier(self) -> float:
        rows, watched = self._rows, slice(self._rows.n_training, None)
        probabilities = np.atleast_2d(self.loss.inverse_link(rows.scores[:, watched]))
        errors = probabilities - (rows.target[watched] == self._outputs[:, None])
        return float((errors**2 * rows.weights[watched]).sum())

    def watched_residuals(self) -> Floats:
        """For a regression on the identity link, in the target's units."""
        rows, watched = self._rows, slice(self._rows.n_training, None)
        residuals: Floats = (rows.target[watched] - rows.scores[0, watched]) * self._unit
        return residuals

    def forest(self, rounds: range) -> Forest:
        trees = self.trees[rounds.start * self.n_scores : rounds.stop * self.n_scores]
        words, values, tree_gains = zip(*trees, strict=True)
        roots = np.cumsum([0, *map(len, words)])
        gains = np.zeros(len(self._binner.n_levels))
        gains[self._numbers] = np.sum(tree_gains, axis=0)
        return Forest(
            self._binner,
            np.concatenate(words),
            roots,
            np.arange(roots[-1], dtype=np.uint32),
            np.concatenate(values)[:, None] * self._unit,
            np.tile(self._outputs, len(rounds)),
            gains,
        )

    def _add_round(self) -> None:
        if self.n_scores == 1:
            self.trees.append(self._grow(0))
        else:
            self.trees += self._context.map(self._grow, range(self.n_scores))
            self._update_probabilities()

    def _grow(self, output: int) -> RawTree:
        grower = self._free_growers.get()
        try:
            return work(grower, 0, output, derive(self._seed, len(self.trees) + output) >> 8)
        finally:
            self._free_growers.put(grower)

    def _update_probabilities(self) -> None:
        self.loss.update_probabilities(self._rows.scores, self._rows.probabilities, self._context)


def _team_size(n_rows: int, n_features: int, n_outputs: int, context: Context) -> int:
    """Searching a feature costs about as much as 1,000 more rows of it."""
    worthwhile = (n_rows + 1000) * n_features // _CELLS_PER_THREAD
    return 1 if n_outputs > 1 else max(1, min(context.threads, worthwhile))
