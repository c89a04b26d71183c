"""A tree as an array of 64-bit words.

    bits  0-15  feature
    bits 16-31  threshold: higher bins go right
    bit     32  missing values go right
    bit     33  the split is by a set of levels
    bits 34-63  the distance to the left child

The right child follows the left one. A level set follows both, with one bit for each bin that goes
right. A leaf's distance is 0 and it sends everything left, so that a step from it stays there and
traversal needs no test for the end.
"""

from dataclasses import dataclass

from core.arrays import Array, Ints, Mask
from core.runtime.jit import inline, unsigned

MAX_FEATURES = 0xFFFF
_MISSING_RIGHT, _BY_LEVELS, _DISTANCE = 32, 33, 34
LEAF = 0xFFFF << 16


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
def distance_of(word: int) -> int:
    return word >> _DISTANCE


@inline
def set_words(n_bins: int) -> int:
    return (n_bins + 63) >> 6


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
    return in_set(words, start, bin_) if is_by_levels(word) else above_threshold(word, bin_)


@inline
def write_set(words: Ints, order: Array, n_left: int, others_right: bool) -> None:
    """Send the first `n_left` bins of `order` left, the rest right, and absent bins as told."""
    for index in range(len(words)):
        words[index] = -1 if others_right else 0
    for position in range(len(order)):
        if (position < n_left) == others_right:
            words[order[position] >> 6] ^= 1 << (order[position] & 63)


@dataclass(frozen=True)
class Splits:
    """Some nodes, spelled out for readers that are not kernels. A leaf is both its own children."""

    features: Ints
    lefts: Ints
    rights: Ints
    thresholds: Ints
    missing_right: Mask
    by_levels: Mask


def read_splits(nodes: Ints, positions: Ints) -> Splits:
    words = nodes[positions]
    lefts = positions + (words >> _DISTANCE)
    return Splits(
        features=words & 0xFFFF,
        lefts=lefts,
        rights=lefts + (words != LEAF),
        thresholds=(words >> 16) & 0xFFFF,
        missing_right=(words >> _MISSING_RIGHT) & 1 == 1,
        by_levels=(words >> _BY_LEVELS) & 1 == 1,
    )
