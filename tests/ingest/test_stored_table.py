"""Reading any rows and columns of a table that is stored in parts."""

import pickle

import numpy as np
import pyarrow as pa
import pytest

from app.ingest import StoredTable
from app.ingest.sketch import ColumnSketch
from tests.ingest.writing import parquet

PARTS = [
    {"n": list(range(10)), "a.b": [f"w{i % 3}" for i in range(10)]},
    {"extra": [0] * 7, "a.b": [None, *"uvwxyz"], "n": [i + 0.5 for i in range(7)]},
]
ROWS = [row for part in PARTS for row in pa.table(part).select(["n", "a.b"]).to_pylist()]
TABLE = StoredTable.of(*(parquet(part, row_group_size=4, store_schema=False) for part in PARTS))


@pytest.mark.parametrize("threads", [1, 2])
def test_every_stretch_and_any_rows_come_back(threads):
    table, random = pickle.loads(pickle.dumps(TABLE)), np.random.default_rng(0)
    assert table.edges.tolist() == [0, 4, 8, 10, 14, 17]
    for start in range(len(ROWS)):
        for stop in range(start, len(ROWS) + 1):
            cells = table.read(range(start, stop), ["a.b", "n"], threads)
            assert (cells.column_names, cells.to_pylist()) == (["a.b", "n"], ROWS[start:stop])
        rows = random.integers(len(ROWS), size=start)
        assert table.take(rows, threads=threads).to_pylist() == [ROWS[row] for row in rows]


@pytest.mark.parametrize("n_values", [5, 1024, 50_000])
@pytest.mark.parametrize("kind", [pa.int64(), pa.float64(), pa.string()])
def test_merged_sketches_are_the_sketch_of_all_the_values(n_values, kind):
    numbers = np.random.default_rng(0).integers(n_values, size=60_000)
    values = pa.array(numbers).cast(kind)
    whole, merged, *halves = (ColumnSketch(1024) for _ in range(4))
    whole.add(values)
    for half, some in zip(halves, (values[:25_000], values[25_000:]), strict=True):
        half.add(some)
        merged.absorb(half.kept())
    assert merged.kept() == whole.kept()
    kept, counts = merged.kept(), np.bincount(numbers)
    assert kept.n_distinct == pytest.approx(np.count_nonzero(counts), rel=0.1 * (n_values > 1024))
    found = kept.entries["value"].cast(pa.int64()).to_numpy()
    assert kept.entries["count"].to_pylist() == counts[found].tolist()
