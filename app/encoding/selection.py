"""The fields of a job that say what to learn, from which columns and rows."""

from pydantic import BaseModel, ConfigDict, Field

from app.encoding.schema import Task


class Selection(BaseModel):
    model_config = ConfigDict(extra="forbid")

    target: str = Field(description="The column to predict.", examples=["species"])
    task: Task | None = Field(
        default=None,
        description="By default `classification` for text or two values, else `regression`. "
        "It must be given for whole numbers with 3 to 20 values.",
        examples=["classification"],
    )
    features: list[str] | None = Field(
        default=None,
        min_length=1,
        description="The columns to learn from. By default all but row labels, row numbers, "
        "empty columns and text that is over 90% distinct.",
        examples=[["height_cm", "soil"]],
    )
    exclude: list[str] = Field(default=[], description="Columns to leave out.", examples=[["sown"]])
    weight: str | None = Field(
        default=None, description="A column of row weights. It is not a feature.", examples=[None]
    )
    group: str | None = Field(
        default=None,
        description="A column whose rows stay together in the holdout, folds and bootstrap. "
        "It is not a feature.",
        examples=[None],
    )
    test_fraction: float = Field(
        default=0.2,
        ge=0,
        lt=1,
        description="The share of each class to hold out for testing; 0 trains on every row.",
        examples=[0.2],
    )
    seed: int = Field(
        default=0,
        ge=0,
        lt=2**63,
        description="The same data, request and seed give the same model.",
        examples=[0],
    )
