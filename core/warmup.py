"""Compile every kernel, or load it from the disk cache, so that no request has to wait for one."""

import os
import subprocess
import sys
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace

import numpy as np

from core.catalogue import METHODS
from core.data.columns import Column, Texts
from core.data.sample import Sample
from core.data.table import Table
from core.evaluation.training import Outcome, train
from core.features.fitting import fit_model
from core.inspection.warmup import warm_up_reports
from core.model.stored import from_bytes, to_bytes
from core.objectives.losses import LOSSES, LossOptions
from core.objectives.task import supervised
from core.runtime.context import Context
from core.runtime.jit import CACHE_FOLDER, kernel

_MARKER = CACHE_FOLDER / "complete"


def is_compiled() -> bool:
    return _MARKER.exists()


def compile_apart() -> None:
    """Fill the cache from another process, since a compiler keeps the memory that it has used."""
    with _in_another_process(warm_up) as process:
        try:
            status = process.wait()
        finally:
            process.kill()
    if status:
        raise ChildProcessError(f"Compiling the kernels failed with status {status}.")


@kernel
def start_numba() -> None:
    """The first kernel that a process loads waits a third of a second for Numba to set up."""


def warm_up() -> None:
    # Numba compiles on one thread, so a second process fills half of the cache meanwhile. Should
    # that fail, this process compiles that half itself.
    with nullcontext() if is_compiled() else _in_another_process(_second_half):
        start_numba()
        forest = _train("random_forest", 3, n_estimators=2, max_bins=8).fitted
        from_bytes(to_bytes(forest), type(forest))
        _train("random_forest", 0, n_estimators=2)
        _train("adaboost", 0, n_estimators=2)
        _train("adaboost", 3, n_estimators=2)
        warm_up_reports()
    _second_half()
    CACHE_FOLDER.mkdir(parents=True, exist_ok=True)
    _MARKER.touch()


def _in_another_process(function: Callable[[], None]) -> "subprocess.Popen[bytes]":
    code = f"import {__name__}; {__name__}.{function.__name__}()"
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    return subprocess.Popen([sys.executable, "-P", "-c", code], env=environment)


def _second_half() -> None:
    _train("gradient_boosting", 3, n_estimators=2, early_stopping=True)
    for loss in LOSSES.values():
        loss(LossOptions()).compile_gradient()
    _train("logistic", 3)
    _derive_features()
    _train("svm", 3)


def _train(method: str, n_classes: int, **options: object) -> Outcome:
    sample = _sample(n_classes)
    return train(METHODS[method].model_validate(options), sample, sample, 0, Context())


def _derive_features() -> None:
    sample = _sample(3)
    columns, texts = (Column("day", "date"), Column("note", "text")), Texts.new(["a", "a b"] * 2)
    table = Table(sample.table.values, np.zeros(2, np.int64), columns, {1: texts})
    fit_model(METHODS["logistic"](), replace(sample, table=table), 0, Context())


def _sample(n_classes: int) -> Sample:
    rows = np.arange(60.0)
    table = Table(np.column_stack([rows, rows % 4]), np.array([0, 4]))
    return Sample(table, rows // 20, supervised(n_classes), np.ones(len(rows)))
