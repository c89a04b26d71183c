"""pandas and Polars frames to Parquet and back, with their types."""

import io
from collections.abc import Container, Sized
from importlib import import_module
from importlib.util import find_spec
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyarrow import types

LIBRARIES = ("pandas", "polars")

_BOOLEANS = pa.array(["false", "true"])


def library_of(data: object) -> str | None:
    packages = {kind.__module__.partition(".")[0] for kind in type(data).__mro__}
    return next((library for library in LIBRARIES if library in packages), None)


def to_arrow(data: Any) -> pa.Table:
    """From a frame, a row, a list of rows, a dict of columns, or whatever else Arrow takes."""
    if type(data).__name__ == "Series":
        raise TypeError("Give a frame, not a series. For one row, use `frame.iloc[[row]]`.")
    if library_of(data) == "pandas":
        return _from_pandas(data)
    if isinstance(data, dict) and all(map(_is_single, data.values())):
        data = [data]
    if isinstance(data, list):
        return from_rows(data)
    if library_of(data) == "polars":
        return data.lazy().collect().to_arrow()
    return pa.table(data)


def to_parquet(table: pa.Table) -> BinaryIO:
    file = io.BytesIO()
    pq.write_table(table, file)
    file.seek(0)
    return file


def numbered_categories(table: pa.Table) -> list[str]:
    """Categories such as 1, 2 and 3, which Parquet alone would pass off as numbers."""
    return [
        field.name
        for field in table.schema
        if types.is_dictionary(field.type)
        and (types.is_integer(field.type.value_type) or types.is_floating(field.type.value_type))
    ]


def read_parquet(content: bytes, categories: list[str] | None = None) -> pa.Table:
    return pq.ParquetFile(pa.BufferReader(content), read_dictionary=categories).read()


def from_rows(rows: list[dict[str, Any]]) -> pa.Table:
    names = dict.fromkeys(name for row in rows for name in row)
    return pa.table({name: _column([row.get(name) for row in rows]) for name in names})


def to_frame(table: pa.Table, library: str | None) -> Any:
    """In `library`, or else in the first that is installed."""
    library = library or next(filter(find_spec, LIBRARIES), None)
    if library is None:
        raise ImportError("This call gives a DataFrame. Install pandas or polars.")
    if library == "polars":
        return import_module("polars").from_arrow(table)
    pandas = import_module("pandas")
    nullable = {pa.bool_(): pandas.BooleanDtype(), pa.int64(): pandas.Int64Dtype()}
    return pandas.DataFrame(
        {
            name: column.to_pandas(
                date_as_object=False, types_mapper=nullable.get if column.null_count else None
            )
            for name, column in zip(table.column_names, table.columns, strict=True)
        }
    )


def with_booleans(table: pa.Table, names: Container[str] | None = None) -> pa.Table:
    """The service keeps booleans as the text `true` and `false`. `names` limits the columns."""
    columns = [
        column.cast(pa.string()).cast(pa.bool_())
        if (names is None or name in names) and _spells_booleans(column)
        else column
        for name, column in zip(table.column_names, table.columns, strict=True)
    ]
    return pa.table(columns, table.column_names)


def with_zones(table: pa.Table, times: list[str]) -> pa.Table:
    """The service gives times that had a zone as text with an offset. They become times in UTC."""
    for name in times:
        if not types.is_temporal(table[name].type):
            zoned = table[name].cast(pa.string()).cast(pa.timestamp("ms", "UTC"))
            table = table.set_column(table.column_names.index(name), name, zoned)
    return table


def answers_to(rows: Any, table: pa.Table, keep: list[str], library: str | None) -> Any:
    """Predictions as a frame like `rows`, with its index and its own copies of the kept columns."""
    classes = {name for name in table.column_names[len(keep) :] if name.startswith("probability_")}
    labels = ["prediction"] if classes == {"probability_false", "probability_true"} else []
    answers = to_frame(with_booleans(table, labels), library_of(rows) or library)
    kept = zip(table.column_names, keep, strict=False)
    if library_of(rows) == "pandas":
        own = {name: rows[source].array for name, source in kept if source in rows}
        return answers.set_axis(rows.index).assign(**own)
    if library_of(rows) == "polars":
        rows = rows.lazy().collect()
        return answers.with_columns(
            **{name: rows[source] for name, source in kept if source in rows}
        )
    return answers


def _from_pandas(frame: Any) -> pa.Table:
    """An index that has a name, or holds dates, goes along as the rows' labels."""
    frame = frame.set_axis(list(map(str, frame.columns)), axis="columns")
    if frame.columns.has_duplicates:
        name = frame.columns[frame.columns.duplicated()][0]
        raise ValueError(f"The frame has several columns named {name!r}. Rename them.")
    for name, column in list(frame.items()):
        if hasattr(column, "sparse"):
            frame[name] = column.sparse.to_dense()
        elif not _has_plain_type(column):
            frame[name] = column.astype(object).map(str, na_action="ignore")
    if hasattr(frame.index, "to_timestamp"):
        frame.index = frame.index.to_timestamp()
    if frame.index.dtype.kind == "M" and frame.index.name is None:
        frame = frame.rename_axis("index")
    return pa.Table.from_pandas(frame, preserve_index=any(frame.index.names))


def _is_single(value: object) -> bool:
    return isinstance(value, str) or not isinstance(value, Sized)


def _has_plain_type(column: Any) -> bool:
    """Mixed objects, periods and intervals have none, and go as text."""
    try:
        kind = pa.array(column, from_pandas=True).type
    except (pa.ArrowException, OverflowError):
        return False
    return not isinstance(_value_type(kind), pa.BaseExtensionType)


def _value_type(kind: pa.DataType) -> pa.DataType:
    return kind.value_type if types.is_dictionary(kind) else kind


def _column(values: list[Any]) -> pa.Array:
    try:
        return pa.array(values, from_pandas=True)
    except (pa.ArrowException, OverflowError):
        return pa.array([None if value is None else str(value) for value in values])


def _spells_booleans(column: pa.ChunkedArray) -> bool:
    is_text = _value_type(column.type) in (pa.string(), pa.large_string())
    return is_text and bool(pc.all(pc.is_in(column.drop_null(), _BOOLEANS)).as_py())
