"""A table or document that is written in slices is the same as one written whole."""

import io
import json
import random
from itertools import pairwise

import numpy as np
import pyarrow.parquet as pq

from app.writers.json import joined
from app.writers.parquet import SpillFile, as_table, write_parquet


def test_json_in_any_parts():
    chance = random.Random(0)
    for n_rows in (0, 1, 7, 5000):
        ids, numbers = [f'"{row},' for row in range(n_rows)], np.arange(2.0 * n_rows).reshape(-1, 2)
        cuts = [0, *sorted(chance.choices(range(n_rows + 1), k=3)), n_rows]
        parts = (
            {"ids": ids[a:b], "more": {"once": ("x", 1), "numbers": numbers[a:b]}, "none": None}
            for a, b in pairwise(cuts)
        )
        file = SpillFile(io.BytesIO())
        written = json.loads(b"".join(map(file.read_span, joined(parts, file))))
        more = {"once": ["x", 1], "numbers": numbers.tolist()}
        assert written == {"ids": ids, "more": more, "none": None}


def test_parquet_whose_types_show_late(tmp_path):
    slices = [
        {"late": [None], "wider": [1], "mixed": [2], "odd": [[1]], "gap": np.array([np.nan])},
        {"late": ["a"], "wider": [1.5], "mixed": ["b"], "odd": [2**70], "gap": np.array([3.0])},
    ]
    write_parquet(map(as_table, slices), tmp_path / "table", SpillFile(io.BytesIO()))
    assert pq.read_table(tmp_path / "table").to_pydict() == {
        "late": [None, "a"],
        "wider": [1.0, 1.5],
        "mixed": ["2", "b"],
        "odd": ["[1]", str(2**70)],
        "gap": [None, 3.0],
    }
