"""The training job, as a worker runs it."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import pairwise, starmap
from typing import Any

import numpy as np
import sqlalchemy as sa
from pydantic import BaseModel

from app.encoding import Encoded, Plan
from app.encoding.samples import encode_source
from app.encoding.screening import Suspicion, find_suspicions
from app.encoding.source import Source
from app.encoding.splitting import Choice, choose
from app.heap import release_freed
from app.jobs.handler import Made, Publish, Work
from app.schemas.models import ModelDetails, Suspect
from app.services.datasets import open_table
from app.services.first_values import as_judged
from app.services.loading import MEASURED, PARTITION, Encoding
from app.services.memory import held_cells
from app.services.ranking import Standing
from app.services.suspects import try_suspicion, warning_about
from app.storage.columns import as_document, new_id
from app.storage.database import upsert
from app.storage.tables import model_names, models, reports
from core.catalogue import AnyLearner
from core.evaluation.training import Assessment, Outcome, refit, train
from core.model.stored import memory_bytes


class Training(BaseModel):
    """A request that has passed every check, as the jobs table keeps it."""

    name: str
    dataset_id: str
    test_dataset_id: str | None
    plan: Plan
    learner: AnyLearner
    request: dict[str, Any] | None = None


def run_training(work: Work) -> Publish:
    order = Training.model_validate(work.request, strict=False)
    choice, encoded, suspicions = _prepare(order, work)
    encoded = as_judged(work.database, order.dataset_id, order.test_dataset_id, encoded)
    plan, context = choice.plan, work.context.part(0.02, 0.98)
    if encoded.training.table.stored:
        release_freed()
    context.advance(0)
    # The first fit has a share for each fold of `cv`, and each further fit has one.
    shares = np.cumsum([0, 1 + (plan.cv or 0), *[1] * (len(suspicions) + bool(plan.refit))])
    stages = starmap(context.part, pairwise((shares / shares[-1]).tolist()))

    assessment = Assessment(plan.cv, plan.costs, order.test_dataset_id is not None)
    samples = encoded.training, encoded.test
    # A durable write takes as long as a small fit, so the two overlap.
    with ThreadPoolExecutor(1) as pool:
        partition = pool.submit(work.store, choice.partition)
        outcome = train(
            order.learner, *samples, plan.seed, next(stages), work.post_curves, assessment
        )
    reported = outcome.metrics.test or outcome.metrics.oob
    trained = choice.partition.training
    tried = [
        try_suspicion(each, order.learner, encoded, trained, reported, plan.seed, next(stages))
        for each in suspicions
    ]
    parts = {PARTITION: partition.result().id}
    if encoded.refit:
        parts[MEASURED] = work.store(outcome.fitted).id
        encoded.training.table.forget()
        outcome = refit(outcome, encoded.refit.training, plan.seed, next(stages))

    stored, loaded_bytes = work.store(outcome.fitted), memory_bytes(outcome.fitted)
    details = _details(order, choice, encoded, outcome, list(filter(None, tried)))
    if loaded_bytes > work.settings.model_cache_bytes:
        details.warnings.append(
            f"At {loaded_bytes:,} bytes, this model is too large to predict with. Raise "
            "ENSEMBLED_MODEL_CACHE_BYTES, or train with fewer or smaller members."
        )
    row = {
        **order.model_dump(include={"name", "dataset_id", "test_dataset_id"}),
        "job_id": work.job_id,
        "method": details.learner.method,
        "task": details.task,
        "standing": as_document(Standing.of(details)),
        "size_bytes": stored.size,
        "memory_bytes": loaded_bytes,
        "blob_id": stored.id,
        "description": as_document(details),
        "encoding": as_document(Encoding(plan=plan, training_schema=encoded.schema)),
        "curves": outcome.curves and as_document(outcome.curves),
    }
    return partial(_insert_next_version, row, parts)


def _prepare(order: Training, work: Work) -> tuple[Choice, Encoded, list[Suspicion]]:
    table, test_id = open_table(work.database, order.dataset_id), order.test_dataset_id
    test_table = open_table(work.database, test_id) if test_id else None
    held = held_cells(work.settings.max_job_bytes)
    source = Source(table, order.plan, test_table, work.context, held)
    choice = choose(source, order.plan)
    suspicions = find_suspicions(source, choice.plan)
    loss = order.learner.resolve(order.plan.expected_shape()).loss_function()
    return choice, encode_source(source, choice.plan, choice.partition, loss), suspicions


def _details(
    order: Training, choice: Choice, encoded: Encoded, outcome: Outcome, suspects: list[Suspect]
) -> ModelDetails:
    plan, classes = choice.plan, encoded.schema.classes
    return ModelDetails(
        task=plan.task,
        target=plan.target,
        classes=classes,
        features=[feature.name for feature in encoded.schema.features],
        text_features=[each.name for each in encoded.schema.features if each.type == "text"],
        ignored=plan.ignored,
        weight=plan.weight,
        group=plan.group,
        seed=plan.seed,
        split=choice.described(order.test_dataset_id or order.dataset_id),
        refit=bool(plan.refit),
        metric=encoded.training.judged_by and encoded.training.judged_by.name,
        positive=classes[outcome.fitted.positive] if classes and len(classes) == 2 else None,
        threshold=outcome.fitted.threshold,
        learner=outcome.learner,
        trials=outcome.trials or None,
        n_members=outcome.n_members,
        stop_reason=outcome.stop_reason,
        fit_seconds=outcome.fit_seconds,
        warnings=[*map(warning_about, suspects), *encoded.warnings],
        metrics=outcome.metrics,
        suspects=suspects,
        request=order.request,
    )


def _insert_next_version(
    row: dict[str, Any], parts: dict[str, str], connection: sa.Connection
) -> Made:
    version = connection.scalar(
        upsert(connection, model_names)
        .values(name=row["name"], last_version=1)
        .on_conflict_do_update(
            index_elements=["name"], set_={"last_version": model_names.c.last_version + 1}
        )
        .returning(model_names.c.last_version)
    )
    model_id = new_id()
    connection.execute(sa.insert(models), row | {"id": model_id, "version": version})
    for key, blob_id in parts.items():
        connection.execute(
            sa.insert(reports), {"model_id": model_id, "key": key, "blob_id": blob_id}
        )
    return Made(model_id=model_id)
