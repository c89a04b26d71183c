"""How well the outlier report finds planted mistakes, and the isolation forest known anomalies."""

import json
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import IsolationForest as Peer
from sklearn.metrics import average_precision_score, roc_auc_score

from benchmarks.contenders import THREADS
from benchmarks.race import print_heading, print_row, timed
from benchmarks.service import running_service
from benchmarks.tables import Generated, Real, Source, all_tables
from core.arrays import Floats, Mask
from core.data.sample import Sample
from core.data.table import Table
from core.ensembles.isolation.forest import IsolationForest
from core.objectives.task import Anomaly
from core.runtime.context import Context
from tests.harness import Server, calls

SLIPPED, FLIPPED = 0.01, 0.03
METHODS = ["random_forest", "gradient_boosting"]
MOST_ROWS, MOST_CELLS = 25_000, 500_000
SEEDS = range(5)
CLEAN_ERROR = 0.05
"""A table with more error than this has wrong labels of its own, or classes that overlap."""


def doubts(
    server: Server, frame: pd.DataFrame, target: str, task: str
) -> tuple[list[Floats], float]:
    """Each method's label doubt by row, and the first one's test error."""
    dataset_id, found, errors = calls.upload_file(server, frame.to_parquet(index=False)), [], []
    for method in METHODS:
        model_id = calls.train(server, dataset_id, {"method": method}, target=target, task=task)
        model, query = f"/api/v1/models/{model_id}", {"sort": "label_doubt", "limit": len(frame)}
        while (reply := server.client.get(f"{model}/outliers", params=query)).status_code == 202:
            pass
        by_row = np.zeros(len(frame))
        for item in calls.ok(reply)["items"]:
            by_row[item["row"]] = item["label_doubt"] or 0
        found.append(by_row)
        errors.append(calls.ok(server.client.get(model))["metrics"]["test"]["error"])
    return found, errors[0]


def planted(frame: pd.DataFrame, share: float) -> Mask:
    return np.random.default_rng(0).permutation(len(frame)) < share * len(frame)


def slipped_targets(server: Server, sources: list[Source]) -> None:
    title = f"Average precision in finding the {SLIPPED:.0%} of targets that are off by ten times"
    print_heading(title, ["Table", *METHODS])
    for source in sources:
        frame, target, has_classes = source.frame()
        if has_classes or len(frame) > MOST_ROWS:
            continue
        if isinstance(source, Generated):
            frame[target] = np.exp(frame[target] / 3)
        if frame[target].min() > 0:
            wrong, factors = planted(frame, SLIPPED), np.resize([10, 0.1], len(frame))
            frame[target] = frame[target] * np.where(wrong, factors, 1)
            found, _ = doubts(server, frame, target, "regression")
            print_row(source, *(f"{average_precision_score(wrong, by):.3f}" for by in found))


def flipped_labels(server: Server, sources: list[Source]) -> None:
    title = f"Average precision in finding the {FLIPPED:.0%} of labels that were flipped"
    print_heading(title, ["Table", *METHODS, "Test error, less the flips"])
    clean = []
    for source in sources:
        frame, target, has_classes = source.frame()
        if not has_classes or len(frame) > MOST_ROWS or frame.size > MOST_CELLS:
            continue
        classes, numbers = np.unique(frame[target], return_inverse=True)
        wrong, random = planted(frame, FLIPPED), np.random.default_rng(1)
        shifts = wrong * random.integers(1, len(classes), len(frame))
        frame[target] = classes[(numbers + shifts) % len(classes)]
        found, error = doubts(server, frame, target, "classification")
        precisions = [average_precision_score(wrong, by) for by in found]
        print_row(source, *(f"{each:.3f}" for each in precisions), f"{error - FLIPPED:.1%}")
        clean += [precisions] * (error - FLIPPED <= CLEAN_ERROR)
    if clean:
        means = (f"{mean:.3f}" for mean in np.mean(clean, axis=0))
        print_row(f"Mean, where the error is at most {CLEAN_ERROR:.0%}", *means, "")


def ours(values: Floats, seed: int) -> Floats:
    table, context = Table(values, np.zeros(values.shape[1], np.int64)), Context(THREADS)
    sample = Sample(table, np.zeros(len(table)), Anomaly(), np.ones(len(table)))
    model = IsolationForest().resolve(sample.shape).fit(sample, seed, context)
    return model.predict(table, context)[:, 0]


def theirs(values: Floats, seed: int) -> Floats:
    return -Peer(random_state=seed).fit(values).score_samples(values)


def generated_anomalies(n_rows: int, n_features: int) -> tuple[Floats, Mask]:
    """Correlated columns. In an anomaly, a third of the values come from other rows."""
    random = np.random.default_rng(0)
    values = random.normal(size=(n_rows, 3)) @ random.normal(size=(3, n_features))
    values += random.normal(0, 0.5, values.shape)
    odd, columns = np.arange(n_rows) < n_rows // 50, slice(n_features // 3)
    values[odd, columns] = values[odd[::-1], columns]
    return values, odd


def anomalies(sources: list[Real]) -> None:
    columns = ["Table", "AUC", "scikit-learn's", "Milliseconds", "scikit-learn's", "Times as fast"]
    print_heading(
        f"Isolation forests: mean AUC of {len(SEEDS)} seeds, and fitting plus scoring", columns
    )
    tables = {}
    for source in sources:
        frame, target, _ = source.frame()
        tables[str(source)] = frame.drop(columns=target).to_numpy(float), frame[target] > 0
    sizes = [(200_000, 12)] if sources else [(5000, 6), (5000, 64), (200_000, 12)]
    tables |= {
        f"{rows:,} × {width}, generated": generated_anomalies(rows, width) for rows, width in sizes
    }
    areas = []
    for name, (values, odd) in tables.items():
        values = np.asfortranarray(values)
        runs = [[timed(partial(f, values, seed)) for seed in SEEDS] for f in (ours, theirs)]
        areas.append([np.mean([roc_auc_score(odd, run[0]) for run in own]) for own in runs])
        times = [1000 * min(run[1] for run in own) for own in runs]
        cells = [f"{area:.3f}" for area in areas[-1]] + [f"{time:.1f}" for time in times]
        print_row(name, *cells, f"{times[1] / times[0]:.1f}")
    if sources:
        means = np.mean(areas[: len(sources)], axis=0)
        print_row("Mean of the real tables", *(f"{mean:.3f}" for mean in means), "", "", "")


def main(folder: Path | None) -> None:
    index = json.loads((folder / "index.json").read_text()) if folder else []
    unlabelled = [Real(folder, entry["name"]) for entry in index if entry["task"] == "anomaly"]
    if unlabelled or not folder:
        anomalies(unlabelled)
    # A table of some `kind` is there for its dates, text or counts, and is slow to refit in folds.
    special = [Real(folder, entry["name"]) for entry in index if "kind" in entry]
    if plain := [source for source in all_tables(folder) if source not in special + unlabelled]:
        with running_service() as server:
            slipped_targets(server, plain)
            flipped_labels(server, plain)
