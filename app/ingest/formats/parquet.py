"""Parquet files, with their many types narrowed to text, floats, integers and timestamps."""

import json
from collections.abc import Callable, Iterator
from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyarrow import types

from app.budget import claim
from app.errors import Invalid
from app.ingest.dates import TIMESTAMP
from app.ingest.formats.layout import column_names
from app.ingest.formats.source import Source, open_native
from app.ingest.messages import listed
from app.ingest.reading import Reading
from app.ingest.text import Values

_BATCH_CELLS = 1 << 21
_BATCH_BYTES = 1 << 26
_MEMORY_PER_CELL = 32
"""Of a batch: as it is decoded, as it is narrowed, and the batch before it."""
_LEAST_CELL_BYTES = 2
"""What a cell would take in a CSV. Parquet can hold millions in a few bytes."""
_BYTES = (pa.binary(), pa.large_binary(), pa.binary_view())
_TEXT = (pa.string(), pa.large_string(), pa.string_view(), *_BYTES)


def read_parquet(source: Source, reading: Reading) -> pa.Table:
    reading.read_as.format = "parquet"
    with open_native(source) as file:
        try:
            return reading.gather(_batches(_Parquet(file, reading), reading))
        except (pa.ArrowException, OSError, UnicodeError) as error:
            if isinstance(error, OSError) and error.errno:
                raise
            raise Invalid(
                "The Parquet file is damaged or cut short, or is encrypted. Write it again."
            ) from None


class _Parquet:
    """Columns go by their place among the file's leaves, since names may repeat or hold dots."""

    def __init__(self, file: pa.NativeFile, reading: Reading) -> None:
        metadata = pq.read_metadata(file)
        self.schema = metadata.schema.to_arrow_schema()
        reading.check_width(len(self.schema))
        reading.check_height(metadata.num_rows)
        groups = list(map(metadata.row_group, range(metadata.num_row_groups)))
        n_rows = max(metadata.num_rows, sum(group.num_rows for group in groups))
        reading.check_size(n_rows * len(self.schema) * _LEAST_CELL_BYTES)
        reading.check_size(sum(group.total_byte_size for group in groups))
        claim(min(max((group.total_byte_size for group in groups), default=0), 4 * _BATCH_BYTES))
        claim(_MEMORY_PER_CELL * min(n_rows * len(self.schema), _BATCH_CELLS))
        self.fields, leaf = {}, 0
        for field in self.schema:
            self.fields[leaf] = field
            leaf += _n_leaves(field.type)
        # Text is read as a dictionary, to learn its full size before it is spelled out.
        texts = [leaf for leaf, field in self.fields.items() if field.type in _TEXT]
        chunks = _column_chunks(file, metadata, texts) if texts else []
        deltas = {leaf for leaf, c in chunks if any("DELTA" in name for name in c.encodings)}
        # Values that share a prefix can each be as long as their whole chunk.
        sizes = (c.total_uncompressed_size for _, c in chunks if "DELTA_BYTE_ARRAY" in c.encodings)
        self._most_rows = max(_BATCH_BYTES // max(sum(sizes), 1), 64)
        self._reading, self._n_groups = reading, len(groups)
        self._file = pq.ParquetFile(
            file,
            metadata=metadata,
            read_dictionary=[leaf for leaf in texts if leaf not in deltas],
            coerce_int96_timestamp_unit="ms",
        )

    def batches(self, leaves: list[int]) -> Iterator[pa.RecordBatch]:
        height, n_bytes = min(_BATCH_CELLS // len(leaves) + 1, self._most_rows), 0
        for batch in self._file.reader.iter_batches(height, range(self._n_groups), leaves):
            size = sum(map(_spelled_out_size, batch.columns))
            self._reading.check_size(n_bytes := n_bytes + size)
            step = len(batch) * _BATCH_BYTES // max(size, 1) + 1
            yield from (batch.slice(start, step) for start in range(0, len(batch), step))

    def all_convert(self, leaf: int, convert: Callable[[Values], Values]) -> bool:
        try:
            for batch in self.batches([leaf]):
                convert(batch.column(0))
        except pa.ArrowInvalid:
            return False
        return True


def _column_chunks(
    file: pa.NativeFile, metadata: pq.FileMetaData, leaves: list[int]
) -> list[tuple[int, pq.ColumnChunkMetaData]]:
    """Arrow aborts the process if it is asked for a chunk that is damaged or encrypted. A reader
    that plans its reads ahead meets the same faults in all the chunks, and raises them."""
    groups = range(metadata.num_row_groups)
    planner = pq.ParquetFile(file, metadata=metadata, pre_buffer=True).reader
    next(planner.iter_batches(1, groups, leaves, use_threads=False), None)
    return [(leaf, metadata.row_group(group).column(leaf)) for leaf in leaves for group in groups]


def _batches(parquet: _Parquet, reading: Reading) -> Iterator[pa.RecordBatch]:
    kinds = {leaf: _final_type(parquet, leaf) for leaf in parquet.fields}
    if odd := [parquet.fields[leaf].name for leaf, kind in kinds.items() if kind is None]:
        reading.warn(f"Set aside columns that hold lists, objects or bytes: {listed(odd)}.")
    leaves = [leaf for leaf, kind in kinds.items() if kind is not None]
    if not leaves:
        raise Invalid(
            "The Parquet file has no column of numbers, text or dates. Send a flat table."
        )
    written = [parquet.fields[leaf].name for leaf in leaves]
    names, indexes = column_names(written, reading), _index_names(parquet.schema)
    reading.index_columns |= {
        new for new, old in zip(names, written, strict=True) if old in indexes
    }
    fields = zip(names, map(parquet.fields.__getitem__, leaves), strict=True)
    reading.byte_columns |= {name for name, field in fields if field.type in _BYTES}
    for batch in parquet.batches(leaves):
        columns = map(_narrowed, batch.columns, map(kinds.get, leaves))
        narrowed = pa.record_batch(list(columns), names)
        narrowed.validate(full=True)
        yield narrowed


def _index_names(schema: pa.Schema) -> list[object]:
    """The columns that pandas or Dask kept as its index."""
    names: list[object] = ["__null_dask_index__"]
    with suppress(ValueError, LookupError, TypeError, RecursionError):
        names += json.loads(schema.metadata[b"pandas"])["index_columns"]
    return names


def _n_leaves(kind: pa.DataType) -> int:
    kind = getattr(kind, "storage_type", kind)
    return sum(_n_leaves(kind.field(i).type) for i in range(kind.num_fields)) or 1


def _spelled_out_size(values: Values) -> int:
    if values.type in _TEXT:
        return int(values.nbytes)
    if not types.is_dictionary(values.type) or values.type.value_type not in _TEXT:
        return 0
    lengths = pc.binary_length(values.dictionary.cast(pa.large_binary()))
    return int(pc.sum(lengths.take(values.indices)).as_py() or 0)


def _final_type(parquet: _Parquet, leaf: int) -> pa.DataType | None:
    """Bytes are text if they are all UTF-8. So are whole numbers beyond 63 bits, which are ids."""
    kind = parquet.fields[leaf].type
    if kind in _BYTES:
        return pa.string() if parquet.all_convert(leaf, _as_text) else None
    if types.is_uint64(kind) or (types.is_decimal(kind) and kind.scale == 0):
        fits = parquet.all_convert(leaf, lambda values: _as_text(values).cast(pa.int64()))
        return pa.int64() if fits else pa.string()
    return _narrow_type(kind)


def _narrow_type(kind: pa.DataType) -> pa.DataType | None:
    if types.is_dictionary(kind):
        return _narrow_type(kind.value_type)
    if types.is_integer(kind):
        return pa.int64()
    if types.is_floating(kind) or types.is_decimal(kind) or types.is_duration(kind):
        return pa.float64()
    if types.is_timestamp(kind) or types.is_date(kind):
        return pa.timestamp("ms", kind.tz) if types.is_timestamp(kind) else TIMESTAMP
    return pa.string() if kind in (*_TEXT, pa.bool_(), pa.null()) or types.is_time(kind) else None


def _as_text(values: Values) -> Values:
    return values.cast(pa.string())


def _narrowed(values: Values, kind: pa.DataType) -> Values:
    if types.is_duration(values.type):
        per_second = 1000 ** ["s", "ms", "us", "ns"].index(values.type.unit)
        return pc.divide(values.cast(pa.int64()).cast(kind, safe=False), per_second)
    if types.is_decimal(values.type):
        values = _as_text(values)
    values = values.cast(kind, safe=not types.is_timestamp(kind))
    if getattr(kind, "tz", None):
        pc.local_timestamp(values[:1])  # Refuses a zone that does not exist.
    return values
