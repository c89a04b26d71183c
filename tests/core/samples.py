"""Small generated samples, and short ways to fit them."""

import numpy as np
from pydantic import TypeAdapter

from core.catalogue import AnyLearner
from core.data.sample import Sample
from core.data.table import Table
from core.evaluation.training import train
from core.objectives.task import supervised
from core.runtime.context import Context

LEARNERS = TypeAdapter(AnyLearner)


def table(values, n_levels=None):
    values = np.array(values, np.float64).reshape(len(values), -1)
    return Table(values, np.array(n_levels or [0] * values.shape[1]))


def sample(values, target, n_classes, n_levels=None, weights=None, groups=None):
    weights = np.ones(len(target)) if weights is None else np.array(weights, np.float64)
    return Sample(
        table(values, n_levels),
        np.array(target, np.float64),
        supervised(n_classes),
        weights,
        groups,
    )


def labelled(signal, n_classes):
    """The signal itself, or which of so many equal classes it falls in."""
    if not n_classes:
        return signal
    return np.searchsorted(np.quantile(signal, np.arange(1, n_classes) / n_classes), signal)


def numeric(n_rows, n_classes, seed=0, n_features=5, n_values=200):
    """Few enough distinct values for bins to lose nothing."""
    random = np.random.default_rng(seed)
    values = random.integers(0, n_values, (n_rows, n_features)) / n_values
    signal = values[:, 0] + np.sin(5 * values[:, 1]) * values[:, 2] + random.normal(0, 0.2, n_rows)
    return sample(values, labelled(signal, n_classes), n_classes)


def mixed(n_rows, n_classes, seed=0):
    """Numbers, a short and a long category, missing values and uneven weights."""
    random = np.random.default_rng(seed)
    values = np.column_stack(
        [random.normal(size=(n_rows, 3)), random.integers(0, (5, 90), (n_rows, 2))]
    )
    signal = values[:, 0] + values[:, 3] % 2 + values[:, 4] % 3 + random.normal(0, 0.3, n_rows)
    values[random.random(values.shape) < 0.05] = np.nan
    weights = random.uniform(0.5, 2, n_rows)
    return sample(values, labelled(signal, n_classes), n_classes, [0, 0, 0, 5, 90], weights)


def halves(whole):
    return whole.take(np.arange(0, len(whole), 2)), whole.take(np.arange(1, len(whole), 2))


def learner(method, **options):
    return LEARNERS.validate_python({"method": method, **options})


def fit(training, method, threads=1, **options):
    return learner(method, **options).resolve(training.shape).fit(training, 0, Context(threads))


def trained(training, test, method, threads=1, **options):
    return train(learner(method, **options), training, test, 0, Context(threads))


def predict(model, rows):
    return model.predict(rows, Context())


def error(model, test):
    outputs = predict(model, test.table)
    if test.n_classes:
        return np.average(outputs.argmax(axis=1) != test.target, weights=test.weights)
    return np.sqrt(np.average((outputs[:, 0] - test.target) ** 2, weights=test.weights))
