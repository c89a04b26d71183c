"""Compile every kernel, or load it from the disk cache, so that no request has to wait for one."""

import numpy as np

from core.catalogue import METHODS
from core.jit import CACHE_FOLDER
from core.reports.warmup import warm_up_reports
from core.run import Run
from core.table import Sample, Table
from core.training import Outcome, train

_MARKER = CACHE_FOLDER / "complete"


def is_compiled() -> bool:
    return _MARKER.exists()


def warm_up() -> None:
    _train("random_forest", 3, n_estimators=2, max_bins=8)
    _train("gradient_boosting", 3, n_estimators=2, early_stopping=True)
    _train("adaboost", 0, n_estimators=2)
    _train("logistic", 3)
    _train("svm", 3)
    warm_up_reports()
    _MARKER.touch()


def _train(method: str, n_classes: int, **options: object) -> Outcome:
    sample = _sample(n_classes)
    return train(METHODS[method].model_validate(options), sample, sample, 0, Run())


def _sample(n_classes: int) -> Sample:
    rows = np.arange(60.0)
    table = Table(np.column_stack([rows, rows % 4]), np.array([0, 4]))
    return Sample(table, rows // 20, n_classes, np.ones(len(rows)))
