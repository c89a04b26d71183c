"""A category's levels in the order of their keys, with no branch on the data to mispredict."""

from core.arrays import Array, Ints
from core.runtime.intrinsics import bits_of_float, count_bits
from core.runtime.jit import inline, narrow, single, unsigned
from core.runtime.vectors import load, repeat, store, to_bits

_FEW = 128
_HIGHEST = 2**31 - 1


@inline
def sort_key(value: float) -> int:
    """An integer of the same order, to five digits. Its lowest byte is 0."""
    bits = bits_of_float(single(value))
    key: int = (bits ^ ((bits >> 31) & _HIGHEST)) & -256
    return key


@inline
def sort_levels(levels: Ints, keys: Array, order: Ints, counts: Ints) -> None:
    """Write `levels` to `order`, with ties in their own order. The other arrays are spoilt."""
    if len(levels) <= _FEW:
        _rank(levels, keys, order)
        return
    for index in range(len(levels)):
        levels[index] += (keys[index] + _HIGHEST + 1) << 8
    for byte in range(2, 5):
        source, out = (order, levels) if byte & 1 else (levels, order)
        _sort_by_byte(source, 8 * byte, counts, out)
    for index in range(len(order)):
        order[index] &= 0xFFFF


@inline
def _rank(levels: Ints, keys: Array, order: Ints) -> None:
    """Each level's place is the count of the keys below its own."""
    for index in range(len(levels)):
        keys[index] += index
    store(keys, len(levels), repeat(narrow(_HIGHEST), 16))
    for index in range(len(levels)):
        rank = 0
        for others in range(0, len(levels), 16):
            rank += count_bits(to_bits(load(keys, others, 16) < keys[index]))
        order[unsigned(rank)] = levels[index]


@inline
def _sort_by_byte(items: Ints, shift: int, counts: Ints, out: Ints) -> None:
    for byte in range(256):
        counts[byte] = 0
    for index in range(len(items)):
        counts[unsigned((items[index] >> shift) & 255)] += 1
    place = 0
    for byte in range(256):
        counts[byte], place = place, place + counts[byte]
    for index in range(len(items)):
        own = unsigned((items[index] >> shift) & 255)
        out[unsigned(counts[own])] = items[index]
        counts[own] += 1
