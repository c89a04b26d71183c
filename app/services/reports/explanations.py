"""The reports about a model's error: by member, by feature, and as bias and variance."""

from itertools import cycle

import numpy as np

from app.schemas.models import Model
from app.schemas.reports import (
    BiasVarianceQuery,
    BiasVarianceReport,
    DiversityReport,
    FeatureImportance,
    ImportanceReport,
    MemberReport,
    PageQuery,
    ReportQuery,
)
from app.services.context import Service
from app.services.references import find_model
from app.services.reports.applicability import require
from app.services.reports.figures import figure, figures
from app.services.reports.store import obtain
from app.services.reports.work import Request
from app.storage.database import Database
from core.evaluation.curves import Curves
from core.inspection.bias_variance import Decomposition
from core.inspection.diversity import Diversity
from core.inspection.importance import Importance


def curves(database: Database, model: Model) -> Curves:
    """Training has computed these already."""
    require(model, "curves")
    with database.read() as connection:
        return Curves.model_validate(find_model(connection, model.id).curves)


async def importance(service: Service, model: Model, query: PageQuery) -> ImportanceReport:
    require(model, "importance")
    request = Request(model_id=model.id, report="importance")
    found = await obtain(service, model, request, Importance, query.wait)
    means, deviations = found.rises.mean(axis=1), found.rises.std(axis=1)
    impurity = np.full(len(means), np.nan) if found.impurity is None else found.impurity
    items = [
        FeatureImportance(
            feature=model.features[feature],
            permutation=figure(means[feature]),
            permutation_std=figure(deviations[feature]),
            impurity=figure(impurity[feature]),
        )
        for feature in np.lexsort((-impurity, -means))[query.window]
    ]
    return ImportanceReport(
        items=items,
        total=len(means),
        error=figure(found.error),
        measured_on=found.measured_on,
        n_rows=found.n_rows,
        n_shuffles=found.rises.shape[1],
    )


async def diversity(service: Service, model: Model, query: ReportQuery) -> DiversityReport:
    require(model, "diversity")
    request = Request(model_id=model.id, report="diversity")
    found = await obtain(service, model, request, Diversity, query.wait)
    methods = [member.model_dump()["method"] for member, _ in model.learner.nested()]
    errors = figures(found.errors)
    weights = [None] if found.weights is None else figures(found.weights)
    known = [error for error in errors if error is not None]
    return DiversityReport(
        members=[
            MemberReport(method=method, error=error, weight=weight)
            for error, method, weight in zip(errors, cycle(methods), cycle(weights))
        ],
        mean_member_error=sum(known) / len(known) if known else None,
        ensemble_error=figure(found.ensemble_error),
        disagreement=figure(found.disagreement),
        measured_on=found.measured_on,
        n_rows=found.n_rows,
    )


async def bias_variance(
    service: Service, model: Model, query: BiasVarianceQuery
) -> BiasVarianceReport:
    request = Request(model_id=model.id, report="bias-variance", rounds=query.rounds)
    found = await obtain(service, model, request, Decomposition, query.wait)
    return BiasVarianceReport(
        loss=figure(found.loss),
        bias=figure(found.bias),
        variance=figure(found.variance),
        variance_unbiased=found.variance_unbiased,
        variance_biased=found.variance_biased,
        rounds=query.rounds,
        n_rows=found.n_rows,
    )
