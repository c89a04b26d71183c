"""Copies, ids and telltale columns do not pass for skill."""

import numpy as np
import pytest

from tests.api.calls import ok, refused
from tests.encoding.encoding import encoded
from tests.encoding.encoding import table as csv
from tests.figures.generated import FOREST, covered, plain, rows_of

TWICE = np.random.default_rng(0).permutation(np.tile(np.arange(500), 2))


@pytest.fixture
def random():
    return np.random.default_rng(0)


def test_intervals_cover_new_rows_when_each_row_is_there_twice(api):
    model, fresh = api.train(rows_of(plain(500), TWICE), learner=FOREST), plain(3000, 1)
    assert "Copies" in model["split"]["reason"]
    assert covered(api.predict(model, fresh, coverage=0.9), fresh["y"]).mean() > 0.86


def test_random_labels_on_copied_rows_score_as_chance(random, api):
    table = rows_of(plain(500) | {"y": random.choice(["a", "b"], 500)}, TWICE)
    model = api.train(table | {"id": np.arange(1000) + 5000}, learner=FOREST, cv=3)
    assert all(model["metrics"][name]["roc_auc"] < 0.62 for name in ("test", "oob", "cv"))
    assert api.get(f"/models/{model['id']}/importance", wait=60)["n_rows"] > 100


def test_an_oversampled_class_stays_together():
    table = plain(900) | {"y": np.where(np.arange(900) < 30, "rare", "usual")}
    rows = np.append(np.arange(900), np.tile(np.arange(30), 20))
    made = encoded(csv(**rows_of(table, rows)))
    assert not set(rows[made.training_rows]) & set(rows[made.test_rows])


@pytest.mark.parametrize("n_columns", [2, 4, 6])
@pytest.mark.parametrize("noise", [0, 0.3])
def test_rows_that_coincide_by_chance_are_not_grouped(random, n_columns, noise):
    codes = random.integers(0, 4, (n_columns, 2000))
    y = (codes[0] + codes[1] > 3) ^ (random.random(2000) < noise)
    columns = {f"c{i}": np.array(list("wxyz"))[column] for i, column in enumerate(codes)}
    assert encoded(csv(**columns, y=y.astype(int))).training.groups is None


@pytest.mark.parametrize(
    "ids",
    [
        1001 + np.arange(600),
        90_000 - 10 * np.arange(600),
        np.cumsum(np.random.default_rng(0).integers(1, 9, 600)),
    ],
    ids=["from 1001", "falling by tens", "with gaps"],
)
def test_an_id_is_not_a_feature(random, api, ids):
    table = {"ref": ids, "z": random.normal(size=600), "y": np.repeat(list("abc"), 200)}
    dataset = api.upload(table)
    model = api.train(dataset, learner=FOREST)
    assert [one["name"] for one in model["ignored"]] == ["ref"] and model["features"] == ["z"]
    assert model["metrics"]["test"]["error"] == pytest.approx(2 / 3, abs=0.13)
    assert api.train(dataset, learner=FOREST, features=["ref"])["features"] == ["ref"]


@pytest.mark.parametrize("scale", [3000, 50_000, 10**7])
def test_a_measurement_that_the_file_is_sorted_by_is_a_feature(random, scale):
    income = np.sort(random.lognormal(0, 0.5, 400) * scale).round()
    made = encoded(csv(income=income, z=random.normal(size=400), y=np.log(income)))
    assert [feature.name for feature in made.schema.features] == ["income", "z"]


@pytest.mark.parametrize("form", ["text", "number", "excluded"])
def test_an_entity_on_both_sides_is_named(random, api, form):
    customer = random.permutation(np.repeat(np.arange(300), 10))
    table = {
        "customer": customer if form == "number" else [f"C{number}" for number in customer],
        "z": random.normal(size=300)[customer] * (form == "excluded") + random.random(3000) / 1000,
        "y": random.choice(["a", "b"], 300)[customer],
    }
    model = api.train(table, learner=FOREST, exclude=["customer"] * (form == "excluded"))
    [suspect] = model["suspects"]
    assert (suspect["kind"], suspect["columns"]) == ("identifies_rows", ["customer"])
    assert suspect["metrics"]["error"] > 0.33 > model["metrics"]["test"]["error"]
    assert "'customer' identifies rows" in model["warnings"][0]


@pytest.mark.parametrize("task", ["classes", "rare class", "amounts"])
def test_a_recoded_target_is_named(api, task):
    table = plain(1500)
    if task == "amounts":
        table["echo"] = np.exp(table["y"] / 3)
    else:
        number = np.digitize(table["y"], [-1, 1] if task == "classes" else [4])
        table |= {"y": np.array(list("abc"))[number], "echo": np.array(list("qzk"))[number]}
    model = api.train(table, learner=FOREST)
    [suspect] = model["suspects"]
    assert suspect["columns"] == ["echo"] and "'echo'" in model["warnings"][0]
    assert suspect["metrics"]["error"] > 2 * model["metrics"]["test"]["error"]


def test_ordinary_columns_raise_no_suspicion(random, api):
    age, town = random.integers(18, 90, 3000), random.integers(0, 50, 3000)
    table = plain(3000) | {"age": age, "town": [f"T{number}" for number in town]}
    table["y"] += age / 5 + random.normal(size=50)[town]
    model = api.train(table, learner=FOREST)
    assert model["suspects"] == model["warnings"] == []


def test_a_test_dataset_must_have_rows_of_its_own(api):
    table = plain(600)
    dataset = api.upload(rows_of(table, slice(400)))
    assert "trained on" in refused(api.submit(dataset, test_dataset_id=dataset))
    mostly = api.upload(rows_of(table, slice(200, 450)))
    job = api.ended(ok(api.submit(dataset, test_dataset_id=mostly), 202))
    assert job["state"] == "failed" and "200 of the test dataset's 250 rows" in job["error"]
    partly = api.upload(rows_of(table, slice(370, 600)))
    model = api.train(dataset, learner=FOREST, test_dataset_id=partly)
    assert model["metrics"]["test"]["n_rows"] == 200
    assert "30 test rows" in model["warnings"][0]
