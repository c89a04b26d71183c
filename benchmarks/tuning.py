"""Whole jobs with `cv` or a `search`, against scikit-learn and Optuna around LightGBM.

Both sides have the same options or the same space, and end with a fit to all the training rows.
"""

from collections.abc import Callable
from functools import partial
from statistics import geometric_mean

import optuna
import pandas as pd
from lightgbm import LGBMClassifier, LGBMModel, LGBMRegressor
from sklearn.model_selection import cross_val_score, cross_validate

from benchmarks.contenders import THREADS, options
from benchmarks.race import Result, in_process, print_heading, print_row, take_turns, timed
from benchmarks.service import job_turn, running_service
from benchmarks.tables import SET_ASIDE, Generated, files, load, parts, score, score_ratio, split
from tests.harness import Server, calls

CV_TABLES = [SET_ASIDE[number] for number in (1, 4, 5, 6)]
SEARCH_TABLES = [SET_ASIDE[number] for number in (0, 1, 4)]

_N_FOLDS, _N_TRIALS, _SEARCH_FOLDS = 5, 30, 3
_SPACE = {
    "n_estimators": {"low": 50, "high": 300, "log": True},
    "learning_rate": {"low": 0.02, "high": 0.3, "log": True},
    "max_leaf_nodes": {"low": 4, "high": 64, "log": True},
    "min_samples_leaf": {"low": 2, "high": 100, "log": True},
    "subsample": {"low": 0.5, "high": 1.0},
    "max_features": {"low": 0.2, "high": 0.99},
    "l2_regularization": {"low": 0.001, "high": 30.0, "log": True},
}
_IN_LIGHTGBM = {
    "max_leaf_nodes": "num_leaves",
    "min_samples_leaf": "min_child_samples",
    "max_features": "feature_fraction_bynode",
    "l2_regularization": "reg_lambda",
}


def _lightgbm(table: Generated, threads: int, **settings: float) -> LGBMModel:
    theirs = {_IN_LIGHTGBM.get(name, name): value for name, value in settings.items()}
    kind = LGBMClassifier if table.n_classes else LGBMRegressor
    return kind(**theirs, subsample_freq=1, n_jobs=threads, verbose=-1)


def _scoring(table: Generated) -> str:
    return "neg_brier_score" if table.n_classes else "neg_root_mean_squared_error"


def _cross_validate(table: Generated, rows: pd.DataFrame, target: pd.Series) -> LGBMModel:
    ours = options("gradient_boosting", table.n_classes)
    same = {name: ours[name] for name in _SPACE if name != "max_features"}
    cross_validate(_lightgbm(table, THREADS, **same), rows, target, cv=_N_FOLDS)
    return _lightgbm(table, THREADS, **same).fit(rows, target)


def _search(table: Generated, rows: pd.DataFrame, target: pd.Series) -> LGBMModel:
    def objective(trial: optuna.Trial) -> float:
        drawn = {
            name: (trial.suggest_int if type(ends["low"]) is int else trial.suggest_float)(
                name, **ends
            )
            for name, ends in _SPACE.items()
        }
        booster, scoring = _lightgbm(table, THREADS, **drawn), _scoring(table)
        return -cross_val_score(booster, rows, target, scoring=scoring, cv=_SEARCH_FOLDS).mean()

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=0))
    study.optimize(objective, _N_TRIALS)
    return _lightgbm(table, THREADS, **study.best_params).fit(rows, target)


def peer_turn(name: str, work: Callable[..., LGBMModel], table: Generated) -> Result:
    training, test = parts(table)
    target, test = training.pop("y"), test.drop(columns="y")
    model, seconds, megabytes = timed(partial(work, table, training, target))
    outputs = model.predict_proba(test) if table.n_classes else model.predict(test)
    return Result(seconds, megabytes, score(split(load(table))[1], outputs), table.n_classes > 0)


def _cv_job(table: Generated) -> dict:
    return {"learner": options("gradient_boosting", table.n_classes), "cv": _N_FOLDS}


def _search_job(table: Generated) -> dict:
    search = {"method": "search", "space": _SPACE, "n_trials": _N_TRIALS, "cv": _SEARCH_FOLDS}
    return {"learner": search | {"estimator": options("gradient_boosting", table.n_classes)}}


def compare(server: Server, job: Callable, peer: Callable, tables: list[Generated]) -> None:
    speed_ups, scores = [], []
    for table in tables:
        turns = {
            "job": job_turn(server, files(table), has_classes=table.n_classes > 0, **job(table)),
            "peer": in_process(peer_turn, "LightGBM", peer, table),
        }
        ours, theirs = take_turns(turns).values()
        speed_ups.append(theirs.seconds / ours.seconds)
        scores.append(score_ratio(ours.score, theirs.score, ours.has_classes))
        print_row(table, ours, theirs, f"{speed_ups[-1]:.1f}×")
    print(
        f"\nGeometric mean **{geometric_mean(speed_ups):.2f}×**. "
        f"Test score over the peer's: {geometric_mean(scores):.3f}."
    )


def main() -> None:
    columns = ["Table", "Job: s, MB, score", "Peer: s, MB, score", "Speed-up"]
    with running_service() as server:
        calls.train(server, calls.upload(server), {"method": "search", "n_trials": 1})
        print_heading("Five-fold `cv`, against `cross_validate` and a fit", columns)
        compare(server, _cv_job, _cross_validate, CV_TABLES)
        print_heading("A 30-trial `search`, against Optuna and a fit", columns)
        compare(server, _search_job, _search, SEARCH_TABLES)
