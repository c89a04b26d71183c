"""Accuracy at default settings, against the peers' at theirs.

A folder's `reference.json` has the peers' scores. On generated tables, they are measured here.
"""

import json
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import geometric_mean, mean

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from xgboost import XGBClassifier, XGBRegressor

from benchmarks.contenders import THREADS
from benchmarks.race import print_heading, print_row
from benchmarks.tables import Real, Source, all_tables, load, score, score_ratio, split
from core.catalogue import METHODS
from core.data.sample import Sample
from core.model.learner import Learner
from core.runtime.context import Context
from core.warmup import warm_up

_ALL_FOLDS_BELOW_ROWS = 5000
_PEERS = {
    "sklearn_random_forest": (RandomForestClassifier, RandomForestRegressor),
    "lightgbm": (partial(LGBMClassifier, verbose=-1), partial(LGBMRegressor, verbose=-1)),
    "xgboost": [partial(peer, enable_categorical=True) for peer in (XGBClassifier, XGBRegressor)],
}

RIVALS: dict[str, Callable[[str], bool]] = {
    "random_forest": lambda peer: peer == "sklearn_random_forest",
    "gradient_boosting": lambda peer: peer in ("lightgbm", "xgboost"),
    "auto": lambda peer: True,
}


def folds(sample: Sample) -> list[tuple[Sample, Sample]]:
    return [split(sample, fold) for fold in range(5 if len(sample) < _ALL_FOLDS_BELOW_ROWS else 1)]


def peers_scores(table: Source) -> dict[str, dict[str, float]]:
    """In the form of `reference.json`."""
    if isinstance(table, Real):
        return json.loads((table.folder / "reference.json").read_text())[table.name]
    sample, found = load(table), {}
    for name, (classifier, regressor) in _PEERS.items():
        peer, scores = (classifier if sample.n_classes else regressor)(n_jobs=THREADS), []
        for training, test in folds(sample):
            peer.fit(_as_frame(training), training.target)
            predict = peer.predict_proba if sample.n_classes else peer.predict
            scores.append(score(test, predict(_as_frame(test))))
        found[name] = {"brier" if sample.n_classes else "rmse": mean(scores)}
    return found


def _as_frame(sample: Sample) -> pd.DataFrame:
    frame = pd.DataFrame(sample.table.values)
    for position in np.flatnonzero(sample.table.n_levels):
        levels = range(sample.table.n_levels[position])
        frame[position] = pd.Categorical.from_codes(frame[position].astype(int), levels)
    return frame


def evaluate(learner: Learner, table: Source) -> tuple[float, float]:
    """The mean score and seconds of a fit, on the same folds as the reference."""
    sample, context, scores, seconds = load(table), Context(THREADS), [], []
    for training, test in folds(sample):
        started = time.perf_counter()
        model = learner.resolve(training.shape).fit(training, 0, context)
        seconds.append(time.perf_counter() - started)
        scores.append(score(test, model.predict(test.table, context)))
    return mean(scores), mean(seconds)


def main(folder: Path | None) -> None:
    warm_up()
    print_heading("Accuracy at default settings", ["Table", *(f"`{m}`" for m in RIVALS)])
    ratios: dict[str, list[float]] = {method: [] for method in RIVALS}
    auto_seconds = catboost_seconds = 0.0
    over_catboost: list[float] = []
    for table in all_tables(folder):
        peers, cells = peers_scores(table), []
        for method, is_rival in RIVALS.items():
            ours, seconds = evaluate(METHODS[method](), table)
            best = min(p.get("brier", p.get("rmse")) for name, p in peers.items() if is_rival(name))
            ratios[method].append(score_ratio(ours, best, load(table).n_classes > 0))
            cells.append(f"{ours:.4g} ({ratios[method][-1]:.3f})")
            if method == "gradient_boosting" and (catboost := peers.get("catboost")):
                theirs = catboost.get("brier", catboost.get("rmse"))
                over_catboost.append(score_ratio(ours, theirs, load(table).n_classes > 0))
            if method == "auto" and "catboost" in peers:
                auto_seconds += seconds
                catboost_seconds += peers["catboost"]["fit_seconds"]
        print_row(table, *cells)
    print_row("Geometric mean", *(f"**{geometric_mean(r):.3f}**" for r in ratios.values()))
    print_row("Worst", *(f"{max(r):.3f}" for r in ratios.values()))
    if catboost_seconds:
        print(
            f"\n`gradient_boosting` over CatBoost: {geometric_mean(over_catboost):.3f}, and at "
            f"worst {max(over_catboost):.3f}."
        )
        print(
            f"\n`auto` took {auto_seconds:.0f} s; CatBoost is listed at {catboost_seconds:.0f} s."
        )
