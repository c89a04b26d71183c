"""Getting a generated table of any length into a service, as Parquet uploads that are appended.

`python -m benchmarks.large 3000000` times that alone.
"""

import sys
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import httpx
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.service import running_service, timed_in
from tests.harness.calls import ok

PART_ROWS = 750_000
AT_ONCE = 2
"""While one upload waits for the disk, another is profiled."""
_DATASETS = "/api/v1/datasets"

Make = Callable[[int, int], Mapping[str, np.ndarray]]
"""The columns of so many rows, from a seed."""


def two_classes(n_rows: int, seed: int) -> dict[str, np.ndarray]:
    """28 features, `x0` to `x27`, and a noisy class `y` with curves and interactions."""
    random = np.random.default_rng(seed)
    x = random.random((28, n_rows), np.float32) * 4 - 2
    signal = np.sin(2 * x[0]) + x[1] * x[2] + np.abs(x[3]) - 1 + (x[4] > 0) * x[5] + x[6:12].mean(0)
    y = signal + random.standard_normal(n_rows, np.float32) > 0
    return {f"x{i}": values for i, values in enumerate(x)} | {"y": y.astype(np.int8)}


def load(
    client: httpx.Client, n_rows: int, make: Make = two_classes, part_rows: int = PART_ROWS
) -> dict:
    """The dataset. No more than a few parts are ever in this process's memory."""

    def upload(start: int) -> dict:
        table = pa.table(make(min(part_rows, n_rows - start), start))
        plain = {"compression": "none", "use_dictionary": False, "write_statistics": False}
        pq.write_table(table, file := pa.BufferOutputStream(), **plain)
        body = memoryview(file.getvalue())
        pieces = (bytes(body[at : at + (1 << 20)]) for at in range(0, len(body), 1 << 20))
        size = {"Content-Length": str(len(body))}
        return ok(client.post(_DATASETS, content=pieces, headers=size, timeout=None), 201)

    with ThreadPoolExecutor(AT_ONCE) as pool:
        parts = pool.map(upload, range(0, n_rows, part_rows))
        whole = next(parts)
        for part in parts:
            path, used = f"{_DATASETS}/{whole['id']}/revisions", (whole, part)
            whole = ok(client.post(path, json={"append": part["id"]}, timeout=None), 201)
            for dataset in used:
                ok(client.delete(f"{_DATASETS}/{dataset['id']}"), 204)
    return whole


def main(n_rows: int) -> None:
    with running_service() as server:
        dataset, seconds, megabytes = timed_in(server, partial(load, server.client, n_rows))
    stored = f"{dataset['n_rows']:,} rows, {dataset['size_bytes'] / 1e9:.2f} GB as stored"
    print(f"{stored}, came in {seconds:.1f} s, with {megabytes:.0f} MB more memory.")


if __name__ == "__main__":
    main(int(sys.argv[1]))
