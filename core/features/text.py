"""A text's features: a ridge model's scores, its main components, its frequency and its category.

The scores are learnt from the target, so a training text keeps for good the score of a fit that
did not see it, and only a new text gets that of the fit to them all. Its copies are held out with
it: otherwise a tree could read a row's label from how its score differs from theirs. So no row's
features depend on its own target, and out-of-bag and early-stopping figures stay honest.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from core.arrays import Floats, Ints, Singles, Words
from core.data.randomness import permutation
from core.data.table import UNSEEN, Sample, Table
from core.features.derived import Expansion
from core.features.embedding import Embedding, Vocabulary, leading_components
from core.features.ridge import ridge
from core.features.terms import count_terms
from core.model.stored import digest
from core.runtime.context import Context

MAX_SCORES = 100
"""Only so many classes, the commonest, get a score of their own."""

_N_FOLDS = 7
_PENALTY = 1.0
_MOST_WEIGHT = 3.0
"""In rows. However often one text repeats, it says only so much about others."""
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
        coefficients, scores = _cross_fitted_scores(corpus, sample, context)
        counts = np.bincount(corpus.text_of_row[sample.rows], minlength=len(corpus.digests))
        seen = np.flatnonzero(counts)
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
        return np.hstack([self.coefficients, self.embedding.components])

    @cached_property
    def n_levels(self) -> tuple[int, ...]:
        category = [self.n_categories] if self.n_categories else []
        return (0, *category, *[0] * self._weights.shape[1])

    def apply(self, table: Table, context: Context) -> Floats:
        strings, places = _distinct(table, self.column)
        blocks = _blocks(strings)
        if len(blocks) == 1:
            return self._features(strings)[places]
        return np.concatenate(context.map(self._features, blocks))[places]

    def _features(self, strings: list[str]) -> Floats:
        counts = count_terms(strings)
        products = self.embedding.vocabulary.vectors(counts).times(self._weights)
        places = self.digests.searchsorted(counts.digests)
        known = self.digests.take(places, mode="clip") == counts.digests
        recalled = self.recalled[np.where(known, places, -1)]
        np.copyto(products[:, : recalled.shape[1] - 2], recalled[:, 2:], where=known[:, None])
        facts = recalled[:, : 2 if self.n_categories else 1]
        return np.concatenate([facts, products], axis=1, dtype=np.float64)


class _Corpus(NamedTuple):
    """A column's different texts, in the order of their digests."""

    embedding: Embedding
    matrix: sparse.csr_array
    digests: Words
    text_of_row: Ints


def _read(table: Table, column: int) -> _Corpus:
    strings, places = _distinct(table, column)
    counts = count_terms(strings)
    vocabulary = Vocabulary.fit(counts)
    digests, firsts, texts = np.unique(counts.digests, return_index=True, return_inverse=True)
    matrix = vocabulary.vectors(counts).matrix(len(vocabulary))[firsts]
    embedding = Embedding(vocabulary, leading_components(matrix))
    return _Corpus(embedding, matrix, digests, texts[places])


def _distinct(table: Table, column: int) -> tuple[list[str], Ints]:
    """A column's different strings, and which each row has. A missing text is the empty one."""
    strings = table.texts[column].strings
    numbers: dict[str, int] = {}
    places = [
        numbers.setdefault(strings[int(cell)] if cell >= 0 else "", len(numbers))
        for cell in table.values[:, column].tolist()
    ]
    return list(numbers), np.array(places, np.int64)


def _blocks(strings: list[str]) -> list[list[str]]:
    """Terms take many times the memory of their text, so only a block's are held at once."""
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


def _cross_fitted_scores(
    corpus: _Corpus, sample: Sample, context: Context
) -> tuple[Singles, Singles]:
    """The (terms, scores) coefficients of the fit to all rows, and (texts, scores) held out."""
    texts, n_texts = corpus.text_of_row[sample.rows], len(corpus.digests)
    targets, weights = _targets(sample)
    row_folds = _folds(sample, texts)
    # A text that several groups share is held out with one of them.
    text_folds = np.full(n_texts, _N_FOLDS)
    np.minimum.at(text_folds, texts, row_folds)
    # The last fit leaves nothing out.
    kept = [(row_folds != fold) & (text_folds[texts] != fold) for fold in range(_N_FOLDS + 1)]

    def by_text(values: Floats) -> Floats:
        return np.column_stack([np.bincount(texts, values * rows, n_texts) for rows in kept])

    totals = by_text(weights)

    def fit(target: Floats) -> tuple[Singles, Singles]:
        sums = by_text(weights * target)
        centres = sums.sum(axis=0) / np.maximum(totals.sum(axis=0), 1e-300)
        means = sums / np.maximum(totals, 1e-300) - centres
        fits = ridge(corpus.matrix, means, np.minimum(totals, _MOST_WEIGHT), _PENALTY, context)
        return fits[:, -1].copy(), (corpus.matrix @ fits)[np.arange(n_texts), text_folds]

    coefficients, scores = zip(*context.map(fit, list(targets.T)), strict=True)
    return np.column_stack(coefficients), np.column_stack(scores)


def _targets(sample: Sample) -> tuple[Floats, Floats]:
    """What the scores predict, as (sample's rows, scores) within ±1, and each row's weight."""
    target, weights = sample.target[sample.rows], sample.weights[sample.rows]
    if (exposure := sample.table.exposure) is not None:
        target, weights = target / exposure[sample.rows], weights * exposure[sample.rows]
    outputs = sample.task.ideal_outputs(target)
    if sample.n_outputs == 2:
        outputs = outputs[:, 1:]
    outputs = outputs[:, np.argsort(-outputs.sum(axis=0), kind="stable")[:MAX_SCORES]]
    return outputs / (np.abs(outputs).max() or 1), weights / weights.mean()


def _folds(sample: Sample, texts: Ints) -> Ints:
    """Each of the sample's rows' fold, whatever its target. Groups, or else copies, stay together.

    With times the folds are periods, so the latest rows are scored by a fit to earlier ones.
    """
    units = texts if sample.groups is None else sample.groups[sample.rows]
    units = np.unique(units, return_inverse=True)[1]
    n_units = int(units.max()) + 1
    if sample.times is None:
        return permutation(n_units, 0)[units] % _N_FOLDS
    starts = np.full(n_units, np.inf)
    np.minimum.at(starts, units, sample.times[sample.rows])
    return np.searchsorted(np.sort(starts), starts[units]) * _N_FOLDS // n_units
