import csv
import gzip
import io
import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.api import tables
from tests.api.calls import V1, refused
from tests.harness.calls import ok

NEW = tables.without_target(tables.mixed(40, seed=1))
ROWS = tables.as_rows(NEW)
JSON = {"content-type": "application/json"}
WANTS_CSV = {"accept": "text/csv"}


def post(api, model, **request):
    return api.client.post(f"{V1}/models/{model['id']}/predict", **request)


def read_csv(reply):
    assert reply.headers["content-type"].startswith("text/csv"), reply.text
    return list(csv.DictReader(io.StringIO(reply.text)))


def parquet():
    file = io.BytesIO()
    pq.write_table(pa.Table.from_pylist(ROWS), file)
    return file.getvalue()


FORMS = {
    "keys reversed": {"json": {"rows": [dict(reversed(row.items())) for row in ROWS]}},
    "extra keys": {"json": {"rows": [row | {"note": "x"} for row in ROWS]}},
    "columns": {"json": {"columns": list(NEW), "data": [list(row.values()) for row in ROWS]}},
    "records": {"json": ROWS},
    "lines": {"content": "\n".join(map(json.dumps, ROWS))},
    "bom": {"content": json.dumps({"rows": ROWS}).encode("utf-8-sig"), "headers": JSON},
    "utf-16": {"content": json.dumps({"rows": ROWS}).encode("utf-16"), "headers": JSON},
    "curl -d": {
        "content": json.dumps({"rows": ROWS}),
        "headers": {"content-type": "application/x-www-form-urlencoded"},
    },
    "compressed": {
        "content": gzip.compress(json.dumps({"rows": ROWS}).encode()),
        "headers": JSON | {"content-encoding": "gzip"},
    },
    "csv": {"content": tables.as_csv(NEW), "headers": {"content-type": "text/csv"}},
    "csv reversed": {"content": tables.as_csv(dict(reversed(NEW.items())))},
    "csv gzipped": {"content": gzip.compress(tables.as_csv(NEW))},
    "csv form": {"files": {"file": ("new.csv", tables.as_csv(NEW))}},
    "parquet": {"content": parquet()},
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_the_same_rows_gets_the_same_answer(api, classifier, form):
    assert ok(post(api, classifier, **FORMS[form])) == api.predict(classifier, ROWS)


def test_a_row_gets_the_same_answer_alone_and_in_a_large_batch(api, classifier):
    rows = tables.as_rows(tables.mixed(5000, seed=2))
    batch = api.predict(classifier, rows)
    assert len(batch["predictions"]) == len(batch["probabilities"]) == 5000
    for at in (0, 2047, 2048, 4999):
        alone = api.predict(classifier, [rows[at]])
        assert alone["probabilities"] == [batch["probabilities"][at]]
        assert alone["predictions"] == [batch["predictions"][at]]


def test_callers_who_ask_together_each_get_their_own_answer(api, classifier):
    with ThreadPoolExecutor(16) as pool:
        answers = list(pool.map(lambda row: api.predict(classifier, [row]), ROWS))
    expected = api.predict(classifier, ROWS)["probabilities"]
    assert [answer["probabilities"][0] for answer in answers] == expected


def test_an_absent_feature_is_named(api, classifier):
    partial = {name: values for name, values in NEW.items() if name != "colour"}
    assert "colour" in refused(api.ask(classifier, partial))
    assert "colour" in refused(post(api, classifier, content=tables.as_csv(partial)))


def test_a_word_among_numbers_is_named(api, classifier):
    detail = refused(api.ask(classifier, [ROWS[0], ROWS[1] | {"size": "big"}]))
    assert "size" in detail and "big" in detail


@pytest.mark.parametrize(
    "body",
    [
        json.dumps({"rows": [ROWS[0] | {"size": float("nan")}]}),
        json.dumps({"rows": [ROWS[0] | {"size": float("inf")}]}),
        json.dumps({"rows": [ROWS[0] | {"size": [1]}]}),
        json.dumps({"rows": ROWS, "explain": True}),
        json.dumps({"columns": list(NEW), "data": [[1]]}),
        json.dumps(ROWS[0]),
        '{"rows": [',
        '{"rows": ' + "[" * 5000,
        '{"rows": []}',
        "null",
        "",
    ],
    ids=range(11),
)
def test_a_bad_body_is_refused_with_or_without_options(api, classifier, body):
    plain = refused(post(api, classifier, content=body, headers=JSON))
    options = {"coverage": 0.9}
    assert refused(post(api, classifier, content=body, headers=JSON, params=options)) == plain


@pytest.mark.parametrize(
    "query", [{"coverage": 1}, {"coverage": "nan"}, {"neighbours": 3}, {"missing": "-999"}]
)
def test_a_bad_option_is_named(api, classifier, query):
    assert next(iter(query)) in refused(api.ask(classifier, ROWS, **query))


def test_csv_holds_the_same_figures_as_json(api, classifier, regressor):
    request = {"json": {"rows": ROWS}, "headers": WANTS_CSV, "params": {"coverage": 0.9}}
    expected = api.predict(classifier, ROWS, coverage=0.9)
    rows = read_csv(post(api, classifier, **request))
    assert [row["prediction"] for row in rows] == expected["predictions"]
    assert [json.loads(row["set"]) for row in rows] == expected["sets"]
    columns = [f"probability_{label}" for label in expected["classes"]]
    assert [[float(row[name]) for name in columns] for row in rows] == expected["probabilities"]

    expected = api.predict(regressor, ROWS, coverage=0.9)
    rows = read_csv(post(api, regressor, **request))
    assert min(expected["predictions"]) < 0
    assert [float(row["prediction"]) for row in rows] == expected["predictions"]
    assert [[float(row["low"]), float(row["high"])] for row in rows] == expected["intervals"]


def test_csv_cannot_start_a_formula(lite):
    labels = ["=1+1", "+A1", "-A1", "@SUM(A1)", "-5", "a,b", 'say "hi"', "café"]
    table = {"x": np.tile(np.arange(8) + 0.5, 10), "y": labels * 10}
    model = lite.train(table, learner={"method": "tree"})
    reply = post(lite, model, json={"rows": tables.as_rows(table)[:8]}, headers=WANTS_CSV)
    written = [row["prediction"] for row in read_csv(reply)]
    assert written == ["'=1+1", "'+A1", "'-A1", "'@SUM(A1)", *labels[4:]]


def test_csv_carries_its_warnings_in_a_header(api, classifier):
    rows = [ROWS[0] | {"colour": "grün\r\nX: y"}]
    reply = post(api, classifier, json={"rows": rows}, headers=WANTS_CSV)
    warnings = api.predict(classifier, rows)["warnings"]
    assert warnings and json.loads(reply.headers["x-warnings"]) == warnings


@pytest.mark.parametrize(
    ("accept", "given"),
    [
        ("text/csv, */*;q=0.1", "text/csv"),
        ("application/json, text/csv;q=0.5", "application/json"),
        ("text/html", "application/json"),
    ],
)
def test_the_preferred_format_is_given(api, classifier, accept, given):
    reply = post(api, classifier, json={"rows": ROWS}, headers={"accept": accept})
    assert reply.headers["content-type"].startswith(given)


def test_coverage_holds_on_fresh_rows(api, classifier, regressor):
    fresh = tables.mixed(2000, "regression", seed=3)
    low, high = np.transpose(api.predict(regressor, fresh, coverage=0.8)["intervals"])
    assert np.mean((low <= fresh["y"]) & (fresh["y"] <= high)) == pytest.approx(0.8, abs=0.06)
    fresh = tables.mixed(2000, "many classes", seed=3)
    sets = api.predict(classifier, fresh, coverage=0.97)["sets"]
    assert np.mean([y in labels for y, labels in zip(fresh["y"], sets, strict=True)]) > 0.94
    assert np.mean([len(labels) for labels in sets]) < 1.7


def test_coverage_needs_rows_that_the_model_did_not_see(api, plain):
    model = api.train(plain, learner={"method": "tree"}, test_fraction=0)
    assert "test_fraction" in refused(api.ask(model, ROWS, coverage=0.9))


def test_neighbors_are_training_rows_with_their_labels(api, classifier):
    answer = api.predict(classifier, ROWS[:3], neighbors=4)
    labels = tables.mixed(600, "many classes")["y"]
    assert len(answer["outlier_scores"]) == 3
    assert [len(found) for found in answer["neighbors"]] == [4, 4, 4]
    assert all(n["label"] == labels[n["row"]] for found in answer["neighbors"] for n in found)
    request = {"json": {"rows": ROWS[:3]}, "headers": WANTS_CSV, "params": {"neighbors": 4}}
    first = read_csv(post(api, classifier, **request))[0]
    assert json.loads(first["neighbors"]) == [n["row"] for n in answer["neighbors"][0]]
    assert float(first["outlier_score"]) == answer["outlier_scores"][0]


def test_predictions_are_counted(api):
    model = api.train(tables.mixed(), learner={"method": "tree"})
    api.predict(model, ROWS)
    api.predict(model, ROWS[:2], coverage=0.5)
    metrics = api.client.get("/metrics").text
    assert f'ensembled_predictions_total{{model="{model["name"]}"}} 42.0' in metrics
    assert 'route="/api/v1/models/{ref}/predict",status="200"' in metrics
