from datetime import datetime
from typing import Annotated, Literal

from pydantic import Field

from app.ingest import Column, Profile, ReadOptions
from app.schemas import examples
from app.schemas.common import Page, Strict

MAX_NAME = 255
MAX_LISTED_COLUMNS = 50

Row = Annotated[int, Field(ge=0, lt=2**63)]


class UploadOptions(ReadOptions):
    name: str | None = Field(
        None,
        min_length=1,
        max_length=MAX_NAME,
        description="What to call the dataset. By default, the file's name.",
        examples=[examples.DATASET],
    )


class Dataset(Profile):
    id: str = Field(description="An opaque id.", examples=[examples.ID])
    name: str = Field(description="Need not be unique.", examples=[examples.DATASET])
    size_bytes: int = Field(
        description="Its size as stored, with the rows that it shares with other datasets.",
        examples=[4096],
    )
    created_at: datetime = Field(description="When it was uploaded.", examples=[examples.MOMENT])
    parent_id: str | None = Field(
        description="The dataset that this is a revision of, which may have been deleted since.",
        examples=[None],
    )


class ListedDataset(Dataset):
    n_columns: int = Field(description="The number of columns.", examples=[5])
    columns: list[Column] | None = Field(  # type: ignore[assignment]
        description=f"Null if there are over {MAX_LISTED_COLUMNS}: get that dataset by itself."
    )


class FileOptions(Strict):
    format: Literal["csv", "parquet"] = Field(
        "csv", description="The format of the file.", examples=["csv"]
    )


class DeleteOptions(Strict):
    with_models: bool = Field(
        False,
        description="Also delete every model that was trained or tested on it, with their aliases "
        "and reports, and cancel the jobs that read it.",
        examples=[False],
    )


class Cell(Strict):
    row: Row = Field(description="The row's position.", examples=[7])
    column: str = Field(description="The column's name.", examples=["species"])
    value: bool | int | float | str | None = Field(
        description="Read as the column's values were. Null makes it missing.", examples=["aster"]
    )


class Revision(Strict):
    """Rows are counted before any is dropped, and appended ones follow the dataset's own."""

    append: str | None = Field(
        None,
        min_length=1,
        description="A dataset with the same columns, whose rows are added at the end. Without "
        "`set` or `drop`, nothing is copied, so a dataset can grow past the size of one upload.",
        examples=[None],
    )
    set: list[Cell] = Field(
        [],
        description="The cells to change.",
        examples=[[{"row": 7, "column": "species", "value": "aster"}]],
    )
    drop: list[Row] = Field([], description="The rows to leave out.", examples=[[12]])
    name: str | None = Field(
        None,
        min_length=1,
        max_length=MAX_NAME,
        description="By default the same name, which then means the revision.",
        examples=["plants-mended"],
    )


class DatasetPage(Page[ListedDataset]):
    """Newest first."""


class RowPage(Page[dict[str, int | float | str | None]]):
    """Rows as they were understood: numbers, text, ISO 8601 dates, and null where missing."""
