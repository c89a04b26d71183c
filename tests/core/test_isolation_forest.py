"""The isolation forest, against a plain walk of its trees and against scikit-learn's."""

import numpy as np
import pytest
from sklearn.ensemble import IsolationForest as Peer
from sklearn.metrics import roc_auc_score

from core.data.columns import Column, Texts
from core.data.sample import Sample
from core.data.table import UNSEEN, Table
from core.ensembles.isolation.forest import USUAL_SCORE, Isolation, IsolationForest
from core.ensembles.isolation.trees import IsolationTrees
from core.features.calendar import DAY
from core.model.stored import from_bytes, to_bytes
from core.objectives.task import Anomaly
from core.runtime.context import Context
from tests.core.samples import mixed, table

CONTEXT = Context(2)


def fitted(rows, **options):
    sample = Sample(rows, np.zeros(len(rows)), Anomaly(), np.ones(len(rows)))
    return IsolationForest(**options).resolve(sample.shape).fit(sample, 0, CONTEXT)


def scores(model, rows):
    return model.predict(rows, CONTEXT)[:, 0]


def normal(n_rows, n_features):
    return np.random.default_rng(0).normal(size=(n_rows, n_features))


def test_path_lengths_and_savings_equal_those_of_a_plain_walk():
    rows = mixed(300, 0).table
    model = fitted(rows, n_estimators=6)
    trees, points = model.trees, model.space.points(rows.values.T)
    lengths, savings = np.zeros(len(rows)), np.zeros(points.shape)
    for row in range(len(rows)):
        for node in trees.roots[:-1]:
            while trees.links[node, 1]:
                (coordinate, left), (low, high) = trees.links[node], trees.intervals[node]
                child = left + (low <= points[coordinate, row] <= high)
                savings[coordinate, row] += trees.lengths[node] - trees.lengths[child]
                node = child
            lengths[row] += trees.lengths[node]
    np.testing.assert_allclose(trees.path_lengths(points), lengths / 6, rtol=1e-5)
    np.testing.assert_allclose(trees.savings(points), savings / 6, atol=1e-5)


def test_the_trees_alone_give_the_scores_of_scikit_learn():
    values = normal(1000, 3) ** 3
    candidates = np.tile(np.arange(3), (400, 1))
    points = np.ascontiguousarray(values.T, np.float32)
    trees = IsolationTrees.grow(points, np.zeros(3, bool), candidates, 256, 0)
    ours = 2 ** -(trees.path_lengths(points) / trees.usual_length)
    theirs = -Peer(n_estimators=400, random_state=0).fit(values).score_samples(values)
    np.testing.assert_allclose(ours, theirs, atol=0.03)


@pytest.mark.parametrize("n_features", [1, 5, 100])
@pytest.mark.parametrize("value", [-9, 1e6, 1e308])
def test_one_wild_value_makes_the_strangest_row_and_is_named(n_features, value):
    values = normal(2000, n_features)
    values[7, -1] = value
    model = fitted(rows := table(values))
    assert scores(model, rows).argmax() == 7
    assert model.contributions(rows, CONTEXT)[7].argmax() == n_features - 1


def test_ordinary_values_that_do_not_go_together_are_found_and_named():
    values = normal(3000, 6)
    values[:, 1] = values[:, 0] + 0.1 * values[:, 1]
    values[:10, 0], values[:10, 1] = np.linspace(0.6, 1.2, 10), -np.linspace(0.6, 1.2, 10)
    model = fitted(rows := table(values))
    assert roc_auc_score(np.arange(3000) < 10, scores(model, rows)) > 0.999
    largest = np.argsort(-model.contributions(rows, CONTEXT)[:10])[:, :2]
    assert set(largest.ravel()) == {0, 1}


def test_rare_levels_and_rare_gaps_are_strange_but_common_ones_are_not():
    random, n_rows = np.random.default_rng(0), 5000
    values = np.column_stack([normal(n_rows, 2), random.integers(0, (3, 4000), (n_rows, 2))])
    values[random.random(n_rows) < 0.3, 1] = np.nan
    values[0, 2] = 3
    model = fitted(rows := table(values, [0, 0, 4, 4000]))
    strange = [[0, 0, 3, 5], [0, 0, UNSEEN, 5], [0, 0, np.nan, 5], [np.nan, 0, 0, 5]]
    ordinary = [[0, 0, 0, 5], [0, np.nan, 1, 5], [0, 0, 2, UNSEEN]]
    known = scores(model, rows)
    assert scores(model, table(strange, [0, 0, 4, 4000])).min() > np.quantile(known, 0.99)
    assert scores(model, table(ordinary, [0, 0, 4, 4000])).max() < np.median(known)


def test_an_odd_hour_year_or_length_is_strange_but_a_later_date_is_not():
    random = np.random.default_rng(0)

    def rows_of(days, hours, lengths):
        values = np.column_stack([(np.array(days) + np.array(hours) / 24) * DAY, range(len(days))])
        texts = {1: Texts.new(["x" * length for length in lengths])}
        return Table(
            values, np.zeros(2, int), (Column("at", "date"), Column("note", "text")), texts
        )

    days, hours = random.integers(19_000, 19_100, 1000), random.uniform(9, 17, 1000)
    model = fitted(rows_of(days, hours, random.integers(20, 60, 1000)))
    new = rows_of([19_050, 26_050, 19_050, 0, 19_050], [13, 13, 2, 13, 13], [40, 40, 40, 40, 5000])
    usual, later, *strange = scores(model, new)
    assert usual == later < USUAL_SCORE < 0.65 < min(strange)
    assert model.contributions(new, CONTEXT)[2:].argmax(axis=1).tolist() == [0, 0, 1]


@pytest.mark.parametrize("seed", range(20))
def test_any_table_gets_scores_that_its_columns_add_up_to(seed):
    random = np.random.default_rng(seed)
    n_rows, n_features = random.choice([1, 2, 3, 20, 700]), random.integers(1, 6)
    values = random.standard_cauchy((n_rows, n_features)).round(random.integers(-1, 3))
    values *= random.choice([0, 1e-300, 1, 1e300], n_features)
    n_levels = (random.random(n_features) < 0.3) * 4
    values[:, n_levels > 0] = random.integers(-1, 4, (n_rows, np.count_nonzero(n_levels)))
    values[random.random(values.shape) < random.choice([0, 0.01, 0.5, 1], n_features)] = np.nan
    model = fitted(rows := table(values, n_levels.tolist()), n_estimators=10)
    found = scores(model, rows)
    assert ((found > 0) & (found <= 1)).all()
    parts = model.contributions(rows, CONTEXT)
    np.testing.assert_allclose(parts.sum(axis=1) + USUAL_SCORE, found, atol=1e-4)
    stored = from_bytes(to_bytes(model), Isolation)
    alone = [scores(stored, rows.take(slice(row, row + 1)))[0] for row in range(min(n_rows, 9))]
    assert alone == found[:9].tolist()
