"""Rounds of boosted trees. A booster keeps the trees, and its shards keep the rows."""

import time
from bisect import bisect_right
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from core.arrays import Array, Floats, Ints, Mask
from core.data.splitters import Fold
from core.data.table import Sample
from core.objectives.loss import Loss
from core.runtime.context import Context
from core.runtime.shards import Shards
from core.trees.binning import Binner
from core.trees.forest import Forest
from core.trees.gbdt.ledger import Rounds
from core.trees.gbdt.packing import packing_for
from core.trees.gbdt.shard import Recipe, Setup, Shard, Stretch
from core.trees.gbdt.state import BLOCK_ROWS, Curve
from core.trees.nodes import MAX_FEATURES
from core.trees.training_bins import sample_binner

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
        binner = sample_binner(
            sample.only(fold.training) if fold else sample, recipe.max_bins, context
        )
        self.has_every_row = 2 * np.count_nonzero(sample.weights) >= len(sample)
        if not self.has_every_row:
            # A row of weight 0 costs half as much as any other, so a few are worth copying out.
            fold = Fold(*(mask[sample.rows] for mask in fold)) if fold else None
            sample = sample.take(sample.rows)
        whole, baseline, start, self._unit = _prepare(sample, fold, self.loss, shift)
        self.baseline, self.n_scores = baseline + shift, len(start)
        self._exposure, self._weight = sample.table.exposure, float(sample.weights.sum())

        recipe = recipe._replace(
            params=recipe.params._replace(packing=packing_for(len(sample))),
            max_leaves=min(recipe.max_leaves, max(2, len(sample))),
        )
        n_rows, n_outputs = len(sample), sample.n_outputs
        setup = Setup(recipe, binner, sample.features, n_rows, n_outputs, start, seed, traced)
        self._grown = _Grown(binner, np.arange(n_outputs)[-self.n_scores :])
        self._scales, self._rounds_per_call = np.ones((self.n_scores, 2)), 1
        self._mistakes: list[float] = []
        maker = partial(_shard_maker, setup, whole, self._grown)
        self._shards = Shards[Shard](-(-n_rows // BLOCK_ROWS), maker, context)

    @property
    def n_rounds(self) -> int:
        return self._grown.ends[-1]

    def boost(self, n_wanted: int, ask: Callable[[], int]) -> int:
        """Add rounds for a short while. After each few, and at the latest after those that are
        wanted, `ask` says how many more are. Gives its last answer."""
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

    def sums(self) -> Floats:
        """(rows, outputs): the baseline and all trees, if it `has_every_row`. With exposures."""
        parts = self._shards.call(Shard.scores)
        sums = np.zeros((self._task.n_outputs, sum(part.shape[1] for part in parts)))
        np.concatenate(parts, axis=1, out=sums[-self.n_scores :])
        if not self._task.n_classes:
            sums *= self._unit
            sums += self.baseline
            sums += 0 if self._exposure is None else np.log(self._exposure)
        return sums.T

    def watched_loss(self) -> float:
        """The total loss on the rows that are set aside, in units of its own."""
        return float(np.concatenate(self._shards.call(Shard.watched_losses)).sum())

    def watched_brier(self) -> float:
        return float(np.concatenate(self._shards.call(Shard.watched_briers)).sum())

    def watched_residuals(self) -> Floats:
        """For a regression on the identity link, in the target's units."""
        return np.concatenate(self._shards.call(Shard.watched_residuals)) * self._unit

    def forest(self, rounds: range) -> Forest:
        return self._grown.forest(rounds, self._unit)


def _prepare(
    sample: Sample, fold: Fold | None, loss: Loss, shift: float
) -> tuple[Stretch, Floats, Floats, float]:
    """The rows in the loss's units, the baseline, the scores to start from, and their unit."""
    present, target, weights = sample.weights > 0, sample.target, sample.weights
    if not present.all():
        target = np.where(present, target, target[present.argmax()])  # So that theirs cannot leak.
    curve_weights = weights
    if (exposure := sample.table.exposure) is not None:
        target, weights = loss.per_exposure(target, weights, exposure)
        curve_weights = curve_weights * exposure**2
    fittable, watched = fold or (present, np.zeros(0, np.bool_))
    relative = np.zeros(0, np.float32)
    if weights.min(where=present, initial=np.inf) < weights.max():
        relative = (weights / weights.mean(where=present)).astype(np.float32)
    chosen: Mask | slice = slice(None) if fittable.all() else fittable
    shares: Array = relative[chosen] if len(relative) else np.broadcast_to(1.0, fittable.sum())
    baseline = loss.baseline(target[chosen], shares, sample.n_classes)
    target, start, unit = loss.standardise(target, baseline)
    curve = Curve(
        weights=np.zeros(0) if (curve_weights == 1).all() else curve_weights,
        has_classes=sample.n_classes > 0,
        on_logs=loss.link == "log",
        shift=shift / unit,
    )
    return (
        Stretch(sample.table, 0, target, relative, fittable, watched, curve),
        baseline,
        start,
        unit,
    )


@dataclass(frozen=True)
class _Grown:
    binner: Binner
    outputs: Ints
    """The output that each tree of a round adds to."""
    batches: list[Rounds] = field(default_factory=list)
    ends: list[int] = field(default_factory=lambda: [0])
    """The number of rounds before each batch, and then of all."""

    def add(self, batch: Rounds) -> None:
        self.batches.append(batch._replace(mistakes=np.zeros(0)))
        self.ends.append(self.ends[-1] + len(batch.mistakes))

    def forest(self, rounds: range, unit: float) -> Forest:
        first, per_round = bisect_right(self.ends, rounds.start) - 1, len(self.outputs)
        batches, n_skipped = self.batches[first:], rounds.start - self.ends[first]
        bounds = np.cumsum(np.concatenate([[0], *(batch.sizes for batch in batches)]))
        bounds = bounds[n_skipped * per_round :][: len(rounds) * per_round + 1]
        words, values, gains = (
            np.concatenate(parts)[bounds[0] : bounds[-1]]
            for parts in zip(*((b.words, b.values, b.gains) for b in batches), strict=True)
        )
        features = (words & MAX_FEATURES) * (gains > 0)
        return Forest.numbered(
            self.binner,
            words,
            bounds - bounds[0],
            np.arange(len(words), dtype=np.uint32),
            values[:, None] * unit,
            np.tile(self.outputs, len(rounds)),
            np.bincount(features, gains, len(self.binner.n_levels)).astype(np.float64),
        )


def _shard_maker(
    setup: Setup, whole: Stretch, grown: _Grown, first: int, stop: int
) -> Callable[..., Shard]:
    forest = grown.forest(range(grown.ends[-1]), 1.0) if grown.batches else None
    return partial(Shard, setup, whole.narrow(first * BLOCK_ROWS, stop * BLOCK_ROWS), forest)
