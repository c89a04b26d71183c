"""A tree as an array of 64-bit words.

    bits  0-15  feature
    bits 16-31  threshold: higher bins go right
    bit     32  missing values go right
    bit     33  the split is by a set of levels
    bits 34-63  the distance to the left child

The right child follows the left one. A leaf's word is the number of its row of values, which is at
most `LEAF`. `LEAF` itself reads as a split that sends everything left at a distance of 0, so a
step by `as_split` stays on a leaf, and traversal needs no test for the end.

A level set follows both children, in one of two forms:

- bits: one for each bin, set if it goes right. The threshold is then 0xFFFF.
- a list, where that is much shorter: the bins of one side in order, four to a word. The threshold
  is then their number, and bit 32 says whether that side is the right.
"""

from dataclasses import dataclass

import numpy as np

from core.arrays import Array, Ints, Mask
from core.runtime.intrinsics import count_bits, lowest_bit
from core.runtime.jit import inline, routine, unsigned

MAX_FEATURES = 0xFFFF
_MISSING_RIGHT, _BY_LEVELS, _DISTANCE = 32, 33, 34
LEAF = 0xFFFF << 16
_WORDS_ALWAYS_AS_BITS = 8


@inline
def is_leaf(word: int) -> bool:
    return word <= LEAF


@inline
def as_split(word: int) -> int:
    return max(word, LEAF)


@inline
def threshold_split(feature: int, threshold: int, missing_right: bool) -> int:
    return feature | (threshold << 16) | (int(missing_right) << _MISSING_RIGHT)


@inline
def level_split(feature: int) -> int:
    return feature | LEAF | (1 << _BY_LEVELS)


@inline
def with_children(split: int, distance: int) -> int:
    return split | (distance << _DISTANCE)


@inline
def with_threshold(word: int, threshold: int) -> int:
    return (word & ~LEAF) | (threshold << 16)


@inline
def feature_of(word: int) -> int:
    return word & 0xFFFF


@inline
def threshold_of(word: int) -> int:
    return (word >> 16) & 0xFFFF


@inline
def missing_goes_right(word: int) -> int:
    return (word >> _MISSING_RIGHT) & 1


@inline
def is_by_levels(word: int) -> int:
    return (word >> _BY_LEVELS) & 1


@inline
def is_listed(word: int) -> int:
    return is_by_levels(word) & (threshold_of(word) != 0xFFFF)


@inline
def distance_of(word: int) -> int:
    return word >> _DISTANCE


@inline
def set_words(n_bins: int) -> int:
    return (n_bins + 63) >> 6


@inline
def may_be_listed(n_bins: int) -> bool:
    return set_words(n_bins) > _WORDS_ALWAYS_AS_BITS


@inline
def above_threshold(word: int, bin_: int) -> int:
    """If missing values go right, 1 is taken off both sides, so that bin 0 wraps to the top."""
    shift = missing_goes_right(word)
    return int((bin_ - shift) & 0xFFFF > threshold_of(word) - shift)


@inline
def in_set(words: Ints, start: int, bin_: int) -> int:
    bit: int = (words[unsigned(start + (bin_ >> 6))] >> (bin_ & 63)) & 1
    return bit


@inline
def set_start(word: int, position: int) -> int:
    """Where the level set of the node at `position` begins, if it has one."""
    return position + distance_of(word) + 2


@inline
def goes_right(word: int, words: Ints, start: int, bin_: int) -> int:
    """0 or 1, for any split. Its level set begins at `words[start]`."""
    if is_listed(word):
        return int(_in_list(words, start, threshold_of(word), bin_) == missing_goes_right(word))
    return in_set(words, start, bin_) if is_by_levels(word) else above_threshold(word, bin_)


@inline
def sends_right(split: int, bits: Ints, bin_: int) -> int:
    """`goes_right` for a split that is not yet stored, whose level set is always bits."""
    return in_set(bits, 0, bin_) if is_by_levels(split) else above_threshold(split, bin_)


@inline
def _in_list(words: Ints, start: int, count: int, bin_: int) -> int:
    """By bisection, without a branch on the data."""
    low = 0
    while count > 1:
        half = count >> 1
        low += half * (_listed_bin(words, start, low + half) <= bin_)
        count -= half
    return int(_listed_bin(words, start, low) == bin_)


@inline
def _listed_bin(words: Ints, start: int, index: int) -> int:
    bin_: int = (words[unsigned(start + (index >> 2))] >> (16 * (index & 3))) & 0xFFFF
    return bin_


@routine
def store_set(split: int, bits: Ints, words: Ints) -> tuple[int, int]:
    """Write a split's level set in its better form. Gives the stored split, and the words used.

    The bins that a node lacks all go one way, so a list is no longer than the node has levels.
    """
    n_right = 0
    for index in range(len(bits)):
        n_right += count_bits(bits[index])
    lists_right = n_right <= 32 * len(bits)
    n_listed = n_right if lists_right else 64 * len(bits) - n_right
    n_words = (n_listed + 3) >> 2
    if len(bits) <= max(_WORDS_ALWAYS_AS_BITS, 2 * n_words):
        for index in range(len(bits)):
            words[index] = bits[index]
        return split, len(bits)
    for index in range(n_words):
        words[index] = 0
    place = 0
    for index in range(len(bits)):
        rest = bits[index] if lists_right else ~bits[index]
        while rest:
            words[place >> 2] |= (64 * index + lowest_bit(rest)) << (16 * (place & 3))
            place, rest = place + 1, rest & (rest - 1)
    return threshold_split(feature_of(split), n_listed, lists_right) | (1 << _BY_LEVELS), n_words


@inline
def write_set(words: Ints, order: Array, n_left: int, others_right: bool) -> None:
    """Send the first `n_left` bins of `order` left, the rest right, and absent bins as told."""
    for index in range(len(words)):
        words[index] = -1 if others_right else 0
    for position in range(len(order)):
        if (position < n_left) == others_right:
            index, bit = order[position] >> 6, 1 << (order[position] & 63)
            words[index] = words[index] & ~bit if others_right else words[index] | bit


@dataclass(frozen=True)
class Splits:
    """Some nodes, spelled out for readers that are not kernels. A leaf is both its own children."""

    features: Ints
    lefts: Ints
    rights: Ints
    thresholds: Ints
    """This and `missing_right` mean nothing for a split by levels: see `LevelSets`."""
    missing_right: Mask
    by_levels: Mask


def read_splits(nodes: Ints, positions: Ints) -> Splits:
    words = np.maximum(nodes[positions], LEAF)
    lefts = positions + (words >> _DISTANCE)
    return Splits(
        features=words & 0xFFFF,
        lefts=lefts,
        rights=lefts + (words != LEAF),
        thresholds=(words >> 16) & 0xFFFF,
        missing_right=(words >> _MISSING_RIGHT) & 1 == 1,
        by_levels=(words >> _BY_LEVELS) & 1 == 1,
    )
