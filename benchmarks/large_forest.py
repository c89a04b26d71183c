"""The peak memory and the stored size of a forest on a million rows."""

import pickle

from benchmarks.contenders import CONTENDERS
from benchmarks.race import Result, print_heading, print_row, race, retire, timed
from benchmarks.tables import Generated, load
from core.model.stored import to_bytes
from core.warmup import warm_up

TABLE = Generated(1_000_000)


def forest_turn(name: str) -> Result:
    """Its score is the stored megabytes."""
    warm_up()
    sample, entry = load(TABLE), CONTENDERS[name]("random_forest", 2)
    given = entry.prepare(sample)
    model, seconds, megabytes = timed(lambda: entry.fit(given, sample))
    stored = to_bytes(model) if name == "ensembled" else pickle.dumps(model)
    return Result(seconds, megabytes, len(stored) / 2**20, True)


def main() -> None:
    print_heading(f"A forest of 100 trees on {TABLE}", ["By", "Seconds", "Peak MB", "Stored MB"])
    names = ["ensembled", "scikit-learn"]
    for name in names:
        retire(name)
    results = race(forest_turn, names)
    for name, result in results.items():
        print_row(name, f"{result.seconds:.0f}", f"{result.megabytes:,.0f}", f"{result.score:,.0f}")
    ours, theirs = results.values()
    print(
        f"\nOurs takes **{ours.megabytes / theirs.megabytes:.2f}** of the memory, and "
        f"**{ours.score / theirs.score:.2f}** of the space."
    )
