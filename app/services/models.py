"""Listing, aliasing and deleting models."""

from collections import defaultdict
from typing import Any

import sqlalchemy as sa

from app.errors import Conflict, Invalid, NotFound
from app.jobs.queue import cancel_for_model
from app.schemas.models import Model, ModelFilter, ModelPage
from app.services.context import Service
from app.services.paging import read_page
from app.services.ranking import Standing, rank
from app.services.references import DEFAULT_ALIAS, LATEST, find_model, resolve
from app.storage import blobs
from app.storage.database import Database, take_turn, upsert
from app.storage.tables import aliases, models, reports

_SHOWN = [models.c[name] for name in Model.model_fields if name in models.c]


def list_models(database: Database, wanted: ModelFilter) -> ModelPage:
    filters = wanted.model_dump(include={"dataset_id", "name"}, exclude_none=True)
    query: sa.Select[Any] = sa.select(*_SHOWN, models.c.description).filter_by(**filters)
    with database.read() as connection:
        pointers, query = _aliases(connection), query.order_by(models.c.id.desc())
        if wanted.sort == "newest":
            rows, total = read_page(connection, query, wanted)
            return ModelPage(items=[_described(row, pointers[row.id]) for row in rows], total=total)
        standings = connection.execute(query.with_only_columns(models.c.id, models.c.standing))
        places = rank(((row.id, Standing(**row.standing)) for row in standings), wanted.sort)
        items = [
            _described(row, pointers[model_id])
            for model_id in list(places)[wanted.offset :][: wanted.limit]
            for row in connection.execute(query.where(models.c.id == model_id))
        ]
    return ModelPage(items=items, total=len(places), ranks=places)


def get_model(database: Database, ref: str) -> Model:
    with database.read() as connection:
        return _with_aliases(connection, find_model(connection, ref))


def list_versions(database: Database, name: str) -> list[int]:
    query = sa.select(models.c.version).where(models.c.name == name).order_by(models.c.version)
    with database.read() as connection:
        return list(connection.scalars(query))


def delete_model(service: Service, ref: str) -> None:
    with service.database.write() as connection:
        take_turn(connection, "aliases")
        model = find_model(connection, ref)
        if pointers := _aliases(connection, aliases.c.model_id == model.id)[model.id]:
            raise Conflict(
                f"{model.name}@{model.version} has the alias {', '.join(map(repr, pointers))}. "
                "Point it at another version, or delete it, first."
            )
        cancel_for_model(connection, model.id)
        its_reports = sa.select(reports.c.blob_id).where(reports.c.model_id == model.id)
        blob_ids = [model.blob_id, *connection.scalars(its_reports)]
        connection.execute(sa.delete(models).where(models.c.id == model.id))
    service.models.forget_references()
    service.models.drop(model.id)
    for blob_id in blob_ids:
        blobs.discard(service.database, blob_id)


def set_alias(service: Service, ref: str, alias: str) -> Model:
    if alias == LATEST:
        raise Invalid(f"'{LATEST}' always means the newest version. Choose another alias.")
    with service.database.write() as connection:
        take_turn(connection, "aliases")
        model = find_model(connection, ref)
        if (ref, alias) == (model.name, DEFAULT_ALIAS) and (
            resolve(connection, f"{ref}@{LATEST}") != model.id
        ):
            raise Invalid(
                f"{ref!r} means {ref}@{model.version}, which has this alias already. Name the "
                f"version to promote, such as {ref}@{LATEST}."
            )
        connection.execute(
            upsert(connection, aliases)
            .values(name=model.name, alias=alias, model_id=model.id)
            .on_conflict_do_update(index_elements=["name", "alias"], set_={"model_id": model.id})
        )
        described = _with_aliases(connection, model)
    service.models.forget_references()
    return described


def delete_alias(service: Service, ref: str, alias: str) -> None:
    """A bare name loses the alias wherever it points; a version, only if it has it."""
    with service.database.write() as connection:
        model = find_model(connection, ref)
        owner = aliases.c.name == ref if ref == model.name else aliases.c.model_id == model.id
        deleting = sa.delete(aliases).where(owner, aliases.c.alias == alias)
        if not connection.execute(deleting).rowcount:
            raise NotFound(
                f"{ref} has no alias {alias!r}. "
                f"GET /api/v1/models?name={model.name} shows each version's aliases."
            )
    service.models.forget_references()


def _aliases(
    connection: sa.Connection, *conditions: sa.ColumnElement[bool]
) -> defaultdict[str, list[str]]:
    query = sa.select(aliases.c.model_id, aliases.c.alias).where(*conditions)
    by_model = defaultdict(list)
    for model_id, alias in connection.execute(query.order_by(aliases.c.alias)):
        by_model[model_id].append(alias)
    return by_model


def _with_aliases(connection: sa.Connection, row: sa.Row[Any]) -> Model:
    return _described(row, _aliases(connection, aliases.c.model_id == row.id)[row.id])


def _described(row: sa.Row[Any], pointers: list[str]) -> Model:
    columns = {column.name: getattr(row, column.name) for column in _SHOWN}
    return Model.model_validate(row.description | columns | {"aliases": pointers}, strict=False)
