"""Forests and boosting against the fastest peer's bare `fit`: our fit, and our whole job.

A job runs from the POST to a stored model with its checks, metrics and curves.
"""

from collections.abc import Callable
from pathlib import Path
from statistics import geometric_mean
from typing import NamedTuple

from benchmarks.contenders import options
from benchmarks.fitting import fit_turn
from benchmarks.race import in_process, print_heading, print_row, take_turns
from benchmarks.service import job_turn, running_service
from benchmarks.tables import (
    MILLIONS,
    SET_ASIDE,
    Generated,
    Source,
    files,
    load,
    named,
    score_ratio,
)
from tests.harness import Server, calls

PEERS = {
    "random_forest": ["oneDAL"],
    "extra_trees": ["oneDAL"],
    "gradient_boosting": ["LightGBM", "XGBoost"],
}
_TUNED_ON = ["german_credit", "letters", "adult", "california_housing", "mnist_5k", "flights"]
_KINDS: dict[str, Callable[[Generated], bool]] = {
    "all": lambda table: True,
    "many classes": lambda table: table.n_classes > 2,
    "regression": lambda table: table.n_classes == 0,
    "from 40,000 training rows": lambda table: table.n_rows >= 50_000,
    "a million rows": lambda table: table in MILLIONS,
}


class Ratios(NamedTuple):
    fit: float
    job: float
    score: float


def compare(server: Server, work: str, source: Source) -> Ratios:
    fits = {name: in_process(fit_turn, name, work, source) for name in ["ensembled", *PEERS[work]]}
    n_classes = load(source).n_classes
    job_of_ours = job_turn(server, files(source), options(work, n_classes), n_classes > 0)
    job, fit, *peers = take_turns({"job": job_of_ours} | fits).values()
    peer = min(peers)
    ratios = Ratios(
        peer.seconds / fit.seconds,
        peer.seconds / job.seconds,
        score_ratio(fit.score, peer.score, fit.has_classes),
    )
    print_row(source, fit, f"{job.seconds:.3f}", *peers, f"{ratios.fit:.1f}×", f"{ratios.job:.1f}×")
    return ratios


def main(folder: Path | None, work: str) -> None:
    set_aside = SET_ASIDE + MILLIONS if work == "gradient_boosting" else SET_ASIDE
    tuned_on = [named(folder, name) for name in _TUNED_ON]
    if work == "extra_trees":
        set_aside, tuned_on = set_aside[::2], []
    peers = [f"{name}: s, MB, score" for name in PEERS[work]]
    print_heading(f"`{work}`", ["Table", "Fit: s, MB, score", "Job: s", *peers, "Fit", "Job"])
    with running_service() as server:
        calls.train(server, calls.upload(server), options(work, 2))
        found = {source: compare(server, work, source) for source in [*set_aside, *tuned_on]}

    groups = {f"Set aside: {k}": list(filter(is_, set_aside)) for k, is_ in _KINDS.items()}
    print_heading(f"`{work}`, by geometric mean", ["Tables", "Fit", "Job", "Score over the peer's"])
    for name, tables in (groups | {"Tuned on": tuned_on}).items():
        if tables:
            fit, job, score = map(geometric_mean, zip(*map(found.get, tables), strict=True))
            print_row(name, f"{fit:.2f}×", f"{job:.2f}×", f"{score:.3f}")
