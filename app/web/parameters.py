"""What routes take from a request, declared once."""

from typing import Annotated, Any, cast

from fastapi import Depends, Header, Path, Request, Response
from fastapi.openapi.models import Example

from app.errors import Invalid
from app.schemas import examples
from app.services.context import Service


def example(value: Any) -> dict[str, Example]:
    """In the form that the docs page fills in for the reader."""
    return {"example": {"value": value}}


async def _service(request: Request) -> Service:
    return cast(Service, request.state.service)


async def _refuse_options(request: Request) -> None:
    if name := next(iter(request.query_params), None):
        raise Invalid(f"This call takes no query options. Remove {name[:60]!r}.")


NO_QUERY = [Depends(_refuse_options)]
"""For a route that changes something: `DELETE /models/NAME?version=3` must not delete another."""

DELETION: dict[str, Any] = {
    "status_code": 204,
    "response_class": Response,
    "dependencies": NO_QUERY,
}

ServiceParam = Annotated[Service, Depends(_service)]
DatasetRef = Annotated[
    str,
    Path(
        alias="id",
        description="A dataset's id, or a name for the newest with that name.",
        openapi_examples=example(examples.DATASET),
    ),
]
ModelRef = Annotated[
    str,
    Path(
        description="A model's id, `NAME@3`, `NAME@ALIAS` or `NAME@latest`. A bare `NAME` is its "
        "`production` alias once that is set, and until then its newest version.",
        openapi_examples=example(examples.MODEL),
    ),
]
IdempotencyKey = Annotated[
    str | None,
    Header(
        alias="Idempotency-Key",
        max_length=255,
        description="Makes a retry safe: a key that was used before gets that first job back.",
        examples=["nightly-2025-06-01"],
    ),
]
