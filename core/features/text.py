"""A text's features: a ridge model's scores, its main components, its frequency and its category.

The scores are learnt from the target. So a training text keeps for good the score of a fit that
did not see it, and only a new text gets that of the fit to them all.
"""

from collections import deque
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from core.arrays import Floats, Ints, Singles, Words
from core.data.sample import Sample
from core.data.table import UNSEEN, Table
from core.features.derived import Expansion
from core.features.embedding import Embedding, Vocabulary, leading_components
from core.features.scores import cross_fitted_scores
from core.features.sparse import Matrix, padded
from core.features.terms import count_terms
from core.model.stored import digest
from core.runtime.context import Context

_CHARACTERS_PER_BLOCK = 1 << 18


@dataclass(frozen=True, eq=False)
class TextFeatures(Expansion, tag="text_features"):
    column: int
    embedding: Embedding
    coefficients: Singles
    """(terms, scores), for new texts."""
    digests: Words
    """Of the training texts, sorted."""
    recalled: Singles
    """(training texts + 1, 2 + scores): log frequency, category and held-out scores. The last row
    has a new text's frequency and category."""
    n_categories: int
    """0 if too few rows repeat a text."""

    @classmethod
    def fit(cls, sample: Sample, column: int, context: Context) -> Self:
        """Fitted once for each set of rows, however many of a stack's members ask."""
        rows = digest(sample.weights, sample.target, sample.groups, sample.times)
        return sample.table.derived((cls, column, rows), lambda: cls._fit(sample, column, context))

    @classmethod
    def _fit(cls, sample: Sample, column: int, context: Context) -> Self:
        corpus = sample.table.derived((_Corpus, column), lambda: _read(sample.table, column))
        texts = corpus.text_of_row[sample.rows]
        coefficients, scores = cross_fitted_scores(
            corpus.matrix, corpus.digests, texts, sample, context
        )
        counts = np.bincount(texts, minlength=len(corpus.digests))
        seen = np.flatnonzero(counts)
        seen = seen[np.argsort(corpus.digests[seen])]
        codes, n_categories = _categories(counts[seen])
        recalled = np.column_stack([np.log(counts[seen]), codes, scores[seen]])
        new = np.append([0, UNSEEN], np.zeros(scores.shape[1]))
        recalled = np.vstack([recalled, new]).astype(np.float32)
        return cls(
            column, corpus.embedding, coefficients, corpus.digests[seen], recalled, n_categories
        )

    @cached_property
    def _identity(self) -> object:
        learnt = digest(self.coefficients, self.digests, self.recalled)
        return self.column, self.embedding.identity(), learnt

    def identity(self) -> object:
        return self._identity

    @cached_property
    def _weights(self) -> Singles:
        return padded(np.hstack([self.coefficients, self.embedding.components]))

    @cached_property
    def _n_products(self) -> int:
        return int(self.coefficients.shape[1] + self.embedding.components.shape[1])

    @cached_property
    def n_levels(self) -> tuple[int, ...]:
        category = [self.n_categories] if self.n_categories else []
        return (0, *category, *[0] * self._n_products)

    def apply(self, table: Table, context: Context) -> Floats:
        strings, places = _distinct(table, self.column)
        blocks = _blocks(strings)
        if len(blocks) == 1:
            return self._features(strings)[places]
        return np.concatenate(context.map(self._features, blocks))[places]

    def _features(self, strings: list[str]) -> Floats:
        counts = count_terms(strings)
        vectors = self.embedding.vocabulary.vectors(counts, np.arange(len(strings)))
        products = Matrix([vectors], len(self._weights)).times(self._weights)[:, : self._n_products]
        places = self.digests.searchsorted(counts.digests)
        known = self.digests.take(places, mode="clip") == counts.digests
        recalled = self.recalled[np.where(known, places, -1)]
        np.copyto(products[:, : recalled.shape[1] - 2], recalled[:, 2:], where=known[:, None])
        facts = recalled[:, : 2 if self.n_categories else 1]
        return np.concatenate([facts, products], axis=1, dtype=np.float64)


class _Corpus(NamedTuple):
    """A column's different texts, in the order in which they first occur."""

    embedding: Embedding
    matrix: Matrix
    digests: Words
    text_of_row: Ints


def _read(table: Table, column: int) -> _Corpus:
    strings, places = _distinct(table, column)
    counted = deque(map(count_terms, _blocks(strings)))
    vocabulary = Vocabulary.fit(counted)
    digests = np.concatenate([counts.digests for counts in counted])
    _, firsts, alike = np.unique(digests, return_index=True, return_inverse=True)
    is_first = firsts[alike] == np.arange(len(digests))
    blocks, start = [], 0
    # Each block's counts give way to its vectors, so that the texts are never held in both forms.
    while counted:
        counts = counted.popleft()
        kept = np.flatnonzero(is_first[start : (start := start + len(counts.digests))])
        blocks.append(vocabulary.vectors(counts, kept))
    matrix = Matrix(blocks, len(vocabulary))
    text_of_string = (np.cumsum(is_first) - 1)[firsts[alike]]
    embedding = Embedding(vocabulary, leading_components(matrix))
    return _Corpus(embedding, matrix, digests[is_first], text_of_string[places])


def _distinct(table: Table, column: int) -> tuple[list[str], Ints]:
    """A column's different strings, and which each row has. A missing text is the empty one."""
    strings = table.texts[column].strings
    numbers: dict[str, int] = {}
    places = [
        numbers.setdefault(strings[int(cell)] if cell >= 0 else "", len(numbers))
        for cell in table.column(column).tolist()
    ]
    return list(numbers), np.array(places, np.int64)


def _blocks(strings: list[str]) -> list[list[str]]:
    """Counting terms takes many times the memory of their text, so it goes by blocks."""
    blocks: list[list[str]] = [[]]
    size = 0
    for string in strings:
        if size > _CHARACTERS_PER_BLOCK:
            blocks.append([])
            size = 0
        blocks[-1].append(string)
        size += len(string) + 1
    return blocks


def _categories(counts: Ints) -> tuple[Floats, int]:
    """Each text's code, and the number of codes. A text of one row is like an unseen one."""
    codes = np.full(len(counts), UNSEEN)
    repeated = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts > 1)]
    if 2 * counts[repeated].sum() < counts.sum():
        return codes, 0
    codes[repeated] = np.arange(len(repeated))
    return codes, len(repeated)
