"""Small generated tables. The target is always `y`."""

import csv
import io
from collections.abc import Mapping
from typing import Any

import numpy as np

Table = Mapping[str, Any]

TASKS = ["two classes", "many classes", "regression"]


def mixed(n_rows: int = 300, task: str = "two classes", seed: int = 0) -> dict[str, Any]:
    """Numbers, gaps, categories and dates, with a target that any method can learn."""
    rng = np.random.default_rng(seed)
    size, depth = rng.normal(size=(2, n_rows)).round(3)
    colour = rng.choice(["red", "green", "blue"], n_rows)
    score = 2 * size + depth / 2 + (colour == "red") + rng.normal(0, 0.2, n_rows)
    targets = {
        "two classes": np.where(score > 0.3, "yes", "no"),
        "many classes": np.array(["low", "mid", "top"])[np.digitize(score, [-0.7, 1.3])],
        "regression": score.round(3),
    }
    return {
        "size": size,
        "depth": np.where(rng.random(n_rows) < 0.05, None, depth),
        "colour": colour,
        "seen": (np.datetime64("2024-01-01") + rng.integers(0, 365, n_rows)).astype(str),
        "y": targets[task],
    }


def large() -> dict[str, Any]:
    rng = np.random.default_rng(0)
    columns = {f"x{i}": rng.integers(0, 1000, 40_000) for i in range(20)}
    return columns | {"y": rng.choice(list("abcd"), 40_000)}


def without_target(table: Table) -> dict[str, Any]:
    return {name: values for name, values in table.items() if name != "y"}


def as_rows(table: Table) -> list[dict[str, Any]]:
    columns = [v.tolist() if isinstance(v, np.ndarray) else v for v in table.values()]
    return [dict(zip(table, row, strict=True)) for row in zip(*columns, strict=True)]


def as_csv(table: Table) -> bytes:
    text = io.StringIO()
    writer = csv.DictWriter(text, list(table))
    writer.writeheader()
    writer.writerows(as_rows(table))
    return text.getvalue().encode()
