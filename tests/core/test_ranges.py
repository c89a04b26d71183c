"""The limits behind the warning of values far outside training."""

import numpy as np
import pytest

from core.evaluation.ranges import Ranges
from core.runtime.context import Context
from tests.core.samples import table

KINDS = {
    "normal": lambda random, n: random.normal(size=n),
    "uniform": lambda random, n: random.uniform(18, 90, n),
    "exponential": lambda random, n: random.exponential(size=n),
    "lognormal": lambda random, n: random.lognormal(0, 2, n),
    "losses": lambda random, n: -random.lognormal(0, 1, n),
    "pareto": lambda random, n: random.pareto(1.5, n),
    "returns": lambda random, n: random.standard_t(3, n),
    "counts": lambda random, n: random.poisson(0.3, n),
    "mostly zero": lambda random, n: random.lognormal(0, 1, n) * (random.random(n) < 0.05),
}


@pytest.mark.parametrize("n_rows", [100, 2000])
@pytest.mark.parametrize("kind", KINDS)
def test_ordinary_new_rows_are_inside_and_absurd_ones_are_not(kind, n_rows):
    random = np.random.default_rng(0)
    training = KINDS[kind](random, (n_rows, 50))
    ranges = Ranges.of(table(training), Context())
    assert ranges.outside(table(KINDS[kind](random, (4000, 50)))).mean() < 0.05 / n_rows
    assert ranges.outside(table(np.outer([1e9, -1e9], np.ones(50)))).all()


def test_constant_empty_and_huge_columns_have_limits_that_hold_their_own_values():
    rows = table([[7, np.nan, 1e308 * (-1) ** row, row % 2] for row in range(60)])
    ranges = Ranges.of(rows, Context())
    assert not ranges.outside(rows).any()
    assert ranges.outside(table([[1e6, 1e6, 0, 9]])).tolist() == [[True, False, False, True]]


def test_the_least_middle_and_greatest_value_are_enough_for_wide_limits():
    """They are all that is known of a model that was stored without ranges."""
    ranges = Ranges.from_values([("number", np.array([18.0, 45, 90]))], 1000)
    assert ranges.outside(table([[-5], [1e6], [5], [150]])).ravel().tolist() == [1, 1, 0, 0]
