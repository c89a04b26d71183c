"""Parquet files, with their many types narrowed to text, floats, integers and timestamps."""

from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyarrow import types

from app.errors import Invalid
from app.ingest.dates import TIMESTAMP
from app.ingest.formats.layout import column_names
from app.ingest.formats.source import Source, open_native
from app.ingest.messages import listed
from app.ingest.numbers import parse_integers
from app.ingest.reading import Reading
from app.ingest.text import Values

_BATCH_CELLS = 1 << 21


def read_parquet(source: Source, reading: Reading) -> pa.Table:
    reading.read_as.format = "parquet"
    with open_native(source) as file:
        try:
            return reading.gather(_batches(file, reading))
        except (pa.ArrowException, OSError, UnicodeError) as error:
            if isinstance(error, OSError) and error.errno:
                raise
            raise Invalid("The Parquet file is damaged or cut short. Write it again.") from None


def _batches(file: pa.NativeFile, reading: Reading) -> Iterator[pa.RecordBatch]:
    metadata = pq.read_metadata(file)
    fields = list(metadata.schema.to_arrow_schema())
    reading.check_width(len(fields))
    reading.check_height(metadata.num_rows)
    reading.check_size(metadata.num_rows * len(fields))
    groups = map(metadata.row_group, range(metadata.num_row_groups))
    reading.check_size(sum(group.total_byte_size for group in groups))
    if odd := [field.name for field in fields if _narrow_type(field.type) is None]:
        reading.warn(f"Set aside columns that hold lists, objects or bytes: {listed(odd)}.")
    written = [field.name for field in fields if field.name not in odd]
    if not written:
        raise Invalid(
            "The Parquet file has no column of numbers, text or dates. Send a flat table."
        )
    # Text is read as a dictionary, to learn its full size before it is spelled out.
    parquet = pq.ParquetFile(file, metadata=metadata, read_dictionary=written)
    too_long = {f.name for f in fields if _may_overflow(f.type) and _overflows(parquet, f.name)}
    n_bytes, height = 0, _BATCH_CELLS // len(written) + 1
    for batch in parquet.iter_batches(height, columns=list(dict.fromkeys(written))):
        n_bytes += sum(map(_spelled_out_size, batch.columns))
        reading.check_size(n_bytes)
        columns = [
            values.cast(pa.string()) if name in too_long else _narrowed(values)
            for name, values in zip(batch.schema.names, batch.columns, strict=True)
        ]
        narrowed = pa.record_batch(columns, column_names(batch.schema.names, reading))
        narrowed.validate(full=True)
        yield narrowed


def _may_overflow(kind: pa.DataType) -> bool:
    return bool(types.is_uint64(kind) or (types.is_decimal(kind) and kind.scale == 0))


def _overflows(parquet: pq.ParquetFile, name: str) -> bool:
    """Whole numbers beyond 63 bits are ids, and keep their digits as text."""
    batches = parquet.iter_batches(columns=[name])
    return any(parse_integers(batch.column(0).cast(pa.string())) is None for batch in batches)


def _spelled_out_size(values: Values) -> int:
    if not types.is_dictionary(values.type) or _narrow_type(values.type) != pa.string():
        return 0
    lengths = pc.binary_length(values.dictionary.cast(pa.string()))
    return int(pc.sum(lengths.take(values.indices)).as_py() or 0)


def _narrow_type(kind: pa.DataType) -> pa.DataType | None:
    if types.is_dictionary(kind):
        return _narrow_type(kind.value_type)
    if types.is_integer(kind) or types.is_duration(kind):
        return pa.int64() if types.is_integer(kind) else pa.float64()
    if types.is_decimal(kind) and kind.scale == 0:
        return pa.int64()
    if types.is_floating(kind) or types.is_decimal(kind):
        return pa.float64()
    if types.is_timestamp(kind) or types.is_date(kind):
        return TIMESTAMP
    textual = (pa.string(), pa.large_string(), pa.string_view(), pa.bool_(), pa.null())
    return pa.string() if kind in textual or types.is_time(kind) else None


def _narrowed(values: Values) -> Values:
    kind = _narrow_type(values.type)
    if types.is_duration(values.type):
        per_second = 1000 ** ["s", "ms", "us", "ns"].index(values.type.unit)
        return pc.divide(values.cast(pa.int64()).cast(kind, safe=False), per_second)
    if types.is_decimal(values.type):
        values = values.cast(pa.string())
    return values.cast(kind, safe=kind != TIMESTAMP)
