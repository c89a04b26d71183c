"""Breiman's comparison of forests and AdaBoost (Random Forests, 2001, table 2), run again."""

import math
from pathlib import Path
from statistics import mean

import numpy as np

from benchmarks.contenders import THREADS
from benchmarks.race import print_heading, print_row
from benchmarks.tables import Real, load
from core.catalogue import METHODS
from core.data.sample import Sample
from core.evaluation.training import train
from core.runtime.context import Context

# Test error in percent, for AdaBoost and for the forest; then the depth of AdaBoost's trees here.
PUBLISHED = {
    "glass": (22.0, 20.6, 5),
    "breast_cancer": (3.2, 2.9, 5),
    "vowel": (4.1, 3.4, 12),
    "ionosphere": (6.4, 7.1, 5),
    "german_credit": (23.5, 24.4, 5),
    "ecoli": (14.8, 12.8, 5),
    "letters": (3.4, 3.5, 16),
}


def errors_on_a_split(
    sample: Sample, depth: int, seed: int, context: Context
) -> tuple[float, float]:
    order = np.random.default_rng(seed).permutation(len(sample))
    test, training = map(sample.take, np.split(order, [len(sample) // 10]))

    def metrics(method: str, **options: object):
        return train(
            METHODS[method](n_estimators=100, **options), training, test, seed, context
        ).metrics

    member = {"method": "tree", "max_depth": depth, "min_samples_leaf": 5}
    widths = (1, int(math.log2(sample.table.n_features) + 1))
    forests = [metrics("random_forest", max_features=width) for width in widths]
    chosen = min(forests, key=lambda forest: forest.oob.error)
    return metrics("adaboost", estimator=member).test.error, chosen.test.error


def main(folder: Path | None) -> None:
    if folder is None:
        print("\nBreiman's comparison is left out: it needs a folder with his tables.")
        return
    print_heading("Breiman's table", ["Table", "AdaBoost", "Published", "Forest", "Published"])
    for name, (adaboost, forest, depth) in PUBLISHED.items():
        sample = load(Real(folder, name))
        seeds = range(100 if len(sample) < 5000 else 4)
        errors = Context(THREADS).map(
            lambda seed, sample=sample, depth=depth: errors_on_a_split(
                sample, depth, seed, Context()
            ),
            seeds,
        )
        ours = [f"{100 * mean(column):.1f}" for column in zip(*errors, strict=True)]
        print_row(name, ours[0], adaboost, ours[1], forest)
