"""The splits by levels, spelled out for readers that are not kernels."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from core.arrays import Ints, Mask, Words
from core.trees.forest import Forest
from core.trees.nodes import read_splits


@dataclass(frozen=True)
class LevelSets:
    """One side of each split, as runs of 64 bins: `words` has their bits, and none is 0."""

    lists_right: Mask
    """For each split, whether that side is the right. It is the one with fewer bins."""
    words: Words
    sets: Ints
    """The split that each word belongs to, in order."""
    first_bins: Ints

    @classmethod
    def of(cls, forest: Forest, positions: Ints) -> Self:
        """All of `positions` hold splits by levels."""
        splits = read_splits(forest.nodes, positions)
        starts, listed = splits.rights + 1, splits.thresholds != 0xFFFF
        n_bins = forest.binner.n_bins[splits.features]

        sets, offsets = numbered(-(-n_bins // 64) * ~listed)
        used = ~np.uint64(0) >> np.maximum(64 * (offsets + 1) - n_bins[sets], 0).astype(np.uint64)
        right = forest.nodes[starts[sets] + offsets].view(np.uint64)
        n_right = np.bincount(sets, np.bitwise_count(right & used), len(positions))
        lists_right = np.where(listed, splits.missing_right, 2 * n_right <= n_bins)
        words = np.where(lists_right[sets], right, ~right) & used

        lists, places = numbered(splits.thresholds * listed)
        bins = (forest.nodes[starts[lists] + places // 4] >> (16 * (places % 4))) & 0xFFFF

        words = np.append(words, np.ones(len(bins), np.uint64))
        sets, first_bins = np.append(sets, lists), np.append(64 * offsets, bins)
        kept = np.flatnonzero(words)
        kept = kept[np.argsort(sets[kept], kind="stable")]
        return cls(lists_right, words[kept], sets[kept], first_bins[kept])

    @property
    def n_bins(self) -> int:
        return int(np.bitwise_count(self.words).sum())

    def bins(self) -> tuple[Ints, Ints]:
        """For each bin on a listed side: its split, and the bin."""
        bits = np.unpackbits(self.words.view(np.uint8), bitorder="little")
        word, bit = np.divmod(np.flatnonzero(bits), 64)
        return self.sets[word], self.first_bins[word] + bit


def numbered(counts: Ints) -> tuple[Ints, Ints]:
    """Each index as often as it is counted, and its repeats' numbers: [2, 1] gives 0 0 1, 0 1 0."""
    owners = np.repeat(np.arange(len(counts)), counts)
    return owners, np.arange(len(owners)) - (np.cumsum(counts) - counts)[owners]
