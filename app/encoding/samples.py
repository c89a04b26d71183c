"""A stored table to the samples that a job trains and tests on."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from app.encoding.labels import Labelled, as_floats, read_labels, share_classes
from app.encoding.levels import Levels, by_frequency, distinct_values
from app.encoding.planning import Plan
from app.encoding.schema import Feature, Schema
from app.errors import Invalid
from app.ingest import StoredTable
from app.ingest.convert import to_numbers
from app.ingest.messages import listed, quoted
from app.ingest.stored import StoredColumns
from app.ingest.text import Values
from core.arrays import Floats, Ints
from core.data.splitters import holdout
from core.data.table import UNSEEN, Sample, Table


@dataclass(frozen=True)
class Encoded:
    training: Sample
    test: Sample | None
    training_rows: Ints
    """Each training row's position in the dataset."""
    test_rows: Ints
    """Each test row's position in the test dataset, or without one, in the dataset."""
    schema: Schema
    warnings: list[str]


def encode(
    table: StoredTable, plan: Plan, test_table: StoredTable | None = None, threads: int = 1
) -> Encoded:
    """The same tables and plan always give the same samples."""
    warnings: list[str] = []
    columns = StoredColumns(table)
    test_columns = None if test_table is None else StoredColumns(test_table)
    training = read_labels(columns, plan, warnings)
    if training.classes is not None and len(training.classes) < 2:
        raise Invalid(
            f"Only one class of {quoted(plan.target)} has a weight above 0. Mend the weights."
        )
    if test_columns is None:
        training, test = _split(training, plan, warnings)
    else:
        test = read_labels(test_columns, plan, warnings, "test row")
        training, test = share_classes(training, test, plan, warnings)
    training_values = np.empty((len(training.rows), len(plan.features)), order="F")
    test_values = np.empty((len(test.rows), len(plan.features)), order="F")

    def fill(index: int, planned: Feature) -> Feature:
        values, levels = _encoded(columns[planned.name], planned, training.rows)
        np.take(values, training.rows, out=training_values[:, index], mode="clip")
        if test_columns is not None:
            values = _encoded_like(test_columns[planned.name], planned, levels)
        np.take(values, test.rows, out=test_values[:, index], mode="clip")
        has_missing = bool(np.isnan(training_values[:, index]).any())
        return planned.model_copy(update={"levels": levels, "has_missing": has_missing})

    with ThreadPoolExecutor(threads) as pool:
        features = list(pool.map(fill, range(len(plan.features)), plan.features))
    schema = Schema(target=plan.target, task=plan.task, classes=training.classes, features=features)
    if test_columns is not None:
        _warn_of_new_levels(test_values, features, warnings)
    return Encoded(
        training=training.sample(Table(training_values, schema.n_levels, schema.columns)),
        test=test.sample(Table(np.ascontiguousarray(test_values), schema.n_levels, schema.columns))
        if len(test.rows)
        else None,
        training_rows=training.rows,
        test_rows=test.rows,
        schema=schema,
        warnings=warnings,
    )


def _split(labelled: Labelled, plan: Plan, warnings: list[str]) -> tuple[Labelled, Labelled]:
    held = np.zeros(len(labelled.rows), np.bool_)
    if plan.test_fraction:
        no_features = Table(np.empty((len(held), 0)), np.empty(0, np.int64))
        held = holdout(labelled.sample(no_features), plan.test_fraction, plan.seed)
        if not held.any():
            warnings.append("There are too few rows or groups to hold any out, so none is tested.")
    return labelled.where(~held), labelled.where(held)


def _encoded(values: Values, feature: Feature, training_rows: Ints) -> tuple[Floats, list[str]]:
    if feature.type != "categorical":
        return as_floats(values), []
    distinct, places = distinct_values(values)
    seen = by_frequency(distinct, places[training_rows])
    codes = np.append(np.full(len(distinct), UNSEEN), np.nan)
    codes[seen] = np.arange(len(seen))
    return codes[places], distinct.take(seen).to_pylist()


def _encoded_like(values: Values, feature: Feature, levels: list[str]) -> Floats:
    if values.null_count == len(values):
        return np.full(len(values), np.nan)
    if feature.type == "categorical":
        return Levels(levels, feature.spelling.missing).encode(values)
    return as_floats(to_numbers(values, feature.spelling) if feature.type == "numeric" else values)


def _warn_of_new_levels(values: Floats, features: list[Feature], warnings: list[str]) -> None:
    pairs = zip(features, values.T, strict=True)
    if names := [f.name for f, codes in pairs if f.type == "categorical" and UNSEEN in codes]:
        warnings.append(f"The test dataset has categories that training lacks, in {listed(names)}.")
