"""Words without their zero bytes, as in Cap'n Proto's packing. Most of a tree's bytes are zero.

The packed form has a byte for each word, whose bits say which of its bytes are not zero, and then
all those bytes.
"""

from collections.abc import Iterator

import numpy as np

from core.arrays import Bytes, Ints
from core.runtime.intrinsics import count_bits
from core.runtime.jit import kernel, signed, unsigned
from core.runtime.vectors import load, to_bits

_WORDS_PER_PIECE = 1 << 17


def pack(words: Ints) -> tuple[int, Iterator[Bytes]]:
    """The packed size, and the packed bytes in pieces, each made when it is asked for."""
    cells, masks = words.view(np.uint8), np.empty(len(words), np.uint8)

    def pieces() -> Iterator[Bytes]:
        yield masks
        for start in range(0, len(words), _WORDS_PER_PIECE):
            yield _drop_zeros(words[start : start + _WORDS_PER_PIECE])

    return len(words) + _mark(cells, masks), pieces()


def unpack(packed: Bytes, n_words: int) -> Ints:
    words, packed = np.empty(n_words, np.int64), packed.view()
    packed.flags.writeable = False  # Whatever it was, so that the kernel is compiled once.
    _restore_zeros(packed, words)
    return words


@kernel
def _mark(cells: Bytes, masks: Bytes) -> int:
    n_kept = 0
    for index in range(len(masks)):
        masks[index] = mask = to_bits(load(cells, 8 * index, 8) > 0)
        n_kept += count_bits(mask)
    return n_kept


@kernel
def _drop_zeros(words: Ints) -> Bytes:
    kept, n_kept = np.empty(8 * len(words) + 1, np.uint8), 0
    for index in range(len(words)):
        word = words[index]
        for place in range(8):
            kept[unsigned(n_kept)] = byte = (word >> (8 * place)) & 0xFF
            n_kept += byte != 0
    return kept[:n_kept]


@kernel
def _restore_zeros(packed: Bytes, words: Ints) -> None:
    at, last = len(words), len(packed) - 1
    for index in range(len(words)):
        mask, word = signed(packed[index]), 0
        for place in range(8):
            is_kept = (mask >> place) & 1
            word |= (packed[unsigned(min(at, last))] & -is_kept) << (8 * place)
            at += is_kept
        words[index] = word
