"""Time, peak memory and accuracy of a fit, against the fastest peer at equal settings."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from statistics import geometric_mean

from benchmarks.contenders import CONTENDERS
from benchmarks.race import Result, print_heading, print_row, race, timed
from benchmarks.tables import (
    SET_ASIDE,
    Generated,
    Source,
    load,
    named,
    score,
    score_ratio,
    split,
)

METHODS = ["adaboost", "bagging", "stacking", "logistic", "svm"]
"""Those whose peer is scikit-learn. `jobs` has forests and boosting."""


def sources(work: str, folder: Path | None) -> list[Source]:
    names = (
        ["ionosphere", "vowel", "mammography"] if work == "svm" else ["vowel", "letters", "adult"]
    )
    return [*(named(folder, name) for name in names), SET_ASIDE[0]]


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


def main(folder: Path | None) -> None:
    for work in METHODS:
        compare(f"Fit `{work}`", fit_turn, ["scikit-learn"], work, sources(work, folder))
