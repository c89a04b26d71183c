"""The trees that a booster has grown so far."""

from bisect import bisect_right
from dataclasses import dataclass, field

import numpy as np

from core.arrays import Ints
from core.trees.binning import Binner
from core.trees.forest import Forest
from core.trees.gbdt.ledger import Rounds
from core.trees.nodes import MAX_FEATURES


@dataclass(frozen=True)
class Grown:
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
        # Only splits have gains, and the other words would not give a feature's number.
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
