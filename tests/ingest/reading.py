"""Uploading without a server."""

import csv
import io
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from app.errors import Refusal
from app.ingest import Profile, ReadLimits, ReadOptions, StoredTable, ingest, read_rows

LIMITS = ReadLimits(max_bytes=1 << 30, max_columns=1000, threads=2)


@dataclass
class Upload:
    profile: Profile
    table: StoredTable
    size: int

    @property
    def rows(self) -> list[dict]:
        return read_rows(self.table, range(self.profile.n_rows))

    @property
    def types(self) -> dict[str, str]:
        return {column.name: column.type for column in self.profile.columns}

    @property
    def warnings(self) -> str:
        return " ".join(self.profile.warnings)

    def __getitem__(self, name: str) -> list:
        return [row[name] for row in self.rows]


def upload(content: str | bytes, limits: ReadLimits = LIMITS, **options) -> Upload:
    with TemporaryDirectory() as folder:
        source, destination = Path(folder, "source"), Path(folder, "table")
        source.write_bytes(content.encode() if isinstance(content, str) else content)
        profile, _ = ingest(source, destination, ReadOptions(**options), limits)
        assert set(Path(folder).iterdir()) == {source, destination}
        stored = destination.read_bytes()
        return Upload(profile, StoredTable.of(stored), len(stored))


def refusal(content: str | bytes, limits: ReadLimits = LIMITS, **options) -> str:
    with pytest.raises(Refusal) as raised:
        upload(content, limits, **options)
    return str(raised.value)


def as_csv(rows, **dialect) -> str:
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n"} | dialect).writerows(rows)
    return text.getvalue()


def one_column(*cells: object, **dialect) -> str:
    """A table whose column `x` holds the cells."""
    return as_csv([["key", "x"], *([f"k{i}", cell] for i, cell in enumerate(cells))], **dialect)
