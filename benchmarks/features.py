"""Every feature, over HTTP, from the Python client and as a command, on ten times the rows too."""

import io
import time
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import httpx
import pandas as pd

from app.services.reports import REPORTS
from benchmarks.race import print_heading, print_row
from benchmarks.service import running_service
from benchmarks.tables import Mixed
from client.ensembled_client import Client, Dataset, EnsembledWarning, Model
from tests.harness import Server, calls
from tests.harness.processes import ENSEMBLED, run

WARM_UP, SIZES = 300, (8_000, 80_000)
SHAPE = {"n_features": 20, "n_classes": 2, "n_categories": 4}
FOREST, BOOSTED = "random_forest", "gradient_boosting"
NEW = "new"
"""The name of a dataset with as many rows again."""
QUERIES: dict[str, dict[str, Any]] = {
    "evaluation": {"dataset_id": NEW, "by": "x0"},
    "thresholds": {"dataset_id": NEW, "limit": 200},
    "calibration": {"dataset_id": NEW},
    "drift": {"dataset_id": NEW},
    "dependence": {"feature": "x4"},
    "outliers": {"limit": 100},
    "neighbors": {"row": 7, "limit": 100},
    "map": {"limit": 5000},
    "bias-variance": {"rounds": 3},
}
ALSO_BOOSTED = ["importance", "contributions", "outliers"]
OPTIONS: list[tuple[str, dict[str, Any]]] = [
    (FOREST, {}),
    (FOREST, {"keep": "x0", "threshold": 0.2}),
    (FOREST, {"coverage": 0.9}),
    (FOREST, {"novelty": True}),
    (FOREST, {"neighbors": 5}),
    (BOOSTED, {"reasons": 3}),
    (BOOSTED, {"explain": True}),
]


class Feature(NamedTuple):
    name: str
    over_http: Callable[[], object]
    in_python: Callable[[], object]
    command: list[object]


@dataclass
class Desk:
    """What a user has at hand. Each group of features needs those before it to have run."""

    server: Server
    client: Client
    folder: Path
    n_rows: int

    def features(self) -> Iterator[Feature]:
        frame = Mixed(2 * self.n_rows, **SHAPE).frame()[0]
        known, new = frame[: self.n_rows], frame[self.n_rows :]
        yield from self._tables(known, self.client.upload(new, NEW))
        yield from self._models()
        yield from self._predictions(new[: self.n_rows // 10])
        for name in REPORTS:
            yield from self._report(name)

    def _tables(self, frame: pd.DataFrame, new: Dataset) -> Iterator[Feature]:
        file = self._saved(frame)
        yield Feature(
            "Upload",
            partial(self._call, "POST", "/datasets?name=known", content=file.read_bytes()),
            partial(self.client.upload, frame, "known"),
            ["upload", file, "--name", "known"],
        )
        known = self.client.dataset("known")
        for name, changes, words in (
            ("a cell", {"set": [{"row": 7, "column": "y", "value": 1}]}, ["--set", "7:y=1"]),
            ("append", {"append": new.id}, ["--append", NEW]),
        ):
            body = changes | {"name": "revised"}
            yield Feature(
                f"Revise: {name}",
                partial(self._call, "POST", "/datasets/known/revisions", json=body),
                partial(known.revise, **body | ({"append": new} if "append" in body else {})),
                ["revise", "known", *words, "--name", "revised"],
            )
        for form in ("csv", "parquet"):
            yield Feature(
                f"Download as `{form}`",
                partial(self._call, "GET", f"/datasets/known/file?format={form}"),
                partial(known.download, io.BytesIO(), form),
                ["download", "known", "--output", self.folder / f"saved.{form}"],
            )

    def _models(self) -> Iterator[Feature]:
        known, new = self.client.dataset("known"), self.client.dataset(NEW)
        for method in (FOREST, BOOSTED):
            yield Feature(
                f"Train `{method}`",
                partial(calls.train, self.server, known.id, {"method": method}, name=method),
                partial(self.client.train, known, "y", learner={"method": method}, name=method),
                ["train", "--dataset=known", "--target=y", "--method", method, "--name", method],
            )
        yield Feature(
            "Compare models",
            partial(self._call, "GET", "/models?sort=metric&dataset_id=known"),
            partial(self.client.models, sort="metric", dataset_id=known.id),
            ["models", "--sort", "metric", "--dataset", "known"],
        )
        for method in (FOREST, BOOSTED):
            yield Feature(
                f"Export `{method}`",
                partial(self._call, "GET", f"/models/{method}/onnx"),
                partial(self._model(method).download, io.BytesIO()),
                ["export", method, "--output", self.folder / "saved.onnx"],
            )
        yield Feature(
            "Score a dataset",
            self._score,
            partial(self._model(FOREST).score, new),
            ["score", FOREST, "--dataset", NEW, "--json"],
        )

    def _predictions(self, rows: pd.DataFrame) -> Iterator[Feature]:
        file = self._saved(rows)
        sent = {"content": file.read_bytes(), "headers": {"Accept": "text/csv"}}
        for method, options in OPTIONS:
            yield Feature(
                ", ".join(["Predict a tenth", *(f"`{name}`" for name in options)]),
                partial(self._call, "POST", f"/models/{method}/predict", params=options, **sent),
                partial(self._model(method).predict, rows, **options),
                ["predict", method, file, *_flags(options)],
            )

    def _report(self, name: str) -> Iterator[Feature]:
        query, chart = QUERIES.get(name, {}), self.folder / "chart.svg"
        words = [name, *(f"--set={option}={value}" for option, value in query.items())]
        for method in [FOREST, *[BOOSTED] * (name in ALSO_BOOSTED)]:
            yield Feature(
                f"`{name}`" + " of boosting" * (method == BOOSTED),
                partial(self._call, "GET", f"/models/{method}/{name}", params=query),
                partial(self._model(method).report, name, **query),
                ["report", method, *words],
            )
        yield Feature(
            f"`{name}.svg`",
            partial(self._call, "GET", f"/models/{FOREST}/{name}.svg", params=query),
            partial(self._model(FOREST).chart, name, **query),
            ["report", FOREST, *words, "--chart", chart],
        )

    def _call(self, method: str, path: str, **parts: Any) -> httpx.Response:
        ask = partial(self.server.client.request, method, f"/api/v1{path}", **parts)
        while (reply := ask()).status_code == 202 and method == "GET":
            pass
        assert reply.is_success, reply.text
        return reply

    def _score(self) -> None:
        job = self._call("POST", f"/models/{FOREST}/scorings", json={"dataset_id": NEW}).json()
        assert calls.outcome(self.server, job["id"])["state"] == "succeeded"

    def _model(self, name: str) -> Model:
        return self.client.model(name)

    def _saved(self, frame: pd.DataFrame) -> Path:
        frame.to_csv(file := self.folder / "table.csv", index=False)
        return file

    def command(self, words: list[object]) -> None:
        ended = run([*ENSEMBLED, *map(str, words)], {"url": self.server.url})
        assert ended.returncode == 0, ended.stderr


def _flags(options: dict[str, Any]) -> list[str]:
    return [f"--{name}" + f"={value}" * (value is not True) for name, value in options.items()]


def _seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def measure(desk: Desk) -> dict[str, list[float]]:
    """The first call over HTTP, and then the same from the client and as a command."""
    return {
        name: [_seconds(work) for work in (over_http, in_python, partial(desk.command, words))]
        for name, over_http, in_python, words in desk.features()
    }


def main() -> None:
    warnings.simplefilter("ignore", EnsembledWarning)
    with running_service() as server, TemporaryDirectory() as folder:
        desk = partial(Desk, server, Client(server.url, progress=False), Path(folder))
        # Each process's first use of a library is not what a feature costs.
        for feature in desk(WARM_UP).features():
            feature.over_http()
        small, large = (measure(desk(n_rows)) for n_rows in SIZES)
    print_heading(
        f"Every feature, in seconds, from {SIZES[0]:,} to {SIZES[1]:,} rows of 20 columns",
        ["Feature", "First, over HTTP", "Growth", "Again, in Python", "Again, as a command"],
    )
    for name in small:
        first, *again = (
            f"{a:.3f} → {b:.3f}" for a, b in zip(small[name], large[name], strict=True)
        )
        print_row(name, first, f"{large[name][0] / small[name][0]:.1f}×", *again)
    print(
        "\nReports are of a default forest. They are stored, so only the first call computes one."
    )
