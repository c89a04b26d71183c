"""Uploading a 100 MB CSV, typed, profiled and stored, against `pandas.read_csv` alone."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import geometric_mean
from tempfile import TemporaryDirectory

import httpx
import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv

from benchmarks.race import Result, best_of, print_heading, print_row, timed
from benchmarks.service import running_service, timed_in
from tests.harness import Server, calls

FILE_BYTES = 100_000_000
TURNS = 2


def floats(n_rows: int, decimals: int | None = None) -> pa.Table:
    values = np.random.default_rng(0).normal(size=(28, n_rows))
    values = values.round(decimals) if decimals else values
    return pa.table({f"x{index}": column for index, column in enumerate(values)})


def mixed(n_rows: int) -> pa.Table:
    """Like a business's export: ids, counts, amounts with gaps, categories and a date."""
    random = np.random.default_rng(0)
    columns = {"id": np.arange(n_rows)}
    for index, n_values in enumerate((3, 12, 200, 5000)):
        amounts = random.lognormal(3, 1, n_rows).round(2)
        levels = pa.array([f"level {number}" for number in range(n_values)])
        columns[f"count{index}"] = random.integers(n_values, size=n_rows)
        columns[f"amount{index}"] = pa.array(amounts, mask=random.random(n_rows) < 0.05)
        columns[f"kind{index}"] = levels.take(random.integers(n_values, size=n_rows))
    columns["day"] = np.datetime64("2020-01-01") + random.integers(1500, size=n_rows)
    return pa.table(columns)


TABLES: dict[str, Callable[[int], pa.Table]] = {
    "28 floats of 6 decimals": partial(floats, decimals=6),
    "28 floats in full": floats,
    "14 mixed columns": mixed,
}


def write(make: Callable[[int], pa.Table], file: Path) -> int:
    """A file of about `FILE_BYTES`. Gives its number of rows."""
    unquoted = csv.WriteOptions(quoting_style="none", quoting_header="none")
    csv.write_csv(make(20_000), file, unquoted)
    n_rows = FILE_BYTES * 20_000 // file.stat().st_size
    csv.write_csv(make(n_rows), file, unquoted)
    return n_rows


def upload(client: httpx.Client, file: Path) -> dict:
    with file.open("rb") as opened:
        pieces = iter(partial(opened.read, 1 << 20), b"")
        size = {"Content-Length": str(file.stat().st_size)}
        return calls.ok(client.post("/api/v1/datasets", content=pieces, headers=size), 201)


def compare(server: Server, file: Path, n_rows: int) -> tuple[Result, Result]:
    """The service and pandas, taking turns."""
    ours, theirs = [], []
    for _ in range(TURNS):
        dataset, *cost = timed_in(server, partial(upload, server.client, file))
        ours.append(Result(*cost, 0, False))
        frame, *cost = timed(partial(pd.read_csv, file))
        theirs.append(Result(*cost, 0, False))
        assert dataset["n_rows"] == len(frame) == n_rows
        calls.ok(server.client.delete(f"/api/v1/datasets/{dataset['id']}"), 204)
    return best_of(ours), best_of(theirs)


def main() -> None:
    columns = ["Table", "Rows", "ensembled: s, MB", "pandas: s, MB", "Time"]
    print_heading("Upload 100 MB of CSV", columns)
    ratios = []
    with running_service() as server, TemporaryDirectory() as folder:
        file = Path(folder, "table.csv")
        for name, make in TABLES.items():
            n_rows = write(make, file)
            ours, theirs = compare(server, file, n_rows)
            ratios.append(ours.seconds / theirs.seconds)
            cells = (f"{one.seconds:.2f}, {one.megabytes:.0f}" for one in (ours, theirs))
            print_row(name, f"{n_rows:,}", *cells, f"{ratios[-1]:.1f}×")
    print(f"\nGeometric mean **{geometric_mean(ratios):.1f}×** the time of `pandas.read_csv`.")
