"""Accuracy at default settings, against the peers' scores in the folder's `reference.json`."""

import json
import time
from collections.abc import Callable
from pathlib import Path
from statistics import geometric_mean, mean

from benchmarks.contenders import THREADS
from benchmarks.race import print_heading, print_row
from benchmarks.tables import Real, load, real_tables, score, score_ratio, split
from core.catalogue import METHODS
from core.model.learner import Learner
from core.runtime.context import Context
from core.warmup import warm_up

_ALL_FOLDS_BELOW_ROWS = 5000

RIVALS: dict[str, Callable[[str], bool]] = {
    "random_forest": lambda peer: peer == "sklearn_random_forest",
    "gradient_boosting": lambda peer: peer in ("lightgbm", "xgboost"),
    "auto": lambda peer: True,
}


def evaluate(learner: Learner, table: Real) -> tuple[float, float]:
    """The mean score and seconds of a fit, on the same folds as the reference."""
    sample, context, scores, seconds = load(table), Context(THREADS), [], []
    for fold in range(5 if len(sample) < _ALL_FOLDS_BELOW_ROWS else 1):
        training, test = split(sample, fold)
        started = time.perf_counter()
        model = learner.resolve(training.shape).fit(training, 0, context)
        seconds.append(time.perf_counter() - started)
        scores.append(score(test, model.predict(test.table, context)))
    return mean(scores), mean(seconds)


def main(folder: Path) -> None:
    warm_up()
    reference = json.loads((folder / "reference.json").read_text())
    print_heading("Accuracy at default settings", ["Table", *(f"`{m}`" for m in RIVALS)])
    ratios: dict[str, list[float]] = {method: [] for method in RIVALS}
    auto_seconds = catboost_seconds = 0.0
    for table in real_tables(folder):
        peers, cells = reference[table.name], []
        for method, is_rival in RIVALS.items():
            ours, seconds = evaluate(METHODS[method](), table)
            best = min(p.get("brier", p.get("rmse")) for name, p in peers.items() if is_rival(name))
            ratios[method].append(score_ratio(ours, best, load(table).n_classes > 0))
            cells.append(f"{ours:.4g} ({ratios[method][-1]:.3f})")
            if method == "auto" and "catboost" in peers:
                auto_seconds += seconds
                catboost_seconds += peers["catboost"]["fit_seconds"]
        print_row(table, *cells)
    print_row("Geometric mean", *(f"**{geometric_mean(r):.3f}**" for r in ratios.values()))
    print_row("Worst", *(f"{max(r):.3f}" for r in ratios.values()))
    print(f"\n`auto` took {auto_seconds:.0f} s; CatBoost is listed at {catboost_seconds:.0f} s.")
