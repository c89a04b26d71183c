"""`explain` and `reasons`, as a user gets them from a running service."""

import csv
import io

import numpy as np
import pytest
from scipy.special import softmax

from tests.api.calls import V1, Api, refused
from tests.api.tables import as_csv, as_rows
from tests.harness.calls import ok

BOOSTING = {"method": "gradient_boosting", "n_estimators": 20}


def loans(n_rows=300, seed=0):
    random = np.random.default_rng(seed)
    debt, job = random.normal(size=n_rows).round(3), random.choice(["=none", "nurse"], n_rows)
    return {
        "debt": debt.tolist(),
        "job": job.tolist(),
        "born": (np.datetime64("1970-01-01") + random.integers(0, 9999, n_rows))
        .astype(str)
        .tolist(),
        "y": np.where(2 * debt + (job == "=none") > 1, "bad", "good").tolist(),
    }


@pytest.fixture(scope="module")
def api(sqlite_server):
    return Api(sqlite_server)


@pytest.fixture(scope="module")
def model(api):
    return api.train(loans(), learner=BOOSTING)


def test_an_explanation_adds_up_and_its_largest_parts_are_the_reasons(api, model):
    rows = as_rows(loans(40, seed=1))
    rows[0]["debt"] = None
    reply = api.predict(model, rows, explain=True, reasons=5)
    found = reply["explanation"]
    assert (found["features"], found["scale"]) == (["debt", "job", "born"], "log_odds")
    contributions = np.array(found["contributions"])
    scores = found["base"] + contributions.sum(axis=1)
    np.testing.assert_allclose(softmax(scores, axis=1), reply["probabilities"])
    for row, label, parts, reasons in zip(
        rows, reply["predictions"], contributions, reply["reasons"], strict=True
    ):
        amounts = dict(zip(found["features"], parts[:, reply["classes"].index(label)], strict=True))
        assert reasons == [
            {"feature": name, "value": row[name], "contribution": amounts[name]}
            for name in sorted(amounts, key=lambda name: -abs(amounts[name]))
        ]
    alone = api.predict(model, rows, reasons=1)
    assert ("explanation" in alone, alone["reasons"]) == (False, [r[:1] for r in reply["reasons"]])


def test_a_csv_reply_has_the_same_figures_and_keeps_text_as_text(api, model):
    table, query = loans(20, seed=1), {"explain": True, "reasons": 3}
    url = f"{V1}/models/{model['id']}/predict"
    text = api.client.post(url, content=as_csv(table), params=query, headers={"Accept": "text/csv"})
    lines, reply = list(csv.DictReader(io.StringIO(text.text))), api.predict(model, table, **query)
    found = reply["explanation"]
    for line, parts, reasons in zip(lines, found["contributions"], reply["reasons"], strict=True):
        assert float(line["base_good"]) == found["base"][1]
        assert float(line["contribution_job_bad"]) == parts[1][0]
        assert line["reason_2"] == reasons[1]["feature"]
        assert float(line["reason_2_contribution"]) == reasons[1]["contribution"]
    assert "'=none" in text.text and ",=none" not in text.text


def test_a_costly_request_is_refused_and_the_predict_key_sees_no_training_row(launch):
    keys = {"api_key": "a" * 32, "predict_key": "p" * 32}
    api = Api(launch(max_explain_seconds=0.05, **keys))
    training = loans()
    model = api.train(training, target="debt", learner={"method": "svm"})
    detail = refused(api.ask(model, loans(3000), reasons=1), 413)
    assert "at most" in detail and "scorings" in detail

    row = {"job": "nurse", "born": "2001-02-03", "y": "good"}
    reply = api.client.post(
        f"{V1}/models/{model['id']}/predict?explain=true&reasons=3",
        json={"rows": [row]},
        headers={"Authorization": f"Bearer {keys['predict_key']}"},
    )
    answer = ok(reply)
    assert {reason["feature"]: reason["value"] for reason in answer["reasons"][0]} == row
    assert not any(day in reply.text for day in training["born"])
    total = answer["explanation"]["base"][0] + np.sum(answer["explanation"]["contributions"])
    assert total == pytest.approx(answer["predictions"][0])
