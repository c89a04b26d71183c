"""A row's gradient, Hessian and count as three fields of one integer.

A histogram then costs one addition for each cell, and its sums do not depend on their order. Each
tree scales its fields so that their totals just fit, and rounds them without bias.
"""

from typing import NamedTuple

from core.runtime.jit import inline

_MAX_COUNT_BITS = 21
_MAX_FIELD_BITS = 30
_HEADROOM = 0.9


class Packing(NamedTuple):
    hessian_shift: int
    gradient_shift: int
    count_shift: int
    """Past two million rows, only one row in 2 ** count_shift is counted."""


def packing_for(n_rows: int) -> Packing:
    count_shift = max(0, (n_rows + 64).bit_length() - _MAX_COUNT_BITS)
    count_bits = min((n_rows + 64).bit_length(), _MAX_COUNT_BITS)
    hessian_bits = min((64 - count_bits) // 2, _MAX_FIELD_BITS)
    return Packing(count_bits, count_bits + hessian_bits, count_shift)


@inline
def scales(
    packing: Packing, largest_gradient_sum: float, hessian_sum: float
) -> tuple[float, float]:
    """The factors that take a gradient and a Hessian to integers whose totals fit their fields."""
    gradient_room = _HEADROOM * (1 << min(63 - packing.gradient_shift, _MAX_FIELD_BITS))
    hessian_room = _HEADROOM * (1 << (packing.gradient_shift - packing.hessian_shift))
    per_hessian = hessian_room / max(hessian_sum, 1e-20)
    # A whole number of units keeps a constant Hessian exact.
    per_hessian = per_hessian // 1 if per_hessian > 2 else per_hessian
    return gradient_room / max(largest_gradient_sum, 1e-20), per_hessian


@inline
def pack(packing: Packing, gradient: int, hessian: int, row: int) -> int:
    counted = (row & ((1 << packing.count_shift) - 1)) == 0
    return (gradient << packing.gradient_shift) + (hessian << packing.hessian_shift) + counted


@inline
def gradient_of(packing: Packing, packed: int) -> int:
    return packed >> packing.gradient_shift


@inline
def hessian_of(packing: Packing, packed: int) -> int:
    return (packed & ((1 << packing.gradient_shift) - 1)) >> packing.hessian_shift


@inline
def count_of(packing: Packing, packed: int) -> int:
    return packed & ((1 << packing.hessian_shift) - 1)
