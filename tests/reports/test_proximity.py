"""Everything that comes from proximities, against the whole matrix."""

import numpy as np
import pytest
from sklearn.metrics import average_precision_score

from core.data.sample import Sample
from core.data.table import Table
from core.inspection import mds, new_row_scores
from core.inspection.leaf_mates import count_mates, doubts_by_mates
from core.inspection.neighbors import nearest, neighbors_of
from core.inspection.outlier_scores import outlier_scores
from core.inspection.proximity import Proximities, leaves_of
from core.inspection.pruning import pruned
from core.learners.tree import Tree
from core.objectives.task import supervised
from core.runtime.context import Context
from core.trees.joining import join
from core.trees.nodes import LEAF, read_splits

CONTEXT = Context(threads=2)


def labelled(values, target, n_classes):
    table = Table(np.asfortranarray(values, float), np.zeros(values.shape[1], np.int64))
    return Sample(table, target.astype(float), supervised(n_classes), np.ones(len(target)))


def generated(kind, n_rows, seed):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(n_rows, 4))
    if kind == "regression":
        return labelled(values, values[:, 0] + rng.normal(size=n_rows), 0)
    if kind == "huge leaves":
        return labelled(values, values[:, 0] > 0, 2)
    if kind == "mostly identical":
        values[: n_rows * 3 // 4] = 1
    labels = np.digitize(values[:, 0] + rng.normal(0, 0.4, n_rows), [-0.5, 0.5])
    if kind == "tiny classes":
        labels[-3:] = 3, 4, 4
    return labelled(values, labels, 6 if kind == "tiny classes" else 3)


def grown(sample, n_trees=20, **options):
    tree = Tree(max_features=min(2, sample.table.n_features), **options).resolve(sample.shape)
    draws = np.random.default_rng(0).poisson(1, (n_trees, len(sample))) + np.eye(1, len(sample))
    fits = [tree.fit(sample.reweighted(drawn), n, CONTEXT) for n, drawn in enumerate(draws)]
    return join([fit.forest for fit in fits], CONTEXT)


def matrix(forest, first, second):
    a, b = forest.leaves(first, CONTEXT), forest.leaves(second, CONTEXT)
    return (a[:, :, None] == b[:, None, :]).sum(axis=0) / len(forest)


def scores_of(index):
    return outlier_scores(index, count_mates(index, CONTEXT), CONTEXT)


def doubts_of(index):
    return doubts_by_mates(index, count_mates(index, CONTEXT), CONTEXT)


def classes_of(sample):
    return sample.labels if sample.n_classes else np.zeros(len(sample), int)


def standardised(raw, class_raw):
    if len(class_raw) < 3:
        return np.nan * raw
    deviations = np.abs(class_raw - np.median(class_raw))
    spread = 1.4826 * np.median(deviations) or 1.2533 * deviations.mean()
    return (raw - np.median(class_raw)) / spread if spread else 0 * raw


def raw_scores(proximities, labels):
    return len(labels) / (proximities**2 * (labels[:, None] == labels)).sum(axis=1)


@pytest.fixture(
    scope="module",
    params=[
        ("noisy", {}),
        ("noisy", {"max_depth": 2}),
        ("noisy", {"n_trees": 1}),
        ("noisy", {"n_trees": 70}),
        ("huge leaves", {}),
        ("mostly identical", {}),
        ("tiny classes", {}),
        ("regression", {}),
        ("regression", {"max_depth": 3}),
    ],
    ids=str,
)
def case(request):
    kind, options = request.param
    sample = generated(kind, 400, seed=1)
    forest = grown(sample, **options)
    index = Proximities.of(forest, sample, CONTEXT)
    return sample, forest, index, matrix(forest, sample.table, sample.table)


def test_outlier_scores_equal_those_of_the_matrix(case):
    sample, _, index, proximities = case
    labels = classes_of(sample)
    raw = raw_scores(proximities, labels)
    expected = [standardised(raw[row], raw[labels == labels[row]]) for row in range(len(raw))]
    np.testing.assert_allclose(scores_of(index), expected, atol=1e-7)


def test_label_doubt_equals_that_of_the_matrix(case):
    sample, _, index, proximities = case
    labels, rows = classes_of(sample), np.arange(len(sample))
    by_class = (proximities - np.eye(len(sample))) @ np.eye(sample.n_outputs)[labels]
    has_mates = by_class.any(axis=1)
    with np.errstate(invalid="ignore"):
        expected = 1 - by_class[rows, labels] / by_class.sum(axis=1)
    doubts, suggested = doubts_of(index)
    np.testing.assert_allclose(doubts, expected, atol=1e-12)
    np.testing.assert_array_equal(~np.isnan(suggested), has_mates)
    np.testing.assert_allclose(
        by_class[rows, np.nan_to_num(suggested).astype(int)], by_class.max(axis=1)
    )


@pytest.mark.parametrize("k", [1, 7, 1000])
def test_neighbors_are_the_largest_entries_with_ties_in_row_order(case, k):
    sample, _, index, proximities = case
    for row in range(0, len(sample), 23):
        ranked = np.argsort(-proximities[row], kind="stable")
        mates = ranked[(ranked != row) & (proximities[row, ranked] > 0)]
        rows, values, total = neighbors_of(index, row, k, CONTEXT)
        assert (rows.tolist(), total) == (mates[:k].tolist(), len(mates))
        np.testing.assert_array_equal(values, proximities[row, rows])


@pytest.mark.parametrize(
    ("min_size", "max_cells", "tallied", "visits"),
    [(256, 4096, 100_000, 50), (1, 4096, 0, 50), (5, 12, 60, 0), (5, 12, 200, 1000)],
)
def test_new_rows_get_the_neighbors_and_scores_of_the_matrix(
    case, monkeypatch, min_size, max_cells, tallied, visits
):
    monkeypatch.setattr("core.inspection.neighbors._MOST_TALLIED", tallied)
    monkeypatch.setattr(new_row_scores, "_VISITS_PER_COMPARISON", visits)
    monkeypatch.setattr(new_row_scores, "MIN_LARGE_SIZE", min_size)
    monkeypatch.setattr(new_row_scores, "_MAX_LARGE_CELLS", max_cells)
    sample, forest, index, proximities = case
    new, labels = generated("noisy", 150, seed=2).table, classes_of(sample)
    new_labels = np.arange(len(new)) % sample.n_outputs
    across, leaves = matrix(forest, new, sample.table), leaves_of(forest, new, CONTEXT)

    rows, values = nearest(index, leaves, 5, CONTEXT)
    np.testing.assert_array_equal(values, -np.sort(-across)[:, :5])
    expected_rows = np.argsort(-across, kind="stable")[:, :5]
    np.testing.assert_array_equal(rows[values > 0], expected_rows[values > 0])

    raw = raw_scores(proximities, labels)
    new_raw = len(labels) / (1 + (across**2 * (new_labels[:, None] == labels)).sum(axis=1))
    expected = [standardised(r, raw[labels == c]) for r, c in zip(new_raw, new_labels, strict=True)]
    scores = new_row_scores.NewRowScorer.of(index, CONTEXT).scores(leaves, new_labels, CONTEXT)
    np.testing.assert_allclose(scores, expected, atol=1e-7)


def test_the_map_is_the_classical_scaling_of_the_matrix(case):
    _, _, index, proximities = case
    centring = np.eye(len(proximities)) - 1 / len(proximities)
    inner_products = -centring @ (1 - proximities) @ centring / 2
    largest = np.linalg.eigvalsh(inner_products)[:-3:-1]
    points = mds.coordinates(index.by_row(index.leaves), CONTEXT)
    np.testing.assert_allclose((points**2).sum(axis=0), largest)
    np.testing.assert_allclose(inner_products @ points, points * largest, atol=1e-6)


@pytest.mark.parametrize("n_rows", [1, 2, 3, 50])
def test_rows_that_no_tree_separates_are_all_ordinary_and_in_one_place(n_rows):
    sample = labelled(np.ones((n_rows, 1)), np.zeros(n_rows), 2)
    index = Proximities.of(grown(sample), sample, CONTEXT)
    np.testing.assert_array_equal(scores_of(index), 0 if n_rows > 2 else np.nan)
    assert not mds.coordinates(index.leaves, CONTEXT).any()


def test_the_maps_sample_has_the_rarest_class_and_the_worst_outlier():
    labels, scores = np.zeros(100_000, np.int64), np.zeros(100_000)
    labels[77_777], scores[88_888] = 1, 50
    rows = mds.choose_rows(labels, scores, seed=0)
    assert len(set(rows)) == mds.MAX_ROWS
    assert {77_777, 88_888} <= set(rows)
    assert np.median(rows) == pytest.approx(50_000, rel=0.1)


def test_120_000_rows_in_huge_leaves_get_exact_scores():
    side = np.arange(120_000) % 4
    sample = labelled(np.minimum(side, 2)[:, None], side > 0, 2)
    rare = sample.table.values[:, 0] == 1
    forest = grown(labelled(side[:99, None], side[:99], 4))
    scores = scores_of(Proximities.of(forest, sample, CONTEXT))
    # A third of one class lies apart, so the median deviation is 0 and the mean one is a third.
    np.testing.assert_allclose(scores, rare * 3 / 1.2533)


def test_label_doubt_finds_flipped_labels_better_than_the_outlier_score():
    rng = np.random.default_rng(0)
    truth = rng.integers(0, 12, 4000)
    values = rng.normal(0, 2, (12, 8))[truth] + rng.normal(size=(4000, 8))
    flipped = rng.random(4000) < 0.03
    sample = labelled(values, (truth + flipped * rng.integers(1, 12, 4000)) % 12, 12)
    index = Proximities.of(grown(sample, 100), sample, CONTEXT)
    doubts, suggested = doubts_of(index)
    precision = average_precision_score(flipped, doubts)
    assert precision > max(0.9, average_precision_score(flipped, scores_of(index)))
    assert (suggested == truth)[flipped].mean() > 0.9


def test_pruning_stops_at_the_first_node_of_few_rows():
    sample = generated("regression", 300, seed=3)
    forest = grown(sample, 5)
    full = forest.leaves(sample.table, CONTEXT)
    short = pruned(forest, sample.table, 10, CONTEXT).leaves(sample.table, CONTEXT)

    def leaves_under(node):
        if forest.nodes[node] <= LEAF:
            return [node]
        split = read_splits(forest.nodes, np.array([node]))
        return leaves_under(split.lefts[0]) + leaves_under(split.rights[0])

    for root, leaves, stops in zip(forest.roots, full, short, strict=False):
        pending = [root]
        while pending:
            rows = np.isin(leaves, leaves_under(node := pending.pop()))
            if rows.sum() <= 10 or forest.nodes[node] <= LEAF:
                assert (stops[rows] == node).all()
            else:
                split = read_splits(forest.nodes, np.array([node]))
                pending += [split.lefts[0], split.rights[0]]
        assert 4 < len(sample) / len(set(stops)) < 9
