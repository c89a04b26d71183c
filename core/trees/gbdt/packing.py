"""A row's gradient, Hessian and count as three fields of one integer.

A histogram then costs one addition for each cell, and its sums do not depend on their order. Each
tree scales its fields so that their totals nearly fill them, and rounds them without bias. It tries
the scales that suited the last tree, so that one pass over the rows is nearly always enough.
"""

from typing import Any, NamedTuple

import numpy as np

from core.runtime.jit import inline, narrow, unsigned
from core.runtime.vectors import convert, view

_MAX_COUNT_BITS = 21
_MAX_FIELD_BITS = 30
_EMPTIEST, _AIM, _FULLEST = 0.3, 0.8, 0.9
"""Shares of a field. The rest is for rounding."""
_LARGEST_SCALE = 1e28


class Packing(NamedTuple):
    hessian_shift: int
    gradient_shift: int
    count_shift: int
    """Past two million rows, only one row in 2 ** count_shift is counted."""


def packing_for(n_rows: int) -> Packing:
    n_bits = (n_rows + 64 + n_rows // 1000).bit_length()  # The rows that are counted vary a little.
    count_shift, count_bits = max(0, n_bits - _MAX_COUNT_BITS), min(n_bits, _MAX_COUNT_BITS)
    hessian_bits = min((64 - count_bits) // 2, _MAX_FIELD_BITS)
    return Packing(count_bits, count_bits + hessian_bits, count_shift)


@inline
def field_sizes(packing: Packing) -> tuple[int, int]:
    """The gradient's, to either side of 0, and the Hessian's."""
    gradient_bits = min(63 - packing.gradient_shift, _MAX_FIELD_BITS)
    return 1 << gradient_bits, 1 << (packing.gradient_shift - packing.hessian_shift)


@inline
def rescale(scale: float, share: float) -> tuple[float, bool]:
    """The scale to try next, and whether one that filled that share of its field will do."""
    will_do = share <= _FULLEST and (share >= _EMPTIEST or scale == _LARGEST_SCALE)
    better = min(scale * _AIM / max(share, 1e-5), _LARGEST_SCALE)
    # A whole number of units keeps a constant Hessian exact.
    return np.floor(better) if better > 2 else better, will_do


@inline
def gradient_of(packing: Packing, packed: int) -> int:
    return packed >> packing.gradient_shift


@inline
def hessian_of(packing: Packing, packed: int) -> int:
    return (packed & ((1 << packing.gradient_shift) - 1)) >> packing.hessian_shift


@inline
def count_of(packing: Packing, packed: int) -> int:
    return packed & ((1 << packing.hessian_shift) - 1)


@inline
def counted(packing: Packing, n_rows: int) -> int:
    """The count that so many rows give."""
    return ((n_rows - 1) >> packing.count_shift) + 1


@inline
def unpack_lanes(packing: Packing, packed: Any) -> tuple[Any, Any]:
    """A vector's gradients and Hessians, at 32 bits, for which processors have more operations."""
    bits = view(packed, unsigned)
    gradients = convert(bits >> 32, narrow) >> (packing.gradient_shift - 32)
    hessians = convert(bits >> packing.hessian_shift, narrow) & (field_sizes(packing)[1] - 1)
    return gradients, hessians
