"""Fitting a learner to the user's columns: first their features, and then the learner itself."""

from collections.abc import Sequence
from dataclasses import replace

from core.data.columns import Column
from core.data.sample import Sample, Shape
from core.features.calendar import MAX_PARTS, Calendar
from core.features.derived import Expansion, Features
from core.features.embedding import MAX_TERMS, N_COMPONENTS
from core.features.scores import MAX_SCORES
from core.features.text import TextFeatures
from core.model.learner import Learner, Model, Part, Rehearsal
from core.runtime.context import Context

_BYTES_PER_CHARACTER = 30


def fit_features(learner: Learner, sample: Sample, context: Context) -> Features:
    """The features of the sample's dates and texts, in the form that a resolved learner reads."""
    if learner.reads == "columns":
        return Features()
    kinds = {column: sample.table.columns[column].kind for column in sample.features.tolist()}

    def expansion(column: int) -> Expansion:
        if kinds[column] == "date":
            return Calendar.fit(sample.excerpt(context), column, learner.reads)
        return TextFeatures.fit(sample, column, context.inner())

    expanded = [column for column, kind in kinds.items() if kind in ("date", "text")]
    return Features(tuple(context.map(expansion, expanded)))


def derived_shape(shape: Shape) -> Shape:
    """About the shape of the table that the features make, for estimates of memory."""
    added = {"date": MAX_PARTS, "text": N_COMPONENTS + min(shape.n_outputs, MAX_SCORES) + 1}
    extra = [Column(each.name) for each in shape.columns for _ in range(added.get(each.kind, 0))]
    n_levels = shape.n_levels + (0,) * len(extra)
    return replace(shape, n_levels=n_levels, columns=(*shape.columns, *extra))


def text_memory(shape: Shape) -> int:
    """Rough peak bytes to learn the features of text."""
    n_terms = min(shape.n_characters, MAX_TERMS * sum(c.kind == "text" for c in shape.columns))
    n_weights = n_terms * (N_COMPONENTS + min(shape.n_outputs, MAX_SCORES))
    return _BYTES_PER_CHARACTER * shape.n_characters + 24 * n_weights


def fit_model(learner: Learner, sample: Sample, seed: int, context: Context) -> Model:
    """A model that takes the same columns as the sample has."""
    features = fit_features(learner, sample, context)
    return features.around(learner.fit(features.of(sample, context), seed, context))


def rehearse_model(
    learner: Learner, parts: Sequence[Part], seed: int, context: Context
) -> Rehearsal:
    """`Learner.rehearse` on the user's columns. Each fold learns features from its own rows."""
    features = [fit_features(learner, rows.only(fold.training), context) for rows, fold in parts]
    derived = [(f.of(rows, context), fold) for f, (rows, fold) in zip(features, parts, strict=True)]
    models, settled = learner.rehearse(derived, seed, context)
    return Rehearsal(list(map(Features.around, features, models)), settled)
