"""Deleting a dataset, alone or with all that depends on it."""

from dataclasses import dataclass

import sqlalchemy as sa

from app.errors import Conflict
from app.jobs.queue import end
from app.services.contents import blobs_of
from app.services.context import Service
from app.services.datasets import find_dataset
from app.storage import blobs
from app.storage.database import Database, take_turn
from app.storage.tables import aliases, datasets, holds, jobs, models, reports

MAX_USERS_NAMED = 5


@dataclass(frozen=True)
class Dependents:
    models: list[str]
    """Those trained or tested on the dataset, as `NAME@VERSION`."""
    aliases: list[str]
    """Theirs, as `NAME@ALIAS`."""
    jobs: list[str]
    """The ids of the unfinished jobs that read it."""


def dependents(database: Database, dataset_id: str) -> Dependents:
    its_models = sa.select(models.c.name, models.c.version).where(_uses(dataset_id))
    its_aliases = sa.select(aliases.c.name, aliases.c.alias).join(models).where(_uses(dataset_id))
    with database.read() as connection:
        found = (connection.execute(query).all() for query in (its_models, its_aliases))
        versions, pointers = ([f"{name}@{tag}" for name, tag in sorted(rows)] for rows in found)
        return Dependents(versions, pointers, list(connection.scalars(_readers(dataset_id))))


def delete_dataset(service: Service, ref: str, with_models: bool = False) -> None:
    database = service.database
    try:
        with database.write() as connection:
            dataset = find_dataset(connection, ref)
            namesakes = sa.exists().where(datasets.c.name == ref, datasets.c.id != dataset.id)
            if ref != dataset.id and connection.scalar(sa.select(namesakes)):
                raise Conflict(f"Several datasets are named {ref!r}. Delete one by its id.")
            its_reports = sa.select(reports.c.blob_id).where(reports.c.dataset_id == dataset.id)
            # The parts that other datasets share are named by them, and so are not freed.
            blob_ids = [*blobs_of(connection, dataset), *connection.scalars(its_reports)]
            model_ids = _delete_models(connection, dataset.id, blob_ids) if with_models else []
            connection.execute(sa.delete(datasets).where(datasets.c.id == dataset.id))
    except sa.exc.IntegrityError:
        raise Conflict(
            f"Dataset {dataset.name!r} is in use by {_users(dependents(database, dataset.id))}. "
            "Delete its models and cancel its jobs first, or give `with_models=true`."
        ) from None
    service.models.forget_references()
    for model_id in model_ids:
        service.models.drop(model_id)
    for blob_id in blob_ids:
        blobs.discard(database, blob_id)


def _delete_models(connection: sa.Connection, dataset_id: str, blob_ids: list[str]) -> list[str]:
    """With their aliases, reports and jobs. Adds what they stored to `blob_ids`."""
    take_turn(connection, "aliases")
    take_turn(connection, "enqueue")  # Or a job could be added unseen, and then fail.
    doomed = sa.select(models.c.id).where(_uses(dataset_id))
    its_jobs = jobs.c.id.in_(_readers(dataset_id)) | jobs.c.model_id.in_(doomed)
    end(connection, its_jobs, "cancelled", error="Its dataset was deleted.")
    blob_ids += connection.scalars(
        sa.select(reports.c.blob_id).where(reports.c.model_id.in_(doomed))
    )
    connection.execute(sa.delete(aliases).where(aliases.c.model_id.in_(doomed)))
    deleting = sa.delete(models).where(_uses(dataset_id)).returning(models.c.id, models.c.blob_id)
    deleted = connection.execute(deleting).all()
    blob_ids += [model.blob_id for model in deleted]
    return [model.id for model in deleted]


def _uses(dataset_id: str) -> sa.ColumnElement[bool]:
    return (models.c.dataset_id == dataset_id) | (models.c.test_dataset_id == dataset_id)


def _readers(dataset_id: str) -> sa.Select[str]:
    return sa.select(holds.c.job_id).where(holds.c.dataset_id == dataset_id)


def _users(found: Dependents) -> str:
    users = [f"model {name}" for name in found.models] + [f"job {job}" for job in found.jobs]
    if len(users) > MAX_USERS_NAMED:
        users[MAX_USERS_NAMED:] = [f"and {len(users) - MAX_USERS_NAMED} more"]
    return ", ".join(users) or "a job"
