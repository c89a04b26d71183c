"""How far each of a row's values lies outside the bulk of the training rows.

A tree cannot tell 1e6 from the largest value in its small sample, knows nothing of a level that
the sample lacked, and in a wide table seldom tests the one feature that is wrong.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from core.arrays import Floats, Ints, Singles
from core.ensembles.isolation.space import Space, bulk
from core.model.stored import Stored

_RARE = 0.01
_NARROWEST = 0.01
"""In standard deviations. Across an axis that is narrower, there is only rounding."""


@dataclass(frozen=True, eq=False)
class Extremes(Stored, tag="isolation_extremes"):
    """A number's *excess* is its distance from the bulk, in widths of the bulk.

    That of a level, or of a missing value, grows with the logarithm of its rarity.
    """

    lows: Singles
    highs: Singles
    widths: Singles
    """These three are (coordinates, 1)."""
    of_missing: Singles
    """(coordinates, 1)"""
    categories: Ints
    of_levels: tuple[Singles, ...]
    """For each category: its levels, then a missing one, then one that training did not have."""

    @classmethod
    def of(cls, space: Space, points: Singles, columns: list[Floats]) -> Self:
        """From some rows' points, and each category's codes in all rows."""
        lows, highs = (end[:, None] for end in bulk(points))
        widths = np.maximum(highs - lows, np.float32(_NARROWEST))
        for flat in np.flatnonzero(highs == lows):
            # In a column of zeros with a few amounts, the usual amount counts as a rare level.
            distances = np.abs(points[flat] - lows[flat])
            if len(others := distances[distances > 0]):
                rarity = _rarity(np.array(len(others) / len(distances)))
                widths[flat] = np.median(others) / max(rarity, _NARROWEST)
        widths[space.is_category] = np.inf
        n_missing = np.isnan(points).sum(axis=1, keepdims=True)
        categories = np.flatnonzero(space.n_levels)
        of_levels = map(_level_excesses, columns, space.n_levels[categories])
        of_missing = _rarity(np.maximum(n_missing, 1) / points.shape[1])
        return cls(lows, highs, widths, of_missing, categories, tuple(of_levels))

    def excesses(self, points: Singles) -> Singles:
        """(coordinates, rows)"""
        excesses: Singles = np.abs(points - np.clip(points, self.lows, self.highs))
        excesses /= self.widths
        np.copyto(excesses, self.of_missing, where=np.isnan(excesses))
        for category, of_levels in zip(self.categories, self.of_levels, strict=True):
            excesses[category] = of_levels[points[category].astype(np.int64)]
        return excesses


def _level_excesses(codes: Floats, n_levels: int) -> Singles:
    """A level is rare if few rows have one as rare, so that no level of an id column is."""
    places = np.fmin(codes, n_levels).astype(np.int64) % (n_levels + 2)
    counts = np.bincount(places, minlength=n_levels + 2)
    counts[-1] = 0
    ordered = np.sort(counts)
    # Levels within a factor of two count as equally rare, or chance would single some out.
    as_rare = np.cumsum(ordered)[ordered.searchsorted(2 * np.maximum(counts, 1), "right") - 1]
    return _rarity(np.maximum(as_rare, 1) / len(codes))


def _rarity(shares: Floats) -> Singles:
    """0 down to 1% of the rows, and 1 at about one row in 1,200."""
    return np.maximum(np.log(_RARE / shares) / 2.5, 0).astype(np.float32)
