from datetime import date

import numpy as np
import pytest

from core.features.calendar import DAY_OF_MONTH, DAY_OF_YEAR, HOUR_OF_DAY, WEEKDAY, Calendar
from tests.core.samples import predict, trained
from tests.features.columns import date_table, derived, labelled


def series(n_rows, step, start="2021-03-04"):
    return np.datetime64(start, step) + np.arange(n_rows)


def test_the_parts_are_those_of_the_standard_library():
    ends = np.array(["0001-01-01", "9999-12-31"], "datetime64[s]").astype(int)
    moments = np.random.default_rng(0).integers(*ends, 3000).astype("datetime64[s]")
    expected = [
        [
            (m.hour * 3600 + m.minute * 60 + m.second) / 3600,
            m.weekday(),
            m.day - 1,
            (date(2000, m.month, m.day) - date(2000, 1, 1)).days,
        ]
        for m in moments.tolist()
    ]
    found = derived(labelled(date_table(moments), np.zeros(len(moments))))
    np.testing.assert_allclose(found[:, 1:], expected, rtol=1e-14)


@pytest.mark.parametrize(
    ("moments", "parts"),
    [
        (series(20, "h"), ()),
        (series(24 * 5, "h"), (HOUR_OF_DAY,)),
        (series(24 * 20, "h"), (HOUR_OF_DAY, WEEKDAY)),
        (series(400, "D"), (WEEKDAY, DAY_OF_MONTH)),
        (series(800, "D")[::7], (DAY_OF_MONTH, DAY_OF_YEAR)),
    ],
)
def test_only_parts_that_vary_and_repeat_are_features(moments, parts):
    sample = labelled(date_table(moments), np.zeros(len(moments)))
    assert Calendar.fit(sample, 0, "ordered").parts == parts


@pytest.mark.parametrize(("season", "parts"), [(0, ()), (100, (DAY_OF_YEAR,))])
def test_trees_get_no_cycle_that_a_trend_outruns(season, parts):
    table, days = date_table(series(1100, "D")), np.arange(1100)
    target = 0.2 * days + season * np.sin(days / 365.25 * 2 * np.pi)
    sample = labelled(table, target, times=table.values[:, 0])
    found = Calendar.fit(sample, 0, "ordered").parts
    assert (DAY_OF_YEAR in found) == (DAY_OF_YEAR in parts)
    assert parts or not found
    assert DAY_OF_YEAR in Calendar.fit(sample, 0, "smooth").parts


@pytest.mark.parametrize("method", ["tree", "linear"])
def test_missing_and_absurd_dates_give_features_that_a_model_can_read(method):
    sample = labelled(date_table(series(3000, "h")[::5]), np.zeros(600))
    odd = sample.table.with_values(np.array([[np.nan], [1e300], [-1e300], [-0.5]]))
    parts = derived(sample, odd, method)[:, 1:]
    assert np.isnan(parts[0]).all()
    assert ((parts[1:] >= 0) & (parts[1:] < [24, 7, 31])).all()


@pytest.mark.parametrize(
    ("method", "options", "most"),
    [
        ("random_forest", {"n_estimators": 30}, 7),
        ("gradient_boosting", {}, 6),
        ("adaboost", {"n_estimators": 20}, 6.5),
        ("linear", {}, 6),
        ("svm", {}, 7),
        ("bagging", {"estimator": {"method": "linear"}}, 6),
    ],
)
def test_every_method_learns_a_weekend(method, options, most):
    days = series(730, "D")
    target = 100 + 50 * ~np.is_busday(days) + np.random.default_rng(0).normal(0, 5, 730)
    table = date_table(days)
    whole = labelled(table, target, times=table.values[:, 0])
    past, future = whole.take(np.arange(639)), whole.take(np.arange(639, 730))
    assert trained(past, future, method, **options).metrics.test.error < most


@pytest.mark.parametrize(
    ("level", "most"),
    [
        (lambda day: 0 * day, 0.25),
        (lambda day: 10.0 * (day >= 625), 4),
        (lambda day: 10.0 * (day >= 560), 1.0),
        (lambda day: 0.2 * np.minimum(day, 640), 1.5),
    ],
    ids=["steady", "just shifted", "shifted", "rising"],
)
def test_later_rows_get_the_present_level_and_not_the_last_days_luck(level, most):
    table, days, biases = date_table(series(730, "D")), np.arange(730), []
    for seed in range(6):
        target = level(days) + np.random.default_rng(seed).normal(0, 1, 730)
        past = labelled(table, target, times=table.values[:, 0]).take(days[:640])
        model = trained(past, None, "random_forest", n_estimators=20).fitted.model
        biases.append(np.mean(predict(model, table)[640:, 0] - level(days[640:])))
    assert np.sqrt(np.mean(np.square(biases))) < most
