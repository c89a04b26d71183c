"""A forest and its outlier report, beside R's randomForest if R is installed.

R needs about 11 GB for it.
"""

import shutil
import subprocess
from pathlib import Path

import pandas as pd

from benchmarks.race import Result, best_of, print_heading, print_row
from benchmarks.service import running_service, timed_in
from benchmarks.tables import Generated, Source, named
from tests.harness import Server, calls

N_TREES = 100

R_SCRIPT = f"""
suppressMessages(library(randomForest))
memory <- function(name) {{
  as.numeric(gsub("[^0-9]", "", grep(name, readLines("/proc/self/status"), value = TRUE))) / 1024
}}
rows <- read.csv(file("stdin"), stringsAsFactors = TRUE)
idle <- memory("VmRSS")
seconds <- system.time(outlier(randomForest(
  rows[names(rows) != "y"], rows$y, ntree = {N_TREES}, proximity = TRUE, oob.prox = FALSE
)))[["elapsed"]]
cat(seconds, memory("VmHWM") - idle)
"""


def labelled_frame(source: Source) -> pd.DataFrame:
    frame, target, _ = source.frame()
    return frame.rename(columns={target: "y"})


def in_r(frame: pd.DataFrame) -> tuple[float, float]:
    command, rows = ["Rscript", "-e", R_SCRIPT], frame.to_csv(index=False)
    seconds, megabytes = subprocess.check_output(command, input=rows, text=True).split()
    return float(seconds), float(megabytes)


def in_the_service(server: Server, frame: pd.DataFrame) -> Result:
    """From submitting a forest to its first page of outliers."""
    dataset_id = calls.upload_file(server, frame.to_parquet())

    def work() -> None:
        forest = {"method": "random_forest", "n_estimators": N_TREES}
        model_id = calls.train(server, dataset_id, forest, test_fraction=0)
        report = f"/api/v1/models/{model_id}/outliers"
        while server.client.get(report).raise_for_status().status_code == 202:
            pass

    _, seconds, megabytes = timed_in(server, work)
    return Result(seconds, megabytes, 0, True)


def main(folder: Path | None) -> None:
    columns = ["Table", "By", "Seconds", "Peak MB"]
    print_heading(f"A forest of {N_TREES} trees and its outlier report", columns)
    source, million = named(folder, "letters"), Generated(1_000_000, 10)
    letters = labelled_frame(source)
    with running_service() as server:
        ours = best_of([in_the_service(server, letters) for _ in range(3)])
        large = in_the_service(server, labelled_frame(million))
    for table, result in ((source, ours), (million, large)):
        print_row(table, "ensembled", f"{result.seconds:.2f}", f"{result.megabytes:,.0f}")
    if not shutil.which("Rscript"):
        print("\nR is not installed, so its randomForest is left out.")
        return
    r_seconds, r_megabytes = in_r(letters)
    print_row(source, "R randomForest", f"{r_seconds:.2f}", f"{r_megabytes:,.0f}")
    print(
        f"\nOn `{source}`, **{r_seconds / ours.seconds:.0f}×** R's speed in "
        f"1/{r_megabytes / ours.megabytes:.0f} of its memory."
    )
