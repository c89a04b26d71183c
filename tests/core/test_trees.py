"""Single trees, against scikit-learn, brute force and a slow walk down the nodes."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from core.data.table import UNSEEN
from core.model.stored import memory_bytes
from core.runtime.context import Context
from core.trees.nodes import read_splits
from tests.core import slow_trees
from tests.core.samples import (
    error,
    fit,
    halves,
    labelled,
    learner,
    mixed,
    numeric,
    predict,
    sample,
    table,
)

SEPARATING = [
    ("tree", {}),
    ("random_forest", {}),
    ("extra_trees", {}),
    ("adaboost", {}),
    ("gradient_boosting", {}),
]


@pytest.mark.parametrize(
    "limits",
    [
        {"max_depth": 4, "min_samples_leaf": 1},
        {"min_samples_leaf": 30},
        {"max_leaf_nodes": 12},
        {"min_samples_split": 200},
        {"min_samples_split": 0.15},
    ],
    ids=str,
)
@pytest.mark.parametrize(
    ("n_classes", "criterion"),
    [(2, "gini"), (2, "entropy"), (4, "gini"), (4, "log_loss"), (0, "squared_error")],
)
def test_a_weighted_tree_is_scikit_learns(n_classes, criterion, limits):
    plain = numeric(1500, n_classes)
    training = plain.reweighted(np.random.default_rng(1).uniform(0.1, 3, len(plain)))
    oracle = (DecisionTreeClassifier if n_classes else DecisionTreeRegressor)(
        criterion=criterion, random_state=0, **limits
    ).fit(training.table.values, training.target, training.weights)
    expected = getattr(oracle, "predict_proba", oracle.predict)(training.table.values)
    ours = predict(fit(training, "tree", criterion=criterion, **limits), training.table)
    np.testing.assert_allclose(ours, expected.reshape(ours.shape), atol=1e-6)


def test_a_full_tree_goes_through_splits_that_gain_nothing():
    corners = np.array(list(product([0, 1], repeat=4)))
    parity = sample(corners, corners.sum(axis=1) % 2, 2)
    assert error(fit(parity, "tree", max_features=1), parity) == 0


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("spacing", [1, 9000], ids=["few levels", "few among thousands"])
def test_a_category_split_is_the_best_of_all_sets(seed, spacing):
    random = np.random.default_rng(seed)
    levels = random.integers(0, 7, 400)
    target = random.normal(size=7)[levels] + random.normal(size=400)
    training = sample(levels * spacing, target, 0, [7 * spacing])
    stump = predict(fit(training, "tree", max_depth=1), training.table)

    def squares(left):
        return sum(side.var() * len(side) for side in (target[left], target[~left]))

    best = min(squares((chosen >> levels) & 1 == 1) for chosen in range(1, 127))
    assert ((stump[:, 0] - target) ** 2).sum() == pytest.approx(best)


@pytest.mark.parametrize("splitter", ["best", "random"])
@pytest.mark.parametrize("max_features", [1, 3, 5, 9])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_full_tree_overlooks_no_feature_that_parts_two_rows(splitter, max_features, n_classes):
    """Rare values make most features constant in most nodes, where they are set aside."""
    random = np.random.default_rng(max_features)
    values = np.unique(random.choice(3, (600, 9), p=[0.7, 0.2, 0.1]), axis=0).astype(float)
    values[:, ::3] = np.where(values[:, ::3] == 2, np.nan, values[:, ::3])
    labels = random.integers(n_classes, size=len(values))
    training = sample(values, labels, n_classes, [0, 0, 3] * 3)
    assert error(fit(training, "tree", splitter=splitter, max_features=max_features), training) == 0


@pytest.mark.parametrize("method", ["tree", "gradient_boosting"])
@pytest.mark.parametrize("like", [0, 1])
def test_a_split_learns_where_missing_values_go(method, like):
    values = np.tile([1.0, 2.0, np.nan], 50)
    training = sample(values, np.tile([0, 1, like], 50), 2)
    assert error(fit(training, method, max_depth=1), training) == 0


@pytest.mark.parametrize("method", ["tree", "gradient_boosting"])
@pytest.mark.parametrize("heavy", [0, 1, 2])
def test_unseen_levels_and_new_missing_values_follow_the_heavier_child(method, heavy):
    codes = np.array([0, 1, 2] * 30 + [heavy] * 200)
    for n_levels, strangers in (([3], [UNSEEN, np.nan]), ([0], [np.nan])):
        model = fit(sample(codes, codes, 3, n_levels), method)
        assert (predict(model, table(strangers, n_levels)).argmax(axis=1) == heavy).all()


def test_an_unseen_level_is_not_taken_for_a_missing_value():
    codes = np.array([0.0] * 100 + [np.nan] * 20)
    model = fit(sample(codes, np.isnan(codes), 2, [1]), "tree")
    assert predict(model, table([UNSEEN, np.nan], [1])).argmax(axis=1).tolist() == [0, 1]


@pytest.mark.parametrize(("method", "options"), SEPARATING)
@pytest.mark.parametrize("n_rows", [400, 30_000])
def test_a_label_that_flips_between_two_milliseconds_is_separated(method, options, n_rows):
    times, flip = 1_700_000_000_000.0 + np.arange(n_rows), n_rows * 3 // 7 + 1
    training = sample(np.repeat(times, 3), np.repeat(np.arange(n_rows) >= flip, 3), 2)
    options = options | {"early_stopping": False} if method == "gradient_boosting" else options
    model = fit(training, method, **options)
    assert predict(model, table(times[flip - 1 : flip + 1])).argmax(axis=1).tolist() == [0, 1]


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=12))
def test_any_floats_and_their_neighbours_get_finite_thresholds(numbers):
    values = np.unique([*numbers, *np.nextafter(numbers, 0), np.finfo(float).max])
    training = sample(values, np.arange(len(values)) % 2, 2)
    model = fit(training, "tree")
    assert np.isfinite(model.forest.binner.edges).all()
    assert error(model, training) == 0


@pytest.mark.parametrize("method", ["random_forest", "gradient_boosting"])
def test_thousands_of_levels_are_learnt_when_they_matter_and_ignored_when_not(method):
    random = np.random.default_rng(0)
    x, levels = random.normal(size=(24_000, 3)), random.integers(0, 2000, 24_000)
    noisy = x[:, 0] + random.normal(size=len(x))

    def test_error(target, with_levels):
        values = np.column_stack([x, levels]) if with_levels else x
        training, test = halves(sample(values, target, 0, [0, 0, 0, 2000][: 3 + with_levels]))
        return error(fit(training, method, n_estimators=40), test)

    assert test_error(noisy, True) < 1.03 * test_error(noisy, False)
    assert test_error(noisy + 4 * (levels % 2), True) < 1.3


def walk(forest, tree, bins):
    position = forest.roots[tree]
    while (split := read_splits(forest.nodes, position)).lefts != position:
        bin_ = int(bins[split.features])
        level_set = forest.nodes[split.lefts + 2 :]
        if split.by_levels and split.thresholds != 0xFFFF:
            right = (bin_ in level_set.view(np.uint16)[: split.thresholds]) == split.missing_right
        elif split.by_levels:
            right = (level_set[bin_ // 64] >> (bin_ % 64)) & 1
        else:
            right = bin_ > split.thresholds if bin_ else split.missing_right
        position = split.rights if right else split.lefts
    return position


def many_levels(n_rows, n_classes, seed=0):
    """Two columns that use a few hundred of their 20,000 levels."""
    random = np.random.default_rng(seed)
    levels = random.integers(0, 300, (n_rows, 2))
    signal = (levels % 7).sum(axis=1) + random.normal(size=n_rows)
    return sample(levels * 66, labelled(signal, n_classes), n_classes, [20_000] * 2)


@pytest.mark.parametrize("n_rows", [1, 7, 250])
@pytest.mark.parametrize("max_depth", [3, None])
@pytest.mark.parametrize("make", [mixed, numeric, many_levels])
def test_fast_traversal_is_a_plain_walk(make, max_depth, n_rows):
    forest = fit(make(900, 3), "random_forest", n_estimators=4, max_depth=max_depth).members
    rows = make(n_rows, 0, seed=1).table
    bins = forest.binner.block(rows, (0, len(rows)))
    expected = [[walk(forest, tree, row) for row in bins.T] for tree in range(len(forest))]
    assert forest.leaves(rows, Context()).tolist() == expected


@pytest.mark.parametrize("seed", range(4))
def test_bins_are_a_sorted_search_in_either_memory_order(seed):
    random = np.random.default_rng(seed)
    values = np.exp(random.normal(0, 3, (3000, 3))).round(seed)
    values[random.random(values.shape) < 0.1] = np.nan
    binner = fit(sample(values, random.random(3000), 0), "tree", max_bins=50).forest.binner
    edges = np.split(binner.edges, binner.starts[1:-1])
    expected = [
        (np.searchsorted(e, c) + 1) * ~np.isnan(c) for e, c in zip(edges, values.T, strict=True)
    ]
    assert [len(each) for each in edges] == [49] * 3
    for ordered in (values, np.asfortranarray(values)):
        np.testing.assert_array_equal(binner.block(table(ordered), (0, 3000)), expected)


@pytest.mark.parametrize("method", ["tree", "gradient_boosting"])
def test_a_split_takes_room_for_the_levels_in_its_node_and_not_for_all(method):
    few = many_levels(3000, 0)
    options = {} if method == "tree" else {"n_estimators": 20}
    models, predictions = [], []
    for n_levels, spacing in ((400, 1), (60_000, 199)):
        values = few.table.values / 66 * spacing
        training = sample(values, few.target, 0, [n_levels] * 2)
        models.append(fit(training, method, **options))
        predictions.append(predict(models[-1], training.table))
    np.testing.assert_array_equal(*predictions)
    assert memory_bytes(models[1]) < 3 * memory_bytes(models[0])


def stepping(n_rows=20_000):
    """A label that flips inside a bin of the second column."""
    values = np.column_stack([np.random.default_rng(0).random(n_rows), np.arange(n_rows)])
    return sample(values, values[:, 1] > 8543, 2)


@pytest.mark.parametrize("method", ["tree", "extra_trees", "adaboost", "gradient_boosting"])
def test_no_label_of_a_held_out_row_places_a_bin_edge(method):
    held_out = np.arange(20_000) % 8 < 5
    options, outputs = {} if method == "tree" else {"n_estimators": 5}, []
    for target in (stepping().target, stepping().target * ~held_out):
        fold = replace(stepping(), target=target).only(~held_out)
        outputs.append(predict(fit(fold, method, **options), fold.table))
    np.testing.assert_array_equal(*outputs)


def test_each_tree_of_a_forest_steps_midway_between_its_own_rows():
    training = stepping()
    model = fit(training, "random_forest", n_estimators=12, max_features="all")
    votes, flips = model.members.each(training.table, (0, len(training)), Context()), set()
    for member, vote in enumerate(votes):
        own = np.flatnonzero(model.draw.counts(training, member))
        flips.add(flip := (own[own <= 8543].max() + own[own > 8543].min()) / 2)
        np.testing.assert_array_equal(vote[:, 1], np.arange(len(training)) > flip)
    assert len(flips) > 1


def test_folds_share_their_bins():
    training = numeric(3000, 2, n_values=10_000)
    folds = [training.only(np.arange(3000) % 2 == half) for half in range(2)]
    first, second = (fit(fold, "tree", max_bins=50).forest.binner for fold in folds)
    assert first is second


@pytest.mark.parametrize("n_levels", [300, 10_000])
def test_the_size_of_a_tree_on_many_levels_is_foreseen_within_a_factor_of_two(n_levels):
    random = np.random.default_rng(0)
    levels = random.integers(0, n_levels, (30_000, 2))
    target = random.normal(size=n_levels)[levels].sum(axis=1) + random.normal(size=30_000)
    training = sample(levels, target, 0, [n_levels] * 2)
    forest = learner("random_forest", n_estimators=2).resolve(training.shape)
    size = memory_bytes(forest.fit(training, 0, Context()))
    assert 0.5 < forest.memory(training.shape)[0] / size < 2


@pytest.mark.parametrize("max_samples", [1.0, 0.4])
def test_bagging_without_a_bootstrap_gives_a_member_its_share_of_the_rows(max_samples):
    training = sample(np.arange(200), np.random.default_rng(0).random(200), 0)
    model = fit(training, "bagging", n_estimators=3, bootstrap=False, max_samples=max_samples)
    # A full tree gives back the target of just those rows that it was fitted to.
    votes = model.members.each(training.table, (0, 200), Context())
    known = [vote[:, 0] == training.target for vote in votes]
    assert np.sum(known, axis=1).tolist() == [200 * max_samples] * 3
    assert np.array_equal(known[0], known[1]) == (max_samples == 1)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("min_rows", [1, 3])
@pytest.mark.parametrize("n_rows", [2, 9, 32, 33, 300])
@pytest.mark.parametrize("n_classes", [0, 2, 4])
def test_a_node_of_any_size_takes_its_best_split(n_classes, n_rows, min_rows, seed):
    """Sizes either side of a twig's, with gaps, a category, wide bins and a far-off target."""
    random = np.random.default_rng(seed)
    values = random.integers(0, (10_000, 6, 6, 4), (n_rows, 4)).astype(float)
    values[:, 1:3][random.random((n_rows, 2)) < 0.2] = np.nan
    target = random.integers(0, n_classes, n_rows) if n_classes else 1e9 + random.random(n_rows)
    n_levels = [0, 0, 0, 4 * (n_classes <= 2 and min_rows == 1)]
    training = sample(values, target, n_classes, n_levels, random.uniform(0.5, 2, n_rows))
    truth, weights = training.task.ideal_outputs(training.target), training.weights
    truth = truth - truth[0]

    def purity(rows):
        return ((weights[rows] @ truth[rows]) ** 2).sum() / weights[rows].sum()

    forest = fit(training, "tree", max_depth=1, min_samples_leaf=min_rows).forest
    [leaves], everything = forest.leaves(training.table, Context()), np.arange(n_rows)
    gain = sum(purity(leaves == leaf) for leaf in np.unique(leaves)) - purity(everything)
    best, _, _ = slow_trees.best_split(training.table, everything, purity, min_rows)
    assert gain == pytest.approx(best, rel=1e-4, abs=1e-9)
    assert forest.gains.sum() > 0 or best < 1e-9


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("min_rows", [1, 6])
def test_few_rows_of_many_classes_among_many_bins_are_cut_best_and_midway(min_rows, seed):
    random = np.random.default_rng(seed)
    values = np.column_stack([random.permutation(240) for _ in range(3)]).astype(float)
    drawn, gaps = random.permutation(240) < 45, random.random(values.shape) < 0.2
    values[gaps & drawn[:, None]] = np.nan
    training = sample(values, random.integers(0, 6, 240), 6, [0] * 3, drawn * 1.0)
    truth, rows = training.task.ideal_outputs(training.target), np.flatnonzero(drawn)

    def purity(some):
        return (truth[some].sum(axis=0) ** 2).sum() / len(some)

    forest = fit(training, "tree", max_depth=1, min_samples_leaf=min_rows).forest
    [leaves] = forest.leaves(training.table, Context())
    left, right = (rows[leaves[rows] == leaf] for leaf in np.unique(leaves))
    best, _, _ = slow_trees.best_split(training.table, rows, purity, min_rows)
    assert purity(left) + purity(right) - purity(rows) == pytest.approx(best, rel=1e-4)
    # The rows that were not drawn, and lie between the two sides, are shared evenly.
    column = values[:, forest.gains.argmax()]
    low, high = np.nanmax([*column[left], -1]), np.nanmin([*column[right], 240])
    if low >= 0 and high < 240:
        between = leaves[(column > low) & (column < high)]
        assert abs(2 * np.sum(between == leaves[left[0]]) - len(between)) <= 1


@pytest.mark.parametrize("n_classes", [0, 2, 4])
def test_the_gains_of_a_full_tree_are_in_proportion_to_scikit_learns(n_classes):
    """Large nodes and twigs count in the same unit. The second feature decides only in twigs."""
    random = np.random.default_rng(0)
    blocks, noise = np.arange(960) // 24, random.integers(0, 2, 960)
    level = random.integers(0, max(n_classes, 2), 40)[blocks]
    flipped = (noise == 1) & (blocks % 4 == 0)
    target = np.where(flipped, (level + 1) % max(n_classes, 2), level)
    training = sample(
        np.column_stack([blocks, noise]), target * (1 if n_classes else 50), n_classes
    )
    oracle = (DecisionTreeClassifier if n_classes else DecisionTreeRegressor)(random_state=0)
    expected = oracle.fit(training.table.values, training.target).feature_importances_
    gains = fit(training, "tree").forest.gains
    np.testing.assert_allclose(gains / gains.sum(), expected, atol=0.03)


def test_a_tree_may_be_as_deep_as_it_has_rows():
    training = sample(-np.arange(700), 1.3 ** np.arange(700) * (-1) ** np.arange(700), 0)
    assert error(fit(training, "tree"), training) == 0
