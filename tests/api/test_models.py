import time

import numpy as np
import pytest

from tests.api import tables
from tests.api.calls import V1, Api, fresh_name, refused
from tests.harness.calls import ok

ROW = tables.mixed(1)
TREE = {"method": "tree"}


def versions(api, dataset_id, count):
    name = fresh_name()
    return name, [api.train(dataset_id, name=name, learner=TREE)["id"] for _ in range(count)]


def answerer(api, ref):
    return api.predict(ref, ROW)["model_id"]


def test_a_model_tells_what_it_learned(api):
    table = tables.mixed(203)
    table["y"] = np.where(np.arange(203) < 3, None, table["y"])
    model = api.train(table, exclude=["seen"], learner={"method": "random_forest"})
    assert (model["task"], model["target"], model["version"]) == ("classification", "y", 1)
    assert (model["classes"], model["features"]) == (["no", "yes"], ["size", "depth", "colour"])
    assert model["n_members"] == model["learner"]["n_estimators"] > 1
    assert model["learner"]["max_features"] is not None
    assert any("3 rows" in warning for warning in model["warnings"])
    rows = {part: model["metrics"][part]["n_rows"] for part in ("train", "test", "oob")}
    assert rows == {"train": 160, "test": 40, "oob": 160}


@pytest.mark.parametrize("task", ["many classes", "regression"])
def test_the_test_error_is_that_of_its_predictions(api, task):
    test = tables.mixed(200, task, seed=1)
    model = api.train(tables.mixed(300, task), test_dataset_id=api.upload(test))
    predictions = np.array(api.predict(model, test)["predictions"])
    if task == "regression":
        error = np.sqrt(np.mean((predictions - test["y"]) ** 2))
    else:
        error = np.mean(predictions != test["y"])
    assert model["metrics"]["test"]["error"] == pytest.approx(error)
    assert model["metrics"]["train"]["n_rows"] == 300


def test_the_learner_that_it_shows_trains_the_same_model(api, classifier):
    again = api.train(classifier["dataset_id"], learner=classifier["learner"])
    assert again["metrics"] == classifier["metrics"]


def test_a_version_number_is_never_reused(api, plain):
    name, ids = versions(api, plain, 2)
    for model_id in ids:
        ok(api.delete(f"/models/{model_id}"), 204)
    assert api.train(plain, name=name, learner=TREE)["version"] == 3


def test_jobs_that_end_together_get_different_versions(api, plain):
    name = fresh_name()
    for job in [ok(api.submit(plain, name=name, learner=TREE), 202) for _ in range(5)]:
        api.ended(job)
    assert sorted(m["version"] for m in api.get("/models", name=name)["items"]) == [1, 2, 3, 4, 5]


def test_a_name_follows_new_versions_until_production_is_set(api, plain):
    name, (first,) = versions(api, plain, 1)
    assert answerer(api, name) == first
    second = api.train(plain, name=name, learner=TREE)["id"]
    assert answerer(api, name) == second
    assert ok(api.alias(f"{name}@1", "production"))["aliases"] == ["production"]
    assert answerer(api, name) == answerer(api, f"{name}@production") == first
    assert answerer(api, f"{name}@latest") == answerer(api, f"{name}@2") == second
    ok(api.delete(f"/models/{name}/aliases/production"), 204)
    assert answerer(api, name) == second
    assert "no version or alias 'production'" in refused(api.ask(f"{name}@production", ROW), 404)


def test_a_version_with_an_alias_cannot_be_deleted(api, plain):
    name, (first, second) = versions(api, plain, 2)
    ok(api.alias(first, "staging"))
    assert answerer(api, first) == first
    assert "'staging'" in refused(api.delete(f"/models/{first}"), 409)
    refused(api.delete(f"/models/{second}/aliases/staging"), 404)
    ok(api.alias(second, "staging"))
    ok(api.delete(f"/models/{name}@1"), 204)
    refused(api.ask(first, ROW), 404)
    assert api.get(f"/models/{name}@staging")["id"] == second


def test_a_delete_with_a_stray_option_deletes_nothing(api, plain):
    name, (only,) = versions(api, plain, 1)
    assert "'version'" in refused(api.delete(f"/models/{name}?version=3"))
    assert answerer(api, name) == only


@pytest.mark.parametrize("alias", ["latest", "3", "a@b"])
def test_an_alias_cannot_look_like_a_version(api, classifier, alias):
    assert alias in refused(api.alias(classifier["id"], alias))


@pytest.mark.parametrize("tag", ["@", "@0", "@" + "9" * 30, "@1@1", "@%00", "x"])
def test_a_reference_to_nothing_is_not_found(api, classifier, tag):
    refused(api.client.get(f"{V1}/models/{classifier['name']}{tag}"), 404)


def test_compare_the_models_of_a_dataset(api):
    dataset_id = api.upload(tables.mixed(400, "many classes"))
    untested = api.train(dataset_id, learner=TREE, test_fraction=0)
    good = api.train(dataset_id)
    stump = api.train(dataset_id, learner=TREE | {"max_depth": 1})
    assert untested["metrics"]["test"] is None
    assert api.get("/models", dataset_id=dataset_id)["items"] == [stump, good, untested]
    by_error = api.get("/models", dataset_id=dataset_id, sort="error", offset=1)
    assert by_error == {"items": [stump, untested], "total": 3}


def test_another_replica_follows_a_change_within_a_second(postgres_server, launch):
    one = Api(postgres_server)
    other = Api(launch(database_url=postgres_server.settings["database_url"]))
    name, (first, second) = versions(one, one.upload(tables.mixed()), 2)

    def keep_asking_for_a_second(ref):
        deadline = time.monotonic() + 1
        while time.monotonic() < deadline:
            other.ask(ref, ROW)
        return other.ask(ref, ROW)

    assert answerer(other, name) == second
    ok(one.alias(first, "production"))
    assert ok(keep_asking_for_a_second(name))["model_id"] == first
    assert answerer(other, second) == second
    ok(one.delete(f"/models/{second}"), 204)
    refused(keep_asking_for_a_second(second), 404)
