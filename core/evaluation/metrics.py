"""How good predictions are. Every figure uses the row weights, and is None where undefined."""

from typing import Literal

import numpy as np
from pydantic import BaseModel, Field

from core.arrays import Array, Floats, Ints, Mask
from core.data.table import Sample

_LEAST_PROBABILITY = 1e-15
_SIDES: tuple[Literal["left", "right"], ...] = ("left", "right")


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


class MemberError(BaseModel):
    method: str = Field(description="The member's method.", examples=["random_forest"])
    error: float = Field(description="Its own out-of-fold error.", examples=[0.08])
    weight: float | None = Field(
        description="Its weight, when the stack is a weighted average.", examples=[0.6]
    )


class StackErrors(BaseModel):
    error: float = Field(description="The whole stack's out-of-fold error.", examples=[0.06])
    members: list[MemberError] = Field(
        description="Each member, on the same rows.",
        examples=[[{"method": "random_forest", "error": 0.08, "weight": 0.6}]],
    )


AnyMetrics = ClassificationMetrics | RegressionMetrics


class MetricSet(BaseModel):
    train: AnyMetrics = Field(description="On the rows that the model was fitted to.")
    test: AnyMetrics | None = Field(None, description="On the held-out rows, if there are any.")
    oob: AnyMetrics | None = Field(
        None, description="Each training row predicted by the members that did not draw it."
    )
    out_of_fold: StackErrors | None = Field(
        None, description="A stack's error beside its members'."
    )


def error(sample: Sample, outputs: Floats, labels: Ints) -> float:
    """The share misclassified, or the root mean squared error."""
    if sample.n_classes:
        return _mean(labels != sample.labels, sample.weights)
    return _root_mean_square(outputs[:, 0] - sample.target, sample.weights)


def measure(sample: Sample, outputs: Floats, labels: Ints) -> AnyMetrics:
    weights, n_rows = sample.weights, len(sample.rows)
    overall = error(sample, outputs, labels)
    if not sample.n_classes:
        spread = _root_mean_square(sample.target - _mean(sample.target, weights), weights)
        varies = spread > 0 and np.ptp(sample.target[sample.rows]) > 0
        return RegressionMetrics(
            n_rows=n_rows,
            error=overall,
            mae=_mean(np.abs(outputs[:, 0] - sample.target), weights),
            r2=1 - (overall / spread) ** 2 if varies else None,
        )
    truth, k = sample.labels, sample.n_classes
    confusion = np.bincount(truth * k + labels, weights, k * k).reshape(k, k)
    counts = np.bincount(truth[sample.rows], minlength=k)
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
    of_truth = outputs[np.arange(len(sample)), truth]
    squared_errors = np.einsum("rk,rk->r", outputs, outputs) - 2 * of_truth + 1
    return ClassificationMetrics(
        n_rows=n_rows,
        error=overall,
        balanced_error=float(np.mean([1 - c.recall for c in per_class if c.recall is not None])),
        log_loss=_mean(-np.log(np.maximum(of_truth, _LEAST_PROBABILITY)), weights) + 0.0,
        brier=max(0.0, _mean(squared_errors, weights)),
        roc_auc=_mean_auc(sample, outputs, np.flatnonzero(counts)),
        confusion=(
            confusion.astype(int) if (weights == (weights > 0)).all() else confusion
        ).tolist(),
        per_class=per_class,
    )


def _mean(values: Array, weights: Floats) -> float:
    return float((values * weights).sum() / weights.sum())


def _root_mean_square(values: Floats, weights: Floats) -> float:
    return float(np.sqrt(_mean(values * values, weights)))


def _ratio(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None


def _mean_auc(sample: Sample, probabilities: Floats, present: Ints) -> float | None:
    if len(present) < 2:
        return None
    areas = []
    for label in present[1:] if sample.n_classes == 2 else present:
        scores, positive = probabilities[:, label], sample.labels == label
        areas.append(_auc(scores, positive, sample.weights))
    return float(np.mean(areas))


def _auc(scores: Floats, positive: Mask, weights: Floats) -> float:
    """The chance that a positive row outranks a negative one, with ties counted as half."""
    negatives, negative_weights = scores[~positive], weights[~positive]
    if np.ptp(negative_weights) == 0:
        negatives = np.sort(negatives)
    else:
        order = np.argsort(negatives)
        negatives, negative_weights = negatives[order], negative_weights[order]
    weight_below = np.append(0.0, np.cumsum(negative_weights))
    order = np.flatnonzero(positive)
    order = order[np.argsort(scores[order])]
    beaten = sum(weight_below[np.searchsorted(negatives, scores[order], side)] for side in _SIDES)
    return _mean(beaten / (2 * weight_below[-1]), weights[order])
