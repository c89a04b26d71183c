"""The product and its peers behind one interface, with equal settings for each piece of work."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from core.arrays import Array, Floats
from core.data.sample import Sample
from core.data.table import Table

THREADS = int(os.environ.get("ENSEMBLED_THREADS") or os.cpu_count() or 1)


@dataclass(frozen=True)
class Entry:
    """Preparing a contender's input is not timed. Fitting and predicting are."""

    prepare: Callable[[Sample], Any]
    fit: Callable[[Any, Sample], Any]
    predict: Callable[[Any, Any], Floats]


def options(work: str, n_classes: int) -> dict[str, Any]:
    """The product's learner for a piece of work. The peers' settings are read from it."""
    forest = {"n_estimators": 100, "max_features": "sqrt" if n_classes else 0.5, "max_bins": 255}
    small_forest = {"method": "random_forest", **forest, "n_estimators": 30}
    linear = {"method": "logistic" if n_classes else "linear"}
    return {
        "random_forest": forest,
        "extra_trees": forest,
        "gradient_boosting": {
            "n_estimators": 100 if n_classes > 2 else 200,
            "learning_rate": 0.1,
            "max_leaf_nodes": 31,
            "min_samples_leaf": 20,
            "l2_regularization": 1.0,
            "max_features": "all",
            "subsample": 1.0,
            "random_cuts": 0.0,
            "max_bins": 255,
            "early_stopping": False,
        },
        "adaboost": {"n_estimators": 100, "estimator": {"method": "tree", "max_depth": 1}},
        "bagging": {"n_estimators": 30},
        "stacking": {
            "estimators": [small_forest, {"method": "tree"}, linear],
            "final_estimator": linear,
            "cv": 5,
        },
    }.get(work, {}) | {"method": work}


def ensembled(work: str, n_classes: int) -> Entry:
    from core.catalogue import METHODS
    from core.runtime.context import Context

    learner = METHODS[work].model_validate(options(work, n_classes))

    def fit(table: Table, sample: Sample) -> Any:
        # A new table each time, so that no bins are left from the last fit.
        fresh = Sample(
            Table(table.values, table.n_levels), sample.target, sample.task, sample.weights
        )
        return learner.resolve(fresh.shape).fit(fresh, 0, Context(THREADS))

    def predict(model: Any, table: Table) -> Floats:
        return model.predict(Table(table.values, table.n_levels), Context(THREADS))

    return Entry(lambda sample: sample.table, fit, predict)


def onedal(work: str, n_classes: int) -> Entry:
    from sklearnex import ensemble

    settings = options(work, n_classes)
    del settings["method"]
    return _scikit_style(_forest_class(ensemble, work, n_classes)(**settings, n_jobs=THREADS))


def scikit_learn(work: str, n_classes: int) -> Entry:
    return _scikit_style(_scikit_estimator(options(work, n_classes), n_classes))


def lightgbm(work: str, n_classes: int) -> Entry:
    from lightgbm import LGBMClassifier, LGBMRegressor

    settings = options(work, n_classes)
    booster = (LGBMClassifier if n_classes else LGBMRegressor)(
        n_estimators=settings["n_estimators"], reg_lambda=1.0, n_jobs=THREADS, verbose=-1
    )
    return _scikit_style(
        booster,
        _singles,
        lambda sample: {"categorical_feature": np.flatnonzero(sample.table.n_levels).tolist()},
    )


def xgboost(work: str, n_classes: int) -> Entry:
    from xgboost import XGBClassifier, XGBRegressor

    booster = (XGBClassifier if n_classes else XGBRegressor)(
        n_estimators=options(work, n_classes)["n_estimators"],
        learning_rate=0.1,
        grow_policy="lossguide",
        max_leaves=31,
        max_depth=0,
        enable_categorical=True,
        n_jobs=THREADS,
    )

    def prepare(sample: Sample) -> Array:
        booster.set_params(feature_types=["c" if n else "q" for n in sample.table.n_levels])
        return _singles(sample)

    return _scikit_style(booster, prepare)


def _singles(sample: Sample) -> Array:
    return np.ascontiguousarray(sample.table.values, np.float32)


def _imputed(sample: Sample) -> Array:
    """For peers without categories or missing values: codes as numbers, and medians."""
    values = _singles(sample)
    return np.where(np.isnan(values), np.nanmedian(values, axis=0), values)


def _scikit_style(
    estimator: Any,
    prepare: Callable[[Sample], Array] = _imputed,
    fit_options: Callable[[Sample], dict[str, Any]] = lambda _: {},
) -> Entry:
    def fit(values: Array, sample: Sample) -> Any:
        target = sample.labels if sample.n_classes else sample.target
        return estimator.fit(values, target, **fit_options(sample))

    def predict(model: Any, values: Array) -> Floats:
        return getattr(model, "predict_proba", model.predict)(values)

    return Entry(prepare, fit, predict)


def _forest_class(module: Any, work: str, n_classes: int) -> Any:
    return getattr(module, work.title().replace("_", "") + _suffix(n_classes))


def _suffix(n_classes: int) -> str:
    return "Classifier" if n_classes else "Regressor"


def _scikit_estimator(settings: dict[str, Any], n_classes: int) -> Any:
    from sklearn import calibration, ensemble, linear_model, pipeline, preprocessing, svm, tree

    method, suffix, count = settings["method"], _suffix(n_classes), settings.get("n_estimators")
    new_tree = getattr(tree, f"DecisionTree{suffix}")
    if method in ("random_forest", "extra_trees"):
        forest = _forest_class(ensemble, method, n_classes)
        return forest(count, max_features=settings["max_features"], n_jobs=THREADS)
    if method == "tree":
        return new_tree()
    if method == "adaboost":
        return getattr(ensemble, f"AdaBoost{suffix}")(new_tree(max_depth=1), n_estimators=count)
    if method == "bagging":
        return getattr(ensemble, f"Bagging{suffix}")(n_estimators=count, n_jobs=THREADS)
    if method == "stacking":
        members = [(m["method"], _scikit_estimator(m, n_classes)) for m in settings["estimators"]]
        return getattr(ensemble, f"Stacking{suffix}")(members, cv=5, n_jobs=THREADS)
    last = {
        "logistic": linear_model.LogisticRegression(max_iter=1000),
        "linear": linear_model.Ridge(),
        "svm": calibration.CalibratedClassifierCV(svm.SVC(), ensemble=False, n_jobs=THREADS),
    }[method]
    return pipeline.make_pipeline(preprocessing.StandardScaler(), last)


CONTENDERS: dict[str, Callable[[str, int], Entry]] = {
    "ensembled": ensembled,
    "oneDAL": onedal,
    "scikit-learn": scikit_learn,
    "LightGBM": lightgbm,
    "XGBoost": xgboost,
}
