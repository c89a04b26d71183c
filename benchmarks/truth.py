"""Whether label doubt finds wrong labels, and whether intervals and label sets cover as asked."""

from pathlib import Path

from benchmarks.contenders import THREADS
from benchmarks.race import print_heading, print_row
from benchmarks.tables import all_tables, load, split
from core.ensembles.forests import RandomForest
from core.evaluation.training import train
from core.runtime.context import Context

COVERAGE, FLIPPED = 0.9, 0.03
CONTEXT = Context(THREADS)


def coverage(folder: Path | None) -> None:
    columns = ["Table", "Fresh rows", "Covered", "Sampling error"]
    print_heading(f"A forest's coverage when {COVERAGE:.0%} is asked for", columns)
    for source in all_tables(folder, min_rows=1000):
        training, test = split(load(source))
        fitted = train(RandomForest(), training, None, 0, CONTEXT).fitted
        outputs = fitted.model.predict(test.table, CONTEXT)
        if test.n_classes:
            covered = fitted.conformal.label_sets(outputs, fitted.decide(outputs), COVERAGE)[
                test.rows, test.labels
            ]
        else:
            low, high = fitted.conformal.intervals(outputs, COVERAGE).T
            covered = (low <= test.target) & (test.target <= high)
        error = (COVERAGE * (1 - COVERAGE) * (1 / len(test) + 1 / len(training))) ** 0.5
        print_row(source, f"{len(test):,}", f"{covered.mean():.1%}", f"±{error:.1%}")


def main(folder: Path | None) -> None:
    coverage(folder)
