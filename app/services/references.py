"""What a model's reference means: an id, `NAME`, `NAME@3`, `NAME@latest` or `NAME@ALIAS`."""

import re
from typing import Any

import sqlalchemy as sa

from app.errors import NotFound
from app.storage.tables import aliases, models

DEFAULT_ALIAS = "production"
LATEST = "latest"

_VERSION = re.compile(r"[0-9]{1,9}")


def resolve(connection: sa.Connection, ref: str) -> str:
    """The id of the model that `ref` means now."""
    name, at, tag = ref.partition("@")
    versions = sa.select(models.c.id).where(models.c.name == name)
    newest = versions.order_by(models.c.version.desc()).limit(1)
    if not at:
        meanings = [sa.select(models.c.id).where(models.c.id == ref), _aliased(name), newest]
    elif tag == LATEST:
        meanings = [newest]
    elif _VERSION.fullmatch(tag):
        meanings = [versions.where(models.c.version == int(tag))]
    else:
        meanings = [_aliased(name, tag)]
    for meaning in meanings:
        if model_id := connection.scalar(meaning):
            return str(model_id)
    if at and connection.scalar(newest):
        raise NotFound(
            f"Model {name!r} has no version or alias {tag[:100]!r}. "
            f"GET /api/v1/models?name={name} lists those that it has."
        )
    raise _no_model(ref)


def find_model(connection: sa.Connection, ref: str) -> sa.Row[Any]:
    """The model's whole row."""
    query = sa.select(models).where(models.c.id == resolve(connection, ref))
    if row := connection.execute(query).first():
        return row
    raise _no_model(ref)


def _aliased(name: str, alias: str = DEFAULT_ALIAS) -> sa.Select[Any]:
    return sa.select(aliases.c.model_id).where(aliases.c.name == name, aliases.c.alias == alias)


def _no_model(ref: str) -> NotFound:
    return NotFound(f"There is no model {ref[:200]!r}. GET /api/v1/models lists them.")
