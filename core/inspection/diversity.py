"""How good an ensemble's members are alone, and how much they differ.

In regression the disagreement is Krogh and Vedelsby's ambiguity (1995): for a plain average, the
members' mean squared error less the ensemble's.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count

import numpy as np

from core.arrays import Array, Floats
from core.data.sample import Sample
from core.data.table import Table
from core.evaluation.metrics import error
from core.inspection.evaluation_set import EvaluationSet, Kind
from core.model.learner import Model, filled
from core.model.members import ROWS_PER_BLOCK, ModelList
from core.model.stored import Stored
from core.runtime.context import Context
from core.trees.forest import Forest


@dataclass(frozen=True, eq=False)
class Diversity(Stored, tag="diversity"):
    """NaN stands where there were no rows, or no two members, to measure."""

    errors: Floats
    weights: Floats | None
    ensemble_error: float
    disagreement: float
    measured_on: Kind
    n_rows: int
    places: tuple[int, ...] | None = None
    """See `Model.member_places`."""


def measure_diversity(
    model: Model, training: Sample, test: Sample | None, context: Context
) -> Diversity:
    """On the test rows, or else out of bag, or else on the training rows. Some, if many."""
    most = len((test or training).table.excerpt_rows)
    judged_on = filled(
        (EvaluationSet.of(model, "test", test, most, context) if test else None)
        or EvaluationSet.of(model, "oob", training, most, context)
        or EvaluationSet.of(model, "train", training, most, context)
    ).held(context.inner())
    sample, finished = judged_on.sample, count(1)
    outputs, labels = judged_on.predict(context)

    def measure(rows: tuple[int, int]) -> Floats:
        totals = _measure_block(judged_on, slice(*rows), outputs[slice(*rows), 0], context.inner(1))
        context.advance(min(1, next(finished) * ROWS_PER_BLOCK / len(sample)))
        return totals

    losses, weights = np.sum(context.map_blocks(measure, len(sample), ROWS_PER_BLOCK), axis=0).T
    with np.errstate(invalid="ignore"):
        means = losses / weights
    return Diversity(
        errors=means[:-1] if sample.n_classes else np.sqrt(means[:-1]),
        weights=model.inner.member_shares(),
        ensemble_error=error(sample, outputs, labels),
        disagreement=float(means[-1]),
        measured_on=judged_on.kind,
        n_rows=len(sample),
        places=model.inner.member_places(),
    )


def _measure_block(
    judged_on: EvaluationSet, rows: slice, ensemble: Floats, context: Context
) -> Floats:
    """(members + 1, 2): each one's weighted loss and its weight; then those of disagreement."""
    sample = judged_on.sample
    truth, weights = sample.target[rows], sample.weights[rows]
    everyone, totals = np.ones(len(truth), np.bool_), []
    # By row: the votes for each class, or the sum of squared distances from the ensemble.
    staged, n_voices = np.zeros((len(truth), sample.n_outputs)), np.zeros(len(truth))
    for member, said in enumerate(_opinions(judged_on, sample.table.take(rows), context)):
        speaks = everyone if judged_on.unseen is None else judged_on.unseen[member, rows]
        n_voices += speaks
        if sample.n_classes:
            losses = said != truth
            staged[np.arange(len(truth)), said] += speaks
        else:
            losses = (said - truth) ** 2
            staged[:, 0] += speaks * (said - ensemble) ** 2
        totals.append(((weights * speaks * losses).sum(), (weights * speaks).sum()))
    if not sample.n_classes:
        return np.array([*totals, ((weights * staged[:, 0] / n_voices).sum(), weights.sum())])
    n_pairs = n_voices * (n_voices - 1)
    differing = (n_voices**2 - np.square(staged).sum(axis=1)) / np.maximum(n_pairs, 1)
    return np.array([*totals, ((weights * differing).sum(), weights[n_pairs > 0].sum())])


def _opinions(judged_on: EvaluationSet, table: Table, context: Context) -> Iterator[Array]:
    """Each member's labels or values."""
    model, table = judged_on.model.unwrap(table, context)
    members, has_classes = model.as_members(), judged_on.sample.n_classes > 0
    if isinstance(members, Forest):
        for outputs in members.each(table, (0, len(table)), context):
            yield outputs.argmax(axis=1) if has_classes else outputs[:, 0]
    elif isinstance(members, ModelList):
        for member in members.models:
            context.check()
            outputs = member.predict(table, context)
            yield member.decide(outputs) if has_classes else outputs[:, 0]
