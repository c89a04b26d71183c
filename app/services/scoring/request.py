"""Submitting a scoring."""

from anyio import to_thread
from pydantic import Field

from app.budget import claim
from app.errors import Invalid
from app.ingest.names import match_names
from app.jobs.job import Order
from app.schemas import examples
from app.schemas.common import Strict
from app.schemas.datasets import MAX_NAME
from app.schemas.jobs import Job
from app.services.context import Service
from app.services.jobs import named_dataset, shown
from app.services.predictions.options import QUERIES
from app.services.scoring.job import Scoring, memory_needed, prepare
from app.services.scoring.scorer import Scorer
from core.runtime.context import Context


class _Subject(Strict):
    dataset_id: str = Field(
        description="The dataset to score: its id, or a name for the newest with that name.",
        examples=[examples.DATASET],
    )
    name: str | None = Field(
        None,
        min_length=1,
        max_length=MAX_NAME,
        description="The name of the result. By default, it is made from the dataset's and the "
        "model's.",
        examples=["scored"],
    )


class ScoringRequest(*QUERIES, _Subject):  # type: ignore[misc]
    """What to score, and any options of a prediction."""


async def submit_scoring(
    service: Service, ref: str, request: ScoringRequest, idempotency_key: str | None = None
) -> Job:
    """Queue the job, once its first row shows that the table and the options suit the model."""
    jobs, database, settings = service.jobs, service.database, service.settings
    if idempotency_key and (
        first := await to_thread.run_sync(jobs.by_idempotency_key, idempotency_key)
    ):
        return shown(service, first)
    model = (await service.models.get(ref)).model
    dataset = await to_thread.run_sync(named_dataset, database, "dataset_id", request.dataset_id)
    columns = {column.name for column in dataset.columns}
    scoring = Scoring(
        name=request.name or f"{dataset.name} scored by {model.name}@{model.version}",
        model_id=model.id,
        dataset_id=dataset.id,
        keep=list(dict.fromkeys(match_names(request.keep, columns, "The dataset"))),
        options=request.model_dump(exclude={"keep", *_Subject.model_fields}, exclude_unset=True),
    )
    predictor = await prepare(scoring, service.models)

    def submit() -> Job:
        scorer = Scorer.of(database, dataset.id, predictor, scoring.keep)
        claim(scorer.table.group_memory())
        [trial] = scorer.score(range(1), Context()).slices
        if trial.num_columns > settings.max_columns:
            raise Invalid(
                f"The result would have {trial.num_columns:,} columns; the limit is "
                f"{settings.max_columns:,}. Ask for fewer options, or raise ENSEMBLED_MAX_COLUMNS."
            )
        order = Order(
            kind="scoring",
            request=scoring.model_dump(mode="json"),
            dataset_ids=[dataset.id],
            model_id=model.id,
            memory=memory_needed(scorer, settings.threads),
            idempotency_key=idempotency_key or None,
        )
        return shown(service, jobs.submit(order))

    return await service.budget.run(submit)
