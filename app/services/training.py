"""The training job, as a worker runs it."""

from functools import partial
from typing import Any

import sqlalchemy as sa
from pydantic import BaseModel

from app.encoding import Encoded, Plan
from app.jobs.handler import Made, Publish, Work
from app.schemas.models import ModelDetails
from app.services.loading import Encoding, encode_datasets
from app.storage.columns import as_document, new_id
from app.storage.database import upsert
from app.storage.tables import model_names, models
from core.catalogue import AnyLearner
from core.evaluation.training import Outcome, train
from core.model.stored import to_bytes


class Training(BaseModel):
    """A request that has passed every check, as the jobs table keeps it."""

    name: str
    dataset_id: str
    test_dataset_id: str | None
    plan: Plan
    learner: AnyLearner


def run_training(work: Work) -> Publish:
    order = Training.model_validate(work.request, strict=False)
    encoded = encode_datasets(
        work.database, order.plan, order.dataset_id, order.test_dataset_id, work.context
    )
    context = work.context.part(0.02, 0.98)
    context.advance(0)
    outcome = train(
        order.learner, encoded.training, encoded.test, order.plan.seed, context, work.post_curves
    )
    stored = to_bytes(outcome.fitted)
    details = _details(order.plan, encoded, outcome)
    if len(stored) > work.settings.model_cache_bytes:
        details.warnings.append(
            f"At {len(stored):,} bytes, this model is too large to predict with. Raise "
            "ENSEMBLED_MODEL_CACHE_BYTES, or train with fewer or smaller members."
        )
    unseen = outcome.metrics.test or outcome.metrics.oob
    row = {
        **order.model_dump(include={"name", "dataset_id", "test_dataset_id"}),
        "job_id": work.job_id,
        "method": details.learner.method,
        "task": details.task,
        "error": unseen and unseen.error,
        "size_bytes": len(stored),
        "blob_id": work.store(stored),
        "description": as_document(details),
        "encoding": as_document(Encoding(plan=order.plan, training_schema=encoded.schema)),
        "curves": outcome.curves and as_document(outcome.curves),
    }
    return partial(_insert_next_version, row)


def _details(plan: Plan, encoded: Encoded, outcome: Outcome) -> ModelDetails:
    return ModelDetails(
        task=plan.task,
        target=plan.target,
        classes=encoded.schema.classes,
        features=[feature.name for feature in encoded.schema.features],
        ignored=plan.ignored,
        weight=plan.weight,
        group=plan.group,
        seed=plan.seed,
        learner=outcome.learner,
        n_members=outcome.n_members,
        stop_reason=outcome.stop_reason,
        fit_seconds=outcome.fit_seconds,
        warnings=encoded.warnings,
        metrics=outcome.metrics,
    )


def _insert_next_version(row: dict[str, Any], connection: sa.Connection) -> Made:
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
    return Made(model_id=model_id)
