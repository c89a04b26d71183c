"""How the target moves over time, which decides the calendar features that a model should get."""

from typing import NamedTuple, Self

import numpy as np

from core.arrays import Floats

_OUTRUN = 2.5
"""In the cycle's standard deviations. Forests break even near 2, and boosting near 3."""
_CELLS_IN_A_YEAR = 24
_N_BLOCKS, _HORIZON = 64, 8
_WINDOWS = np.array([1, 2, 4, 8, 16])
_SHIFT = 3
"""In standard deviations of what is usual."""


class Cycle(NamedTuple):
    """The target as a straight line through time plus a mean for each phase."""

    squared_rise: float
    """Of the line, in one period."""
    variance: float
    """Of the phases' means."""
    chance: float
    """The variance that noise alone would give them."""

    @classmethod
    def fit(cls, phases: Floats, periods: Floats, outputs: Floats) -> Self:
        _, phase, counts = np.unique(phases, return_inverse=True, return_counts=True)
        both = np.column_stack([periods, outputs])
        means = np.array([np.bincount(phase, column) / counts for column in both.T]).T[phase]
        within = both - means
        rise = within[:, 0] @ within[:, 1:] / max(within[:, 0] @ within[:, 0], 1e-9)
        effects, noise = (each[:, 1:] - each[:, :1] * rise for each in (means, within))
        chance = noise.var(axis=0).sum() * (len(counts) - 1) / max(len(phase) - len(counts), 1)
        return cls(float(rise @ rise), float(effects.var(axis=0).sum()), float(chance))

    @property
    def beats_chance(self) -> bool:
        """Akaike's criterion."""
        return self.variance > 2 * self.chance

    @property
    def is_outrun(self) -> bool:
        """A tree that cuts on the phase answers later rows from a period ago, and would then lose
        more to the trend than it gains from the cycle."""
        return self.squared_rise > _OUTRUN**2 * self.variance


def years_differ(years: Floats, outputs: Floats) -> bool:
    """Whether the last year differs from the one before by far more than seasons repeat.

    With so few periods, a shift in the level looks to a tree like a season.
    """
    cells = ((years.max() - years) * _CELLS_IN_A_YEAR).astype(np.int64)
    counts = np.bincount(cells)
    means = np.array([np.bincount(cells, column) / counts.clip(1) for column in outputs.T]).T
    late = np.flatnonzero(counts[:-_CELLS_IN_A_YEAR] * counts[_CELLS_IN_A_YEAR:])
    early, last = late + _CELLS_IN_A_YEAR, late < _CELLS_IN_A_YEAR
    if np.count_nonzero(last) < 2:
        return False
    changes = means[late] - means[early]
    change = np.square(changes[last]).sum(axis=1).mean()
    # A shift changes neighbouring cells alike, and chance does not. 0.91 is the median for noise.
    chance = np.median(np.square(np.diff(changes, axis=0)).sum(axis=1)) / 0.91
    level = means + np.arange(len(means))[:, None] / _CELLS_IN_A_YEAR * changes.mean(axis=0)
    level -= level[late].mean(axis=0)
    season = (level[late] * level[early]).sum(axis=1).mean()
    return bool(change > 3 * chance and change - chance > _OUTRUN**2 * season)


def start_of_present(instants: Floats, outputs: Floats) -> float | None:
    """The instant after which trees should not cut, or None if the very latest rows count most.

    Left alone, trees carry the last few rows' luck into every forecast. So the rows are cut into
    blocks, and the present is as many of the last as have best foretold the blocks after them. It
    is shorter if the level has just shifted.
    """
    if len(instants) < 2 * _N_BLOCKS:
        return None
    blocks = np.array_split(np.argsort(instants, kind="stable"), _N_BLOCKS)
    levels = np.array([outputs[block].mean(axis=0) for block in blocks])
    sums = np.cumsum(np.vstack([np.zeros_like(levels[0]), levels - levels[0]]), axis=0)
    now = np.arange(_WINDOWS[-1], _N_BLOCKS + 1)
    # (windows, moments, outputs): the mean level in each window that ends at each moment.
    recent = (sums[now] - sums[now - _WINDOWS[:, None]]) / _WINDOWS[:, None, None]
    coming = (sums[now[_HORIZON:]] - sums[now[:-_HORIZON]]) / _HORIZON
    for best in range(np.square(recent[:, :-_HORIZON] - coming).sum(axis=(1, 2)).argmin(), 0, -1):
        gaps = np.square(recent[:best] - recent[best]).sum(axis=2)
        if (gaps[:, -1] <= _SHIFT**2 * gaps[:, : -_WINDOWS[best]].mean(axis=1)).all():
            return float(instants[blocks[-_WINDOWS[best]][0]])
    return None
