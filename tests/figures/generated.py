"""Tables on which a careless split or calibration would flatter a model."""

import numpy as np

FOREST = {"method": "random_forest", "n_estimators": 40}
BOOSTING = {"method": "gradient_boosting"}


def dates(days):
    return (np.datetime64("2022-01-01") + np.asarray(days)).astype(str)


def trend(days, seed=0):
    noise = np.random.default_rng(seed).normal(size=(2, len(days)))
    return {"day": dates(days), "z": noise[0], "y": 0.2 * np.asarray(days) + 2 * noise[1]}


def plain(n_rows, seed=0):
    a, b, noise = np.random.default_rng(seed).normal(size=(3, n_rows))
    return {"a": a, "b": b, "y": 2 * a + noise}


def rare(n_rows, seed=0):
    random = np.random.default_rng(seed)
    a, b, c = random.normal(size=(3, n_rows))
    is_bad = random.random(n_rows) < 1 / (1 + np.exp(4 - a))
    return {"a": a, "b": b, "c": c, "y": np.where(is_bad, "bad", "good")}


def prices(n_rows, seed=0):
    random = np.random.default_rng(seed)
    x = random.uniform(0, 5, n_rows)
    return {"x": x, "y": np.exp(x + random.normal(0, 0.5, n_rows)).round()}


def rows_of(table, rows):
    return {name: np.asarray(values)[rows] for name, values in table.items()}


def covered(answer, truth):
    if "sets" in answer:
        return np.array([label in one for label, one in zip(truth, answer["sets"], strict=True)])
    low, high = np.array(answer["intervals"]).T
    return (low <= truth) & (truth <= high)


def rmse(answer, truth):
    return np.sqrt(np.mean((np.array(answer["predictions"]) - truth) ** 2))
