"""Rounds of boosted trees. A booster keeps the trees, and its shards keep the rows."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from itertools import chain

import numpy as np

from core.arrays import Floats, Ints
from core.data.randomness import derive
from core.data.splitters import Fold
from core.data.table import Sample, Table
from core.runtime.context import Context
from core.runtime.shards import Shards
from core.trees.binning import Binner
from core.trees.forest import Forest
from core.trees.gbdt.packing import packing_for
from core.trees.gbdt.shard import RawTree, Recipe, Setup, Shard, Stretch
from core.trees.gbdt.state import Blocks, block_bounds
from core.trees.training_bins import sample_binner

__all__ = ["Booster", "Recipe"]


class Booster:
    """It fits a fold's training rows and watches its test rows; without a fold, it fits all."""

    def __init__(
        self, sample: Sample, fold: Fold | None, recipe: Recipe, seed: int, context: Context
    ) -> None:
        self.loss, self._seed, self._context = recipe.loss, seed, context
        fitted = sample if fold is None else sample.only(fold.training)
        rows = fitted.rows if fold is None else np.append(fitted.rows, np.flatnonzero(fold.test))
        target, weights, n_fitted = sample.target[rows], sample.weights[rows], len(fitted.rows)
        if (exposure := sample.table.exposure) is not None:
            target, weights = self.loss.per_exposure(target, weights, exposure[rows])
        weights = weights / weights.mean()
        self.baseline = self.loss.baseline(target[:n_fitted], weights[:n_fitted], sample.n_classes)
        target, start, self._unit = self.loss.standardise(target, self.baseline)
        self.n_scores = len(start)

        binner = sample_binner(fitted, recipe.max_bins, context)
        recipe = recipe._replace(
            params=recipe.params._replace(packing=packing_for(n_fitted)),
            max_leaves=min(recipe.max_leaves, max(2, n_fitted)),
        )
        n_outputs, threads = sample.n_outputs, context.threads
        setup = Setup(recipe, binner, sample.features, len(rows), n_outputs, start, threads)
        self._grown = _Grown(binner, np.arange(n_outputs)[-self.n_scores :])
        blocks = Blocks.of(sample.table, rows, n_fitted)
        whole = Stretch(sample.table, rows, target, weights, blocks)
        maker = partial(_shard_maker, setup, whole, self._grown)
        self._shards = Shards[Shard](blocks.n_all, maker, context)

    @property
    def n_rounds(self) -> int:
        return len(self._grown.trees) // self.n_scores

    def boost(self, go_on: Callable[[], bool]) -> bool:
        """Add rounds for a short while, asking after each. Says whether more are wanted."""
        deadline, trees = self._context.wave_deadline(), self._grown.trees

        def add_rounds() -> bool:
            while True:
                seeds = [derive(self._seed, len(trees) + k) >> 8 for k in range(self.n_scores)]
                trees.extend(self._shards.call(Shard.add_round, seeds)[0])
                if not (wanted := go_on()) or time.monotonic() > deadline:
                    return wanted

        return self._shards.here.with_team(add_rounds) if self._shards.here else add_rounds()

    def add_rounds(self, n_rounds: int) -> None:
        last = self.n_rounds + n_rounds

        def go_on() -> bool:
            self._context.check()
            return self.n_rounds < last

        while self.boost(go_on):
            pass

    def watched_loss(self) -> float:
        """The total loss on the rows that are set aside, in units of its own."""
        return math.fsum(chain(*self._shards.call(Shard.watched_losses)))

    def watched_brier(self) -> float:
        return math.fsum(chain(*self._shards.call(Shard.watched_briers)))

    def watched_residuals(self) -> Floats:
        """For a regression on the identity link, in the target's units."""
        return np.concatenate(self._shards.call(Shard.watched_residuals)) * self._unit

    def forest(self, rounds: range) -> Forest:
        return self._grown.forest(rounds, self._unit)


@dataclass(frozen=True)
class _Grown:
    binner: Binner
    outputs: Ints
    """The output that each tree of a round adds to."""
    trees: list[RawTree] = field(default_factory=list)

    def forest(self, rounds: range, unit: float) -> Forest:
        trees = self.trees[rounds.start * len(self.outputs) : rounds.stop * len(self.outputs)]
        words, values, gains = zip(*trees, strict=True)
        roots = np.cumsum([0, *map(len, words)])
        return Forest.numbered(
            self.binner,
            np.concatenate(words),
            roots,
            np.arange(roots[-1], dtype=np.uint32),
            np.concatenate(values)[:, None] * unit,
            np.tile(self.outputs, len(rounds)),
            np.sum(gains, axis=0),
        )


def _shard_maker(
    setup: Setup, whole: Stretch, grown: _Grown, first: int, stop: int
) -> Callable[..., Shard]:
    n_rounds = len(grown.trees) // len(grown.outputs)
    forest = grown.forest(range(n_rounds), 1.0) if n_rounds else None
    return partial(Shard, setup, _narrow(whole, first, stop), forest)


def _narrow(whole: Stretch, first: int, stop: int) -> Stretch:
    """The rows of some of the blocks."""
    if stop - first == whole.blocks.n_all:
        return whole
    low, high = block_bounds(len(whole.table))[[first, stop]].tolist()
    fitted, watched = whole.blocks.fitted[first : stop + 1], whole.blocks.watched[first : stop + 1]
    places = np.r_[fitted[0] : fitted[-1], watched[0] : watched[-1]]
    blocks = whole.blocks._replace(
        fitted=fitted - fitted[0],
        watched=watched - watched[0] + fitted[-1] - fitted[0],
        first=first,
        first_row=int(fitted[0]),
        n_probed=0 if first else whole.blocks.n_probed,
    )
    # The same table for each booster, so that a worker reads its rows once.
    table = whole.table.derived((Table, low, high), lambda: whole.table.take(slice(low, high)))
    rows = whole.rows[places] - low
    return Stretch(table, rows, whole.target[places], whole.weights[places], blocks)
