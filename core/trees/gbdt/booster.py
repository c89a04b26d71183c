"""Rounds of boosted trees. A booster keeps the trees, and its shards keep the rows."""

import time
from collections.abc import Callable
from functools import partial

import numpy as np

from core.arrays import Floats
from core.data.sample import Sample
from core.data.splitters import Fold
from core.runtime.context import Context
from core.runtime.shards import Shards
from core.trees.forest import Forest
from core.trees.gbdt.grown import Grown
from core.trees.gbdt.packing import packing_for
from core.trees.gbdt.shard import Recipe, Setup, Shard
from core.trees.gbdt.state import BLOCK_ROWS
from core.trees.gbdt.stretch import Stretch, prepare
from core.trees.gbdt.watched import Watched

_SECONDS_PER_CALL = 0.05


class Booster:
    """It fits a fold's training rows and watches its test rows; without a fold, it fits all.

    `shift` is added to the model's baseline, though the trees are fitted without it.
    """

    def __init__(
        self,
        sample: Sample,
        fold: Fold | None,
        recipe: Recipe,
        seed: int,
        context: Context,
        shift: float = 0.0,
        traced: bool = False,
    ) -> None:
        self.loss, self._context, self._task = recipe.loss, context, sample.task
        self.has_every_row = 2 * np.count_nonzero(sample.weights) >= len(sample)
        if not self.has_every_row:
            # Even a row of weight 0 takes time, so a small share of a table is copied out.
            fold = Fold(*(mask[sample.rows] for mask in fold)) if fold else None
            sample = sample.take(sample.rows)
        whole, baseline, start, self._unit = prepare(sample, fold, self.loss, shift)
        self.baseline, self.n_scores = baseline + shift, len(start)
        self._exposure, self._weight = sample.table.exposure, float(sample.weights.sum())

        recipe = recipe._replace(
            params=recipe.params._replace(packing=packing_for(len(sample))),
            max_leaves=min(recipe.max_leaves, max(2, len(sample))),
        )
        n_rows, n_outputs = len(sample), sample.n_outputs
        setup = Setup(recipe, sample.features, n_rows, n_outputs, start, seed, traced)
        self._grown = Grown(recipe.binner, np.arange(n_outputs)[-self.n_scores :])
        self._scales, self._rounds_per_call = np.ones((self.n_scores, 2)), 1
        self._mistakes: list[float] = []
        maker = partial(_shard_maker, setup, whole, self._grown)
        self._shards = Shards[Shard](-(-n_rows // BLOCK_ROWS), maker, context)

    @property
    def n_rounds(self) -> int:
        return self._grown.ends[-1]

    def boost(self, n_wanted: int, ask: Callable[[], int]) -> int:
        """Add rounds for a short while, and give the number that are still wanted.

        It adds a few at a time, never more than are wanted, and then calls `ask` for that number.
        """
        deadline = self._context.wave_deadline()

        def add_rounds(n_wanted: int) -> int:
            while True:
                self._add_rounds(min(n_wanted, self._rounds_per_call))
                if not (n_wanted := ask()) or time.monotonic() > deadline:
                    return n_wanted

        here = self._shards.here
        return here.with_team(partial(add_rounds, n_wanted)) if here else add_rounds(n_wanted)

    def add_rounds(self, n_rounds: int) -> None:
        last = self.n_rounds + n_rounds
        while n_rounds:
            n_rounds = self.boost(n_rounds, lambda: last - self.n_rounds)

    def _add_rounds(self, n_wanted: int) -> None:
        started = time.monotonic()
        answers = self._shards.call(Shard.add_rounds, self.n_rounds, n_wanted, self._scales)
        seconds, n_rounds = time.monotonic() - started, len(answers[0].mistakes)
        self._rounds_per_call = 1 + int(n_rounds * _SECONDS_PER_CALL / max(seconds, 1e-6))
        self._grown.add(answers[0])
        self._scales = answers[0].scales
        self._mistakes += np.hstack([each.mistakes for each in answers]).sum(axis=1).tolist()

    def errors(self, rounds: range) -> list[float]:
        """The training curve, if the booster is `traced`."""
        unit = float(np.exp(self.baseline[0])) if self.loss.link == "log" else self._unit
        totals = self._mistakes[rounds.start : rounds.stop]
        return [self._task.error(total / self._weight) * unit for total in totals]

    def close(self) -> Floats:
        """Free the rows, and give their (rows, outputs) sums of baseline, trees and exposure."""
        parts = self._shards.call(Shard.scores)
        del self._shards
        sums = np.zeros((sum(part.shape[1] for part in parts), self._task.n_outputs))
        np.concatenate(parts, axis=1, out=sums.T[-self.n_scores :])
        if not self._task.n_classes:
            sums *= self._unit
            sums += self.baseline
            sums += 0 if self._exposure is None else np.log(self._exposure)[:, None]
        return sums

    def watched_loss(self) -> float:
        """The total loss on the rows that are set aside, in units of its own."""
        return float(self._watch(Watched.losses).sum())

    def watched_brier(self) -> float:
        return float(self._watch(Watched.briers).sum())

    def watched_residuals(self) -> Floats:
        """For a regression on the identity link, in the target's units."""
        return self._watch(Watched.residuals) * self._unit

    def _watch(self, measure: Callable[[Watched], Floats]) -> Floats:
        return np.concatenate(self._shards.call(Shard.watch, measure))

    def forest(self, rounds: range) -> Forest:
        return self._grown.forest(rounds, self._unit)


def _shard_maker(
    setup: Setup, whole: Stretch, grown: Grown, first: int, stop: int
) -> Callable[..., Shard]:
    forest = grown.forest(range(grown.ends[-1]), 1.0) if grown.batches else None
    return partial(Shard, setup, whole.narrow(first * BLOCK_ROWS, stop * BLOCK_ROWS), forest)
