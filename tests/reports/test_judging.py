"""`evaluation`, `thresholds` and `calibration` from a running service, against scikit-learn."""

from xml.etree import ElementTree

import numpy as np
import pytest
from scipy.special import expit
from sklearn import metrics as sk
from sklearn.calibration import calibration_curve

from tests.api.calls import V1, Api, refused
from tests.reports.test_over_http import texts

LOGISTIC = {"method": "logistic"}
FOREST = {"method": "random_forest", "n_estimators": 20}


def loans(n_rows, seed):
    """One loan in eight is bad, and `debt` tells which. `w` can serve as weights."""
    random = np.random.default_rng(seed)
    debt = random.normal(size=n_rows)
    return {
        "debt": debt.tolist(),
        "noise": random.normal(size=n_rows).tolist(),
        "town": random.choice(["Ayr", "<b>Bath", "Cork"], n_rows).tolist(),
        "w": random.integers(1, 4, n_rows).tolist(),
        "y": np.where(random.random(n_rows) < expit(2 * debt - 3), "bad", "good").tolist(),
    }


def ask(api, model, name, **query):
    return api.client.get(f"{V1}/models/{model['id']}/{name}", params={"wait": 60, **query})


def report(api, model, name, **query):
    return api.get(f"/models/{model['id']}/{name}", wait=60, **query)


@pytest.fixture(scope="module")
def api(sqlite_server):
    return Api(sqlite_server)


@pytest.fixture(scope="module")
def model(api):
    return api.train(loans(600, 0), learner=LOGISTIC, weight="w")


@pytest.fixture(scope="module")
def month(api, model):
    """Next month's table: its id, whether each loan was bad, its probability, and the table."""
    table = loans(400, 1)
    chances = np.array(api.predict(model, table)["probabilities"])[:, 0]
    return api.upload(table), np.equal(table["y"], "bad"), chances, table


def test_by_default_evaluation_gives_the_models_own_figures(api, model):
    found = report(api, model, "evaluation")
    assert (found["metrics"], found["measured_on"]) == (model["metrics"]["test"], "test")
    for name, (low, high) in found["intervals"].items():
        assert low < found["metrics"][name] < high
    forest = api.train(loans(200, 0), learner=FOREST, test_fraction=0)
    found = report(api, forest, "evaluation")
    assert found["metrics"]["brier"] == pytest.approx(forest["metrics"]["oob"]["brier"])
    assert found["measured_on"] == "oob"


def test_a_refitted_model_is_judged_as_it_was_before_it_saw_the_test_rows(api):
    table = loans(300, 0) | {
        "day": (np.datetime64("2024-01-01") + np.arange(300)).astype(str).tolist()
    }
    model = api.train(table, target="noise", learner=FOREST, time="day")
    found, test = report(api, model, "evaluation", by="day"), model["metrics"]["test"]
    assert (model["refit"], found["metrics"]["rmse"]) == (True, pytest.approx(test["rmse"]))
    assert [item["value"] for item in found["items"]] == ["2024-08", "2024-09", "2024-10"]
    importance = report(api, model, "importance")
    assert importance["measured_on"] == "test"
    assert (importance["metric"], importance["unshuffled"]) == ("rmse", pytest.approx(test["rmse"]))
    assert report(api, model, "diversity")["ensemble_error"] == pytest.approx(test["rmse"])


def test_evaluation_by_segment_matches_scikit_learn(api, model, month):
    dataset_id, bad, chances, table = month
    found = report(api, model, "evaluation", dataset_id=dataset_id, by="town")
    assert [item["value"] for item in found["items"]] == ["<b>Bath", "Ayr", "Cork"]
    assert (found["n_seen"], found["warnings"]) == (0, [])
    for item in [found, *found["items"]]:
        rows = np.equal(table["town"], item.get("value", table["town"]))
        y, p, weighted = bad[rows], chances[rows], {"sample_weight": np.array(table["w"])[rows]}
        wanted = {
            "n_rows": rows.sum(),
            "error": sk.zero_one_loss(y, p > 0.5, **weighted),
            "balanced_error": 1 - sk.balanced_accuracy_score(y, p > 0.5, **weighted),
            "brier": 2 * sk.brier_score_loss(y, p, **weighted),
            "log_loss": sk.log_loss(y, p, **weighted),
            "roc_auc": sk.roc_auc_score(y, p, **weighted),
            "average_precision": sk.average_precision_score(y, p, **weighted),
        }
        assert {name: item["metrics"][name] for name in wanted} == pytest.approx(wanted)
    tenths = report(api, model, "evaluation", dataset_id=dataset_id, by="debt")["items"]
    assert [item["metrics"]["n_rows"] for item in tenths] == [40] * 10


def test_rows_that_were_trained_on_do_not_pass_as_unseen(api):
    training, new = loans(200, 0), loans(100, 1)
    model = api.train(training, learner=FOREST)
    n_trained = model["metrics"]["train"]["n_rows"]
    own = report(api, model, "evaluation", dataset_id=model["dataset_id"])
    assert (own["n_seen"], own["metrics"]) == (n_trained, model["metrics"]["test"])
    mixed = api.upload({name: new[name] + training[name] for name in new})
    for name in ("evaluation", "thresholds", "calibration"):
        found = report(api, model, name, dataset_id=mixed)
        assert (found["n_seen"], found["n_rows"]) == (n_trained, 300 - n_trained)
        drawn = " ".join(texts(ask(api, model, f"{name}.svg", dataset_id=mixed)))
        assert f"without {n_trained} that were trained on" in drawn
    wrong = report(api, model, "evaluation", dataset_id=mixed)["metrics"]["error"] * found["n_rows"]
    wrong_on_new = np.not_equal(api.predict(model, new)["predictions"], new["y"]).sum()
    assert wrong == pytest.approx(wrong_on_new + own["metrics"]["error"] * own["n_rows"])
    whole = api.train(model["dataset_id"], learner=FOREST, test_fraction=0)
    assert "every row" in refused(ask(api, whole, "evaluation", dataset_id=model["dataset_id"]))


def test_rows_that_coincide_by_chance_are_not_called_seen(api):
    coarse = [{name: loans(300, seed)[name] for name in ("town", "w", "y")} for seed in (0, 1)]
    model = api.train(coarse[0], learner=FOREST)
    assert report(api, model, "evaluation", dataset_id=api.upload(coarse[1]))["n_seen"] == 0


def test_shared_rows_are_noticed_among_rows_that_often_coincide(api):
    def rounded(seed):
        table = loans(400, seed)
        return {"town": table["town"], "debt": np.round(table["debt"], 2).tolist(), "y": table["w"]}

    training, new = rounded(0), rounded(1)
    model = api.train(training, learner=FOREST, task="regression")
    assert report(api, model, "evaluation", dataset_id=api.upload(new))["n_seen"] == 0
    mixed = api.upload({name: new[name][:200] + training[name][:100] for name in new})
    found = report(api, model, "evaluation", dataset_id=mixed)
    assert found["n_seen"] >= 70 and "by chance" in found["warnings"][0]


def test_unlabelled_rows_and_new_classes_are_named(api, model):
    table = loans(50, 2)
    table["y"][:3] = [None, "lost", "lost"]
    found = report(api, model, "evaluation", dataset_id=api.upload(table))
    assert (found["n_rows"], found["classes"]) == (49, ["bad", "good", "lost"])
    assert found["metrics"]["per_class"][2] | {"precision": None} == {
        "n_rows": 2, "precision": None, "recall": 0, "f1": 0
    }  # fmt: skip
    assert "1 row" in found["warnings"][0] and "'lost'" in found["warnings"][1]


def test_thresholds_match_scikit_learn_and_find_the_cheapest(api, model, month):
    dataset_id, bad, chances, table = month
    weights, query = np.array(table["w"]), {"dataset_id": dataset_id, "false_negative": 5}
    plain = report(api, model, "thresholds", dataset_id=dataset_id, limit=1000)
    columns = {name: [item[name] for item in plain["items"]] for name in plain["items"][0]}
    precision, recall, thresholds = sk.precision_recall_curve(bad, chances, sample_weight=weights)
    false_rate = sk.roc_curve(bad, chances, sample_weight=weights, drop_intermediate=False)[0]
    assert (plain["positive"], plain["best"]) == ("bad", None)
    assert columns["threshold"] == thresholds.tolist()
    np.testing.assert_allclose(columns["precision"], precision[:-1])
    np.testing.assert_allclose(columns["recall"], recall[:-1])
    np.testing.assert_allclose(columns["false_positive_rate"], false_rate[:0:-1])
    np.testing.assert_allclose(columns["lift"], precision[:-1] / np.average(bad, weights=weights))

    def cost(threshold):
        flagged = chances >= threshold
        return np.average((flagged & ~bad) + 5 * (bad & ~flagged), weights=weights)

    found = report(api, model, "thresholds", limit=20, **query)
    assert len(found["items"]) <= 20 and found["best"] in found["items"]
    assert found["best"]["cost"] == pytest.approx(min(map(cost, chances)))
    for item in found["items"]:
        assert item["cost"] == pytest.approx(cost(item["threshold"]))


def test_of_many_classes_one_is_set_against_the_rest(api, month):
    dataset_id, _, _, table = month
    model = api.train(loans(200, 0), target="town", learner=LOGISTIC)
    assert "'positive'" in refused(ask(api, model, "thresholds"))
    chances = np.array(api.predict(model, table)["probabilities"])
    items = report(api, model, "thresholds", dataset_id=dataset_id, positive="Cork")["items"]
    middle, is_cork = items[len(items) // 2], np.equal(table["town"], "Cork")
    assert middle["recall"] == sk.recall_score(is_cork, chances[:, 2] >= middle["threshold"])
    bins = report(api, model, "calibration", dataset_id=dataset_id)["items"]
    was_right = np.array(model["classes"])[chances.argmax(axis=1)] == table["town"]
    observed, _ = calibration_curve(was_right, chances.max(axis=1), n_bins=10, strategy="quantile")
    np.testing.assert_allclose([item["observed"] for item in bins], observed)


@pytest.mark.parametrize("strategy", ["quantile", "uniform"])
def test_calibration_matches_scikit_learn(api, model, month, strategy):
    _, bad, chances, table = month
    unweighted = api.upload(table | {"w": [1] * len(bad)})
    found = report(api, model, "calibration", dataset_id=unweighted, bins=7, strategy=strategy)
    observed, predicted = calibration_curve(bad, chances, n_bins=7, strategy=strategy)
    np.testing.assert_allclose([item["observed"] for item in found["items"]], observed)
    np.testing.assert_allclose([item["predicted"] for item in found["items"]], predicted)
    assert sum(item["n_rows"] for item in found["items"]) == len(bad)


def test_importance_sees_a_feature_that_never_changes_the_label(api):
    random = np.random.default_rng(0)
    table = dict(zip("abc", random.normal(size=(3, 10_000)).tolist(), strict=True))
    table["y"] = (random.random(10_000) < expit(np.array(table["a"]) - 4)).astype(str).tolist()
    for metric in ("brier", "roc_auc"):
        found = report(api, api.train(table, learner=LOGISTIC, metric=metric), "importance")
        first, second, _ = found["items"]
        assert (found["metric"], first["feature"]) == (metric, "a")
        assert first["permutation"] > 5 * abs(second["permutation"])


def test_contributions_are_the_mean_size_of_what_explain_gives(api, month):
    dataset_id, _, _, table = month
    model = api.train(loans(200, 0), learner=FOREST)
    explained = api.predict(model, table, explain=True)["explanation"]
    sizes = np.abs(explained["contributions"]).mean(axis=(0, 2))
    items = report(api, model, "contributions", dataset_id=dataset_id)["items"]
    assert items[0]["feature"] == "debt"
    assert {item["feature"]: item["mean_absolute"] for item in items} == pytest.approx(
        dict(zip(explained["features"], sizes, strict=True))
    )


def test_a_result_follows_a_datasets_name_and_goes_with_the_dataset(server):
    api = Api(server)
    model = api.train(loans(100, 0), learner=LOGISTIC)
    for n_rows in (30, 40):
        dataset_id = api.upload(loans(n_rows, 3), name=model["name"])
        assert report(api, model, "evaluation", dataset_id=model["name"])["n_rows"] == n_rows
    assert api.delete(f"/datasets/{dataset_id}").status_code == 204
    refused(ask(api, model, "evaluation", dataset_id=dataset_id), 404)


def test_what_cannot_be_judged_is_refused_with_its_cause(api, model):
    table = loans(60, 0)
    for lacking in ("y", "debt"):
        dataset_id = api.upload({name: cells for name, cells in table.items() if name != lacking})
        assert f"'{lacking}'" in refused(ask(api, model, "evaluation", dataset_id=dataset_id))
    assert "'town'" in refused(ask(api, model, "evaluation", by="city"))
    untested = api.train(table, target="debt", learner={"method": "tree"}, test_fraction=0)
    assert "dataset_id" in refused(ask(api, untested, "evaluation"))
    assert "of classes" in refused(ask(api, untested, "thresholds"))
    words = api.upload(table | {"debt": table["town"]})
    assert "holds text" in refused(ask(api, untested, "calibration", dataset_id=words))


@pytest.mark.parametrize(
    "query", ["evaluation.svg?by=town", "thresholds.svg?false_negative=5", "contributions.svg"]
)
def test_a_chart_keeps_text_as_text_and_fits_a_phone(api, model, query):
    url = f"{V1}/models/{model['id']}/{query}{'&' if '?' in query else '?'}width=360"
    reply = api.client.get(url)
    assert any("predicting y" in text for text in texts(reply)) and "<b>" not in reply.text
    assert 300 < int(ElementTree.fromstring(reply.content).get("width")) <= 360
