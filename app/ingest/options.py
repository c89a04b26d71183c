"""What a user may say about how to read a file, and what was used."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Literal, TypeAlias, cast

from pydantic import BaseModel, ConfigDict, Field, field_validator

from app.ingest.dates import pattern_of
from app.ingest.numbers import DecimalMark
from app.patterns import Matching

ColumnType: TypeAlias = Literal["numeric", "categorical", "datetime", "text"]
Ragged: TypeAlias = Literal["error", "pad", "skip"]
Format: TypeAlias = Literal["csv", "parquet", "json", "xlsx", "xls", "ods", "arff"]
_Declaration = Annotated[
    str,
    Matching(
        r"^[\s\S]+:(numeric|categorical|datetime|text)$",
        "give COLUMN:TYPE, where the type is numeric, categorical, datetime or text",
    ),
]

STRING_TYPES = ("categorical", "text")
"""Both are stored as strings, and may be a target, a group or a category."""
LONGEST_TEXT = 20_000
"""The characters of one value of a text feature."""
WHITESPACE = "whitespace"
_NAMED_DELIMITERS = {"tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";", "pipe": "|"}


class ReadOptions(BaseModel):
    """Each option overrides what would be inferred from the file."""

    model_config = ConfigDict(extra="forbid")

    header: bool | None = Field(
        None, description="Whether the first row holds the column names.", examples=[True]
    )
    delimiter: str | None = Field(
        None,
        description="The character between fields, or `tab`, `comma`, `semicolon` or `pipe`; "
        "`whitespace` for runs of spaces.",
        examples=[","],
    )
    decimal: DecimalMark | None = Field(
        None, description="The decimal mark. The other one separates thousands.", examples=["."]
    )
    encoding: str | None = Field(
        None, description="The text encoding, such as `windows-1252`.", examples=["utf-8"]
    )
    sheet: str | None = Field(
        None, description="The name of the sheet to read from a workbook.", examples=["Sheet1"]
    )
    skip_rows: int | None = Field(
        None, ge=0, le=10**6, description="The number of lines above the table.", examples=[0]
    )
    ragged: Ragged = Field(
        "error",
        description="What to do with a row that has too few or too many fields: refuse the file, "
        "`pad` a short row with missing values, or `skip` the row.",
        examples=["error"],
    )
    missing: list[str] = Field(
        [],
        description="A further spelling of a missing value, in any column. Repeatable.",
        examples=[["-999"]],
    )
    date_format: str | None = Field(
        None,
        max_length=100,
        description="How dates are written, in `strftime` codes, such as `%d/%m/%Y`.",
        examples=["%Y-%m-%d"],
    )
    type: list[_Declaration] = Field(
        [],
        description="`COLUMN:TYPE`, where the type is `numeric`, `categorical`, `datetime` or "
        "`text`. Repeatable.",
        examples=[["soil:categorical"]],
    )

    @field_validator("delimiter")
    @classmethod
    def _one_character(cls, delimiter: str | None) -> str | None:
        if delimiter is None or delimiter == WHITESPACE:
            return delimiter
        delimiter = _NAMED_DELIMITERS.get(delimiter, delimiter)
        if len(delimiter) != 1 or delimiter in '"\r\n\0':
            raise ValueError("give one character other than a quote, or `tab` or `whitespace`")
        return delimiter

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, encoding: str | None) -> str | None:
        try:
            if encoding is not None:
                b"a\0\0\0".decode(encoding, "replace")
        except (LookupError, ValueError):
            raise ValueError("give a text encoding such as utf-8 or windows-1252") from None
        return encoding

    @field_validator("date_format")
    @classmethod
    def _known_codes(cls, date_format: str | None) -> str | None:
        if date_format is not None:
            pattern_of(date_format)
        return date_format

    @property
    def has_digit_dates(self) -> bool:
        """Whether the dates look like numbers, as those of %Y%m%d do."""
        return self.date_format is not None and self.date_format.replace("%", "").isalpha()

    @cached_property
    def declared_types(self) -> dict[str, ColumnType]:
        pairs = (declaration.rpartition(":") for declaration in self.type)
        return {name: cast(ColumnType, kind) for name, _, kind in pairs}


class ReadAs(ReadOptions):
    """The value used for each option; null where the format has no use for it."""

    format: Format = Field("csv", description="The format of the file.", examples=["csv"])


@dataclass(frozen=True)
class ReadLimits:
    max_bytes: int
    """Holds for the file as it came and for what it decompresses to."""
    max_columns: int
    threads: int = 1
