"""Whole `auto` jobs, beside those of another checkout such as the last release's.

python -m benchmarks.auto [CHECKOUT]
"""

import os
import sys
from collections.abc import Callable
from pathlib import Path
from statistics import geometric_mean

from benchmarks.race import Result, best_of, print_heading, print_row
from benchmarks.service import job_turn, running_service
from benchmarks.tables import SET_ASIDE, Mixed, files, score_ratio
from tests.harness import calls

TABLES = [
    Mixed(700, 14, 4, 2),
    *SET_ASIDE[:2],
    Mixed(17_000, 15, 2, 3),
    *SET_ASIDE[4:6],
]
_AUTO = {"method": "auto"}


def measure(**server_options: object) -> list[Result]:
    with running_service(**server_options) as server:
        calls.train(server, calls.upload(server), _AUTO)
        turns = (job_turn(server, files(table), _AUTO, table.n_classes > 0) for table in TABLES)
        return [_best_of_few(turn) for turn in turns]


def _best_of_few(turn: Callable[[], Result]) -> Result:
    """Only a short job is run again."""
    first = turn()
    return best_of([first, turn()]) if first.seconds < 2 else first


def main(checkout: Path | None = None) -> None:
    columns = ["Table", "Job: s, MB, score"]
    if checkout is None:
        print_heading("`auto`", columns)
        for row in zip(TABLES, measure(), strict=True):
            print_row(*row)
        return
    # `-P` keeps this checkout, which is the working directory, off the other's path.
    path = os.pathsep.join(filter(None, [str(checkout.resolve()), os.environ.get("PYTHONPATH")]))
    other = {"program": (sys.executable, "-P", "-m", "app.cli"), "PYTHONPATH": path}
    print_heading("`auto`", [*columns, "The other checkout's", "Share of its time"])
    shares, scores = [], []
    for table, ours, theirs in zip(TABLES, measure(), measure(**other), strict=True):
        shares.append(ours.seconds / theirs.seconds)
        scores.append(score_ratio(ours.score, theirs.score, ours.has_classes))
        print_row(table, ours, theirs, f"{shares[-1]:.2f}")
    print(
        f"\nGeometric mean **{geometric_mean(shares):.2f}** of its time. "
        f"Test score over its: {geometric_mean(scores):.3f}."
    )


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
