"""Every way in which a row of the dataset can stand out, for any model."""

from dataclasses import dataclass
from typing import Literal, TypeAlias, get_args

import numpy as np

from core.arrays import Floats, Indices, Ints
from core.inspection.doubt import Doubts, doubt_classes
from core.inspection.known_rows import KnownRows
from core.inspection.leaf_mates import count_mates, doubts_by_mates
from core.inspection.novelty import Reasons, novelty_model
from core.inspection.number_doubt import doubt_numbers
from core.inspection.outlier_scores import outlier_scores
from core.inspection.pruning import index_leaves
from core.model.learner import Learner, Model
from core.model.stored import Stored
from core.runtime.context import Context

Measure: TypeAlias = Literal["score", "label_doubt", "doubt_in_class", "novelty"]
MEASURES: tuple[Measure, ...] = get_args(Measure)


@dataclass(frozen=True, eq=False)
class Outliers(Stored, tag="outlying_rows"):
    """By known row. NaN stands where a figure is undefined."""

    rows: Ints
    target: Floats
    figures: Floats
    """(`MEASURES`, rows)"""
    orders: Indices
    """The rows by each figure, highest first and NaN last, so that a page is a slice."""
    suggested: Floats
    reasons: Reasons
    median_doubts: Floats
    """By class."""

    def by(self, measure: Measure) -> tuple[Floats, Indices]:
        """The figures, and the rows in their order."""
        return self.figures[MEASURES.index(measure)], self.orders[MEASURES.index(measure)]


def find_outliers(
    learner: Learner, model: Model, known: KnownRows, seed: int, context: Context
) -> Outliers:
    sample, undefined = known.sample, np.full(len(known.rows), np.nan)
    isolation = novelty_model(model, known.training, seed, context)
    novelty = isolation.predict(sample.table, context)[:, 0]
    reasons = Reasons.of(isolation, sample.table, context)
    scores, doubts, context = undefined, None, context.part(0.1, 1)
    if "proximities" in learner.capabilities:
        scores, doubts = _by_proximity(model, known, context)
    if not sample.task.has_target:
        scores, doubts = novelty, Doubts(undefined, undefined)
    elif doubts is None:
        doubt = doubt_classes if sample.n_classes else doubt_numbers
        doubts = doubt(learner, model, known, seed, context)
    in_class, medians = doubts.by_class(sample) if sample.n_classes else (undefined, np.empty(0))
    figures = np.array([scores, doubts.doubts, in_class, novelty])
    orders = np.argsort(-figures, axis=1, kind="stable").astype(np.uint32)
    return Outliers(known.rows, sample.target, figures, orders, doubts.suggested, reasons, medians)


def _by_proximity(model: Model, known: KnownRows, context: Context) -> tuple[Floats, Doubts | None]:
    """The outlier scores, and the doubts if there are classes."""
    _, index = index_leaves(model, known.sample, context.part(0, 0.4))
    mates = count_mates(index, context)
    doubts = Doubts(*doubts_by_mates(index, mates, context)) if known.sample.n_classes else None
    return outlier_scores(index, mates, context.part(0.45, 1)), doubts
