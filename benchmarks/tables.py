"""The tables that benchmarks run on: real ones from a data folder, and generated ones."""

import json
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
import pandas as pd

from core.arrays import Floats
from core.data.sample import Sample
from core.data.table import Table
from core.objectives.task import supervised


@dataclass(frozen=True)
class Real:
    """A table listed in a folder's `index.json`, with its file, target, task and categories."""

    folder: Path
    name: str

    def __str__(self) -> str:
        return self.name

    def frame(self) -> tuple[pd.DataFrame, str, bool]:
        """The rows, the target's name, and whether it holds classes."""
        entry = _index(self.folder)[self.name]
        types = dict.fromkeys(entry["categorical"], "category")
        path = self.folder / entry["file"]
        frame = pd.read_csv(path, keep_default_na=False, na_values=[""], dtype=types)
        return frame, entry["target"], entry["task"] == "classification"


@dataclass(frozen=True)
class Generated:
    """Normal features, ten of which give the target through products, waves and noise."""

    n_rows: int
    n_features: int = 28
    n_classes: int = 2
    n_categories: int = 0

    def __str__(self) -> str:
        task = f"{self.n_classes} classes" if self.n_classes else "regression"
        categories = f", {self.n_categories} categorical" if self.n_categories else ""
        return f"{self.n_rows:,} × {self.n_features}, {task}{categories}"

    def frame(self) -> tuple[pd.DataFrame, str, bool]:
        random = np.random.default_rng(0)
        values = random.normal(size=(self.n_features, self.n_rows))
        x = [values[index % self.n_features] for index in range(10)]
        signal = x[0] * x[1] + np.sin(2 * x[2]) + x[3] - x[4] ** 2 / 2 + 0.3 * sum(x[5:])
        target = signal + random.normal(scale=0.7, size=self.n_rows)
        if self.n_classes:
            target = pd.qcut(target, self.n_classes, labels=False)
        frame = pd.DataFrame({f"x{index}": column for index, column in enumerate(values)})
        for name in frame.columns[: self.n_categories]:
            levels = random.permutation(20)[pd.qcut(frame[name], 20, labels=False)]
            frame[name] = pd.Categorical.from_codes(levels, [f"level {i}" for i in range(20)])
        return frame.assign(y=target), "y", self.n_classes > 0


@dataclass(frozen=True)
class Mixed(Generated):
    """Related columns such as a business has: amounts, counts, ratings, flags, gaps and categories.

    The target comes from steps and products of them, drawn anew for each shape. Classes are uneven.
    """

    def frame(self) -> tuple[pd.DataFrame, str, bool]:
        random = np.random.default_rng([self.n_rows, self.n_features, self.n_classes])
        factors = random.normal(size=(4, self.n_rows))
        hidden = 0.3 * random.normal(size=(self.n_features, 4)) @ factors
        hidden += random.normal(size=hidden.shape)
        frame = pd.DataFrame(
            {
                f"x{index}": _category(x, random)
                if index < self.n_categories
                else _number(x, index)
                for index, x in enumerate(hidden)
            }
        )
        signals = np.array([_signal(hidden, random) for _ in range(max(self.n_classes, 1))])
        signals += random.normal(scale=0.4, size=signals.shape)
        if self.n_classes:
            target = (signals - np.linspace(0, 1, self.n_classes)[:, None]).argmax(axis=0)
        else:
            target = (100 * np.exp(signals[0] / 3)).round(2)
        return frame.assign(y=target), "y", self.n_classes > 0


def _number(x: Floats, index: int) -> Floats:
    amount, count, rating = np.exp(4 + x).round(2), np.exp(x).round(), x.round().clip(-2, 2)
    measure, flag, often_zero = x.round(3), 1.0 * (x > 1), np.maximum(x, 0).round(2)
    with_gaps = np.where(np.arange(len(x)) % 11 == index % 11, np.nan, x)
    return [amount, measure, count, with_gaps, rating, often_zero, flag][index % 7]


def _category(x: Floats, random: np.random.Generator) -> pd.Categorical:
    """A few levels hold most of the rows."""
    n_levels = random.choice([3, 6, 15, 40, 120])
    shares = np.cumsum(random.permutation(1 / np.arange(1, n_levels + 1)))
    places = np.searchsorted(np.quantile(x, shares[:-1] / shares[-1]), x)
    names = [f"level {number}" for number in random.permutation(n_levels)]
    return pd.Categorical.from_codes(places, names)


def _signal(hidden: Floats, random: np.random.Generator) -> Floats:
    signal = np.zeros(hidden.shape[1])
    for rank in range(1, 9):
        a, b, c = hidden[random.integers(len(hidden), size=3)]
        signal += (np.tanh(a) + b * (c > random.normal())) * random.choice([-1, 1]) / rank**0.5
    return signal / signal.std()


Source = Real | Generated

SET_ASIDE = [
    Mixed(3_000, 22, 2, 5),
    Mixed(6_000, 35, 0),
    Mixed(12_000, 200, 2),
    Mixed(25_000, 45, 12),
    Mixed(52_000, 11, 0),
    Mixed(70_000, 13, 6, 9),
    Mixed(120_000, 33, 2, 6),
    Mixed(150_000, 18, 0, 4),
]
"""Shapes that no tuning may see, so that their figures are those of a user's tables."""
MILLIONS = [Mixed(1_250_000, 16, 2, 2), Mixed(1_250_000, 10, 0)]
"""Set aside too. Each has a million training rows."""

# With no folder, a generated table of the same shape takes a real one's place.
_STAND_INS = {
    "ionosphere": Generated(351, 34),
    "vowel": Generated(990, 10, 11),
    "german_credit": Generated(1_000, 20, 2, 13),
    "concrete": Generated(1_030, 8, 0),
    "abalone": Generated(4_177, 8, 0, 1),
    "mnist_5k": Generated(5_000, 784, 10),
    "mammography": Generated(11_183, 6),
    "letters": Generated(20_000, 16, 26),
    "california_housing": Generated(20_640, 9, 0, 1),
    "adult": Generated(48_842, 14, 2, 8),
    "shuttle": Generated(58_000, 9, 7),
    "flights": Generated(327_346, 14, 0, 4),
}


def named(folder: Path | None, name: str) -> Source:
    return Real(folder, name) if folder else _STAND_INS[name]


def all_tables(folder: Path | None, min_rows: int = 0) -> list[Source]:
    if folder is None:
        return [table for table in _STAND_INS.values() if table.n_rows >= min_rows]
    entries = _index(folder).values()
    return [Real(folder, entry["name"]) for entry in entries if entry["rows"] >= min_rows]


def _index(folder: Path) -> dict[str, dict]:
    return {entry["name"]: entry for entry in json.loads((folder / "index.json").read_text())}


@lru_cache(1)
def load(source: Source) -> Sample:
    frame, target_name, has_classes = source.frame()
    target, n_classes = frame.pop(target_name).to_numpy(), 0
    if has_classes:
        classes, target = np.unique(target, return_inverse=True)
        n_classes = len(classes)
    n_levels = np.zeros(frame.shape[1], np.int64)
    for position, name in enumerate(frame):
        if frame[name].dtype == "category":
            levels = frame[name].value_counts().index.astype(str)
            codes = levels.get_indexer(frame[name].astype(str))
            frame[name], n_levels[position] = np.where(codes < 0, np.nan, codes), len(levels)
    table = Table(np.array(frame, np.float64, order="F"), n_levels)
    return Sample(table, target.astype(np.float64), supervised(n_classes), np.ones(len(table)))


def split(sample: Sample, fold: int = 0) -> tuple[Sample, Sample]:
    """Training and test rows, where row i is in fold i mod 5."""
    tested = np.arange(len(sample)) % 5 == fold
    return sample.take(np.flatnonzero(~tested)), sample.take(np.flatnonzero(tested))


def parts(source: Source) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The training and test rows of `split`, as a user has them, with the target named `y`."""
    frame, target, _ = source.frame()
    frame = frame.rename(columns={target: "y"})
    return frame[frame.index % 5 != 0], frame[frame.index % 5 == 0]


def files(source: Source) -> list[bytes]:
    return [part.to_parquet(index=False) for part in parts(source)]


def score(test: Sample, outputs: Floats) -> float:
    """The Brier score, or the root mean squared error."""
    if test.n_classes:
        return float(((outputs - np.eye(test.n_classes)[test.labels]) ** 2).sum(axis=1).mean())
    return float(np.sqrt(((outputs.ravel() - test.target) ** 2).mean()))


def score_ratio(ours: float, theirs: float, has_classes: bool) -> float:
    """Brier scores get a small constant first, so that one row cannot decide a ratio."""
    cushion = 0.002 if has_classes else 0
    return (ours + cushion) / (theirs + cushion)
