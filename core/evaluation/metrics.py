"""How good predictions are. Every figure uses the row weights, and is None where undefined."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, Self

import numpy as np
from pydantic import BaseModel, Field

from core.arrays import Floats, Ints
from core.data.sample import Sample
from core.objectives.metric import Metric, Predicted, metric_names


class ClassMetrics(BaseModel):
    n_rows: int = Field(description="Rows of this class.", examples=[30])
    precision: float | None = Field(
        description="Of the rows given this class, the share that have it.", examples=[0.94]
    )
    recall: float | None = Field(
        description="Of the rows that have this class, the share given it.", examples=[0.9]
    )
    f1: float | None = Field(description="The harmonic mean of the two.", examples=[0.92])


class Metrics(BaseModel):
    n_rows: int = Field(description="The rows that were scored.", examples=[69])
    error: float = Field(
        description="The share misclassified, or the root mean squared error.", examples=[0.06]
    )


class ClassificationMetrics(Metrics):
    balanced_error: float = Field(description="The mean of the classes' errors.", examples=[0.07])
    log_loss: float = Field(
        description="The mean of minus the log of the true class's probability.", examples=[0.2]
    )
    brier: float = Field(
        description="The mean over rows of the squared error, summed over classes.", examples=[0.1]
    )
    roc_auc: float | None = Field(
        description="The area under the ROC curve; for many classes, the mean of each against "
        "the rest.",
        examples=[0.98],
    )
    average_precision: float | None = Field(
        None,
        description="The area under the precision-recall curve of the `positive` class; for many "
        "classes, the mean of each against the rest.",
        examples=[0.95],
    )
    confusion: list[list[int | float]] = Field(
        description="The count, or weight, of the rows of each true class (outer) given each "
        "class (inner), in the order of `classes`.",
        examples=[[[27, 3], [1, 38]]],
    )
    per_class: list[ClassMetrics] = Field(
        description="In the order of `classes`.",
        examples=[[{"n_rows": 30, "precision": 0.96, "recall": 0.9, "f1": 0.93}]],
    )


class RegressionMetrics(Metrics):
    mae: float = Field(description="The mean absolute error.", examples=[3.1])
    r2: float | None = Field(description="The share of the variance explained.", examples=[0.87])
    pinball: float | None = Field(
        None, description="The mean loss of a model of a quantile.", examples=[None]
    )
    deviance: float | None = Field(
        None, description="The mean deviance of a Poisson, gamma or Tweedie model.", examples=[None]
    )
    rmse: float = Field(
        default_factory=lambda fields: fields["error"],
        description="The same as `error`.",
        examples=[4.2],
    )


class MemberError(BaseModel):
    method: str = Field(description="The member's method.", examples=["random_forest"])
    error: float = Field(description="Its own out-of-fold error.", examples=[0.08])
    weight: float | None = Field(
        description="Its weight, when the stack is a weighted average.", examples=[0.6]
    )


class StackErrors(BaseModel):
    n_rows: int | None = Field(
        None, description="The rows that the folds tested. Null in an older model.", examples=[320]
    )
    error: float = Field(description="The whole stack's out-of-fold error.", examples=[0.06])
    members: list[MemberError] = Field(
        description="Each member, on the same rows.",
        examples=[[{"method": "random_forest", "error": 0.08, "weight": 0.6}]],
    )


AnyMetrics = ClassificationMetrics | RegressionMetrics


class CrossValidation(BaseModel):
    """Each metric's mean over the folds, under its own name."""

    model_config = {"extra": "allow"}
    __pydantic_extra__: dict[str, float | None]

    n_folds: int = Field(description="The folds that were scored.", examples=[5])
    n_rows: int = Field(description="The rows that they hold.", examples=[320])
    error: float = Field(description="The mean of the folds' errors.", examples=[0.07])
    std: dict[str, float | None] = Field(
        description="Each metric's standard deviation over the folds.", examples=[{"error": 0.02}]
    )


class ScoreSummary(BaseModel):
    """An anomaly model has no error. These help to choose a cut-off for its scores."""

    n_rows: int = Field(description="The rows that were scored.", examples=[5000])
    median_score: float = Field(description="Half of them score higher.", examples=[0.43])
    high_score: float = Field(description="1% of them score higher.", examples=[0.61])
    max_score: float = Field(description="The highest score.", examples=[0.88])

    @classmethod
    def of(cls, scores: Floats) -> Self:
        median, high, most = np.quantile(scores, [0.5, 0.99, 1])
        return cls(n_rows=len(scores), median_score=median, high_score=high, max_score=most)


class MetricSet(BaseModel):
    train: AnyMetrics | ScoreSummary = Field(
        description="On the rows that the model was fitted to."
    )
    test: AnyMetrics | None = Field(None, description="On the held-out rows, if there are any.")
    oob: AnyMetrics | None = Field(
        None, description="Each training row predicted by the members that did not draw it."
    )
    out_of_fold: StackErrors | None = Field(
        None, description="A stack's error beside its members'."
    )
    cv: CrossValidation | None = Field(
        None, description="By cross-validation on the training rows, if the job had `cv`."
    )


def error(sample: Sample, outputs: Floats, labels: Ints) -> float:
    """The share misclassified, or the root mean squared error."""
    return Metric("error").badness(sample.predicted(outputs, labels))


def measure(sample: Sample, outputs: Floats, labels: Ints) -> AnyMetrics:
    """Every metric that applies. The positive class and the loss are those of `sample.metric`."""
    rows, metric = sample.predicted(outputs, labels), sample.metric
    figures = {
        name: replace(metric, name=name).value(rows)
        for name in metric_names(sample.task, metric.loss)
    }
    kind, details = _DETAILS[sample.task.name]
    return kind.model_validate({"n_rows": sample.n_rows, **figures, **details(rows)})


def figures_of(metrics: BaseModel) -> dict[str, float | None]:
    """The single figures among some metrics, by name."""
    fields = metrics.model_dump(exclude={"confusion", "per_class"}).items()
    return {name: value for name, value in fields if value is None or isinstance(value, float)}


def summarise_folds(folds: list[AnyMetrics]) -> CrossValidation:
    """A fold in which a metric is undefined is left out of that metric."""
    figures, means, spreads = list(map(figures_of, folds)), {}, {}
    for name in figures[0]:
        values = [value for fold in figures if (value := fold[name]) is not None]
        means[name] = float(np.mean(values)) if values else None
        spreads[name] = float(np.std(values)) if values else None
    counts = {"n_folds": len(folds), "n_rows": sum(fold.n_rows for fold in folds)}
    return CrossValidation.model_validate({**counts, **means, "std": spreads})


def _explained_variance(rows: Predicted) -> dict[str, Any]:
    centre = rows.mean(lambda r: r.target)
    variance = rows.mean(lambda r: np.square(r.target - centre))
    varies = variance > 0 and np.ptp(rows.target[rows.weights > 0]) > 0
    unexplained = rows.mean(lambda r: np.square(r.outputs[:, 0] - r.target))
    return {"r2": 1 - unexplained / variance if varies else None}


def _by_class(rows: Predicted) -> dict[str, Any]:
    weights, k = rows.weights, rows.task.n_classes
    confusion = rows.total(lambda r: np.bincount(r.truth * k + r.labels, r.weights, k * k))
    confusion, counts = confusion.reshape(k, k), rows.by_class(lambda r: r.weights > 0).astype(int)
    per_class = [
        ClassMetrics(
            n_rows=count,
            precision=_ratio(right, given),
            recall=_ratio(right, actual),
            f1=_ratio(2 * right, given + actual),
        )
        for count, right, given, actual in zip(
            counts.tolist(), confusion.diagonal(), confusion.sum(0), confusion.sum(1), strict=True
        )
    ]
    unweighted = (weights == (weights > 0)).all()
    cells = confusion.astype(int) if unweighted else confusion
    return {"confusion": cells.tolist(), "per_class": per_class}


def _ratio(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None


_DETAILS: dict[str, tuple[type[AnyMetrics], Callable[[Predicted], dict[str, Any]]]] = {
    "classification": (ClassificationMetrics, _by_class),
    "regression": (RegressionMetrics, _explained_variance),
}
