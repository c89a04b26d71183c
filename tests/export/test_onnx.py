"""ONNX Runtime, given the exported file, must answer as the service does."""

import json
import os
import sys

import numpy as np
import onnx
import pytest

from tests.api import tables
from tests.api.calls import V1, Api, refused
from tests.harness import Server

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime

FOREST = {"method": "random_forest", "n_estimators": 12}
BOOSTING = {"method": "gradient_boosting", "n_estimators": 25, "min_samples_leaf": 3}
FOR_ANY_TASK = {
    "tree": {"method": "tree"},
    "shallow tree": {"method": "tree", "max_depth": 3},
    "forest": FOREST,
    "forest with mixed leaves": FOREST | {"min_samples_leaf": 7},
    "extra trees": {"method": "extra_trees", "n_estimators": 12},
    "bagged trees": {"method": "bagging", "n_estimators": 8, "max_features": 2},
    "gradient boosting": BOOSTING,
    "random-cut boosting": BOOSTING | {"random_cuts": 1.0, "early_stopping": True},
}
FOR_CLASSES = {
    "hard forest": FOREST | {"voting": "hard", "n_estimators": 4, "max_depth": 2},
    "balanced forest": FOREST | {"balance": True, "n_estimators": 4},
    "adaboost": {"method": "adaboost", "n_estimators": 15},
}
CASES = [
    *((name, task) for name in FOR_ANY_TASK for task in tables.TASKS),
    *((name, task) for name in FOR_CLASSES for task in tables.TASKS[:2]),
]


@pytest.fixture(scope="module")
def api(sqlite_server: Server) -> Api:
    return Api(sqlite_server)


@pytest.fixture(scope="module")
def datasets(api):
    return {task: api.upload(with_towns(tables.mixed(600, task), 0)) for task in tables.TASKS}


def with_towns(table, seed):
    """A category with gaps, and with more levels than fit in one word."""
    rng = np.random.default_rng(seed)
    numbers = (30 * np.abs(table["size"] + 2) + rng.integers(0, 20, len(table["y"]))).astype(int)
    return table | {"town": [None if n % 11 == 0 else f"town {n}" for n in numbers]}


def download(api, model):
    return api.client.get(f"{V1}/models/{model['id']}/onnx")


def load(api, model):
    reply = download(api, model)
    assert reply.status_code == 200, reply.text
    onnx.checker.check_model(onnx.load_from_string(reply.content), full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(reply.content, options)


def run(session, table):
    def tensor(given):
        cells = list(table[given.name])
        if given.type == "tensor(string)":
            return np.array(["" if cell is None else str(cell) for cell in cells], object)
        if isinstance(cells[0], str):
            return np.array(cells, "datetime64[ms]").astype(np.float64)
        return np.array(cells, np.float64)

    return session.run(None, {each.name: tensor(each)[:, None] for each in session.get_inputs()})


def agreed(api, model, table):
    """The predictions, once they are seen to be the service's."""
    expected, (predictions, *more) = api.predict(model, table), run(load(api, model), table)
    if model["classes"] is None:
        assert predictions.shape == (len(expected["predictions"]),) and not more
        np.testing.assert_allclose(predictions, expected["predictions"], rtol=1e-12, atol=1e-12)
    else:
        np.testing.assert_allclose(more[0], expected["probabilities"], rtol=0, atol=1e-12)
        assert predictions.tolist() == expected["predictions"]
    return predictions.tolist()


@pytest.mark.parametrize(("name", "task"), CASES)
def test_the_file_predicts_as_the_service_does(api, datasets, name, task):
    model = api.train(datasets[task], learner=(FOR_ANY_TASK | FOR_CLASSES)[name])
    new = with_towns(tables.mixed(400, task, seed=1), 1)
    for column, strange in [("colour", "mauve"), ("colour", None), ("size", None), ("town", "?!")]:
        chosen = np.random.default_rng(len(column + str(strange))).random(400) < 0.1
        new[column] = np.where(chosen, strange, np.array(new[column], object))
    assert len(set(agreed(api, model, new))) > 1


def test_each_feature_is_an_input_by_name(api, datasets):
    model = api.train(datasets["many classes"], learner=FOREST, name="shown")
    session = load(api, model)
    assert [(each.name, each.type, each.shape) for each in session.get_inputs()] == [
        ("size", "tensor(double)", ["N", 1]),
        ("depth", "tensor(double)", ["N", 1]),
        ("colour", "tensor(string)", ["N", 1]),
        ("seen", "tensor(double)", ["N", 1]),
        ("town", "tensor(string)", ["N", 1]),
    ]
    assert [each.name for each in session.get_outputs()] == ["predictions", "probabilities"]
    assert json.loads(session.get_modelmeta().custom_metadata_map["classes"]) == model["classes"]
    assert 'filename="shown-1.onnx"' in download(api, model).headers["content-disposition"]


@pytest.mark.parametrize("learner", [FOREST, BOOSTING], ids=["forest", "boosting"])
@pytest.mark.parametrize(
    ("before", "after"),
    [
        (20240115, 20240116),
        (1705276800000, 1705276800001),
        ("2024-01-15T08:00:00.001", "2024-01-15T08:00:00.002"),
        (1.0, float(np.nextafter(1.0, 2))),
        (1.6e308, 1.7e308),
        (None, 0.0),
        ("hid", "hId"),
        ("NA", "None"),
        ("01067", "1067"),
    ],
)
def test_close_values_stay_apart(api, learner, before, after):
    table = {"x": [before, after] * 30, "y": ["before", "after"] * 30}
    assert agreed(api, api.train(table, learner=learner), table) == table["y"]


@pytest.mark.parametrize("learner", [FOREST, BOOSTING], ids=["forest", "boosting"])
def test_calendar_features_are_computed_from_the_same_input(api, learner):
    def rows(first_year, last_year):
        start, stop = (np.datetime64(f"{year}-01-01", "s") for year in (first_year, last_year))
        at = start + np.random.default_rng(0).integers(0, (stop - start).astype(int), 600)
        moments = at.tolist()
        y = [(m.hour > 8) + (m.weekday() > 4) + (m.day > 15) + (m.month > 6) for m in moments]
        return {"at": at.astype(str).tolist(), "y": y}

    model = api.train(rows(1968, 1972), learner=learner, task="regression", time=False)
    assert [each.name for each in load(api, model).get_inputs()] == ["at"]
    new = rows(1600, 2500)
    assert np.corrcoef(agreed(api, model, new), new["y"])[0, 1] > 0.9
    missing = load(api, model).run(None, {"at": np.array([[np.nan]])})[0]
    assert missing == pytest.approx(api.predict(model, {"at": [None]})["predictions"])


def test_labels_follow_the_threshold_that_costs_chose(api, datasets):
    costs = {"false_positive": 1, "false_negative": 20}
    model = api.train(datasets["two classes"], learner=BOOSTING, costs=costs)
    new = with_towns(tables.mixed(400, "two classes", seed=1), 1)
    likeliest = np.take(model["classes"], np.argmax(api.predict(model, new)["probabilities"], 1))
    assert agreed(api, model, new) != likeliest.tolist()


def test_successive_splits_on_one_category_keep_their_own_classes(api):
    table = {"x": list("aaaabbbccd") * 10, "y": list("AAAABBBCCD") * 10}
    assert agreed(api, api.train(table, learner={"method": "tree"}), table) == table["y"]


@pytest.mark.parametrize("labels", [[1, 0], [2.5, -1], ["é", "<b>"], [2**60 + 1, 2**60]])
def test_labels_keep_their_type(api, labels):
    table = {"x": [0.5, 0.5, 1.5] * 20, "y": [labels[0], *labels] * 20}
    assert agreed(api, api.train(table, learner=FOREST), table) == table["y"]


def test_a_code_for_missing_is_missing_there_too(api):
    table = {
        "x": [-999, -5, 5, 5] * 20,
        "kind": ["a", "a", "a", "unknown"] * 20,
        "y": [1.5, 2.5, 3.5, 4.5] * 20,
    }
    model = api.train(api.upload(table, missing=["-999", "unknown"]), learner={"method": "tree"})
    new = {"x": [-999, None, -998, 5, 5], "kind": ["a", "a", "a", "unknown", None]}
    assert agreed(api, model, new) == [1.5, 1.5, 2.5, 4.5, 4.5]


def test_columns_may_have_the_names_of_parts_of_the_graph(api):
    names = ["predictions", "predictions_", "probabilities", "Concat_0", "constant_3", "<é> x"]
    table = {name: np.random.default_rng(n).normal(size=80) for n, name in enumerate(names)}
    model = api.train(table | {"y": np.where(table["predictions"] > 0, "a", "b")}, learner=FOREST)
    agreed(api, model, table)
    outputs = [each.name for each in load(api, model).get_outputs()]
    assert outputs == ["predictions__", "probabilities_"]


@pytest.mark.parametrize("learner", [FOREST, BOOSTING], ids=["forest", "boosting"])
@pytest.mark.parametrize("target", [["a", "b", "c", "c"], [-1.5, 1.5, -0.5, 0.5]])
def test_trees_that_never_split(api, learner, target):
    table = {"x": ["same"] * 40, "y": target * 10}
    assert len(set(agreed(api, api.train(table, learner=learner), table))) == 1


@pytest.mark.parametrize(
    ("learner", "task", "cause"),
    [
        ({"method": "logistic"}, "two classes", "method is logistic"),
        ({"method": "stacking", "estimators": [FOREST]}, "two classes", "method is stacking"),
        ({"method": "bagging", "estimator": FOREST}, "two classes", "not single trees"),
        ({"method": "adaboost", "n_estimators": 3}, "regression", "adaboost regressor"),
    ],
)
def test_other_models_are_refused(api, datasets, learner, task, cause):
    detail = refused(download(api, api.train(datasets[task], learner=learner)))
    assert cause in detail and "random_forest" in detail


def test_a_service_without_the_package_says_what_to_install(launch):
    hidden = "import sys; sys.modules['onnx'] = None; from app.cli import main; main()"
    api = Api(launch(program=[sys.executable, "-c", hidden]))
    assert "pip install onnx" in refused(download(api, api.train(tables.mixed(), learner=FOREST)))


def test_an_exposure_is_an_input_that_multiplies_the_mean(api):
    table = tables.mixed(300, "regression")
    table |= {"y": np.exp(table["size"] / 2), "years": np.linspace(0.5, 2, 300)}
    model = api.train(table, exposure="years", learner=BOOSTING | {"loss": "gamma"})
    assert len(set(agreed(api, model, table))) > 1


def test_splits_that_list_a_few_of_many_levels_are_exported(api):
    random = np.random.default_rng(0)
    shops = random.integers(0, 900, 4000)
    table = {"shop": [f"s{n}" for n in shops], "y": np.sin(shops) + random.normal(0, 0.1, 4000)}
    dataset = api.upload(table, type="shop:categorical")
    model = api.train(dataset, learner={"method": "tree"})
    assert len(set(agreed(api, model, {"shop": [*table["shop"][:500], "new", None]}))) > 100
