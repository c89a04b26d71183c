"""Whether label doubt finds wrong labels, and whether intervals and label sets cover as asked."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from sklearn.metrics import average_precision_score

from benchmarks.contenders import THREADS
from benchmarks.race import print_heading, print_row
from benchmarks.tables import all_tables, load, named, split
from core.ensembles.forests import RandomForest
from core.evaluation.training import train
from core.inspection.outliers import find_outliers
from core.inspection.proximity import Proximities
from core.runtime.context import Context

COVERAGE, FLIPPED = 0.9, 0.03
CONTEXT = Context(THREADS)


def flipped_labels(folder: Path | None) -> None:
    columns = ["Table", "By label doubt", "By outlier score"]
    print_heading(f"Average precision in finding the {FLIPPED:.0%} of labels flipped", columns)
    source = named(folder, "letters")
    sample, random = load(source), np.random.default_rng(0)
    flipped = random.permutation(len(sample)) < FLIPPED * len(sample)
    shifts = flipped * random.integers(1, sample.n_classes, len(sample))
    sample = replace(sample, target=(sample.target + shifts) % sample.n_classes)
    forest = train(RandomForest(), split(sample)[0], None, 0, CONTEXT).fitted.model.members
    found = find_outliers(Proximities.of(forest, sample, CONTEXT), CONTEXT)
    figures = (np.nan_to_num(found.doubts), found.scores)
    print_row(source, *(f"{average_precision_score(flipped, by):.3f}" for by in figures))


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
    flipped_labels(folder)
    coverage(folder)
