"""A training job's estimate of its memory, beside what it takes. They should be within 2x.

Each job runs in this process as it would on a worker, from the stored table to the stored model.
"""

from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from app.heap import WORKER_BLOCK_BYTES, share_one_heap
from app.ingest import ReadOptions
from app.jobs.handler import Work
from app.schemas.jobs import JobRequest
from app.services.datasets import create_dataset
from app.services.jobs import training_order
from app.services.training import run_training
from app.settings import Settings
from app.storage import blobs, folder
from app.storage.database import Database
from app.storage.migrate import upgrade
from benchmarks.race import print_heading, print_row, timed
from core.arrays import Array
from core.errors import Unsuitable
from core.runtime.context import Context
from core.warmup import warm_up

Columns = dict[str, Array]
THREADS = 2

# Few members, to be quick. A member's size and a thread's working space do not depend on that.
_FOREST = {"method": "random_forest", "n_estimators": 10}
LEARNERS: dict[str, dict[str, Any]] = {
    "tree": {},
    "random_forest": {"n_estimators": 20},
    "extra_trees": {"n_estimators": 20},
    "bagging": {"n_estimators": 4},
    "gradient_boosting": {"n_estimators": 5},
    "adaboost": {"n_estimators": 10},
    "stacking": {"estimators": [_FOREST, {"method": "tree", "max_depth": 5}], "cv": 2},
    "linear": {},
    "logistic": {},
    "svm": {},
    "search": {"estimator": _FOREST, "n_trials": 2, "space": {"max_features": [0.5, 0.7]}},
    "trend": {"estimator": _FOREST},
    "auto": {},
    "isolation_forest": {},
}
CHOOSING: dict[str, dict[str, Any]] = {
    "svm": {},
    "auto": {},
    "gradient_boosting": {},
    "search": {"estimator": {"method": "gradient_boosting"}, "n_trials": 4},
}
"""For the modest table alone: those that are slow, or choose their own size from the rows."""


def _numbers(n_rows: int, n_columns: int) -> tuple[Columns, Array]:
    """The columns, and a noisy score that follows the first two."""
    rng = np.random.default_rng(0)
    values = rng.normal(size=(n_columns, n_rows))
    score = values[0] + values[1] ** 2 + rng.normal(size=n_rows)
    return {f"x{i}": column for i, column in enumerate(values)}, score


def _classes(score: Array, n_classes: int) -> Array:
    return np.char.add("c", (score.argsort().argsort() * n_classes // len(score)).astype(str))


def tall() -> Columns:
    columns, score = _numbers(150_000, 10)
    return columns | {"y": score}


def dated() -> Columns:
    columns, score = _numbers(70_000, 10)
    return columns | {"day": np.datetime64("2020-01-01") + np.arange(len(score)) // 50, "y": score}


def wide() -> Columns:
    columns, score = _numbers(2_000, 1_200)
    return columns | {"y": _classes(score, 2)}


def many_classes() -> Columns:
    columns, score = _numbers(8_000, 10)
    return columns | {"y": _classes(score, 400)}


def many_levels() -> Columns:
    columns, score = _numbers(70_000, 3)
    codes = np.random.default_rng(1).integers(0, 20_000, (2, len(score)))
    levels = {f"c{i}": np.char.add("level", column.astype(str)) for i, column in enumerate(codes)}
    return columns | levels | {"y": score + codes[0] % 3}


def modest() -> Columns:
    columns, score = _numbers(8_000, 20)
    return columns | {"y": _classes(score, 10)}


TABLES: list[Callable[[], Columns]] = [tall, dated, wide, many_classes, many_levels, modest]


def learners_for(table: Callable[[], Columns]) -> dict[str, dict[str, Any]]:
    if table is modest:
        return CHOOSING
    return {method: options for method, options in LEARNERS.items() if method != "auto"}


def compare(table: Callable[[], Columns]) -> dict[str, tuple[float, float]]:
    """For each method that suits the table, the megabytes of its estimate and of its job."""
    share_one_heap(WORKER_BLOCK_BYTES)
    warm_up()
    measured = {}
    with TemporaryDirectory() as name:
        settings = Settings(data_dir=Path(name), threads=THREADS)
        folder.prepare(settings)
        with closing(Database(settings)) as database:
            upgrade(database)
            pq.write_table(pa.table(table()), source := settings.scratch_dir / "table")
            dataset = create_dataset(database, settings, source, "table", ReadOptions())
            for method, options in learners_for(table).items():
                learner = {"method": method, **options}
                with suppress(Unsuitable):
                    measured[method] = _measure(database, settings, dataset.id, learner)
    return measured


def _measure(
    database: Database, settings: Settings, dataset_id: str, learner: dict[str, Any]
) -> tuple[float, float]:
    method = learner["method"]
    request: dict[str, Any] = {"dataset_id": dataset_id, "learner": learner}
    request |= (
        {"task": "anomaly", "exclude": ["y"]} if method == "isolation_forest" else {"target": "y"}
    )
    order = training_order(database, settings, JobRequest.model_validate(request, strict=False))
    store = partial(blobs.store, database)
    work = Work(
        "", dict(order.request), settings, database, Context(THREADS), lambda _: None, store
    )
    return order.memory / 2**20, timed(partial(run_training, work))[2]


def main() -> None:
    print_heading("Memory of a job, in MB", ["Table", "Method", "Estimate", "Taken", "Ratio"])
    for table in TABLES:
        for method, (estimate, taken) in compare(table).items():
            figures = f"{estimate:,.0f}", f"{taken:,.0f}", f"{estimate / taken:.2f}"
            print_row(table.__name__.replace("_", " "), method, *figures)
