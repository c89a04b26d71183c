"""What routes take from a request, declared once."""

from typing import Annotated, Any, cast

from fastapi import Depends, Path, Request
from fastapi.openapi.models import Example

from app.schemas import examples
from app.services.context import Service


def example(value: Any) -> dict[str, Example]:
    """In the form that the docs page fills in for the reader."""
    return {"example": {"value": value}}


async def _service(request: Request) -> Service:
    return cast(Service, request.state.service)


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
