"""The terms of a text: its words, its pairs of words, and its runs of three and four characters.

A term is known by its hash, which is therefore part of the model format. Nothing here depends on a
language. Where words are not spaced, the runs of characters stand in for them, and a Chinese or
Japanese character counts as a word by itself.
"""

import unicodedata
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from core.arrays import Array, Indices, Ints, Words
from core.data.randomness import scramble
from core.runtime.jit import inline, kernel, unsigned

TERM_BITS = 22
FIRST_RUN = 1 << (TERM_BITS - 1)
"""Words and pairs have the numbers below this, and runs of characters the rest."""

_SPACE, _LETTER, _WORD = range(3)
_UNSPACED = ((0x3040, 0x3100), (0x3400, 0xA000), (0xF900, 0xFB00))
"""Kana and Han."""


class Counts(NamedTuple):
    """How often each term occurs in each text, as compressed sparse rows."""

    bounds: Ints
    terms: Indices
    counts: Indices
    digests: Words
    """Equal for texts that differ only in letter case, spacing and punctuation."""


def count_terms(strings: Sequence[str]) -> Counts:
    folded = [unicodedata.normalize("NFKC", string).casefold() for string in strings]
    # A space ends each text, and so its last word.
    joined = bytearray(" ".join([*folded, ""]), "utf-32-le", "surrogatepass")
    lengths = np.array([len(string) + 1 for string in folded], np.int64)
    return Counts(*_count(np.frombuffer(joined, np.uint32), lengths, _roles()))


@cache
def _roles() -> Array:
    """Each character's part in a text. The last entry is for all beyond: mostly emoji and Han."""
    by_category = {"L": _LETTER, "M": _LETTER, "N": _LETTER, "S": _WORD}
    categories = map(unicodedata.category, map(chr, range(1 << 16)))
    roles = np.array([by_category.get(name[0], _SPACE) for name in categories], np.uint8)
    for start, stop in _UNSPACED:
        roles[start:stop] = _WORD
    roles[[ord("!"), ord("?"), -1]] = _WORD
    return roles


@kernel
def _count(codes: Indices, lengths: Ints, roles: Array) -> tuple[Ints, Indices, Indices, Words]:
    bounds, digests = np.zeros(len(lengths) + 1, np.int64), np.empty(len(lengths), np.uint64)
    terms, counts = np.empty(4 * len(codes), np.uint32), np.empty(4 * len(codes), np.uint32)
    slots, start = np.empty(0, np.int64), 0
    for text in range(len(lengths)):
        found = terms[bounds[text] :]
        n_found, digests[text] = _list_terms(codes[start : start + lengths[text]], roles, found)
        size = 16
        while size < 3 * n_found:
            size *= 2
        if size > len(slots):
            slots = np.empty(size, np.int64)
        n_distinct = _merge_repeats(found, n_found, counts[bounds[text] :], slots, size)
        bounds[text + 1], start = bounds[text] + n_distinct, start + lengths[text]
    return bounds, terms[: bounds[-1]].copy(), counts[: bounds[-1]].copy(), digests


@inline
def _list_terms(codes: Indices, roles: Array, found: Indices) -> tuple[int, int]:
    """Write at most four terms a character. Gives their number, and the text's digest.

    The text's two ends count as words, and a word's two ends as characters, so that a term can
    mean "the last word" or "this suffix".
    """
    zero = unsigned(0)
    word = previous = digest = second = third = fourth = zero
    n = n_characters = 0
    for position in range(len(codes)):
        code = unsigned(codes[position])
        role = roles[min(code, unsigned(len(roles) - 1))]
        # A space or a one-character word ends the word before it, and the latter then ends itself.
        for ending in range(0 if role == _LETTER else 1 + (role == _WORD)):
            word = scramble(code) if ending else word
            if word != zero:
                found[n], found[n + 1] = _term(word), _term(_then(previous, word))
                n, previous, digest, word = n + 2, word, _then(digest, word), zero
        if role == _LETTER:
            word = _then(word, code)
        if role == _SPACE:
            code = zero
        if n_characters > 0:
            run = (third << unsigned(42)) | (second << unsigned(21)) | code
            found[n] = FIRST_RUN + _term(scramble(run))
            found[n + 1] = FIRST_RUN + _term(_then(fourth + unsigned(1), run))
            n += 1 + (n_characters > 1)
        if role == _SPACE:
            second, n_characters = zero, 0
        else:
            fourth, third, second, n_characters = third, second, code, n_characters + 1
    found[n] = _term(_then(previous, unsigned(1)))
    return n + 1, digest


@inline
def _then(first: int, second: int) -> int:
    return scramble(first * unsigned(0x9E3779B97F4A7C15) + second + unsigned(1))


@inline
def _term(hashed: int) -> int:
    term: int = np.uint32(hashed >> unsigned(65 - TERM_BITS))  # type: ignore[assignment]
    return term


@inline
def _merge_repeats(terms: Indices, n_terms: int, counts: Indices, slots: Ints, size: int) -> int:
    """Move the distinct terms to the front and count them, with a hash table of `size` slots."""
    for slot in range(size):
        slots[slot] = -1
    n_distinct = 0
    for position in range(n_terms):
        term = terms[position]
        slot = term & (size - 1)
        while slots[slot] >= 0 and terms[slots[slot]] != term:
            slot = (slot + 1) & (size - 1)
        if slots[slot] < 0:
            slots[slot], terms[n_distinct], counts[n_distinct] = n_distinct, term, 0
            n_distinct += 1
        counts[slots[slot]] += 1
    return n_distinct
