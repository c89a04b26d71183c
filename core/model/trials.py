"""What a search tried."""

from typing import TypeAlias

from pydantic import BaseModel, Field

Value: TypeAlias = bool | int | float | str | None


class Trial(BaseModel):
    number: int = Field(description="From 0, in the order of trying.", examples=[0])
    params: dict[str, Value] = Field(
        description="The options that it set.", examples=[{"max_depth": 4}]
    )
    value: float | None = Field(
        description="The model's `metric`, out of fold on the training rows. Null if it is "
        "undefined there, or the options do not go together.",
        examples=[0.12],
    )
    n_folds: int = Field(
        description="The folds that `value` comes from. Only the best trials go on to all.",
        examples=[3],
    )
    best: bool = Field(description="Whether the model has these options.", examples=[True])
