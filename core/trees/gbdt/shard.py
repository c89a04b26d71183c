"""The part of a booster that holds rows: all of them, or one worker's stretch of a sharded table.

Every shard grows the same trees, and they are the trees of one machine, because:

- whatever a tree depends on is an integer sum that has passed through the exchange;
- floats are summed by blocks of `BLOCK_ROWS`;
- a row's random draws depend on its number in the table.
"""

from collections.abc import Callable
from typing import NamedTuple, TypeVar

import numpy as np

from core.arrays import Floats, Ints
from core.objectives.loss import Loss
from core.runtime.callbacks import address_of
from core.runtime.context import Context
from core.runtime.sharding import Exchange, KernelExchange
from core.trees.binning import Binner
from core.trees.forest import Forest
from core.trees.gbdt import team
from core.trees.gbdt.layout import bundled, lay_out, splittable
from core.trees.gbdt.ledger import Rounds, new_ledger, take_rounds
from core.trees.gbdt.phases import Grower, do_tasks
from core.trees.gbdt.rounds import work
from core.trees.gbdt.state import (
    BLOCK_ROWS,
    BoostingParams,
    new_workspace,
)
from core.trees.gbdt.stretch import Stretch
from core.trees.gbdt.watched import Watched

_CELLS_PER_THREAD = 40_000
_ROWS_WORTH_A_TEAM = 50_000
_LEAST_BUSY = 0.8

Result = TypeVar("Result")


class Recipe(NamedTuple):
    """How each tree is grown."""

    loss: Loss
    params: BoostingParams
    max_leaves: int
    binner: Binner
    directions: Ints


class Setup(NamedTuple):
    """What all the shards of a booster have in common."""

    recipe: Recipe
    features: Ints
    n_rows: int
    n_outputs: int
    start: Floats
    """The scores before the first tree."""
    seed: int
    traced: bool
    """Whether to measure the training curve."""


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
        recipe, n_scores, n_rows = setup.recipe, len(setup.start), len(stretch.table)
        self._context, self._exchange = context, KernelExchange(exchange)
        bins, leads = recipe.binner.columns(stretch.table, context), stretch.first == 0
        # A split looks up the bins of the padding too, which must not lie beyond a level set.
        for end in bins.offsets[1:][np.diff(bins.offsets) == 2] * bins.stride:
            bins.cells[end - 2 * (bins.stride - n_rows) : end] = 0
        self._rows = stretch.with_scores(setup.start)
        self._watched = Watched(self._rows, stretch.watched, recipe.loss)
        if grown:
            start = np.resize(setup.start, setup.n_outputs)
            sums = grown.total(stretch.table, np.ones(len(grown)), start, context)
            self._rows.scores[:, :n_rows] = sums[:, -n_scores:].T

        numbers = splittable(bins, setup.features, recipe.params.min_rows, leads, exchange)
        bundles = bundled(numbers, recipe.binner.n_bins, setup.n_rows)
        n_growers, team_size = _share_threads(n_rows, len(numbers), n_scores, context.threads)
        layout = lay_out(recipe.binner, bins, bundles, recipe.directions, team_size, context)
        self._queue = team.new_queue(max(len(layout.strips), n_scores, team_size))
        spaces = [
            new_workspace(layout, recipe.params, n_rows, recipe.max_leaves, team_size)
            for _ in range(n_growers)
        ]
        first = Grower(layout, self._rows, recipe.params, spaces[0], self._queue)
        params = recipe.params._replace(
            gradient_address=recipe.loss.compile_gradient(),
            tasks_address=address_of(do_tasks, (first, 0, 0)),
            exchange_address=self._exchange.address,
        )
        self._growers = [first._replace(params=params, space=each) for each in spaces] * team_size
        n_blocks, leader = -(-n_rows // BLOCK_ROWS) * setup.traced, self._growers[0]
        self._ledger = new_ledger(
            leader, setup.seed, len(self._growers), context.stop_flag, n_blocks
        )
        self._team_is_up = False
        work(leader, self._ledger, 0, 0)

    def with_team(self, lead: Callable[[], Result]) -> Result:
        """Keep the helping threads at hand meanwhile: waking them takes as long as a small tree."""
        if self._team_is_up:
            return lead()
        results = []

        def lead_or_help(thread: int) -> None:
            if thread:
                work(self._growers[thread], self._ledger, thread, 0)
                return
            try:
                self._team_is_up = True
                results.append(lead())
            finally:
                self._team_is_up = False
                team.dismiss(self._queue)

        team.reopen(self._queue)
        self._context.together(lead_or_help, len(self._growers))
        return results[0]

    def add_rounds(self, n_before: int, n_wanted: int, scales: Floats) -> Rounds:
        """As many as are wanted, or as the ledger holds."""
        ledger, n_rounds = self._ledger, min(n_wanted, len(self._ledger.mistakes))
        ledger.place[0], ledger.scales[:] = n_before, scales
        self.with_team(lambda: work(self._growers[0], ledger, 0, n_rounds))
        self._exchange.check()
        self._context.check()
        return take_rounds(ledger, n_rounds)

    def scores(self) -> Floats:
        return self._rows.scores[:, : len(self._rows.target)]

    def watch(self, measure: Callable[[Watched], Floats]) -> Floats:
        return measure(self._watched)


def _share_threads(n_rows: int, n_features: int, n_scores: int, threads: int) -> tuple[int, int]:
    """How many trees grow at once, and how many threads share each. One of the two is 1.

    Whole trees need the least waiting, unless the classes leave threads idle on a long table.
    """
    busy = n_scores / (-(-n_scores // threads) * threads)
    if n_scores > 1 and (busy >= _LEAST_BUSY or n_rows < _ROWS_WORTH_A_TEAM):
        return min(threads, n_scores), 1
    # Searching a feature costs about as much as 1,000 more rows of it.
    return 1, max(1, min(threads, (n_rows + 1000) * n_features // _CELLS_PER_THREAD))
