"""Terms, TF-IDF, the SVD and ridge, each against a slow and obvious version."""

import re
from collections import Counter

import numpy as np
import pytest
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import Ridge

from core.features.embedding import Vocabulary, leading_components
from core.features.ridge import ridge
from core.features.sparse import Matrix, Rows
from core.features.terms import count_terms
from core.runtime.context import Context
from tests.features.columns import phrases


def words_and_pairs(text):
    words = re.findall(r"[^\W_]+", text.lower())
    return words + [f"{a} {b}" for a, b in zip(["^", *words], [*words, "$"], strict=True)]


def runs(text):
    padded = [f" {word} " for word in re.findall(r"[^\W_]+", text.lower())]
    return [word[i : i + n] for word in padded for n in (3, 4) for i in range(len(word) - n + 1)]


def random_texts(n_texts, seed):
    random = np.random.default_rng(seed)
    return ["".join(random.choice(list("aAbéж7  ,-"), random.integers(30))) for _ in range(n_texts)]


def tf_idf(texts):
    """As a matrix of two blocks, and dense."""
    counted = [count_terms(texts[:15]), count_terms(texts[15:])]
    vocabulary = Vocabulary.fit(counted)
    blocks = [vocabulary.vectors(each, np.arange(len(each.digests))) for each in counted]
    dense = [sparse.csr_array(tuple(b), (len(b.bounds) - 1, len(vocabulary))) for b in blocks]
    return Matrix(blocks, len(vocabulary)), sparse.vstack(dense).toarray()


@pytest.mark.parametrize("width", [1, 8, 21])
def test_sparse_products_are_the_dense_ones(width):
    random = np.random.default_rng(width)
    dense = (random.normal(size=(30, 12)) * (random.random((30, 12)) < 0.4)).astype(np.float32)
    parts = map(sparse.csr_array, np.split(dense, [0, 7, 8]))
    matrix = Matrix([Rows(p.data, p.indices, p.indptr.astype(np.int64)) for p in parts], 12)
    right, left = (random.normal(size=(n, width)).astype(np.float32) for n in (12, 30))
    np.testing.assert_allclose(matrix.times(right), dense @ right, atol=1e-5)
    np.testing.assert_allclose(matrix.transposed_times(left), dense.T @ left, atol=1e-5)


def test_the_counts_are_those_of_words_pairs_and_runs():
    texts = random_texts(300, 0)
    found = count_terms(texts)
    for text, counts in zip(texts, np.split(found.counts, found.bounds[1:-1]), strict=True):
        expected = [*Counter(words_and_pairs(text)).values(), *Counter(runs(text)).values()]
        assert sorted(counts) == sorted(expected), text


def test_the_vectors_are_tf_idf():
    texts = random_texts(40, 1)
    _, ours = tf_idf(texts)
    halves = [
        TfidfVectorizer(analyzer=terms, min_df=2, sublinear_tf=True).fit_transform(texts)
        for terms in (words_and_pairs, runs)
    ]
    theirs = sparse.hstack(halves) / np.sqrt(2)
    np.testing.assert_allclose(ours @ ours.T, (theirs @ theirs.T).toarray(), atol=1e-6)


def test_the_hashes_never_change_since_stored_models_hold_them():
    assert count_terms(["Añ 猫!"]).terms.tolist() == [
        3165005,
        2076123,
        1363404,
        3614943,
        3446613,
        689813,
        1350514,
        1479299,
        952325,
        2576853,
        3687348,
        2148482,
        772693,
    ]


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ("Straße,  CAFÉ", "strasse cafe\u0301", True),
        ("ｶﾀｶﾅ ＡＢＣ", "カタカナ abc", True),  # noqa: RUF001
        ("", " ... ", True),
        ("good not", "not good", False),
        ("कल", "काल", False),
        ("fine 🙂", "fine 🙁", False),
    ],
)
def test_which_texts_are_the_same(one, other, same):
    first, second = count_terms([one, other]).digests
    assert (first == second) == same


def test_any_characters_stay_within_the_buffers():
    random = np.random.default_rng(0)
    texts = ["\ud800", "\0", "\ufdfa" * 50, "猫" * 500, "!" * 500, "a" * 20_000, "a!" * 99, "", ""]
    texts += ["".join(map(chr, random.integers(0, 0x11_0000, 40))) for _ in range(50)]
    together = count_terms(texts)
    for text, terms in zip(texts, np.split(together.terms, together.bounds[1:-1]), strict=True):
        assert terms.tolist() == count_terms([text]).terms.tolist()


def text_matrix():
    return tf_idf(phrases(300, length=3, letters="abcde"))


def test_the_components_hold_nearly_what_the_exact_ones_do():
    matrix, dense = text_matrix()
    components = leading_components(matrix)
    np.testing.assert_allclose(components.T @ components, np.eye(20), atol=1e-4)
    exact = np.linalg.svd(dense, compute_uv=False)[:20]
    assert np.square(dense @ components).sum() > 0.9 * np.square(exact).sum()


def test_each_ridge_fit_is_scikit_learns():
    (matrix, dense), random = text_matrix(), np.random.default_rng(0)
    targets, weights = random.normal(size=(300, 3)), random.integers(0, 4, (300, 3)).astype(float)
    targets[:, 2] = 0
    fits = ridge(matrix, targets, weights, 1.5, Context())
    for fit, target, weight in zip(fits.T, targets.T, weights.T, strict=True):
        exact = Ridge(1.5, fit_intercept=False).fit(dense, target, weight).coef_
        assert np.linalg.norm(fit - exact) <= 0.03 * np.linalg.norm(exact)
