from datetime import datetime

from pydantic import Field

from app.ingest import Profile, ReadOptions
from app.schemas import examples
from app.schemas.common import Page

MAX_NAME = 255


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
    size_bytes: int = Field(description="Its size as stored.", examples=[4096])
    created_at: datetime = Field(description="When it was uploaded.", examples=[examples.MOMENT])


class DatasetPage(Page[Dataset]):
    """Newest first."""


class RowPage(Page[dict[str, int | float | str | None]]):
    """Rows as they were understood: numbers, text, ISO 8601 dates, and null where missing."""
