"""What is known of a table without reading it again."""

from pydantic import BaseModel, Field

from app.ingest.numbers import DecimalMark
from app.ingest.options import STRING_TYPES, ColumnType, ReadAs


class ParseFormat(BaseModel):
    """How a column's values were written. Predictions are read in the same way."""

    decimal: DecimalMark | None = Field(
        default=None,
        description="The decimal mark, where the file's numbers had commas in them.",
        examples=[","],
    )
    date_format: str | None = Field(
        default=None, description="The form of the dates.", examples=["%d/%m/%Y"]
    )
    utc_offset: int = Field(
        default=0,
        description="The minutes ahead of UTC at which most of the times were written. A date's "
        "weekday and hour are taken on that clock.",
        examples=[60],
    )
    unit: str | None = Field(
        default=None, description="The unit written after the numbers.", examples=["kg"]
    )
    missing: list[str] = Field(
        default=[], description="Further spellings of a missing value.", examples=[["-999"]]
    )


class Column(BaseModel):
    name: str = Field(description="The column's name.", examples=["height_cm"])
    type: ColumnType = Field(description="How its values are understood.", examples=["numeric"])
    n_missing: int = Field(description="The number of rows without a value.", examples=[2])
    n_distinct: int = Field(description="The number of different values.", examples=[94])
    min: float | None = Field(default=None, description="The least number.", examples=[12.5])
    max: float | None = Field(default=None, description="The greatest number.", examples=[88.0])
    examples: list[str] = Field(
        default=[],
        description="The most frequent texts, or the least, middle and greatest number or date.",
        examples=[["12.5", "41", "88"]],
    )
    whole: bool = Field(
        default=False,
        description="Whether every number is whole, or every date is without a time of day.",
        examples=[False],
    )
    max_length: int | None = Field(
        default=None, description="The characters of the longest text.", examples=[None]
    )
    mean_length: float | None = Field(
        default=None, description="The characters of an average text.", examples=[None]
    )
    row_labels: bool = Field(
        default=False,
        description="Whether it is an unnamed index column, as pandas and R write.",
        examples=[False],
    )
    stray_words: list[str] = Field(
        default=[],
        description="Words in a column that otherwise holds numbers. It cannot be trained on "
        "until it is uploaded with a `type`.",
        examples=[[]],
    )
    spelling: ParseFormat = Field(
        default=ParseFormat(), description="How the values were written.", examples=[{}]
    )

    @property
    def holds_strings(self) -> bool:
        return self.type in STRING_TYPES


class Profile(BaseModel):
    n_rows: int = Field(description="The number of rows.", examples=[400])
    columns: list[Column] = Field(description="The columns, in the file's order.")
    warnings: list[str] = Field(
        description="What was set aside, or needs attention.", examples=[[]]
    )
    read_as: ReadAs = Field(description="The value used for each read option.")
