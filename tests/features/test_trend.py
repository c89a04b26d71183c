from dataclasses import replace

import numpy as np
import pytest

from core.data.columns import Column
from core.data.table import Table
from core.ensembles.trend import Line
from core.errors import Unsuitable
from core.evaluation.fitted import Fitted
from core.model import stored
from tests.core.samples import error, mixed, predict, sample, trained
from tests.features.columns import labelled

DAYS = np.arange(730)
RANDOM = np.random.default_rng(0)
PRICE, NOISE = RANDOM.uniform(-1, 1, 730), RANDOM.normal(0, 2, 730)
WEEKEND = ~np.is_busday(DAYS.astype("datetime64[D]"))
LEVELS = {
    "additive": 0.2 * DAYS + 30 * WEEKEND + 30 * PRICE**2,
    "multiplicative": (20 + 0.2 * DAYS) * (1 + WEEKEND + PRICE**2),
}


def sales(mode):
    columns = Column("price"), Column("day", "date")
    table = Table(np.column_stack([PRICE, DAYS * 86_400_000.0]), np.zeros(2, int), columns)
    whole = labelled(table, LEVELS[mode] + NOISE, times=table.values[:, 1])
    return whole.take(DAYS[:550]), whole.take(DAYS[550:])


def test_the_line_is_weighted_least_squares():
    x, y, weights = np.random.default_rng(1).uniform(1, 9, (3, 50))
    rows = sample(x, y, 0, weights=weights)
    slope = np.polyfit(x, y, 1, w=np.sqrt(weights))[0]
    line = Line.fit(rows, 0, multiplies=False).restore(rows.table, np.zeros(50))
    np.testing.assert_allclose(line, slope * (x - np.average(x, weights=weights)))


@pytest.mark.parametrize("mode", LEVELS)
def test_it_goes_on_where_trees_stop(mode):
    past, future = sales(mode)
    outcome = trained(past, future, "trend", mode=mode)
    plain = trained(past, future, "gradient_boosting")
    assert outcome.metrics.test.error < 0.35 * plain.metrics.test.error
    model = stored.from_bytes(stored.to_bytes(outcome.fitted), Fitted).model
    assert error(model, future) == pytest.approx(outcome.metrics.test.error)
    odd = future.table.with_values(np.array([[0, np.nan], [0, 1e300], [0, -1e300]]))
    assert np.isfinite(predict(model, odd)).all()


def test_it_follows_a_time_that_is_a_number():
    rows = replace(
        sample(np.column_stack([PRICE, DAYS]), 0.2 * DAYS - 50 + NOISE, 0), times=1.0 * DAYS
    )
    past, future = rows.take(DAYS[:550]), rows.take(DAYS[550:])
    assert trained(past, future, "trend", mode="multiplicative").metrics.test.error < 3


@pytest.mark.parametrize(("n_classes", "cause"), [(2, "predicts numbers"), (0, "needs a date")])
def test_it_needs_numbers_and_a_time(n_classes, cause):
    with pytest.raises(Unsuitable, match=cause):
        trained(mixed(50, n_classes), None, "trend")


@pytest.mark.parametrize("mode", LEVELS)
def test_auto_finds_the_member_that_follows_the_trend(mode):
    past, future = sales(mode)
    plain = trained(past, future, "gradient_boosting")
    assert trained(past, future, "auto").metrics.test.error < 0.4 * plain.metrics.test.error
