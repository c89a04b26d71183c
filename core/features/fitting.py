"""Fitting a learner to the user's columns: first their features, and then the learner itself."""

from core.data.table import Sample
from core.features.calendar import Calendar
from core.features.derived import Expansion, Features
from core.model.learner import Learner, Model
from core.runtime.context import Context


def fit_features(learner: Learner, sample: Sample, context: Context) -> Features:
    """The features of the sample's dates and texts, in the form that a resolved learner reads."""
    if learner.reads == "columns":
        return Features()
    expansions: list[Expansion] = []
    for column in sample.features.tolist():
        if sample.table.columns[column].kind == "date":
            expansions.append(Calendar.fit(sample, column, learner.reads == "smooth"))
    return Features(tuple(expansions))


def fit_model(learner: Learner, sample: Sample, seed: int, context: Context) -> Model:
    """A model that takes the same columns as the sample has."""
    features = fit_features(learner, sample, context)
    return features.around(learner.fit(features.of(sample, context), seed, context))
