"""Labelled rows beside what a model says of them, for the reports that judge it."""

from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

import numpy as np
import pyarrow as pa
from pydantic import BaseModel, Field

from app.charts.style import ROWS_NAMED
from app.encoding import Label
from app.encoding.checks import check_class_count
from app.encoding.labels import Labelled, as_floats, read_labels
from app.encoding.levels import Levels
from app.encoding.screening import as_times
from app.errors import Invalid
from app.ingest import StoredTable
from app.ingest.messages import counted, listed, quoted
from app.schemas.models import Model
from app.schemas.reports import DatasetQuery, MeasuredOn, RowCount, RowKind
from app.services.reports.given import GivenTable
from app.services.reports.memory import Sizes
from app.services.reports.report import ComputedReport, Reply, Result
from app.services.reports.source import ReportSource, has_unseen_rows
from core.arrays import Floats, Ints, Words
from core.data.sample import Sample
from core.data.table import Table
from core.errors import Unsuitable
from core.inspection.evaluation_set import EvaluationSet
from core.inspection.seen_rows import find_seen, fingerprints
from core.model.learner import Model as Predictor
from core.runtime.context import Context

_PER_ROW, _PER_ROW_AND_THREAD, _PER_TRAINING_ROW = 100, 60, 60
_NO_UNSEEN_ROWS = (
    "This model has no rows that it did not see. Name another table with 'dataset_id', or train "
    "with a test_fraction above 0."
)


class JudgedOn(BaseModel):
    """The fields that say which rows a reply is about."""

    measured_on: MeasuredOn
    n_rows: RowCount
    n_seen: int = Field(
        description="Further rows of a `dataset_id`, which are left out because the model was "
        "trained on them.",
        examples=[0],
    )
    warnings: list[str] = Field(description="What to know before trusting it.", examples=[[]])

    @property
    def described(self) -> str:
        rows = f"{self.n_rows:,} {ROWS_NAMED[self.measured_on]} rows"
        return f"{rows}, without {self.n_seen:,} that were trained on" if self.n_seen else rows


@dataclass(frozen=True)
class Judged:
    sample: Sample
    outputs: Floats
    labels: Ints
    classes: list[Label] | None
    """The model's, and then any that only these rows have."""
    kind: RowKind
    dataset_id: str
    positions: Ints
    """Each row's place in that dataset."""
    n_seen: int
    warnings: list[str]

    @property
    def summary(self) -> JudgedOn:
        return JudgedOn(
            measured_on=self.kind,
            n_rows=len(self.sample),
            n_seen=self.n_seen,
            warnings=self.warnings,
        )

    def part(self, rows: Ints) -> tuple[Sample, Floats, Ints]:
        return self.sample.take(rows), self.outputs[rows], self.labels[rows]


Query = TypeVar("Query", bound=DatasetQuery)


class JudgingReport(ComputedReport[Query, Reply, Result]):
    """A report that compares a model's predictions with the truth."""

    needs_target = True

    def check(self, model: Model, query: Query) -> None:
        if query.dataset_id is None and not has_unseen_rows(model):
            raise Invalid(_NO_UNSEEN_ROWS)

    def memory(self, model: Model, sizes: Sizes, query: Query) -> int:
        per_row = _PER_ROW + 24 * sizes.shape.n_outputs + _PER_ROW_AND_THREAD * sizes.threads
        if sizes.n_given:
            return per_row * sizes.n_given + _PER_TRAINING_ROW * sizes.shape.n_rows
        if model.metrics.test:
            return per_row * model.metrics.test.n_rows
        return (per_row + 2 * model.n_members) * sizes.shape.n_rows


def judge(source: ReportSource, context: Context) -> Judged:
    """The query's table; or else the test rows; or else the out-of-bag rows."""
    if source.given:
        return _on_dataset(source, source.given, context)
    model, (fitted, samples) = source.model, source.measured
    if test := samples.test:
        unseen = EvaluationSet.of(fitted.model, "test", test, len(test), context)
        positions, dataset_id = samples.test_rows, model.test_dataset_id or model.dataset_id
    else:
        training = samples.training
        unseen = EvaluationSet.of(fitted.model, "oob", training, len(training), context)
        positions, dataset_id = samples.training_rows, model.dataset_id
    if unseen is None:
        raise Unsuitable(_NO_UNSEEN_ROWS)
    outputs, _ = unseen.predict(context)
    return Judged(
        sample=_without_features(unseen.sample),
        outputs=outputs,
        labels=fitted.decide(outputs),
        classes=model.schema.classes,
        kind=unseen.kind,
        dataset_id=dataset_id,
        positions=positions[unseen.rows],
        n_seen=0,
        warnings=[],
    )


def _on_dataset(source: ReportSource, given: GivenTable, context: Context) -> Judged:
    fitted, samples, warnings = source.model.fitted, source.samples, list[str]()
    labelled = _labelled(source, given.stored, warnings)
    parts, of_reading = given.map(partial(_predict, fitted.model), context.part(0, 0.8))
    outputs, prints = (np.concatenate(each) for each in zip(*parts, strict=True))
    del parts
    rows = labelled.target, prints[labelled.rows], labelled.rows
    seen, n_by_chance = find_seen(samples.training, samples.training_rows, *rows, context.inner())
    if seen.all():
        raise Invalid(
            "The model was trained on every row of this dataset, so figures on it would flatter. "
            "Name another table, or leave 'dataset_id' out for rows that it did not see."
        )
    if n_seen := int(seen.sum()):
        labelled = labelled.where(~seen)
        warnings.append(
            f"Left out {counted(n_seen, 'row')} that the model was trained on."
            + f" About {n_by_chance:,} may only look the same by chance." * (n_by_chance > 0)
        )
    sample = replace(labelled.sample(), judged_by=samples.training.metric)
    outputs = outputs[labelled.rows]
    return Judged(
        sample=sample,
        # The classes that the model lacks have a probability of 0.
        outputs=np.pad(outputs, [(0, 0), (0, sample.n_outputs - outputs.shape[1])]),
        labels=fitted.decide(outputs),
        classes=labelled.classes,
        kind="dataset",
        dataset_id=str(source.dataset_id),
        positions=labelled.rows,
        n_seen=n_seen,
        warnings=of_reading + warnings,
    )


def _predict(model: Predictor, table: Table, context: Context) -> tuple[Floats, Words]:
    return model.predict(table, context), fingerprints(table, context)


def _labelled(source: ReportSource, columns: StoredTable, warnings: list[str]) -> Labelled:
    plan, known = source.model.plan, source.model.schema.classes
    if plan.target not in columns.names:
        raise Invalid(f"The dataset lacks the target, {quoted(plan.target)}.")
    for name in filter(None, [plan.weight, None if known else plan.target]):
        if name not in columns.names:
            warnings.append(f"The dataset lacks {quoted(name)}, so every row has the same weight.")
        elif pa.types.is_dictionary(columns[name].type):
            raise Invalid(
                f"The dataset's {quoted(name)} holds text, where the model had numbers. Upload it "
                f"again with type={name}:numeric, which names the value at fault."
            )
    labelled = read_labels(columns, plan, warnings)
    if (
        plan.time
        and plan.time in columns.names
        and not pa.types.is_dictionary(columns[plan.time].type)
    ):
        labelled = replace(labelled, times=as_times(as_floats(columns[plan.time])[labelled.rows]))
    if known is None or labelled.classes is None:
        return labelled
    numbers = np.array(list(map(Levels(list(map(str, known))).code, labelled.classes)))
    is_new = ~(numbers >= 0)
    new = [label for label, lacking in zip(labelled.classes, is_new, strict=True) if lacking]
    if is_new.all():
        raise Invalid(
            f"The dataset's classes ({listed(new)}) are none of the model's ({listed(known)}). "
            "Spell them alike."
        )
    check_class_count(str(plan.target), len(known) + len(new), plan.max_classes)
    if new:
        warnings.append(f"The model does not know {listed(new)}, so those rows count as errors.")
    numbers[is_new] = len(known) + np.arange(len(new))
    return replace(labelled, target=numbers[labelled.target.astype(np.int64)], classes=known + new)


def _without_features(sample: Sample) -> Sample:
    return replace(sample, table=Table(np.empty((len(sample), 0)), np.empty(0, np.int64)))
