"""The part of a booster that holds rows: all of them, or one worker's stretch of a sharded table.

With one output, the threads share each tree as a team. With many classes, each grows whole trees.

Every shard grows the same trees, and they are the trees of one machine, because:

- whatever a tree depends on is an integer sum that has passed through the exchange;
- floats are summed by blocks, whose bounds depend on the table's length alone;
- a row's random draws depend on its number among all the fitted rows.
"""

from collections.abc import Callable
from itertools import pairwise
from queue import SimpleQueue
from typing import NamedTuple, TypeVar

import numpy as np

from core.arrays import Floats, Ints
from core.data.table import Table
from core.objectives.loss import Loss
from core.runtime.context import Context
from core.runtime.sharding import Exchange, KernelExchange
from core.trees.binning import Binner
from core.trees.forest import Forest
from core.trees.gbdt import team
from core.trees.gbdt.grower import Grower, work
from core.trees.gbdt.histogram import arrange_features, splittable
from core.trees.gbdt.state import Blocks, BoostingParams, arrange_rows, new_workspace

_CELLS_PER_THREAD = 20_000

Result = TypeVar("Result")
RawTree = tuple[Ints, Floats, Floats]
"""See `work`."""


class Recipe(NamedTuple):
    """How each tree is grown."""

    loss: Loss
    params: BoostingParams
    max_leaves: int
    max_bins: int
    directions: Ints


class Setup(NamedTuple):
    """What all the shards of a booster have in common."""

    recipe: Recipe
    binner: Binner
    features: Ints
    n_rows: int
    n_outputs: int
    start: Floats
    """The scores before the first tree."""
    threads: int
    """The job's own, by which all lay out their histograms, whatever threads they have."""


class Stretch(NamedTuple):
    """One shard's rows: first those that are fitted, and then those that are watched."""

    table: Table
    rows: Ints
    target: Floats
    weights: Floats
    blocks: Blocks


class Shard:
    """`grown` are the trees so far, in the scores' units, if it takes over from a lost shard."""

    def __init__(
        self,
        setup: Setup,
        stretch: Stretch,
        grown: Forest | None,
        exchange: Exchange,
        context: Context,
    ) -> None:
        recipe, rows, n_scores = setup.recipe, stretch.rows, len(setup.start)
        self._loss, self._context, self._exchange = recipe.loss, context, KernelExchange(exchange)
        self._outputs = np.arange(setup.n_outputs)[-n_scores:]
        self._rows = arrange_rows(stretch.target, stretch.weights, setup.start, stretch.blocks)
        if grown:
            start = np.resize(setup.start, setup.n_outputs)
            sums = grown.total(stretch.table, np.ones(len(grown)), start, context)
            self._rows.scores[:] = sums[rows, -n_scores:].T

        bins = setup.binner.bins(stretch.table, context)
        n_probed = stretch.blocks.n_probed
        numbers = splittable(bins, setup.features, recipe.params.min_rows, n_probed, exchange)
        width = _team_size(setup.n_rows, len(numbers), n_scores, setup.threads)
        self._team_size, self._team_is_up = min(width, context.threads), False
        features = arrange_features(
            setup.binner, bins, numbers, recipe.directions, rows, width, context
        )
        params = recipe.params._replace(
            gradient_address=recipe.loss.compile_gradient(),
            exchange_address=self._exchange.address,
        )
        self._free_growers: SimpleQueue[Grower] = SimpleQueue()
        for _ in range(min(context.threads, n_scores)):
            space = new_workspace(features, self._rows, recipe.max_leaves, self._team_size)
            self._grower = Grower(features, self._rows, params, space)
            self._free_growers.put(self._grower)
        self._update_probabilities()

    def with_team(self, lead: Callable[[], Result]) -> Result:
        """Keep the helping threads at hand meanwhile: waking them takes as long as a small tree."""
        if self._team_is_up:
            return lead()
        queue, results = self._grower.space.queue, []

        def lead_or_help(thread: int) -> None:
            if thread:
                work(self._grower, thread, 0, 0)
                return
            try:
                self._team_is_up = True
                results.append(lead())
            finally:
                self._team_is_up = False
                team.dismiss(queue)

        team.reopen(queue)
        self._context.together(lead_or_help, self._team_size)
        return results[0]

    def add_round(self, seeds: list[int]) -> list[RawTree]:
        """A tree for each score."""
        if len(seeds) == 1:
            return [self.with_team(lambda: self._grow(0, seeds[0]))]
        trees = self._context.map(lambda k: self._grow(k, seeds[k]), range(len(seeds)))
        self._update_probabilities()
        return trees

    def watched_losses(self) -> list[float]:
        """Each block's total."""
        target, scores = self._watched()
        return self._by_block(self._loss.row_losses(target, self._loss.inverse_link(scores)))

    def watched_briers(self) -> list[float]:
        target, scores = self._watched()
        errors = np.atleast_2d(self._loss.inverse_link(scores)) - (target == self._outputs[:, None])
        return self._by_block(sum(errors[1:] ** 2, errors[0] ** 2))

    def watched_residuals(self) -> Floats:
        target, scores = self._watched()
        residuals: Floats = target - scores[0]
        return residuals

    def _watched(self) -> tuple[Floats, Floats]:
        n_fitted = self._rows.blocks.watched[0]
        return self._rows.target[n_fitted:], self._rows.scores[:, n_fitted:]

    def _by_block(self, losses: Floats) -> list[float]:
        bounds = self._rows.blocks.watched
        weighted = losses * self._rows.weights[bounds[0] :]
        return [float(weighted[a:b].sum()) for a, b in pairwise((bounds - bounds[0]).tolist())]

    def _grow(self, output: int, seed: int) -> RawTree:
        grower = self._free_growers.get()
        try:
            tree = work(grower, 0, output, seed)
        finally:
            self._free_growers.put(grower)
        self._exchange.check()
        return tree

    def _update_probabilities(self) -> None:
        self._loss.update_probabilities(self._rows.scores, self._rows.probabilities, self._context)


def _team_size(n_rows: int, n_features: int, n_scores: int, threads: int) -> int:
    """Searching a feature costs about as much as 1,000 more rows of it."""
    worthwhile = (n_rows + 1000) * n_features // _CELLS_PER_THREAD
    return 1 if n_scores > 1 else max(1, min(threads, worthwhile))
