from dataclasses import replace

import numpy as np
import pytest

from core.data.table import Table
from core.evaluation.fitted import Fitted
from core.model import stored
from tests.core.samples import halves, predict, trained
from tests.features.columns import derived, labelled, phrases, text_table, words

FOREST = {"n_estimators": 30}
SCORE = -21
"""The ridge's score comes just before the 20 components."""
STACK = {"estimators": [{"method": "logistic"}, {"method": "extra_trees", **FOREST}], "cv": 3}
SCRIPTS = {
    "latin": {},
    "cyrillic": {"letters": "абвгдежзиклмн"},
    "chinese": {"letters": [chr(0x4E00 + 7 * i) for i in range(300)], "length": 2, "gap": ""},
    "thai": {"letters": "กขคงจฉชซญดตถทนบปาิีุู", "length": 4, "gap": ""},
}


def named_products(n_rows, n_classes, gap=" ", **spelling):
    """The last word decides the class, and the same words also occur earlier."""
    kinds, random = words(12, 1, **spelling), np.random.default_rng(0)
    early, last = random.integers(0, 12, (2, n_rows))
    middles = phrases(n_rows, 0, 2, gap, **spelling)
    names = [
        gap.join([kinds[a], m, kinds[b]]) for a, m, b in zip(early, middles, last, strict=True)
    ]
    return labelled(text_table(names), last % (n_classes or 4), n_classes)


@pytest.mark.parametrize("script", SCRIPTS)
def test_the_last_word_is_learnt_in_any_script(script):
    training, test = halves(named_products(1600, 2, **SCRIPTS[script]))
    assert trained(training, test, "gradient_boosting").metrics.test.roc_auc > 0.98


@pytest.mark.parametrize(
    ("method", "n_classes", "most"),
    [("logistic", 3, 0.03), ("svm", 3, 0.1), ("linear", 0, 0.4), ("tree", 3, 0.1)],
)
def test_other_methods_and_tasks_learn_it_too(method, n_classes, most):
    assert trained(*halves(named_products(1600, n_classes)), method).metrics.test.error < most


@pytest.mark.parametrize("n_groups", [None, 40])
def test_a_rows_own_target_never_reaches_its_features(n_groups):
    random = np.random.default_rng(0)
    table = text_table(random.choice(phrases(100), 300).tolist())
    groups = n_groups and random.integers(0, n_groups, 300)
    sample = labelled(table, random.integers(0, 2, 300), 2, groups=groups)
    before = derived(sample)
    for row in range(5):
        after = derived(replace(sample, target=np.abs(sample.target - (np.arange(300) == row))))
        np.testing.assert_array_equal(after[row], before[row])
        assert (after[:, SCORE] != before[:, SCORE]).any()


@pytest.mark.parametrize("copies", [1, 3, 10])
def test_random_labels_stay_unpredictable_out_of_bag(copies):
    random = np.random.default_rng(copies)
    table = text_table(phrases(2100 // copies) * copies)
    sample = labelled(table, random.integers(0, 2, 2100), 2)
    assert trained(sample, None, "random_forest", **FOREST).metrics.oob.roc_auc < 0.55


def test_a_linear_models_training_figure_is_not_flattered():
    sample = labelled(text_table(phrases(1000)), np.random.default_rng(0).integers(0, 2, 1000), 2)
    assert trained(sample, None, "logistic").metrics.train.roc_auc < 0.62


def signed_notes(author):
    """Every note bears its author's own word, and each author has a random label."""
    names, labels = words(author.max() + 1, 5), np.random.default_rng(0).integers(0, 2, len(author))
    notes = [f"{names[a]} {rest}" for a, rest in zip(author, phrases(len(author)), strict=True)]
    return labelled(text_table(notes), labels[author], 2)


@pytest.mark.parametrize("keeper", ["groups", "times"])
def test_the_scores_folds_keep_groups_and_periods_together(keeper):
    author = np.arange(1400) // 5
    sample = signed_notes(author)
    kept = replace(sample, **{keeper: author if keeper == "groups" else np.arange(1400.0)})
    shuffled, together = (np.corrcoef(derived(s)[:, SCORE], s.target)[0, 1] for s in (sample, kept))
    assert shuffled > 0.7
    assert abs(together) < 0.2


def test_rows_that_are_left_out_teach_nothing():
    sample = named_products(400, 2)
    kept = np.arange(400) % 4 > 0
    flipped = replace(sample, target=np.where(kept, sample.target, 1 - sample.target))
    np.testing.assert_array_equal(derived(sample.only(kept)), derived(flipped.only(kept)))


def test_a_repeated_text_is_a_category_too():
    titles, random = phrases(60, n_words=1), np.random.default_rng(0)
    titles = [f"{a} {b}" for a in titles[:8] for b in titles[:8]]
    chosen, pay = random.integers(0, 64, 1200), random.normal(0, 10, 64)
    training, test = halves(labelled(text_table([titles[i] for i in chosen]), pay[chosen]))
    assert trained(training, test, "linear").metrics.test.error < 2


@pytest.mark.parametrize(
    "strings",
    [[None] * 12, ["same"] * 12, words(12), ["a", None, "...", "b c"] * 3, ["x y"] + [None] * 11],
    ids=["missing", "constant", "nothing shared", "scraps", "one"],
)
@pytest.mark.parametrize("target", [[0.0] * 12, [1e90, -1e90, 3] * 4])
def test_awkward_columns_give_finite_features(strings, target):
    sample = labelled(text_table(strings), target)
    assert np.isfinite(derived(sample)).all()
    assert np.isfinite(derived(sample, text_table(["new words", None]))).all()


@pytest.mark.parametrize(("method", "options"), [("random_forest", FOREST), ("stacking", STACK)])
def test_threads_storage_and_other_rows_change_nothing(method, options, monkeypatch):
    def outcome(threads):
        return trained(*halves(named_products(600, 3)), method, threads, **options).fitted

    fitted, strings = outcome(1), [None, *named_products(600, 3).table.texts[0].strings[:9]]
    data, expected = stored.to_bytes(fitted), predict(fitted.model, text_table(strings))
    monkeypatch.setattr("core.features.text._CHARACTERS_PER_BLOCK", 100)
    assert stored.to_bytes(outcome(3)) == data
    model, singles = stored.from_bytes(data, Fitted).model, [text_table([s]) for s in strings]
    np.testing.assert_array_equal(predict(model, Table.join(singles)), expected)
    np.testing.assert_array_equal(np.vstack([predict(model, one) for one in singles]), expected)
