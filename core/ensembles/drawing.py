"""Which rows each member of a bagging sees. Draws are not stored: the seed gives them again."""

from dataclasses import dataclass

import numpy as np

from core.arrays import Floats, Ints, Mask
from core.data.randomness import count_draws, derive, permutation
from core.data.sample import Sample
from core.model.stored import Stored

_BALANCED_FLOOR = 100
"""So that a tiny class does not starve the others, each gives this many rows if it has them."""


@dataclass(frozen=True, eq=False)
class Draw(Stored, tag="draw"):
    seed: int
    bootstrap: bool = True
    max_samples: float = 1.0
    balance: bool = False

    def counts(self, sample: Sample, member: int) -> Floats:
        """How often the member drew each row."""
        seed, counts = derive(self.seed, member), np.zeros(len(sample))
        if not self.bootstrap:
            return self._without_replacement(sample, seed)
        if sample.groups is not None:
            groups, times = sample.present_groups, np.zeros(sample.groups.max() + 1)
            count_draws(times, groups, len(groups) if self.balance else self._of(len(groups)), seed)
            if not self.balance:
                return times[sample.groups]
        if not self.balance:
            count_draws(counts, sample.rows, self._of(len(sample.rows)), seed)
            return counts
        for label, n_draws in enumerate(self._balanced_sizes(sample).tolist()):
            rows = sample.rows_by_class[label]
            if sample.groups is not None and times[sample.groups[rows]].any():
                rows = rows[times[sample.groups[rows]] > 0]
            count_draws(counts, rows, n_draws, derive(seed, label))
        return counts

    def out_of_bag(self, sample: Sample, member: int) -> Mask:
        return self.unseen(sample, self.counts(sample, member))

    @staticmethod
    def unseen(sample: Sample, counts: Floats) -> Mask:
        """The rows of which a member with these counts saw nothing, not even their group."""
        if sample.groups is not None:
            return np.equal(np.bincount(sample.groups, counts), 0)[sample.groups]
        return np.equal(counts, 0)

    def correction(self, sample: Sample) -> Floats:
        """Each class's real share over its share of a balanced draw, up to a constant."""
        sizes = np.array([len(rows) for rows in sample.rows_by_class])
        ratio: Floats = np.maximum(sizes, 1) / np.maximum(self._balanced_sizes(sample), 1)
        return ratio

    def _without_replacement(self, sample: Sample, seed: int) -> Floats:
        if self.max_samples == 1:
            return np.ones(len(sample))
        present = sample.present_groups
        chosen = present[permutation(len(present), seed)[: self._of(len(present))]]
        groups = np.arange(len(sample)) if sample.groups is None else sample.groups
        return np.isin(groups, chosen).astype(np.float64)

    def _of(self, n: int) -> int:
        return min(n, max(1, round(self.max_samples * n)))

    def _balanced_sizes(self, sample: Sample) -> Ints:
        sizes = [len(rows) for rows in sample.rows_by_class]
        floor = max(_BALANCED_FLOOR, min(size for size in sizes if size))
        return np.array([self._of(min(size, floor)) for size in sizes])
