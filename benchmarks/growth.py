"""How time and memory grow with ten times the rows, and what a very large forest needs."""

import pickle

from sklearn.ensemble import RandomForestClassifier

from benchmarks.contenders import CONTENDERS, THREADS
from benchmarks.fitting import fit_turn
from benchmarks.race import print_heading, print_row, race, timed
from benchmarks.tables import Generated, load
from core.stored import to_bytes
from core.warmup import warm_up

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


def large_forest() -> None:
    """scikit-learn grows a tenth of the trees, to save ten minutes.

    Ten times their size is its whole forest's, which it must hold in memory as well as store.
    """
    sample, ours = load(Generated(1_000_000)), CONTENDERS["ensembled"]("random_forest", 2)
    warm_up()
    model, _, peak = timed(lambda: ours.fit(sample.table, sample))
    tenth = RandomForestClassifier(model.n_members // 10, n_jobs=THREADS)
    theirs = 10 * len(pickle.dumps(tenth.fit(sample.table.values, sample.labels))) / 2**20
    print_heading("A forest of 100 trees on 1,000,000 × 28", ["", "Peak MB", "Stored MB"])
    print_row("ensembled", f"{peak:,.0f}", f"{len(to_bytes(model)) / 2**20:,.0f}")
    print_row("scikit-learn, from 10 trees", f"over {theirs:,.0f}", f"{theirs:,.0f}")
