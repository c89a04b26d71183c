"""Texts as TF-IDF vectors, and the main directions of those (latent semantic analysis).

None of this looks at a target, so all the folds of a table share it, as they share its bins.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

import core.runtime.blas  # noqa: F401
from core.arrays import Array, Floats, Indices, Ints, Singles
from core.data.randomness import permutation
from core.features.sparse import Matrix, Rows
from core.features.terms import FIRST_RUN, TERM_BITS, Counts
from core.model.stored import Stored, digest
from core.runtime.jit import kernel

MAX_TERMS = 100_000
N_COMPONENTS = 20

_OVERSAMPLING = 4
_BUCKET_BITS = 5


@dataclass(frozen=True, eq=False)
class Vocabulary(Stored, tag="vocabulary"):
    terms: Indices
    """Sorted."""
    idf: Singles

    @classmethod
    def fit(cls, blocks: Iterable[Counts]) -> Self:
        """The commonest of the terms that occur in two texts or more."""
        frequencies, n_texts = np.zeros(1 << TERM_BITS, np.int32), 0
        for counts in blocks:
            np.add.at(frequencies, counts.terms, np.int32(1))
            n_texts += len(counts.digests)
        terms = np.flatnonzero(frequencies > 1)
        terms = np.sort(terms[np.argsort(-frequencies[terms], kind="stable")[:MAX_TERMS]])
        idf = 1 + np.log((1 + n_texts) / (1 + frequencies[terms]))
        return cls(terms.astype(np.uint32), idf.astype(np.float32))

    def __len__(self) -> int:
        return len(self.terms)

    @cached_property
    def _buckets(self) -> Indices:
        """Where the terms with each run of leading bits begin."""
        firsts = np.arange((1 << TERM_BITS - _BUCKET_BITS) + 1) << _BUCKET_BITS
        return np.searchsorted(self.terms, firsts).astype(np.uint32)

    def vectors(self, counts: Counts, texts: Ints) -> Rows:
        """Those of some texts. Words and runs of characters share a length of 1 equally."""
        return Rows(*_weigh(counts[:3], texts, self.terms, self._buckets, self.idf))


@dataclass(frozen=True, eq=False)
class Embedding(Stored, tag="embedding"):
    vocabulary: Vocabulary
    components: Singles
    """(terms, components): the leading right singular vectors of the texts' matrix."""

    @cached_property
    def _digest(self) -> bytes:
        return digest(self.vocabulary.terms, self.vocabulary.idf, self.components)

    def identity(self) -> object:
        return self._digest


def leading_components(matrix: Matrix) -> Singles:
    """A randomised SVD (Halko, Martinsson and Tropp, 2011), with one power iteration."""
    n_texts, width = matrix.n_rows, N_COMPONENTS + _OVERSAMPLING
    noise = permutation(n_texts * width, 0).reshape(n_texts, width) / (n_texts * width) - 0.5
    basis = noise.astype(np.float32)
    for _ in range(2):
        basis = np.linalg.qr(matrix.times(matrix.transposed_times(basis)))[0]
    by_term = matrix.transposed_times(basis).astype(np.float64)
    squares, rotation = np.linalg.eigh(by_term.T @ by_term)
    kept = np.flatnonzero(squares > 1e-6 * squares[-1])[::-1][:N_COMPONENTS]
    return np.ascontiguousarray(by_term @ (rotation[:, kept] / np.sqrt(squares[kept])), np.float32)


@kernel
def _weigh(
    counted: tuple[Ints, Indices, Indices],
    texts: Ints,
    known: Indices,
    buckets: Indices,
    idf: Singles,
) -> tuple[Singles, Array, Ints]:
    starts, terms, counts = counted
    values, columns = np.empty(len(terms), np.float32), np.empty(len(terms), np.int32)
    bounds, n = np.zeros(len(texts) + 1, np.int64), 0
    squares: Floats = np.empty(2)
    for row, text in enumerate(texts):
        squares[0] = squares[1] = 0
        for entry in range(starts[text], starts[text + 1]):
            term, count = terms[entry], counts[entry]
            for column in range(buckets[term >> _BUCKET_BITS], buckets[(term >> _BUCKET_BITS) + 1]):
                if known[column] == term:
                    value = idf[column] * (1 + math.log(count) if count > 1 else 1.0)
                    squares[int(term >= FIRST_RUN)] += value * value
                    values[n], columns[n], n = value, column, n + 1
        for kind in range(2):
            squares[kind] = 1 / math.sqrt(2 * squares[kind])
        for entry in range(bounds[row], n):
            values[entry] *= squares[int(known[columns[entry]] >= FIRST_RUN)]
        bounds[row + 1] = n
    return values[:n].copy(), columns[:n].copy(), bounds
