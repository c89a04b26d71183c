"""Texts as TF-IDF vectors, and the main directions of those (latent semantic analysis).

None of this looks at a target, so all the folds of a table share it, as they share its bins.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

import core.runtime.blas  # noqa: F401
from core.arrays import Array, Floats, Indices, Ints, Singles
from core.data.randomness import permutation
from core.features.terms import FIRST_RUN, TERM_BITS, Counts
from core.model.stored import Stored, digest
from core.runtime.jit import kernel, unsigned

MAX_TERMS = 100_000
N_COMPONENTS = 20

_OVERSAMPLING = 4
_BUCKET_BITS = 5


class Vectors(NamedTuple):
    """Compressed sparse rows, without the cost of a SciPy matrix, which one row would feel."""

    values: Singles
    columns: Array
    bounds: Ints

    def matrix(self, n_columns: int) -> sparse.csr_array:
        bounds = self.bounds.astype(np.int32) if len(self.values) < 2**31 else self.bounds
        return sparse.csr_array((self.values, self.columns, bounds), (len(bounds) - 1, n_columns))

    def times(self, weights: Singles) -> Singles:
        return _multiply(*self, weights)


@dataclass(frozen=True, eq=False)
class Vocabulary(Stored, tag="vocabulary"):
    terms: Indices
    """Sorted."""
    idf: Singles

    @classmethod
    def fit(cls, counts: Counts) -> Self:
        """The commonest of the terms that occur in two texts or more."""
        frequencies = np.bincount(counts.terms, minlength=1 << TERM_BITS)
        terms = np.flatnonzero(frequencies > 1)
        terms = np.sort(terms[np.argsort(-frequencies[terms], kind="stable")[:MAX_TERMS]])
        idf = 1 + np.log(len(counts.bounds) / (1 + frequencies[terms]))
        return cls(terms.astype(np.uint32), idf.astype(np.float32))

    def __len__(self) -> int:
        return len(self.terms)

    @cached_property
    def _buckets(self) -> Indices:
        """Where the terms with each run of leading bits begin."""
        firsts = np.arange((1 << TERM_BITS - _BUCKET_BITS) + 1) << _BUCKET_BITS
        return np.searchsorted(self.terms, firsts).astype(np.uint32)

    def vectors(self, counts: Counts) -> Vectors:
        """Of length 1, which words and runs of characters share equally."""
        return Vectors(*_weigh(counts[:3], self.terms, self._buckets, self.idf))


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


def leading_components(matrix: sparse.csr_array) -> Singles:
    """A randomised SVD (Halko, Martinsson and Tropp, 2011), with one power iteration."""
    n_texts, width = matrix.shape[0], N_COMPONENTS + _OVERSAMPLING
    noise = permutation(n_texts * width, 0).reshape(n_texts, width) / (n_texts * width) - 0.5
    basis = noise.astype(np.float32)
    for _ in range(2):
        basis = np.linalg.qr(matrix @ (matrix.T @ basis))[0]
    by_term = (matrix.T @ basis).astype(np.float64)
    squares, rotation = np.linalg.eigh(by_term.T @ by_term)
    kept = np.flatnonzero(squares > 1e-6 * squares[-1])[::-1][:N_COMPONENTS]
    return np.ascontiguousarray(by_term @ (rotation[:, kept] / np.sqrt(squares[kept])), np.float32)


@kernel
def _weigh(
    counted: tuple[Ints, Indices, Indices], known: Indices, buckets: Indices, idf: Singles
) -> tuple[Singles, Array, Ints]:
    starts, terms, counts = counted
    values, columns = np.empty(len(terms), np.float32), np.empty(len(terms), np.int32)
    bounds, n = np.zeros_like(starts), 0
    squares: Floats = np.empty(2)
    for text in range(len(bounds) - 1):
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
        for entry in range(bounds[text], n):
            values[entry] *= squares[int(known[columns[entry]] >= FIRST_RUN)]
        bounds[text + 1] = n
    return values[:n], columns[:n], bounds


@kernel
def _multiply(values: Singles, columns: Array, bounds: Ints, weights: Singles) -> Singles:
    products = np.zeros((len(bounds) - 1, weights.shape[1]), np.float32)
    for text in range(len(products)):
        for entry in range(bounds[text], bounds[text + 1]):
            value, column = values[entry], unsigned(columns[entry])
            for output in range(weights.shape[1]):
                products[text, output] += value * weights[column, output]
    return products
