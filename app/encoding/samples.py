"""A stored table to the samples that a job trains and tests on."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from app.encoding.checks import class_number
from app.encoding.levels import by_frequency
from app.encoding.planning import Plan
from app.encoding.schema import Feature, Schema
from app.encoding.source import HELD_CELLS, Source
from app.encoding.splitting import Partition, arrange, choose
from app.ingest import StoredTable
from app.ingest.messages import listed
from app.ingest.text import Values
from core.arrays import Floats, Ints, Mask
from core.data.columns import Texts
from core.data.extremes import extremes
from core.data.sample import Sample
from core.data.table import UNSEEN, Table
from core.objectives.metric import Metric, RowLoss
from core.runtime.context import Context


@dataclass(frozen=True)
class Encoded:
    training: Sample
    test: Sample | None
    is_training: Mask
    """For each row of the dataset, up to the last that is."""
    is_test: Mask
    """The same for the test dataset, or without one, for the dataset."""
    schema: Schema
    warnings: list[str]
    refit: "Encoded | None" = None
    """With `refit`: every row, as the served model is fitted to them."""

    @property
    def training_rows(self) -> Ints:
        return np.flatnonzero(self.is_training)

    @property
    def test_rows(self) -> Ints:
        return np.flatnonzero(self.is_test)


def encode(
    table: StoredTable,
    plan: Plan,
    test_table: StoredTable | None,
    context: Context,
    loss: RowLoss | None = None,
    partition: Partition | None = None,
    schema: Schema | None = None,
    held_cells: int = HELD_CELLS,
) -> Encoded:
    """Split and code as a model's `partition` and `schema` say, or else as a new job would."""
    if partition is None:
        choice = choose(source := Source(table, plan, test_table, context, held_cells), plan)
        plan, partition = choice.plan, choice.partition
    else:
        settled = plan.model_copy(update={"candidates": None})
        source = Source(table, settled, test_table, context, held_cells)
        arrange(source, plan, partition.copies)
    return encode_source(source, plan, partition, loss, schema)


def encode_source(
    source: Source,
    plan: Plan,
    partition: Partition,
    loss: RowLoss | None,
    known: Schema | None = None,
) -> Encoded:
    """The samples stay in the store if the source does."""
    labelled, context = source.labelled, source.context
    parts = [partition.training, partition.test] + [source.is_own] * bool(plan.refit)
    served = -1 if plan.refit else 0
    tables = [source.table.take(np.flatnonzero(part)) for part in parts]
    schema = known or Schema(
        target=plan.target,
        task=plan.task,
        classes=labelled.classes,
        features=_with_levels(source, plan.features, tables[served]),
        read_as=plan.read_as,
    )
    if source.table.stored:  # They then share one store, and can be joined without being read.
        [whole] = _coded(source, schema, [source.table])
        tables = [whole.take(np.flatnonzero(part)) for part in parts]
    else:
        tables = _coded(source, schema, tables)
    if known is None:
        gaps = extremes(tables[served], context).has_missing.tolist()
        for feature, has_missing in zip(schema.features, gaps, strict=True):
            feature.has_missing = has_missing
    if source.has_test_dataset and len(tables[1]):
        _warn_of_new_levels(extremes(tables[1], context).least, schema.features, source.warnings)
    metric = Metric.if_any(plan.metric, labelled.sample().task, loss, _positive(source, plan))

    def sample(index: int) -> tuple[Sample, Mask]:
        rows = labelled.where(parts[index])
        marked = np.zeros(rows.rows.max(initial=0) + 1, np.bool_)
        marked[rows.rows] = True
        return replace(rows.sample(tables[index]), judged_by=metric), marked

    (training, is_training), (test, is_test) = sample(0), sample(1)
    encoded = Encoded(training, test or None, is_training, is_test, schema, source.warnings)
    if not plan.refit:
        return encoded
    everything, is_labelled = sample(2)
    return replace(encoded, refit=Encoded(everything, None, is_labelled, is_test[:0], schema, []))


def _with_levels(source: Source, planned: list[Feature], training: Table) -> list[Feature]:
    """Number the levels that the training rows have, most frequent first."""
    names = [f.name for f in planned if f.name in source.distinct and f.type != "text"]
    counts = {name: np.zeros(len(source.distinct[name]), np.int64) for name in names}
    if names:
        for found in training.map_stretches(_count_levels, source.context, source.places(names)):
            for total, (places, n_rows) in zip(counts.values(), found, strict=True):
                total[places] += n_rows
    levels = {name: by_frequency(source.distinct[name], counts[name]) for name in names}
    return [each.model_copy(update={"levels": levels.get(each.name, [])}) for each in planned]


def _count_levels(table: Table, context: Context) -> list[tuple[Ints, Ints]]:
    """For each column, the places that occur and how often."""
    found = []
    for cells, n_levels in zip(table.values.T, table.n_levels, strict=True):
        counts = np.bincount(np.fmin(cells, n_levels).astype(np.int64))[:n_levels]
        places = np.flatnonzero(counts)
        found.append((places, counts[places]))
    return found


def _coded(source: Source, schema: Schema, tables: list[Table]) -> list[Table]:
    """Some of the source's rows with the schema's columns and levels."""
    codes, texts = {}, {}
    for index, feature in enumerate(schema.features):
        if (distinct := source.distinct.get(feature.name)) is None:
            continue
        if feature.type == "text":
            texts[index] = Texts.new(distinct.to_pylist())
        else:
            codes[index] = _codes(distinct, feature.levels)
    recode = partial(_recode, source.places(each.name for each in schema.features), codes)
    like = Table(np.empty((0, len(schema.features))), schema.n_levels, schema.columns, texts)
    return [table.transformed(recode, like) for table in tables]


def _codes(distinct: Values, levels: list[str]) -> Floats:
    """By place. A missing cell's place is past the levels, and that of an unseen one is -1."""
    codes = pc.index_in(distinct, pa.array(levels, distinct.type)).fill_null(int(UNSEEN))
    return np.append(codes.to_numpy(), [np.nan, UNSEEN])


def _recode(places: Ints, codes: dict[int, Floats], table: Table, columns: Ints) -> Floats:
    """The table's cells are a copy that was taken for this, so they may be written over."""
    is_whole = np.array_equal(places[columns], np.arange(table.n_features))
    values = table.values if is_whole else table.read(places[columns])
    for column, cells in zip(columns.tolist(), values.T, strict=True):
        if (by_place := codes.get(column)) is not None:
            cells[:] = by_place[np.fmin(cells, len(by_place) - 2).astype(np.int64)]
    return values


def _positive(source: Source, plan: Plan) -> int:
    classes = source.labelled.classes
    if classes is None or len(classes) != 2:
        return 1
    if plan.positive is not None:
        return class_number(plan.positive, classes)
    return int(source.labelled.target[: source.n_own].mean() <= 0.5)


def _warn_of_new_levels(least: Floats, features: list[Feature], warnings: list[str]) -> None:
    pairs = zip(features, least, strict=True)
    if names := [f.name for f, code in pairs if f.type == "categorical" and code == UNSEEN]:
        warnings.append(f"The test dataset has categories that training lacks, in {listed(names)}.")
