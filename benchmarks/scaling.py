"""How time and memory grow with ten times the rows, and what a very large forest needs."""

import pickle

from benchmarks.contenders import CONTENDERS
from benchmarks.fitting import fit_turn
from benchmarks.race import Result, print_heading, print_row, race, timed
from benchmarks.tables import Generated, load
from core.stored import to_bytes

WORKS = [
    "tree",
    "logistic",
    "random_forest",
    "extra_trees",
    "bagging",
    "gradient_boosting",
    "adaboost",
    "stacking",
]


def growth() -> None:
    print_heading("From 16,000 to 160,000 training rows", ["Method", "Time", "Peak memory"])
    for work in WORKS:
        small, large = (
            race(fit_turn, ["ensembled"], work, Generated(n_rows))["ensembled"]
            for n_rows in (20_000, 200_000)
        )
        print_row(
            f"`{work}`",
            f"{large.seconds / small.seconds:.1f}×",
            f"{small.megabytes:.0f} to {large.megabytes:.0f} MB",
        )


def size_turn(name: str) -> Result:
    """Its score is the stored megabytes."""
    fit_turn(name, "random_forest", Generated(1000))
    sample, entry = load(Generated(1_000_000)), CONTENDERS[name]("random_forest", 2)
    given = entry.prepare(sample)
    model, seconds, megabytes = timed(lambda: entry.fit(given, sample))
    stored = to_bytes(model) if name == "ensembled" else pickle.dumps(model)
    return Result(seconds, megabytes, len(stored) / 2**20, True)


def large_forest() -> None:
    print_heading("A forest on 1,000,000 × 28", ["", "Seconds", "Peak MB", "Stored MB"])
    for name, result in race(size_turn, ["ensembled", "scikit-learn"]).items():
        print_row(name, f"{result.seconds:.0f}", f"{result.megabytes:,.0f}", f"{result.score:,.0f}")
