from typing import Annotated

from fastapi import APIRouter, Path, Query

from app.patterns import Matching
from app.schemas import examples
from app.schemas.models import Model, ModelFilter, ModelPage
from app.services import models
from app.web.parameters import DELETION, NO_QUERY, ModelRef, ServiceParam, example
from app.web.problems import documented

router = APIRouter(prefix="/models", tags=["models"])

Alias = Annotated[
    str,
    Matching(
        r"^[A-Za-z][A-Za-z0-9._-]*$",
        "use only letters, digits, dots, hyphens and underscores, and start with a letter",
    ),
    Path(
        max_length=100,
        description="Such as `production`. It starts with a letter.",
        openapi_examples=example(examples.ALIAS),
    ),
]


@router.get("")
def list_models(service: ServiceParam, wanted: Annotated[ModelFilter, Query()]) -> ModelPage:
    """The models, newest or best first."""
    return models.list_models(service.database, wanted)


@router.get("/{ref}", responses=documented(404))
def get_model(service: ServiceParam, ref: ModelRef) -> Model:
    """A model's features, options, split, metrics and warnings."""
    return models.get_model(service.database, ref)


@router.put("/{ref}/aliases/{alias}", responses=documented(404, 507), dependencies=NO_QUERY)
def set_alias(service: ServiceParam, ref: ModelRef, alias: Alias) -> Model:
    """Point an alias at this version, atomically. Every replica follows within a second."""
    return models.set_alias(service, ref, alias)


@router.delete("/{ref}/aliases/{alias}", responses=documented(404), **DELETION)
def delete_alias(service: ServiceParam, ref: ModelRef, alias: Alias) -> None:
    """Remove an alias. The version that it pointed at stays."""
    models.delete_alias(service, ref, alias)


@router.delete("/{ref}", responses=documented(404, 409), **DELETION)
def delete_model(service: ServiceParam, ref: ModelRef) -> None:
    """Delete one version, with its reports. Refused while an alias points at it."""
    models.delete_model(service, ref)
