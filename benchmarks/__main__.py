"""Run the product and its peers side by side, and print Markdown tables."""

import argparse
import platform
from collections.abc import Callable
from functools import partial
from importlib.metadata import packages_distributions, version
from pathlib import Path

from benchmarks import (
    accuracy,
    auto,
    cluster,
    columns,
    counts,
    explaining,
    features,
    figures,
    fitting,
    growth,
    job_memory,
    jobs,
    large_forest,
    large_tables,
    outliers,
    predicting,
    published,
    serving,
    sharding,
    tuning,
    upload,
    wrong_rows,
)
from benchmarks.contenders import THREADS

PARTS: dict[str, Callable[[Path | None], None]] = {
    **{work: partial(jobs.main, work=work) for work in jobs.PEERS},
    "other_methods": fitting.main,
    "auto": lambda _: auto.main(),
    "tuning": lambda _: tuning.main(),
    "predicting": predicting.main,
    "explaining": explaining.main,
    "serving": lambda _: serving.main(),
    "upload": lambda _: upload.main(),
    "features": lambda _: features.main(),
    "outliers": outliers.main,
    "wrong_rows": wrong_rows.main,
    "figures": figures.main,
    "columns": columns.main,
    "counts": counts.main,
    "cluster": lambda _: cluster.main(),
    "sharding": lambda _: sharding.main(),
    "growth": lambda _: growth.main(),
    "job_memory": lambda _: job_memory.main(),
    "large_tables": lambda _: large_tables.main(),
    "large_forest": large_forest.main,
    "accuracy": accuracy.main,
    "published": published.main,
}
PACKAGES = [
    "numpy",
    "numba",
    "sklearn",
    "sklearnex",
    "lightgbm",
    "xgboost",
    "onnxruntime",
    "pandas",
]


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument(
        "folder",
        nargs="?",
        help="real tables, with index.json and reference.json; without it, generated ones",
    )
    parser.add_argument(
        "parts", nargs="*", metavar="part", help=f"all, or some of: {', '.join(PARTS)}"
    )
    arguments = parser.parse_args()
    folder, parts = arguments.folder and Path(arguments.folder), arguments.parts
    if folder and not (folder / "index.json").exists():
        folder, parts = None, [arguments.folder, *parts]
    if unknown := set(parts) - set(PARTS):
        parser.error(f"neither a part nor a folder with an index.json: {', '.join(unknown)}")
    providers = packages_distributions()
    versions = ", ".join(f"{name} {version(providers[name][0])}" for name in PACKAGES)
    print(f"{THREADS} threads, Python {platform.python_version()}, {versions}", flush=True)
    for part in parts or PARTS:
        PARTS[part](folder)


if __name__ == "__main__":
    main()
