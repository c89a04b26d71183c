"""The rows that are unusual for their class, or whose label is probably wrong."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from pydantic import BaseModel, Field

from app.charts import style
from app.charts.drawing import Spec
from app.charts.style import bars, data, number, short, titled
from app.encoding import Label
from app.errors import Invalid
from app.schemas.common import Page
from app.schemas.models import Model
from app.schemas.reports import PageQuery, Row, RowLabel, Score, Values
from app.services.datasets import dataset_rows
from app.services.reports.figures import figure, labels_of
from app.services.reports.index import index_rows
from app.services.reports.report import ComputedReport
from app.services.reports.source import Source
from app.storage.database import Database
from core.arrays import Floats, Indices, Ints
from core.data.table import Shape
from core.inspection import proximity
from core.inspection.outliers import Outliers, find_outliers
from core.model.stored import Stored
from core.runtime.context import Context

_MAX_CLASSES_NAMED = 30


class OutliersQuery(PageQuery):
    sort: Literal["score", "label_doubt"] = Field(
        "score",
        description="`score` puts unusual rows first; `label_doubt`, rows whose label is "
        "probably wrong.",
        examples=["label_doubt"],
    )
    label: str | None = Field(None, description="Only rows of this class.", examples=["clover"])


class Outlier(BaseModel):
    row: Row
    score: Score
    label_doubt: float | None = Field(
        description="The share of the row's proximity that goes to other classes. Null in "
        "regression, and for a row that shares no leaf.",
        examples=[0.93],
    )
    label: RowLabel
    suggested: Label | None = Field(
        description="The class that gets the most of the row's proximity.", examples=["aster"]
    )
    values: Values


class ClassDoubt(BaseModel):
    label: Label = Field(description="The class.", examples=["clover"])
    n_rows: int = Field(description="Its labelled rows.", examples=[130])
    label_doubt: float | None = Field(
        description="The median over its rows. A rare, hard class is doubted as a whole.",
        examples=[0.04],
    )


class OutliersReport(Page[Outlier]):
    """Highest first, and nulls last."""

    classes: list[ClassDoubt] = Field(description="Empty in regression.", examples=[[]])


@dataclass(frozen=True, eq=False)
class Ranking(Stored, tag="ranking"):
    """The outliers, sorted once in both ways so that a page is a slice."""

    rows: Ints
    target: Floats
    outliers: Outliers
    by_score: Indices
    by_doubt: Indices


class OutlyingRows(ComputedReport[OutliersQuery, OutliersReport, Ranking]):
    """The rows that are unusual for their class, or whose label is probably wrong."""

    name, title = "outliers", "Outliers"
    query, reply, result = OutliersQuery, OutliersReport, Ranking
    needs = "proximities"

    def check(self, model: Model, query: OutliersQuery) -> None:
        if model.classes is None and (query.label is not None or query.sort == "label_doubt"):
            raise Invalid("This model predicts numbers: leave out 'label' and 'sort=label_doubt'.")
        if query.label is not None:
            _class_number(model.classes or [], query.label)

    def memory(self, model: Model, shape: Shape, query: OutliersQuery, threads: int) -> int:
        return proximity.memory(shape.n_rows, model.n_members)

    def compute(self, source: Source, query: OutliersQuery, context: Context) -> Ranking:
        indexed = index_rows(source.database, source.model, context.part(0, 0.4))
        found = find_outliers(indexed.proximities, context.part(0.4, 1))
        by_score = np.argsort(-found.scores, kind="stable").astype(np.uint32)
        by_doubt = np.argsort(-found.doubts, kind="stable").astype(np.uint32)
        return Ranking(indexed.rows, indexed.target, found, by_score, by_doubt)

    def present(
        self, database: Database, model: Model, ranking: Ranking, query: OutliersQuery
    ) -> OutliersReport:
        found, classes = ranking.outliers, model.classes
        order = ranking.by_score if query.sort == "score" else ranking.by_doubt
        if query.label is not None:
            order = order[ranking.target[order] == _class_number(classes or [], query.label)]
        page = order[query.window]
        rows = ranking.rows[page].tolist()
        items = [
            Outlier(
                row=row,
                score=figure(found.scores[at]),
                label_doubt=figure(found.doubts[at]) if classes else None,
                label=label,
                suggested=classes[found.suggested[at]]
                if classes and found.suggested[at] >= 0
                else None,
                values=values,
            )
            for at, row, label, values in zip(
                page.tolist(),
                rows,
                labels_of(ranking.target[page], classes),
                dataset_rows(database, model.dataset_id, rows),
                strict=True,
            )
        ]
        doubts = [
            ClassDoubt(label=label, n_rows=size, label_doubt=figure(median))
            for label, size, median in zip(
                classes or [], found.class_sizes.tolist(), found.median_doubts, strict=False
            )
        ]
        return OutliersReport(items=items, total=len(order), classes=doubts)

    def chart(self, model: Model, report: OutliersReport, query: OutliersQuery) -> Spec:
        shown = report.items[: style.MAX_BARS]
        rows = [
            {"name": _name(item), "score": item.score, "doubt": item.label_doubt} for item in shown
        ]
        measures = [(number("score", "Outlier score"), style.BLUE)]
        notes = [f"{len(shown)} of {report.total:,} rows, each with its label"]
        if model.classes:
            doubt = (number("doubt", "Label doubt", scale=style.SHARES), style.ORANGE)
            measures.insert(0 if query.sort == "label_doubt" else 1, doubt)
            notes[0] += " → the label that its neighbours suggest"
        width = style.WIDTH // len(measures)
        panels = [bars(*measure, width, labelled=not n) for n, measure in enumerate(measures)]
        title = (
            "Rows with the most doubtful labels"
            if query.sort == "label_doubt"
            else "Most unusual rows"
        )
        return titled(model, title, notes, data(rows) | {"hconcat": panels})


def _class_number(classes: list[Label], text: str) -> int:
    for position, label in enumerate(classes):
        if text == str(label) or (isinstance(label, float) and f"{text}.0" == str(label)):
            return position
    named = ", ".join(repr(label) for label in classes[:_MAX_CLASSES_NAMED])
    more = ", …" if len(classes) > _MAX_CLASSES_NAMED else ""
    raise Invalid(f"'label' is {text[:100]!r}, which is not a class. Use one of {named}{more}.")


def _name(item: Outlier) -> str:
    name = f"row {item.row}: {short(item.label)}"
    return name if item.suggested in (None, item.label) else f"{name} → {short(item.suggested)}"
