"""Rounds of boosted trees on this machine's threads.

With one output, the threads share each tree as a team. With many classes, each grows whole trees.
"""

import time
from collections.abc import Callable
from queue import SimpleQueue

import numpy as np

from core.arrays import Floats, Ints
from core.data.randomness import derive
from core.objectives.loss import Loss
from core.runtime.context import Context
from core.trees.binning import Binner
from core.trees.forest import Forest
from core.trees.gbdt import team
from core.trees.gbdt.grower import Grower, work
from core.trees.gbdt.histogram import BinnedFeatures
from core.trees.gbdt.state import BoostingParams, ScoredRows, new_workspace

_CELLS_PER_THREAD = 20_000

RawTree = tuple[Ints, Floats, Floats]
"""See `work`."""


def team_size(n_rows: int, n_features: int, n_outputs: int, context: Context) -> int:
    """Searching a feature costs about as much as 1,000 more rows of it."""
    worthwhile = (n_rows + 1000) * n_features // _CELLS_PER_THREAD
    return 1 if n_outputs > 1 else max(1, min(context.threads, worthwhile))


class Booster:
    def __init__(
        self,
        features: BinnedFeatures,
        rows: ScoredRows,
        loss: Loss,
        params: BoostingParams,
        max_leaves: int,
        seed: int,
        context: Context,
    ) -> None:
        self.trees: list[RawTree] = []
        self._rows, self._loss, self._seed, self._context = rows, loss, seed, context
        self._n_outputs = len(rows.scores)
        self._team_size = team_size(
            len(rows.target), len(features.numbers), self._n_outputs, context
        )
        self._free_growers: SimpleQueue[Grower] = SimpleQueue()
        for _ in range(min(context.threads, self._n_outputs)):
            space = new_workspace(features, rows, max_leaves, self._team_size)
            self._grower = Grower(features, rows, params, space)
            self._free_growers.put(self._grower)
        self._update_probabilities()

    @property
    def n_rounds(self) -> int:
        return len(self.trees) // self._n_outputs

    def boost(self, go_on: Callable[[], bool]) -> bool:
        """Add rounds for a short while, asking after each. Says whether more are wanted."""
        deadline, queue, wanted = self._context.wave_deadline(), self._grower.space.queue, True

        def lead_or_help(thread: int) -> None:
            nonlocal wanted
            if thread:
                work(self._grower, thread, 0, 0)
                return
            try:
                while wanted and time.monotonic() < deadline:
                    self._add_round()
                    wanted = go_on()
            finally:
                team.dismiss(queue)

        team.reopen(queue)
        self._context.together(lead_or_help, self._team_size)
        return wanted

    def watched_loss(self) -> float:
        """The loss on the rows that are set aside."""
        rows, watched = self._rows, slice(self._rows.n_training, None)
        predictions = self._loss.inverse_link(rows.scores[:, watched])
        losses = self._loss.row_losses(rows.target[watched], predictions)
        return float((losses * rows.weights[watched]).sum())

    def forest(self, binner: Binner, rounds: range, outputs: Ints, unit: float) -> Forest:
        """Some rounds' trees, with their values multiplied by `unit`."""
        trees = self.trees[rounds.start * self._n_outputs : rounds.stop * self._n_outputs]
        words, values, tree_gains = zip(*trees, strict=True)
        roots = np.cumsum([0, *map(len, words)])
        gains = np.zeros(len(binner.n_levels))
        gains[self._grower.features.numbers] = np.sum(tree_gains, axis=0)
        return Forest(
            binner,
            np.concatenate(words),
            roots,
            np.arange(roots[-1], dtype=np.uint32),
            np.concatenate(values)[:, None] * unit,
            np.tile(outputs, len(rounds)),
            gains,
        )

    def _add_round(self) -> None:
        if self._n_outputs == 1:
            self.trees.append(self._grow(0))
        else:
            self.trees += self._context.map(self._grow, range(self._n_outputs))
            self._update_probabilities()

    def _grow(self, output: int) -> RawTree:
        grower = self._free_growers.get()
        try:
            return work(grower, 0, output, derive(self._seed, len(self.trees) + output) >> 8)
        finally:
            self._free_growers.put(grower)

    def _update_probabilities(self) -> None:
        self._loss.update_probabilities(self._rows.scores, self._rows.probabilities, self._context)
