"""The reports' speed, memory and truth: `python -m benchmarks.reports DATA_FOLDER`.

The race with R needs Debian's r-cran-randomforest and about 11 GB of memory.
"""

import argparse
import os
import re
import subprocess
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from sklearn.metrics import average_precision_score

from benchmarks.race import print_heading, print_row
from benchmarks.tables import Generated, Real, load, real_tables, split
from core.conformal import intervals, label_sets
from core.ensembles.forests import RandomForest
from core.reports.neighbors import nearest
from core.reports.novelty import Novelty
from core.reports.outliers import Outliers, find_outliers
from core.reports.proximity import Proximities, leaves_of
from core.run import Run
from core.table import Sample, Table
from core.training import train
from core.trees.forest import Forest
from core.warmup import warm_up
from tests.harness import Server

N_TREES, N_QUERIES, COVERAGE, FLIPPED = 100, 200, 0.9, 0.03
RUN = Run(os.cpu_count() or 1)

R_SCRIPT = f"""
suppressMessages(library(randomForest))
memory <- function(name) {{
  as.numeric(gsub("\\\\D", "", grep(name, readLines("/proc/self/status"), value = TRUE))) / 1024
}}
rows <- read.csv(file("stdin"), stringsAsFactors = TRUE)
idle <- memory("VmRSS")
seconds <- system.time(outlier(randomForest(
  rows[names(rows) != "y"], rows$y, ntree = {N_TREES}, proximity = TRUE, oob.prox = FALSE
)))[["elapsed"]]
cat(seconds, memory("VmHWM") - idle)
"""


def labelled_frame(source: Real | Generated) -> pd.DataFrame:
    frame, target, _ = source.frame()
    return frame.rename(columns={target: "y"})


def in_r(frame: pd.DataFrame) -> tuple[float, float]:
    command, rows = ["Rscript", "-e", R_SCRIPT], frame.to_csv(index=False)
    seconds, megabytes = subprocess.check_output(command, input=rows, text=True).split()
    return float(seconds), float(megabytes)


def memory_of(server: Server, field: str) -> float:
    """Megabytes, summed over the service's processes."""
    processes = [psutil.Process(server.process.pid), *server.process.descendants()]
    statuses = [Path(f"/proc/{process.pid}/status").read_text() for process in processes]
    return sum(int(re.findall(rf"{field}:\s+(\d+)", status)[0]) for status in statuses) / 1024


def in_the_service(server: Server, frame: pd.DataFrame) -> tuple[float, float]:
    """Seconds and megabytes above idle, from submitting a forest to its first page of outliers."""
    client = server.client
    dataset = client.post("/api/v1/datasets", content=frame.to_parquet()).raise_for_status().json()
    for process in [server.process, *server.process.descendants()]:
        Path(f"/proc/{process.pid}/clear_refs").write_text("5")
    idle, started = memory_of(server, "VmRSS"), time.perf_counter()
    request = {"dataset_id": dataset["id"], "target": "y", "test_fraction": 0}
    request["learner"] = {"method": "random_forest", "n_estimators": N_TREES}
    job = client.post("/api/v1/jobs", json=request).raise_for_status().json()
    while job["state"] in ("queued", "running"):
        job = client.get(f"/api/v1/jobs/{job['id']}?wait=60").json()
    report = f"/api/v1/models/{job['model_id']}/outliers"
    while client.get(report).raise_for_status().status_code == 202:
        pass
    return time.perf_counter() - started, memory_of(server, "VmHWM") - idle


def whole_jobs(folder: Path, with_r: bool) -> None:
    columns = [
        "Table",
        "By",
        "Seconds",
        "Peak MB above idle",
        "R's time / ours",
        "R's memory / ours",
    ]
    print_heading(f"A forest of {N_TREES} trees and its outlier report", columns)
    letters, million = labelled_frame(Real(folder, "letters")), Generated(1_000_000, 10)
    with tempfile.TemporaryDirectory() as scratch, closing(Server(Path(scratch))) as server:
        server.start()
        turns = [in_the_service(server, letters) for _ in range(3)]
        # Later turns reuse memory that the first has claimed.
        seconds, megabytes = min(turn[0] for turn in turns), max(turn[1] for turn in turns)
        ratios = ["", ""]
        if with_r:
            r_seconds, r_megabytes = in_r(letters)
            print_row(
                "letters", "R randomForest", f"{r_seconds:.2f}", f"{r_megabytes:,.0f}", "", ""
            )
            ratios = [f"{r_seconds / seconds:.0f}×", f"{r_megabytes / megabytes:.0f}×"]
        print_row("letters", "the service", f"{seconds:.2f}", f"{megabytes:,.0f}", *ratios)
        seconds, megabytes = in_the_service(server, labelled_frame(million))
        print_row(million, "the service", f"{seconds:.2f}", f"{megabytes:,.0f}", "", "")


def forest_for(sample: Sample) -> Forest:
    return RandomForest(n_estimators=N_TREES).resolve(sample.shape).fit(sample, 0, RUN).voters


def outliers_of(forest: Forest, sample: Sample) -> Outliers:
    return find_outliers(Proximities.of(forest, sample, RUN), RUN)


def best_seconds(work: Callable[[], object]) -> float:
    times: list[float] = []
    while len(times) < 5 and sum(times) < 2:
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return min(times)


def costs(sample: Sample, new: Sample) -> np.ndarray:
    """Seconds for the forest and report, for the report alone, and milliseconds for a new row."""
    forest = forest_for(sample)
    fitting = best_seconds(lambda: forest_for(sample.take(sample.rows)))
    reporting = best_seconds(lambda: outliers_of(forest, sample))
    novelty = Novelty.of(Proximities.of(forest, sample, RUN), RUN)

    def query() -> None:
        for row in range(len(new)):
            leaves = leaves_of(forest, new.table.take(slice(row, row + 1)), RUN)
            nearest(novelty.index, leaves, 5, RUN)
            novelty.scores(leaves, new.labels[row : row + 1], RUN)

    return np.array([fitting + reporting, reporting, 1000 * best_seconds(query) / len(new)])


def sign_of_a_column(n_rows: int) -> Sample:
    values = np.random.default_rng(0).normal(size=(10, n_rows)).T
    return Sample(
        Table(values, np.zeros(10, np.int64)), 1.0 * (values[:, 0] > 0), 2, np.ones(n_rows)
    )


def scaling(folder: Path) -> None:
    columns = ["Table", "Rows", "Forest and outliers, s", "Outliers alone, s", "`neighbors=5`, ms"]
    print_heading("Ten times the rows, in the core", columns)
    tables = {name: load(Real(folder, name)) for name in ("letters", "shuttle")}
    tables |= {
        "noisy labels": load(Generated(200_200)),
        "a column's sign": sign_of_a_column(200_200),
    }
    for name, table in tables.items():
        new, rows = np.split(np.random.default_rng(0).permutation(len(table)), [N_QUERIES])
        sizes = len(rows) // 10, len(rows) // 10 * 10
        small, large = (costs(table.take(rows[:size]), table.take(new)) for size in sizes)
        cells = [f"{a:.3f} → {b:.3f} ({b / a:.1f}×)" for a, b in zip(small, large, strict=True)]
        print_row(name, f"{sizes[0]:,} → {sizes[1]:,}", *cells)


def flipped_labels(folder: Path) -> None:
    columns = ["Table", "By label doubt", "By outlier score"]
    print_heading(f"Average precision in finding the {FLIPPED:.0%} of labels flipped", columns)
    sample, random = load(Real(folder, "letters")), np.random.default_rng(0)
    flipped = random.permutation(len(sample)) < FLIPPED * len(sample)
    shifts = flipped * random.integers(1, sample.n_classes, len(sample))
    sample = replace(sample, target=(sample.target + shifts) % sample.n_classes)
    found = outliers_of(forest_for(split(sample)[0]), sample)
    figures = (np.nan_to_num(found.doubts), found.scores)
    print_row("letters", *(f"{average_precision_score(flipped, by):.3f}" for by in figures))


def coverage(folder: Path) -> None:
    columns = ["Table", "Fresh rows", "Covered", "Sampling error"]
    print_heading(f"A forest's coverage when {COVERAGE:.0%} is asked for", columns)
    for source in real_tables(folder, min_rows=1000):
        training, test = split(load(source))
        fitted = train(RandomForest(), training, None, 0, RUN).fitted
        outputs = fitted.model.predict(test.table, RUN)
        if test.n_classes:
            covered = label_sets(fitted.conformity, outputs, COVERAGE)[test.rows, test.labels]
        else:
            low, high = intervals(fitted.conformity, outputs, COVERAGE).T
            covered = (low <= test.target) & (test.target <= high)
        error = (COVERAGE * (1 - COVERAGE) * (1 / len(test) + 1 / len(training))) ** 0.5
        print_row(source, f"{len(test):,}", f"{covered.mean():.1%}", f"±{error:.1%}")


def main(folder: Path, with_r: bool = True) -> None:
    warm_up()
    whole_jobs(folder, with_r)
    scaling(folder)
    flipped_labels(folder)
    coverage(folder)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--without-r", action="store_true")
    arguments = parser.parse_args()
    main(arguments.folder, not arguments.without_r)
