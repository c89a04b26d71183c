"""The options of gradient boosting that suit a table's shape."""

import math
from typing import Any

from core.data.sample import Shape
from core.objectives.loss import Loss

SMALL_TABLE_ROWS = 10_000
_TINY_TABLE_ROWS = 2000
_LONG_HISTORY_ROWS = 100_000

_NAMES = (
    "n_estimators",
    "learning_rate",
    "subsample",
    "max_features",
    "random_cuts",
    "max_leaf_nodes",
    "min_samples_leaf",
    "l2_regularization",
    "pilot_folds",
    "early_stopping",
)
_TINY = 1000, 0.05, 0.7, 0.5, 1.0, 12, 2, 0.3, 3, False
_SMALL = 1000, 0.05, 0.7, 0.5, 0.9, 12, 8, 0.3, 3, False
_LARGE = 1000, 0.07, 1.0, 0.5, 0.7, 31, 20, 0.01, 1, False
_FORECAST = 200, 0.08, 1.0, "all", 0.5, 24, 10, 0.1, 1, False
"""For rows with times. A split that cannot see the right feature falls back on the date, which does
not carry on; and later rows drift by more than further rounds would gain."""
_PLAIN_SMALL = 200, 0.1, 1.0, "all", 0.0, 16, 5, 0.1, 0, False
_PLAIN_LARGE = 200, 0.1, 1.0, "all", 0.0, 31, 20, 0.01, 0, True


def boosting_defaults(shape: Shape, loss: Loss, plain: bool) -> dict[str, Any]:
    """`plain` is boosting without randomness, as other libraries do it."""
    small = shape.n_rows <= SMALL_TABLE_ROWS
    if plain:
        row: tuple[object, ...] = _PLAIN_SMALL if small else _PLAIN_LARGE
    elif shape.has_times:
        row = _FORECAST
    else:
        row = _TINY if shape.n_rows <= _TINY_TABLE_ROWS else _SMALL if small else _LARGE
    defaults: dict[str, Any] = dict(
        zip(_NAMES, row, strict=True), max_bins=255, n_iter_no_change=30
    )
    if shape.has_times and not plain and shape.n_rows > _LONG_HISTORY_ROWS:
        defaults["n_estimators"] = 1000
    fewest = defaults["min_samples_leaf"]
    if quantile := loss.leaf_quantile:
        # Without pilots to correct it, a leaf needs a row or two beyond its quantile.
        fewest = max(fewest, math.ceil(2 / min(quantile, 1 - quantile)) if plain else 10)
    elif loss.link == "log":
        # A leaf of a few zeros would take a mean near 0, which the deviance punishes without limit.
        fewest = max(fewest, 20)
        if row is _SMALL:
            defaults["random_cuts"] = 1.0  # The best cut would chase the few large amounts.
    return defaults | {"min_samples_leaf": max(1, min(fewest, shape.n_rows // 10))}
