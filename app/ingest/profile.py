"""What is known of a table without reading it again."""

from pydantic import BaseModel, Field

from app.ingest.numbers import EXACT_BELOW, DecimalMark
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
    utc_offset: int | None = Field(
        default=None,
        description="Set if the times had offsets from UTC. Models then see each time on the clock "
        "that it was written on, and move one that is sent in UTC by this many minutes.",
        examples=[60],
    )
    percent: bool = Field(
        default=False, description="Whether the numbers were percentages.", examples=[False]
    )
    quoted: bool = Field(
        default=False,
        description="Whether the file had all its text in quotes, so that a bare `NA` was missing.",
        examples=[False],
    )
    unit: str | None = Field(
        default=None, description="The unit written after the numbers.", examples=["kg"]
    )
    missing: list[str] = Field(
        default=[], description="Further spellings of a missing value.", examples=[["-999"]]
    )
    words_are_missing: bool = Field(
        default=False,
        description="Whether any other word is missing too, since there were too many to list.",
        examples=[False],
    )


class Column(BaseModel):
    name: str = Field(description="The column's name.", examples=["height_cm"])
    type: ColumnType = Field(description="How its values are understood.", examples=["numeric"])
    n_missing: int = Field(description="The number of rows without a value.", examples=[2])
    n_distinct: int = Field(
        description="The number of different values. Where a large dataset has been appended to, "
        "a count in the thousands is an estimate.",
        examples=[94],
    )
    n_labels: int | None = Field(
        default=None,
        description="The number of classes that it would give, if more than `n_distinct`: as "
        "classes, 1.1 and 1.10 are two.",
        examples=[None],
    )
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
        description="Whether it is an index column, as pandas and R write.",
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

    @property
    def has_long_numbers(self) -> bool:
        """Whether floats might merge some of them, as they do long ids."""
        return max(abs(self.min or 0), abs(self.max or 0)) >= EXACT_BELOW

    @property
    def keeps_text(self) -> bool:
        """Whether its typed values lose something, so that their text is stored as well."""
        return self.n_labels is not None or self.spelling.utc_offset is not None


class Profile(BaseModel):
    n_rows: int = Field(description="The number of rows.", examples=[400])
    columns: list[Column] = Field(description="The columns, in the file's order.")
    warnings: list[str] = Field(
        description="What was set aside, or needs attention.", examples=[[]]
    )
    read_as: ReadAs = Field(description="The value used for each read option.")
