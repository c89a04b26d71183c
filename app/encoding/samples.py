"""A stored table to the samples that a job trains and tests on."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np

from app.encoding.checks import class_number
from app.encoding.levels import by_frequency
from app.encoding.planning import Plan
from app.encoding.schema import Feature, Schema
from app.encoding.source import Cells, Source
from app.encoding.splitting import Partition, arrange, choose
from app.ingest import StoredTable
from app.ingest.messages import listed
from core.arrays import Floats, Ints, Mask
from core.data.table import UNSEEN, Sample
from core.objectives.metric import Metric, RowLoss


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
    refit: "Encoded | None" = None
    """With `refit`: every row, as the served model is fitted to them."""


def encode(
    table: StoredTable,
    plan: Plan,
    test_table: StoredTable | None = None,
    threads: int = 1,
    loss: RowLoss | None = None,
    partition: Partition | None = None,
) -> Encoded:
    """Split as a model's `partition` says, or else as a new job would."""
    source = Source(table, plan, test_table, threads)
    if partition is None:
        choice = choose(source, plan)
        plan, partition = choice.plan, choice.partition
    else:
        arrange(source, plan, partition.copies)
    return encode_source(source, plan, partition, loss, threads)


def encode_source(
    source: Source, plan: Plan, partition: Partition, loss: RowLoss | None, threads: int
) -> Encoded:
    """It takes the source's cells."""
    parts = [partition.training, partition.test] + [source.is_own] * bool(plan.refit)
    rows = [np.flatnonzero(part) for part in parts]
    values = [np.empty((len(each), len(plan.features)), order="F") for each in rows]
    served = -1 if plan.refit else 0
    texts: dict[int, list[str]] = {}

    def fill(index: int, planned: Feature) -> Feature:
        read = source.pop(planned.name)
        if planned.type == "text" and read.distinct is not None:
            texts[index], read = read.distinct.to_pylist(), Cells(read.values)
        cells, levels = _coded(read, rows[served])
        for its_rows, its_values in zip(rows, values, strict=True):
            np.take(cells, its_rows, out=its_values[:, index], mode="clip")
        has_missing = bool(np.isnan(values[served][:, index]).any())
        return planned.model_copy(update={"levels": levels, "has_missing": has_missing})

    with ThreadPoolExecutor(threads) as pool:
        features = list(pool.map(fill, range(len(plan.features)), plan.features))
    labelled = source.labelled
    schema = Schema(
        target=plan.target,
        task=plan.task,
        classes=labelled.classes,
        features=features,
        read_as=plan.read_as,
    )
    if source.has_test_dataset:
        _warn_of_new_levels(values[1], features, source.warnings)
    metric = Metric.if_any(plan.metric, labelled.sample().task, loss, _positive(source, plan))
    table = schema.table(values[0], texts)

    def sample(part: Mask, cells: Floats) -> Sample:
        return replace(labelled.where(part).sample(table.with_values(cells)), judged_by=metric)

    test = sample(parts[1], np.ascontiguousarray(values[1])) if len(rows[1]) else None
    positions = [labelled.rows[each] for each in rows]
    encoded = Encoded(
        sample(parts[0], values[0]), test, positions[0], positions[1], schema, source.warnings
    )
    if not plan.refit:
        return encoded
    whole = Encoded(sample(parts[2], values[2]), None, positions[2], positions[2][:0], schema, [])
    return replace(encoded, refit=whole)


def _coded(cells: Cells, training_rows: Ints) -> tuple[Floats, list[str]]:
    """Number the levels that the training rows have, most frequent first."""
    if cells.distinct is None:
        return cells.values, []
    places = np.nan_to_num(cells.values, nan=len(cells.distinct)).astype(np.int64)
    seen = by_frequency(cells.distinct, places[training_rows])
    # A missing cell's place is past the levels, and that of an unseen one is -1.
    codes = np.append(np.full(len(cells.distinct), UNSEEN), [np.nan, UNSEEN])
    codes[seen] = np.arange(len(seen))
    return codes[places], cells.distinct.take(seen).to_pylist()


def _positive(source: Source, plan: Plan) -> int:
    classes = source.labelled.classes
    if classes is None or len(classes) != 2:
        return 1
    if plan.positive is not None:
        return class_number(plan.positive, classes)
    return int(source.labelled.target[: source.n_own].mean() <= 0.5)


def _warn_of_new_levels(values: Floats, features: list[Feature], warnings: list[str]) -> None:
    pairs = zip(features, values.T, strict=True)
    if names := [f.name for f, codes in pairs if f.type == "categorical" and UNSEEN in codes]:
        warnings.append(f"The test dataset has categories that training lacks, in {listed(names)}.")
