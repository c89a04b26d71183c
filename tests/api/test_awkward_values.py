"""Values that other tools have misread, from the upload to the prediction."""

import sys

import numpy as np
import pytest

from tests.api import tables
from tests.api.calls import V1, refused
from tests.harness.calls import ok

TREES = ["tree", "random_forest", "extra_trees", "bagging", "adaboost", "gradient_boosting"]
CLASSIFIERS = [*TREES, "logistic", "svm", "auto"]


def train(api, table, method, **fields):
    return api.train(table, learner={"method": method}, test_fraction=0, **fields)


@pytest.mark.parametrize("method", TREES)
@pytest.mark.parametrize(
    "pair",
    [
        (20240115, 20240116),
        (1705312800000, 1705312800001),
        ("2024-01-15T10:00:00.000", "2024-01-15T10:00:00.001"),
        (1.0, float(np.nextafter(1, 2))),
        (sys.float_info.max * 0.9, sys.float_info.max),
        (-sys.float_info.max, sys.float_info.max),
    ],
    ids=["days", "epoch", "moments", "neighbours", "huge", "both ends"],
)
def test_a_label_that_flips_between_two_close_values_is_learned(lite, pair, method):
    table = {"x": list(pair) * 50, "y": ["before", "after"] * 50}
    model = train(lite, table, method)
    assert lite.predict(model, {"x": pair})["predictions"] == ["before", "after"]


def test_infinity_is_not_taken_for_missing(lite):
    table = {"x": ["1.5", "2.5", "", "inf"] * 10, "y": ["a", "a", "b", "c"] * 10}
    reply = lite.client.post(f"{V1}/datasets", content=tables.as_csv(table))
    if reply.is_success:
        reply = lite.submit(reply.json()["id"])
    detail = refused(reply)
    assert "'x'" in detail and "inf" in detail


def test_text_stays_as_written(lite):
    regions, labels = ["NA", "None", "EU", "null"], ["hid", "hId", "01067", "1067"]
    model = train(lite, {"region": regions * 20, "y": labels * 20}, "tree")
    assert sorted(model["classes"]) == sorted(labels)
    assert lite.predict(model, {"region": regions})["predictions"] == labels
    reply = lite.client.post(f"{V1}/models/{model['id']}/predict", content=b"region\nNA\nNA\n")
    assert ok(reply)["predictions"] == ["hid", "hid"]


def test_codes_keep_their_zeros_in_a_batch_that_has_none(lite):
    table = {"zip": ["01067", "1067", "20095"] * 20, "y": ["a", "b", "c"] * 20}
    model = train(lite, table, "tree")
    reply = lite.client.post(f"{V1}/models/{model['id']}/predict", content=b"zip\n1067\n20095\n")
    assert ok(reply)["predictions"] == ["b", "c"]
    assert lite.predict(model, {"zip": ["01067"]})["predictions"] == ["a"]


@pytest.mark.parametrize("method", CLASSIFIERS)
def test_probabilities_line_up_with_classes_when_1_comes_first(lite, method):
    x = np.linspace(5, -2, 140).round(3)
    model = train(lite, {"x": x, "y": (x > 0).astype(int)}, method)
    answer = lite.predict(model, {"x": [4, -1.5]})
    assert (answer["classes"], answer["predictions"]) == ([0, 1], [1, 0])
    assert {type(label) for label in answer["predictions"]} == {int}
    assert np.argmax(answer["probabilities"], axis=1).tolist() == [1, 0]


@pytest.mark.parametrize("method", ["tree", "random_forest", "adaboost", "gradient_boosting"])
def test_a_new_level_or_gap_follows_the_heavier_side_with_a_warning(lite, method):
    # The commonest level is on the lighter side, so that taking the first code would show.
    levels = {"kind": ["a"] * 80 + ["b", "c"] * 60, "y": ["light"] * 80 + ["heavy"] * 120}
    # A random cut may put the commonest level beside another, which makes that side the heavier.
    learner = {"method": method} | ({"random_cuts": 0.0} if method == "gradient_boosting" else {})
    model = lite.train(levels, learner=learner, test_fraction=0)
    answer = lite.predict(model, {"kind": ["zebra", None]})
    assert answer["predictions"] == ["heavy", "heavy"]
    assert "zebra" in " ".join(answer["warnings"])

    numbers = {"size": [0.0] * 80 + [5.5] * 120, "y": levels["y"]}
    answer = lite.predict(train(lite, numbers, method), {"size": [None, 0]})
    assert answer["predictions"] == ["heavy", "light"]
    assert "size" in " ".join(answer["warnings"])


def test_a_gap_gets_the_mean_in_a_linear_model(lite):
    x = np.arange(100) + 0.5
    model = train(lite, {"x": x, "y": 2 * x}, "linear")
    assert lite.predict(model, {"x": [None]})["predictions"] == [pytest.approx(100)]


def test_a_row_number_in_a_sorted_file_is_not_a_feature(lite):
    noise = np.random.default_rng(0).normal(size=400).round(2)
    model = lite.train({"n": np.arange(1, 401), "x": noise, "y": np.repeat(["a", "b"], 200)})
    assert model["features"] == ["x"]
    assert [column["name"] for column in model["ignored"]] == ["n"]
    assert model["metrics"]["test"]["error"] > 0.3
