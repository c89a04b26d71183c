"""Counts and amounts: whole jobs at default settings, against LightGBM with the same loss.

Every fifth row is tested on. Counts are judged by Poisson's deviance, and amounts by Tweedie's.
"""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import geometric_mean

import numpy as np
import pandas as pd
from lightgbm import LGBMRegressor
from sklearn.metrics import mean_tweedie_deviance

from benchmarks.contenders import THREADS
from benchmarks.race import Result, best_of, print_heading, print_row, race, timed
from benchmarks.service import job_turn, running_service
from tests.harness import Server

_POWERS = {"poisson": 1, "tweedie": 1.5}
_PEERS = {"lightgbm": 31, "lightgbm_small_trees": 6}


@dataclass(frozen=True)
class Case:
    name: str
    read: Callable[[], pd.DataFrame]
    target: str
    exposure: str | None
    best_listed: float | None = None

    @property
    def loss(self) -> str:
        return "poisson" if self.exposure else "tweedie"

    def parts(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        frame = self.read()
        frame = frame.astype(dict.fromkeys(frame.select_dtypes(exclude="number"), "category"))
        tested = np.arange(len(frame)) % 5 == 0
        return frame[~tested], frame[tested]


def _policies(n_rows: int, amounts: bool) -> pd.DataFrame:
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(n_rows, 8)), columns=list("abcdefgh"))
    rate = np.exp(0.4 * frame.a - 0.3 * frame.b.abs() + 0.2 * frame.c * frame.d - 1)
    if amounts:
        return frame.assign(y=random.gamma(random.poisson(3 * rate), 400))
    years = random.uniform(0.05, 1, n_rows)
    return frame.assign(years=years, y=random.poisson(rate * years))


def _cases(folder: Path | None) -> list[Case]:
    entries = json.loads((folder / "index.json").read_text()) if folder else []
    if folder is None or not (entries := [each for each in entries if each.get("kind") == "count"]):
        return [
            Case("claims", partial(_policies, 60_000, False), "y", "years"),
            Case("costs", partial(_policies, 6000, True), "y", None),
        ]
    listed = json.loads((folder / "reference.json").read_text())
    return [
        Case(
            each["name"],
            partial(pd.read_csv, folder / each["file"]),
            each["target"],
            each["exposure"],
            min(peer["loss"] for peer in listed[each["name"]].values()),
        )
        for each in entries
    ]


def peer_turn(name: str, case: Case) -> Result:
    """With Poisson's loss, a rate that is weighted by the exposure is the same as an offset."""
    parts = training, test = case.parts()
    target, truth = (part.pop(case.target) for part in parts)
    own, theirs = (p.pop(case.exposure) if case.exposure else np.ones(len(p)) for p in parts)
    peer = LGBMRegressor(objective=case.loss, num_leaves=_PEERS[name], n_jobs=THREADS, verbose=-1)
    _, seconds, megabytes = timed(partial(peer.fit, training, target / own, own))
    deviance = mean_tweedie_deviance(truth, peer.predict(test) * theirs, power=_POWERS[case.loss])
    return Result(seconds, megabytes, deviance, False)


def job_turns(server: Server, case: Case, method: str, n_turns: int) -> Result:
    files = [part.to_csv(index=False).encode() for part in case.parts()]
    learner = {"method": method, "loss": case.loss}
    turn = job_turn(server, files, learner, False, target=case.target, exposure=case.exposure)
    return best_of([turn() for _ in range(n_turns)])


def main(folder: Path | None) -> None:
    columns = ["Table", "Best peer's deviance", "`gradient_boosting`", "`auto`"]
    columns += ["Best peer's fit, s", "Boosting job, s", "`auto` job, s"]
    print_heading("Counts and amounts: deviance over the peer's", columns)
    ratios = []
    with running_service() as server:
        for case in _cases(folder):
            peer = min(race(peer_turn, list(_PEERS), case).values(), key=lambda each: each.score)
            ours = (
                job_turns(server, case, "gradient_boosting", 3),
                job_turns(server, case, "auto", 1),
            )
            best = case.best_listed or peer.score
            ratios.append([each.score / best for each in ours])
            seconds = (f"{each.seconds:.2f}" for each in (peer, *ours))
            print_row(case.name, f"{best:.4g}", *(f"{r:.3f}" for r in ratios[-1]), *seconds)
    means = (f"**{geometric_mean(each):.3f}**" for each in zip(*ratios, strict=True))
    print_row("Geometric mean", "", *means, "", "", "")
