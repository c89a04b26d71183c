"""Scoring one block of a stored table, on any worker. Each fetches its own rows."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from io import BufferedReader
from typing import NamedTuple, Self

import pyarrow as pa
import pyarrow.parquet as pq

from app.encoding import Encoder
from app.ingest.stored import as_written, group_memory, open_by_groups
from app.services.datasets import find_dataset
from app.services.predictions.option import with_kept
from app.services.predictions.predictor import Predictor
from app.storage import blobs
from app.storage.database import Database
from app.writers.parquet import as_table
from core.runtime.context import Context

BLOCK_BYTES = 4 << 20
"""The size of one block's answer."""
BYTES_PER_KEPT = 16


class Block(NamedTuple):
    group: int
    offset: int
    """Within its row group."""
    rows: range
    """In the dataset."""


class Scored(NamedTuple):
    slices: list[pa.Table]
    warnings: list[str]


@dataclass(frozen=True, eq=False)
class Scorer:
    predictor: Predictor
    keep: list[str]
    reader: partial[blobs.Reader]
    metadata: pq.FileMetaData
    group_bytes: int

    @classmethod
    def of(cls, database: Database, dataset_id: str, predictor: Predictor, keep: list[str]) -> Self:
        with database.read() as connection:
            dataset = find_dataset(connection, dataset_id)
        reader = partial(blobs.Reader, database, dataset.blob_id, dataset.size_bytes)
        with open_by_groups(BufferedReader(reader())) as file:
            return cls(predictor, keep, reader, file.metadata, group_memory(file))

    @property
    def row_bytes(self) -> int:
        return self.predictor.row_bytes + BYTES_PER_KEPT * len(self.keep)

    def blocks(self) -> Iterator[Block]:
        height, stop = max(BLOCK_BYTES // self.row_bytes, 1), 0
        for group in range(self.metadata.num_row_groups):
            start, stop = stop, stop + self.metadata.row_group(group).num_rows
            for first in range(start, stop, height):
                yield Block(group, first - start, range(first, min(first + height, stop)))

    def memory(self) -> int:
        """What one thread takes: a row group, also as the model's table, and its answer."""
        return 2 * self.group_bytes + self.predictor.memory(self.metadata.num_rows) + BLOCK_BYTES

    def score(self, block: Block, context: Context) -> Scored:
        source, columns = BufferedReader(self.reader()), range(self.metadata.num_columns)
        with pq.ParquetFile(source, metadata=self.metadata, read_dictionary=columns) as file:
            cells = file.read_row_group(block.group, use_threads=False)
        cells = cells.slice(block.offset, len(block.rows))
        inputs = Encoder(self.predictor.model.schema, len(cells)).from_table(cells)
        self.predictor.add_warnings(inputs)
        slices, done, written = [], 0, as_written(cells)
        for answer in self.predictor.answers(inputs, context):
            height = len(answer.outputs)
            kept = {name: _spelled_out(written[name].slice(done, height)) for name in self.keep}
            slices.append(as_table(with_kept(kept, answer.columns())))
            done += height
        return Scored(slices, inputs.warnings)


def _spelled_out(values: pa.ChunkedArray) -> pa.Array:
    array = values.combine_chunks()
    return array.dictionary_decode() if pa.types.is_dictionary(array.type) else array
