"""Tables with dates or text: whole jobs at default settings, against a practised user's pipelines.

Dated tables are tested on their last fifth, and the others on every fifth row.
"""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import geometric_mean

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from skrub import DatetimeEncoder, TableVectorizer

from benchmarks.contenders import THREADS
from benchmarks.load import Endpoint, load, typical
from benchmarks.race import Result, best_of, in_process, print_heading, print_row, timed
from benchmarks.service import job_turn, running_service
from benchmarks.serving import FOREST, N_FEATURES, N_ROWS, as_json, make_table
from benchmarks.tables import score_ratio
from tests.harness import Server, calls

_PEERS = {"time": ["skrub_lightgbm"], "text": ["skrub_lightgbm", "tfidf_linear"]}


@dataclass(frozen=True)
class Case:
    name: str
    kind: str
    read: Callable[[], pd.DataFrame]
    target: str
    has_classes: bool
    special: list[str]
    """Its date, or its texts."""
    listed: dict[str, dict] | None = None
    """The peers' losses, where a folder has them. Only the best peer is then timed."""

    def parts(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        frame = self.read()
        rows = np.arange(len(frame))
        tested = rows >= int(0.8 * len(frame)) if self.kind == "time" else rows % 5 == 0
        return frame[~tested], frame[tested]


def _phrases(n_rows: int, n_words: int, seed: int = 0) -> tuple[list[str], np.ndarray]:
    """Words drawn by Zipf's law, and the standardised sum of an effect that each word has."""
    fixed, random = np.random.default_rng(0), np.random.default_rng(seed)
    words = np.array(["".join(fixed.choice(list("etaoinshrdlu"), 6)) for _ in range(5000)])
    shares = 1 / np.arange(10, 5010)
    drawn = random.choice(5000, (n_rows, n_words), p=shares / shares.sum())
    effects = fixed.normal(size=5000)[drawn].sum(axis=1) / np.sqrt(n_words)
    return [" ".join(row) for row in words[drawn]], effects


def _reviews(n_rows: int, n_words: int) -> pd.DataFrame:
    (texts, effects), random = _phrases(n_rows, n_words), np.random.default_rng(1)
    price = random.normal(size=n_rows)
    y = effects + np.abs(price) + random.normal(0, 0.5, n_rows)
    return pd.DataFrame({"review": texts, "price": price, "y": y})


def _traffic(n_rows: int) -> pd.DataFrame:
    at, random = pd.date_range("2021-01-01", periods=n_rows, freq="h"), np.random.default_rng(0)
    rain = random.exponential(size=n_rows)
    peaks = np.where(at.day_of_week < 5, np.isin(at.hour, [7, 8, 16, 17]), at.hour // 8 == 1)
    level = (20 + 80 * peaks) * (1 + np.arange(n_rows) / n_rows) / (1 + rain / 3)
    return pd.DataFrame({"at": at, "rain": rain, "y": random.poisson(level)})


def _cases(folder: Path | None) -> list[Case]:
    entries = json.loads((folder / "index.json").read_text()) if folder else []
    if folder is None or not (entries := [each for each in entries if each.get("kind") in _PEERS]):
        return [
            Case("hourly traffic", "time", partial(_traffic, 17_000), "y", False, ["at"]),
            Case("reviews", "text", partial(_reviews, 4000, 20), "y", False, ["review"]),
        ]
    listed = json.loads((folder / "reference.json").read_text())
    return [
        Case(
            each["name"],
            each["kind"],
            partial(pd.read_csv, folder / each["file"], keep_default_na=False, na_values=[""]),
            each["target"],
            each["task"] == "classification",
            each["text"] or [each["time"]],
            listed[each["name"]],
        )
        for each in entries
    ]


def _pipeline(name: str, case: Case, rows: pd.DataFrame) -> Pipeline:
    if name == "skrub_lightgbm":
        dates = DatetimeEncoder(add_weekday=True, add_day_of_year=True)
        booster = LGBMClassifier if case.has_classes else LGBMRegressor
        return make_pipeline(TableVectorizer(datetime=dates), booster(n_jobs=THREADS, verbose=-1))
    numbers = list(rows.select_dtypes("number"))
    options = [{"ngram_range": (1, 2)}, {"analyzer": "char_wb", "ngram_range": (3, 4)}]
    texts = [
        (TfidfVectorizer(min_df=2, sublinear_tf=True, **each), column)
        for column in case.special
        for each in options
    ]
    columns = make_column_transformer(
        *texts,
        (make_pipeline(SimpleImputer(), StandardScaler()), numbers),
        remainder=OneHotEncoder(handle_unknown="ignore"),
    )
    return make_pipeline(
        columns, LogisticRegression(max_iter=1000) if case.has_classes else Ridge()
    )


def peer_turn(name: str, case: Case) -> Result:
    training, test = (p.fillna(dict.fromkeys(case.special, "")) for p in case.parts())
    target, truth = training.pop(case.target), test.pop(case.target).to_numpy()
    fit = partial(_pipeline(name, case, training).fit, training, target)
    model, seconds, megabytes = timed(fit)
    if case.has_classes:
        errors = model.predict_proba(test) - (truth[:, None] == model.classes_)
        return Result(seconds, megabytes, np.square(errors).sum(axis=1).mean(), True)
    return Result(seconds, megabytes, np.sqrt(np.square(model.predict(test) - truth).mean()), False)


def _best_peer(case: Case) -> tuple[Result, float]:
    """Its fit, and its loss."""
    if case.listed is None:
        fits = [in_process(peer_turn, name, case)() for name in _PEERS[case.kind]]
        return (best := min(fits, key=lambda each: each.score)), best.score
    loss, name = min((peer["loss"], name) for name, peer in case.listed.items())
    # A listed Brier score already has the cushion that `score_ratio` adds.
    return in_process(peer_turn, name, case)(), loss - 0.002 * case.has_classes


def job_turns(server: Server, case: Case, method: str, n_turns: int) -> Result:
    files = [part.to_csv(index=False).encode() for part in case.parts()]
    turn = job_turn(server, files, {"method": method}, case.has_classes, target=case.target)
    return best_of([turn() for _ in range(n_turns)])


def compare(server: Server, kind: str, cases: list[Case]) -> None:
    columns = ["Table", "Best peer's loss", "`gradient_boosting`", "`auto`"]
    columns += ["Best peer's fit, s", "Boosting job, s", "`auto` job, s"]
    print_heading(
        f"Tables with {'dates' if kind == 'time' else kind}: loss over the peer's", columns
    )
    ratios = []
    for case in cases:
        peer, best = _best_peer(case)
        ours = job_turns(server, case, "gradient_boosting", 2), job_turns(server, case, "auto", 1)
        ratios.append([score_ratio(each.score, best, case.has_classes) for each in ours])
        seconds = (f"{each.seconds:.2f}" for each in (peer, *ours))
        print_row(case.name, f"{best:.4g}", *(f"{ratio:.3f}" for ratio in ratios[-1]), *seconds)
    means = (f"**{geometric_mean(each):.3f}**" for each in zip(*ratios, strict=True))
    print_row("Geometric mean", "", *means, "", "", "")


def growth() -> None:
    """Each job has a new service, which holds no freed memory that it could use again."""
    print_heading("A boosting job, as its text grows", ["Rows", "Words a row", "s", "MB"])
    for n_rows, n_words in [(10_000, 50), (40_000, 50)]:
        case = Case("", "text", partial(_reviews, n_rows, n_words), "y", False, ["review"])
        with running_service() as server:
            job = job_turns(server, case, "gradient_boosting", 1)
        print_row(f"{n_rows:,}", n_words, f"{job.seconds:.2f}", f"{job.megabytes:.0f}")


def one_row(server: Server) -> None:
    def dated(table: pd.DataFrame, seed: int) -> pd.DataFrame:
        at = pd.date_range("2021-01-01", periods=len(table), freq="5h").astype(str)
        table = table.drop(columns=[f"x{N_FEATURES - 1}", f"x{N_FEATURES - 2}"])
        return table.assign(at=at, note=_phrases(len(table), 8, seed)[0])

    print_heading("One row a request, on 16 connections", ["Columns", "Requests/s", "CPU, µs"])
    plain = make_table(N_ROWS, seed=0), make_table(1000, seed=1)
    tables = {"Numbers": plain, "With a date and eight words": tuple(map(dated, plain, (0, 1)))}
    for name, (table, fresh) in tables.items():
        model_id = calls.train(server, calls.upload_file(server, table.to_parquet()), FOREST)
        endpoint = Endpoint(f"{server.url}/api/v1/models/{model_id}/predict", server.process.pid)
        singles = [as_json(fresh.drop(columns="y")[row : row + 1]) for row in range(len(fresh))]
        found = typical([load(endpoint, singles) for _ in range(2)])
        print_row(name, f"{found.per_second:,.0f}", f"{found.cpu_us:.0f}")


def main(folder: Path | None) -> None:
    cases = _cases(folder)
    with running_service() as server:
        for kind in _PEERS:
            compare(server, kind, [case for case in cases if case.kind == kind])
        one_row(server)
    growth()
