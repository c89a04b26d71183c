"""Dates and text through the service, where callers see nothing but their own columns."""

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from app.ingest.options import LONGEST_TEXT
from tests.api.calls import V1, Api, refused
from tests.api.tables import as_csv
from tests.features.columns import phrases, words

KINDS = words(12, 1)
QUICK = {"method": "random_forest", "n_estimators": 30}


@pytest.fixture(scope="module")
def api(sqlite_server):
    return Api(sqlite_server)


def products(n_rows, seed):
    """Sorted by label, which the name's last word decides."""
    random = np.random.default_rng(seed)
    last = np.sort(random.integers(0, 12, n_rows))
    names = [
        f"{start} {KINDS[kind]}" for start, kind in zip(phrases(n_rows, seed), last, strict=True)
    ]
    return {
        "name": names,
        "sku": [f"X{code:x}-7" for code in random.permutation(10**5)[:n_rows]],
        "price": random.normal(size=n_rows).round(3),
        "y": np.where(last < 6, "food", "tool"),
    }


@pytest.fixture(scope="module")
def reader(api):
    return api.train(products(600, 0), learner=QUICK)


def test_a_products_last_word_is_learnt_and_its_code_is_set_aside(api, reader):
    assert (reader["features"], reader["text_features"]) == (["name", "price"], ["name"])
    assert [each["name"] for each in reader["ignored"]] == ["sku"]
    assert reader["metrics"]["test"]["roc_auc"] > 0.99 and not reader["warnings"]
    new = products(100, 1)
    reply = api.predict(reader, new)
    assert roc_auc_score(new["y"], np.array(reply["probabilities"])[:, 1]) > 0.99
    assert not reply.get("warnings")


def test_a_file_one_row_and_a_missing_text_get_the_same_answers(api, reader):
    new = {"name": [f"Grüner 茶 {KINDS[0]}", None, KINDS[11]], "price": [0.5, 0.5, 0.5]}
    expected = api.predict(reader, new)["probabilities"]
    reply = api.client.post(
        f"{V1}/models/{reader['id']}/predict",
        content=as_csv(new),
        headers={"Content-Type": "text/csv", "Accept": "application/json"},
    )
    assert reply.json()["probabilities"] == expected
    alone = [api.predict(reader, [{"name": name, "price": 0.5}]) for name in new["name"]]
    assert [one["probabilities"][0] for one in alone] == expected


def test_reports_and_explanations_speak_of_the_users_columns(api, reader):
    items = api.get(f"/models/{reader['id']}/importance", wait=60)["items"]
    assert [item["feature"] for item in items] == ["name", "price"]
    reply = api.predict(reader, products(5, 2), explain=True, reasons=1)
    assert reply["explanation"]["features"] == ["name", "price"]
    assert {row[0]["feature"] for row in reply["reasons"]} == {"name"}


def test_a_test_datasets_own_words_are_read(api):
    model = api.train(products(400, 0), learner=QUICK, test_dataset_id=api.upload(products(99, 1)))
    assert model["metrics"]["test"]["roc_auc"] > 0.99 and not model["warnings"]


def test_a_text_past_the_limit_is_refused(api, reader):
    long = "word " * (LONGEST_TEXT // 5) + "end"
    assert "20,000" in refused(api.ask(reader, [{"name": long, "price": 1}]))
    table = products(60, 0)
    table["name"][7] = long
    assert "`exclude`" in refused(api.submit(table))
    assert api.train(table, exclude=["name"], learner=QUICK)["features"] == ["price"]


def test_export_says_how_to_do_without_text_and_that_works(api):
    table = {name: [*cells] * 3 for name, cells in products(60, 0).items() if name in ("name", "y")}
    table["price"] = np.arange(180) / 7 % 1

    def export(**options):
        model = api.train(api.upload(table, **options), learner=QUICK)
        return api.client.get(f"{V1}/models/{model['id']}/onnx")

    assert "`type=name:categorical`" in refused(export())
    assert export(type="name:categorical").status_code == 200


@pytest.mark.parametrize("method", ["random_forest", "gradient_boosting"])
def test_a_weekend_is_learnt_by_default(api, method):
    days = np.datetime64("2023-01-01") + np.arange(730)
    y = 100 + 50 * ~np.is_busday(days) + np.random.default_rng(0).normal(0, 5, 730)
    model = api.train({"day": days[:639].astype(str), "y": y[:639]}, learner={"method": method})
    reply = api.predict(model, {"day": days[639:].astype(str)})
    assert np.sqrt(np.mean((reply["predictions"] - y[639:]) ** 2)) < 7
    assert model["features"] == ["day"] and not reply.get("warnings")


def test_the_hour_is_the_one_written_whatever_the_offset(api):
    random = np.random.default_rng(0)

    def rows(n_rows):
        at = np.datetime64("2024-01-01T00:30:00") + 3600 * random.integers(0, 8760, n_rows)
        offsets = random.choice(["-05:00", "-04:00", "+09:00"], n_rows)
        hours = at.astype("datetime64[h]").astype(int) % 24
        return {
            "at": np.char.add(at.astype(str), offsets),
            "y": np.where(hours < 9, "shut", "open"),
        }

    model, new = api.train(rows(500), learner={"method": "tree"}), rows(100)
    assert api.predict(model, new)["predictions"] == new["y"].tolist()
