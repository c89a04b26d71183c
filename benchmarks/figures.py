"""Whether the errors and intervals that a default job reports are what fresh rows get."""

import json
import math
from collections.abc import Iterator
from pathlib import Path
from statistics import geometric_mean, mean

import numpy as np
import pandas as pd

from benchmarks.race import print_heading, print_row
from benchmarks.service import running_service
from benchmarks.tables import all_tables
from tests.api.calls import V1, Api
from tests.harness.calls import ok, upload_file

COVERAGE = 0.9
METHODS = ["random_forest", "gradient_boosting"]
_ALL_FOLDS_BELOW_ROWS, _MOST_ROWS, _MOST_COLUMNS = 5000, 60_000, 500


def _ask(
    api: Api, known: pd.DataFrame, fresh: pd.DataFrame, **job: object
) -> dict[str, tuple[dict, dict]]:
    """By method: the model of the known rows, and its answer on the fresh ones."""
    dataset_id, found = upload_file(api.server, known.to_parquet(index=False)), {}
    sent = {"content": fresh.to_parquet(index=False), "params": {"coverage": COVERAGE}}
    for method in METHODS:
        model = api.train(dataset_id, learner={"method": method}, **job)
        found[method] = model, ok(api.client.post(f"{V1}/models/{model['id']}/predict", **sent))
    return found


def _covered(answer: dict, truth: pd.Series) -> np.ndarray:
    if "sets" in answer:
        pairs = zip(truth.astype(str), answer["sets"], strict=True)
        return np.array([label in map(str, labels) for label, labels in pairs])
    low, high = np.array(answer["intervals"]).T
    return ((low <= truth) & (truth <= high)).to_numpy()


def _dated_regressions(folder: Path | None) -> Iterator[tuple[str, pd.DataFrame, str]]:
    if folder is None:
        days, noise = np.arange(1500), np.random.default_rng(0).normal(size=1500)
        sales = 100 + days / 30 + 20 * (days % 7 > 4) + 5 * noise
        yield (
            "daily sales",
            pd.DataFrame({"day": np.datetime64("2020-01-01") + days, "y": sales}),
            "y",
        )
        return
    for entry in json.loads((folder / "index.json").read_text()):
        if entry.get("time") and entry["task"] == "regression":
            yield entry["name"], pd.read_csv(folder / entry["file"]), entry["target"]


def dated(api: Api, folder: Path | None) -> None:
    if not (tables := list(_dated_regressions(folder))):
        return
    columns = ["Table", "Method", "Reported RMSE", "On the last fifth", "Ratio", "Covered"]
    print_heading("Dated tables, trained on their first four fifths", columns)
    asked = []
    for name, frame, target in tables:
        known, fresh = frame[: len(frame) * 4 // 5], frame[len(frame) * 4 // 5 :]
        asked.append((name, fresh[target], _ask(api, known, fresh, target=target)))
    for method in METHODS:
        ratios, shares = [], []
        for name, truth, found in asked:
            model, answer = found[method]
            reported = model["metrics"]["test"]["error"]
            real = math.sqrt(((truth - answer["predictions"]) ** 2).mean())
            ratios.append(real / reported)
            shares.append(_covered(answer, truth).mean())
            figures = f"{reported:.4g}", f"{real:.4g}", f"{ratios[-1]:.2f}", f"{shares[-1]:.1%}"
            print_row(name, f"`{method}`", *figures)
        summary = f"**{geometric_mean(ratios):.2f}**", f"**{mean(shares):.1%}**"
        print_row("Mean", f"`{method}`", "", "", *summary)


def _worst_part(parts: pd.DataFrame) -> str:
    """The part whose coverage is lowest after allowing two standard errors."""
    shares = parts.groupby("part", observed=True)["covered"].agg(["mean", "size"])
    margins = 2 * np.sqrt(2 * COVERAGE * (1 - COVERAGE) / shares["size"])
    worst = (shares["mean"] + margins).idxmin()
    return f"{shares['mean'][worst]:.1%} ± {margins[worst]:.1%}"


def plain(api: Api, folder: Path | None) -> None:
    columns = ["Table", *(f"`{m}`: {what}" for m in METHODS for what in ("all", "worst part"))]
    print_heading(f"Coverage at {COVERAGE:.0%}, by class or by fifth of the predictions", columns)
    for source in all_tables(folder):
        frame, target, has_classes = source.frame()
        if frame.shape[1] > _MOST_COLUMNS:
            print_row(source, "Left out: too wide to fit quickly", "", "", "")
            continue
        frame, cells = frame.sample(min(len(frame), _MOST_ROWS), random_state=0), []
        job = {"target": target, "task": "classification" if has_classes else "regression"}
        parts: dict[str, list[pd.DataFrame]] = {method: [] for method in METHODS}
        for fold in range(5 if len(frame) < _ALL_FOLDS_BELOW_ROWS else 1):
            is_fresh = np.arange(len(frame)) % 5 == fold
            truth = frame[target][is_fresh]
            for method, (_, answer) in _ask(api, frame[~is_fresh], frame[is_fresh], **job).items():
                ranks = pd.Series(answer["predictions"]).rank(method="first")
                part = truth.to_numpy() if has_classes else pd.qcut(ranks, 5, labels=False)
                parts[method].append(
                    pd.DataFrame({"part": part, "covered": _covered(answer, truth)})
                )
        for whole in map(pd.concat, parts.values()):
            cells += [f"{whole['covered'].mean():.1%}", _worst_part(whole)]
        print_row(source, *cells)


def main(folder: Path | None) -> None:
    with running_service() as server:
        dated(Api(server), folder)
        if folder is None or "kind" not in (folder / "index.json").read_text():
            plain(Api(server), folder)
