"""What every part of the API shares: strict requests, pages and problem documents."""

from typing import Generic, TypeVar

from pydantic import BaseModel, ConfigDict, Field

Item = TypeVar("Item")

MAX_PAGE = 100_000
MAX_OFFSET = 2**31 - 1


class Strict(BaseModel):
    """A request, in which an unknown field is a mistake."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class Paging(Strict):
    limit: int = Field(
        100, ge=0, le=MAX_PAGE, description="The most items to return.", examples=[100]
    )
    offset: int = Field(0, ge=0, le=MAX_OFFSET, description="Items to skip.", examples=[0])


class Page(BaseModel, Generic[Item]):
    """Subclass this to give the page a name in the OpenAPI document."""

    items: list[Item] = Field(description="The items from `offset` on.", examples=[[]])
    total: int = Field(description="The number of items on all pages.", examples=[1])


class Fault(BaseModel):
    pointer: str = Field(
        description="The field in the body as it was sent, or the option, as a JSON pointer.",
        examples=["#/learner/estimators/1/max_depth"],
    )
    detail: str = Field(
        description="What is wrong with it.",
        examples=["'learner.estimators.1.max_depth' must be at least 1, not 0."],
    )


class Problem(BaseModel):
    """An error, as RFC 9457 defines it."""

    type: str = Field(
        "about:blank", description="The status alone tells the kind.", examples=["about:blank"]
    )
    title: str = Field(description="The name of the status.", examples=["Not Found"])
    status: int = Field(description="The HTTP status.", examples=[404])
    detail: str = Field(
        description="The cause and the remedy.",
        examples=["There is no model 'rose'. GET /api/v1/models lists them."],
    )
    errors: list[Fault] | None = Field(
        None, description="Each field that is wrong, if the request's form is at fault."
    )
