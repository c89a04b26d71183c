"""Time, peak memory and accuracy of a fit, against the fastest peer at equal settings."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from statistics import geometric_mean

from benchmarks.contenders import CONTENDERS
from benchmarks.race import Result, print_heading, print_row, race, timed
from benchmarks.tables import (
    Generated,
    Source,
    all_tables,
    load,
    named,
    score,
    score_ratio,
    split,
)

PEERS = {
    "random_forest": ["oneDAL"],
    "extra_trees": ["oneDAL"],
    "gradient_boosting": ["LightGBM", "XGBoost"],
    "adaboost": ["scikit-learn"],
    "bagging": ["scikit-learn"],
    "stacking": ["scikit-learn"],
    "logistic": ["scikit-learn"],
    "svm": ["scikit-learn"],
}

# Shapes that no tuning has seen, to show that it carries over.
SET_ASIDE = [
    Generated(30_000, 120, 5),
    Generated(200_000, 6, 0),
    Generated(60_000, 20, 2, 8),
    Generated(8_000, 60, 0, 10),
    Generated(15_000, 15, 8, 3),
]


def sources(work: str, folder: Path | None) -> list[Source]:
    def real(*names: str) -> list[Source]:
        return [named(folder, name) for name in names]

    if work in ("random_forest", "extra_trees", "gradient_boosting"):
        large = [Generated(100_000), Generated(1_000_000), *SET_ASIDE]
        return [*real("german_credit", "concrete"), *all_tables(folder, 4000), *large]
    if work == "svm":
        return real("ionosphere", "vowel", "mammography", "letters")
    if work == "logistic":
        return [*real("ionosphere", "vowel", "letters", "mnist_5k"), Generated(100_000)]
    return [*real("german_credit", "vowel", "letters", "adult"), Generated(50_000)]


def fit_turn(name: str, work: str, source: Source) -> Result:
    _warm_up(name, work)
    training, test = split(load(source))
    entry = CONTENDERS[name](work, training.n_classes)
    given = entry.prepare(training)
    model, seconds, megabytes = timed(lambda: entry.fit(given, training))
    outputs = entry.predict(model, entry.prepare(test))
    return Result(seconds, megabytes, score(test, outputs), test.n_classes > 0)


@cache
def _warm_up(name: str, work: str) -> None:
    for n_classes in [0] if work == "linear" else [2, 3]:
        sample, entry = load(Generated(600, 4, n_classes)), CONTENDERS[name](work, n_classes)
        entry.fit(entry.prepare(sample), sample)


def compare(
    title: str, turn: Callable[..., Result], peers: list[str], work: str, tables: list[Source]
) -> None:
    names = ["ensembled", *peers]
    print_heading(title, ["Table", *(f"{name}: s, MB, score" for name in names), "Speed-up"])
    speed_ups, score_ratios = [], []
    for source in tables:
        results = race(turn, names, work, source)
        ours, peer = results["ensembled"], min(results[name] for name in peers)
        speed_ups.append(peer.seconds / ours.seconds)
        score_ratios.append(score_ratio(ours.score, peer.score, ours.has_classes))
        print_row(source, *results.values(), f"{speed_ups[-1]:.1f}×")
    print(
        f"\nGeometric mean **{geometric_mean(speed_ups):.2f}×**, least {min(speed_ups):.1f}×. "
        f"Score over the fastest peer's: {geometric_mean(score_ratios):.3f}."
    )


def main(folder: Path | None, work: str) -> None:
    compare(f"Fit `{work}`", fit_turn, PEERS[work], work, sources(work, folder))
