"""The coordinates that isolation trees cut: the features, and then their principal axes.

Cuts across single features miss a row whose values are each ordinary but do not go together. On a
minor principal axis, such a row lies at an end.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

import core.runtime.blas  # noqa: F401
from core.arrays import Array, Floats, Ints, Mask, Singles
from core.model.stored import Stored

_TAIL = 0.003
"""The share of rows at each end that lies outside the bulk."""
_INNER_TAIL = 0.02
_FEATURES_PER_ROTATION = 64
"""Wider tables are rotated in groups, which keeps the cost linear in features."""
_MOST_MISSING = 0.02
_LARGEST = 1e12


@dataclass(frozen=True, eq=False)
class Space(Stored, tag="isolation_space"):
    """Numbers are centred and scaled, so that single precision is enough for them."""

    n_levels: Ints
    centres: Floats
    scales: Floats
    rotated: Ints
    """The features that the axes combine. There are as many axes."""
    rotations: tuple[Singles, ...]
    """(axes, features) for each group of `rotated`."""

    @classmethod
    def of(cls, values: Floats, n_levels: Ints) -> Self:
        """From (features, rows)."""
        is_number, missing = n_levels == 0, np.isnan(values)
        low, high = bulk(np.clip(values, -1e150, 1e150))
        # Clipped to the bulk, a few wild values cannot decide the scales or the axes.
        clipped = np.clip(values, low[:, None], high[:, None])
        clipped[missing] = 0
        n_present = np.maximum(values.shape[1] - missing.sum(axis=1), 1)
        centres = clipped.sum(axis=1) / n_present
        clipped -= centres[:, None]
        clipped[missing] = 0
        spreads = np.sqrt(np.einsum("ij,ij->i", clipped, clipped) / n_present)
        varies = is_number & (high > low) & (spreads > 0)
        scales = np.where(varies, spreads, 1)
        # On the axes a missing value counts as the mean, which would often look strange.
        rotated = np.flatnonzero(varies & (missing.mean(axis=1) <= _MOST_MISSING))
        standard = clipped[rotated] / scales[rotated, None]
        n_groups = -(-len(rotated) // _FEATURES_PER_ROTATION)
        rotations = tuple(
            np.linalg.eigh(group @ group.T).eigenvectors.T.astype(np.float32, order="C")
            for group in (np.array_split(standard, n_groups) if n_groups else [])
        )
        return cls(n_levels, centres * is_number, scales, rotated, rotations)

    @cached_property
    def is_category(self) -> Mask:
        """By coordinate."""
        return np.append(self.n_levels > 0, np.zeros(len(self.rotated), np.bool_))

    @cached_property
    def _axes(self) -> sparse.csr_array:
        return sparse.csr_array(sparse.block_diag(self.rotations or [np.empty((0, 0), "f4")]))

    def candidates(self, n_trees: int) -> Ints:
        """(trees, features): every second tree cuts the axes in place of their features."""
        candidates = np.tile(np.arange(len(self.n_levels)), (n_trees, 1))
        candidates[1::2, self.rotated] = len(self.n_levels) + np.arange(len(self.rotated))
        return candidates

    def points(self, values: Floats) -> Singles:
        """(coordinates, rows), from (features, rows). A missing category is one more level."""
        points = np.empty((len(self.is_category), values.shape[1]), np.float32)
        own, categories = points[: len(values)], np.flatnonzero(self.n_levels)
        with np.errstate(over="ignore"):
            np.divide(values - self.centres[:, None], self.scales[:, None], out=own)
        np.clip(own, -_LARGEST, _LARGEST, out=own)
        own[categories] = np.fmin(own[categories], self.n_levels[categories, None])
        points[len(values) :] = self._axes @ self._rotated_part(points)
        return points

    def to_features(self, amounts: Singles, points: Singles) -> Singles:
        """Share each axis's amount among its features, by the squares of their terms in it."""
        n_features, weights = len(self.n_levels), self._axes.power(2)
        squares = np.square(self._rotated_part(points), dtype=np.float64) + 1e-12
        by_feature = amounts[:n_features].copy()
        shares = weights.T @ (amounts[n_features:] / (weights @ squares))
        by_feature[self.rotated] += squares * shares
        return by_feature

    def _rotated_part(self, points: Singles) -> Singles:
        part = points[self.rotated]
        part[np.isnan(part)] = 0
        return part


def bulk(values: Array) -> tuple[Array, Array]:
    """For each line of `values`, the ends of the range that holds all but its tails."""
    ordered, lines = np.sort(values, axis=1), np.arange(len(values))
    last = np.maximum(np.count_nonzero(ordered == ordered, axis=1) - 1, 0)

    def ends(tail: float) -> tuple[Array, Array]:
        n_out = np.ceil(tail * last).astype(np.int64) * (last >= 10)
        return np.nan_to_num(ordered[lines, n_out]), np.nan_to_num(ordered[lines, last - n_out])

    # A cluster of wild values may be larger than the tail, so an inner range limits the ends.
    (low, high), (inner_low, inner_high) = ends(_TAIL), ends(_INNER_TAIL)
    margin = np.where(inner_high > inner_low, inner_high - inner_low, np.inf)
    return np.maximum(low, inner_low - margin), np.minimum(high, inner_high + margin)
