"""`auto` chooses its members by rehearsals, whose errors must hold on fresh rows."""

from dataclasses import replace

import numpy as np
import pytest

from core.data.columns import Column
from core.data.splitters import cross_validation
from core.data.table import Table
from core.features.calendar import DAY
from core.features.fitting import rehearse_model
from core.model import stored
from core.runtime.context import Context
from tests.core.samples import error, fit, learner, mixed, numeric, predict, sample, trained

TREE, LINEAR = {"method": "tree"}, {"method": "linear"}


def plane(n_rows):
    random = np.random.default_rng(0)
    values = random.normal(size=(n_rows, 4))
    return sample(values, values @ [1, 2, 3, 4] + random.normal(0, 0.1, n_rows), 0)


def test_only_members_that_earn_a_weight_are_fitted_and_to_all_the_rows():
    rows = plane(400)
    found = trained(rows, None, "auto")
    weights = {each.method: each.weight for each in found.metrics.out_of_fold.members}
    assert weights == {"gradient_boosting": 0, "linear": 1, "extra_trees": 0, "svm": 0}
    [place] = found.fitted.model.member_places()
    assert found.n_members == 1 and found.learner.estimators[place].method == "linear"
    expected = predict(fit(rows, "linear"), rows.table)
    np.testing.assert_allclose(predict(found.fitted.model, rows.table), expected)


def test_a_final_estimator_gets_every_member():
    found = trained(plane(200), None, "auto", estimators=[TREE, LINEAR], final_estimator=LINEAR)
    assert found.n_members == 2


@pytest.mark.parametrize(("n_rows", "n_tested"), [(500, 500), (5000, 2000), (20_000, 4000)])
def test_a_larger_table_is_tried_on_fewer_folds(n_rows, n_tested):
    found = trained(plane(n_rows), None, "auto", estimators=[LINEAR])
    assert found.metrics.out_of_fold.n_rows == n_tested


def test_choosing_members_and_rounds_finds_nothing_in_noise():
    random = np.random.default_rng(0)
    noise = [sample(random.normal(size=(150, 5)), np.arange(150) % 2, 2) for _ in range(8)]
    errors = [trained(rows, None, "auto").metrics.out_of_fold.error for rows in noise]
    assert np.mean(errors) > 0.46


@pytest.mark.slow
@pytest.mark.parametrize("n_classes", [0, 3])
def test_the_out_of_fold_error_is_that_of_fresh_rows(n_classes):
    def ratio(seed):
        rows = numeric(7000, n_classes, seed)
        found = trained(rows.take(np.arange(1000)), rows.take(np.arange(1000, 7000)), "auto")
        return found.metrics.out_of_fold.error / found.metrics.test.error

    assert np.mean([ratio(seed) for seed in range(4)]) == pytest.approx(1, abs=0.08)


def test_threads_change_nothing():
    one, three = (trained(mixed(300, 3), None, "auto", threads) for threads in (1, 3))
    assert stored.to_bytes(one.fitted) == stored.to_bytes(three.fitted)


@pytest.mark.parametrize("method", ["gradient_boosting", "extra_trees", "svm", "trend"])
def test_a_rehearsal_is_nearly_as_good_as_a_real_fit(method):
    """The first fold has too few days for a day of the month, so the folds' features differ."""
    days = np.arange(1440) / 16
    random = np.random.default_rng(0)
    x = random.normal(size=len(days))
    columns = Column("at", "date"), Column("x")
    table = Table(np.column_stack([days * DAY, x]), np.zeros(2, np.int64), columns)
    rows = sample(x, np.sin(2 * x) + random.normal(0, 0.5, len(x)), 0)
    rows = replace(rows, table=table, times=days * DAY)
    folds, asked = cross_validation(rows, 2, 0), learner(method).resolve(rows.shape)
    models, settled = rehearse_model(asked, [(rows, fold) for fold in folds], 0, Context())
    for model, fold in zip(models, folds, strict=True):
        test = rows.take(np.flatnonzero(fold.test))
        real = trained(rows.only(fold.training), test, method).metrics.test.error
        assert error(model, test) == pytest.approx(real, rel=0.1)
    assert settled.method == method
