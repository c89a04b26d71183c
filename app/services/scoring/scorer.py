"""Scoring one block of a stored table, on any worker. Each fetches its own rows."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple, Self

import pyarrow as pa

from app.encoding import Encoder
from app.ingest import StoredTable
from app.ingest.stored import as_written
from app.services.datasets import open_table
from app.services.predictions.option import with_kept
from app.services.predictions.predictor import Predictor
from app.storage.database import Database
from app.writers.parquet import as_table
from core.runtime.context import Context

BLOCK_BYTES = 4 << 20
"""The size of one block's answer."""
BYTES_PER_KEPT = 16


class Scored(NamedTuple):
    slices: list[pa.Table]
    warnings: list[str]


@dataclass(frozen=True, eq=False)
class Scorer:
    predictor: Predictor
    keep: list[str]
    table: StoredTable

    @classmethod
    def of(cls, database: Database, dataset_id: str, predictor: Predictor, keep: list[str]) -> Self:
        return cls(predictor, keep, open_table(database, dataset_id))

    @property
    def row_bytes(self) -> int:
        return self.predictor.row_bytes + BYTES_PER_KEPT * len(self.keep)

    def blocks(self) -> Iterator[range]:
        height = max(BLOCK_BYTES // self.row_bytes, 1)
        for start, stop in pairwise(self.table.edges.tolist()):
            for first in range(start, stop, height):
                yield range(first, min(first + height, stop))

    def memory(self) -> int:
        """What one thread takes: a row group, also as the model's table, and its answer."""
        return 2 * self.table.group_memory() + self.predictor.memory(len(self.table)) + BLOCK_BYTES

    def score(self, block: range, context: Context) -> Scored:
        cells = self.table.read(block)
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
