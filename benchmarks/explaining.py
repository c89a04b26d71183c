"""Shapley values of tree models, against the fastest peers on models of the same size."""

import time
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np
import pandas as pd

from benchmarks.contenders import CONTENDERS, options
from benchmarks.race import best_seconds, print_heading, print_row, timed
from benchmarks.service import running_service
from benchmarks.tables import Generated, Source, load, named
from core.catalogue import METHODS
from core.data.sample import Sample
from core.inspection.explainers import explainer_for
from core.runtime.context import Context
from tests.harness import Server, calls

N_ROWS = 10_000
FOREST_TREES = 2
# These peers take the same time for every row, so a few rows tell their time for all.
ROWS_TIMED = {"gradient_boosting": 400, "random_forest": 100}


def _batch(sample: Sample) -> Sample:
    return sample.take(np.arange(N_ROWS) % len(sample))


def _peer(name: str, work: str, sample: Sample) -> tuple[object, np.ndarray]:
    entry = CONTENDERS[name](work, sample.n_classes)
    return entry.fit(entry.prepare(sample), sample), entry.prepare(_batch(sample))


def _scaled(explain, rows: np.ndarray, work: str) -> float:
    n_rows = ROWS_TIMED[work]
    return timed(lambda: explain(rows[:n_rows]))[1] * len(rows) / n_rows


def in_the_core(work: str, source: Source) -> list[float]:
    """Seconds on one thread, each with its own preparation: ours, shap's and woodelf's."""
    import shap
    from woodelf import WoodelfExplainer

    sample, settings = load(source), options(work, load(source).n_classes)
    peer, rows = _peer("scikit-learn" if work == "random_forest" else "LightGBM", work, sample)
    if work == "random_forest":
        settings["n_estimators"] = peer.n_estimators = FOREST_TREES
        del peer.estimators_[FOREST_TREES:]
    learner = METHODS[work].model_validate(settings).resolve(sample.shape)
    model, table = learner.fit(sample, 0, Context()), _batch(sample).table

    def ours() -> None:
        explainer = explainer_for(model, sample, 0, Context())
        explainer.contributions(table.with_values(table.values), Context())

    by_shap = partial(shap.TreeExplainer(peer).shap_values, check_additivity=False)
    if work == "gradient_boosting":
        # shap hands LightGBM's models to this call, but on every thread.
        by_shap = partial(peer.booster_.predict, pred_contrib=True, num_threads=1)
    frame = pd.DataFrame(rows).add_prefix("x")
    by_woodelf = timed(lambda: WoodelfExplainer(peer).shap_values(frame, verbose=False))[1]
    return [best_seconds(ours), _scaled(by_shap, rows, work), by_woodelf]


def over_http(server: Server, source: Source) -> list[str]:
    from xgboost import DMatrix

    work, sample = "gradient_boosting", load(source)
    frame, target, has_classes = source.frame()
    dataset_id = calls.upload_file(server, frame.to_parquet(index=False))
    fields = {"target": target, "task": "classification" if has_classes else "regression"}
    model_id = calls.train(server, dataset_id, options(work, sample.n_classes), **fields)
    rows = frame.drop(columns=target).iloc[np.arange(N_ROWS) % len(frame)]
    whole, one = (f'{{"rows": {r.to_json(orient="records")}}}' for r in (rows, rows[:1]))
    ours = best_seconds(partial(_post, server, model_id, whole, True))

    lightgbm, values = _peer("LightGBM", work, sample)
    peers = [_scaled(partial(lightgbm.predict, pred_contrib=True), values, work)]
    xgboost, values = _peer("XGBoost", work, sample)
    matrix = partial(DMatrix, feature_types=xgboost.feature_types, enable_categorical=True)
    explain = partial(xgboost.get_booster().predict, pred_contribs=True)
    peers.append(_scaled(lambda part: explain(matrix(part)), values, work))

    default_id = calls.train(server, dataset_id, {"method": work}, **fields)
    extra = [f"{1000 * _extra_for(server, ref, one):.2f}" for ref in (model_id, default_id)]
    return [*(f"{seconds:.2f}" for seconds in (ours, *peers)), f"{min(peers) / ours:.1f}×", *extra]


def _post(server: Server, model_id: str, body: str, explain: bool) -> float:
    url, started = f"/api/v1/models/{model_id}/predict", time.perf_counter()
    headers = {"Content-Type": "application/json"}
    reply = server.client.post(url, content=body, params={"explain": explain}, headers=headers)
    reply.raise_for_status()
    return time.perf_counter() - started


def _extra_for(server: Server, model_id: str, body: str) -> float:
    post = partial(_post, server, model_id, body)
    return median(post(True) - post(False) for _ in range(100))


def main(folder: Path | None) -> None:
    tables = [named(folder, "mammography"), Generated(5_000, 20, 0)]
    title = f"Explain {N_ROWS:,} rows in the core, on one thread (forests of {FOREST_TREES} trees)"
    print_heading(title, ["Model", "Table", "ensembled, s", "shap, s", "woodelf, s", "Speed-up"])
    for work in ROWS_TIMED:
        for source in tables:
            ours, *peers = seconds = in_the_core(work, source)
            print_row(work, source, *(f"{s:.2f}" for s in seconds), f"{min(peers) / ours:.1f}×")
    title = f"Explain {N_ROWS:,} rows of a boosted model: a whole HTTP call, against library calls"
    columns = ["Table", "ensembled, s", "LightGBM, s", "XGBoost, s", "Speed-up"]
    print_heading(title, [*columns, "One row: extra ms", "The same, default options"])
    with running_service() as server:
        for source in [*tables, named(folder, "vowel")]:
            print_row(source, *over_http(server, source))
