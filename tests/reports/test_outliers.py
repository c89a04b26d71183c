"""Wrong targets and strange rows, as a user finds them in a running service."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import average_precision_score

from tests.api.calls import refused
from tests.harness.calls import ok
from tests.reports.test_over_http import ask, get, texts, train

FOREST = {"method": "random_forest"}
BOOSTING = {"method": "gradient_boosting", "n_estimators": 60}
SEARCH = {"method": "search", "estimator": FOREST, "n_trials": 2}
QUICK_STACK = {"method": "stacking", "estimators": [{"method": "tree"}, {"method": "svm"}]}


def trained(server, columns, learner=FOREST, **more):
    return train(server, pd.DataFrame(columns).to_csv(index=False), learner, "y", **more)


def top(server, model, sort, limit):
    return get(server, model, "outliers", sort=sort, limit=limit)["items"]


def predict(server, model, rows, **query):
    return ok(server.client.post(f"{model}/predict", params=query, json={"rows": rows}))


def normal(n_rows, names="abc", seed=0):
    random = np.random.default_rng(seed)
    return {name: random.normal(size=n_rows) for name in names}


@pytest.mark.parametrize(
    "learner",
    [FOREST, BOOSTING, {"method": "linear"}, {"method": "extra_trees", "n_estimators": 20}],
    ids=lambda learner: learner["method"],
)
def test_ten_targets_that_are_100_too_high_are_the_top_ten(sqlite_server, learner):
    x, noise = normal(1000, "xe").values()
    wrong = np.arange(1000) % 100 == 7
    model = trained(sqlite_server, {"x": x, "y": x + 0.3 * noise + 100 * wrong}, learner)
    *items, next_one = top(sqlite_server, model, "label_doubt", 11)
    assert sorted(item["row"] for item in items) == np.flatnonzero(wrong).tolist()
    assert items[-1]["label_doubt"] > 0.9 > 0.5 > next_one["label_doubt"]
    for item in items:
        assert item["label"] == item["values"]["y"]
        assert item["suggested"] == pytest.approx(item["values"]["x"], abs=1)


@pytest.mark.parametrize("learner", [FOREST, BOOSTING], ids=lambda learner: learner["method"])
def test_skewed_prices_that_slipped_by_ten_are_found_in_both_directions(sqlite_server, learner):
    columns = normal(2000, "abe")
    prices = np.exp(10 + columns["a"] + columns["b"] / 2 + 0.2 * columns.pop("e"))
    factors = np.select([np.arange(2000) % 200 == 3, np.arange(2000) % 200 == 4], [10, 0.1], 1)
    model = trained(sqlite_server, columns | {"y": prices * factors}, learner)
    items = sorted(top(sqlite_server, model, "label_doubt", 2000), key=lambda item: item["row"])
    doubts, suggested = np.array([[item["label_doubt"], item["suggested"]] for item in items]).T
    for direction in (10, 0.1):
        rows = np.isin(factors, (1, direction))
        assert average_precision_score(factors[rows] != 1, doubts[rows]) > 0.9
    assert np.median(np.abs(np.log(suggested / prices))[factors != 1]) < 0.3


@pytest.mark.parametrize(
    "learner",
    [FOREST, BOOSTING, {"method": "tree"}, {"method": "logistic"}, QUICK_STACK],
    ids=lambda learner: learner["method"],
)
def test_every_method_finds_the_wrong_labels_and_the_row_that_is_far_out(sqlite_server, learner):
    columns, flipped = normal(400), [5, 120, 333]
    labels = columns["a"] > 0
    columns["a"] += 4 * labels
    labels[flipped] ^= True
    for values in columns.values():
        values[77] = 15 * values.std()
    labels[77] = True
    model = trained(sqlite_server, columns | {"y": np.where(labels, "yes", "no")}, learner)
    doubted = top(sqlite_server, model, "label_doubt", 3)
    assert sorted(item["row"] for item in doubted) == flipped
    assert all(item["suggested"] != item["label"] for item in doubted)
    first, second = top(sqlite_server, model, "novelty", 2)
    assert (first["row"], first["novelty"] > 0.8 > second["novelty"]) == (77, True)
    assert (first["score"] is None) == (learner is not FOREST)
    default = get(sqlite_server, model, "outliers", limit=0)["sort"]
    assert default == ("score" if learner is FOREST else "label_doubt")


@pytest.mark.parametrize("task", ["regression", "classification"])
@pytest.mark.parametrize("learner", [FOREST, BOOSTING, SEARCH], ids=lambda one: one["method"])
def test_a_tiny_table_of_dates_and_text_has_a_report(sqlite_server, learner, task):
    days = pd.date_range("2024-01-01", periods=30).strftime("%Y-%m-%d")
    notes = [f"parcel number {n} was left at the {'door' if n % 2 else 'gate'}" for n in range(30)]
    columns = {"day": days, "note": notes, "y": np.arange(30) % 2}
    model = trained(sqlite_server, columns, learner, task=task, features=["day", "note"])
    items = top(sqlite_server, model, "label_doubt", 30)
    assert all(0 <= item["label_doubt"] <= 1 and 0 < item["novelty"] < 0.8 for item in items)
    assert sorted(item["row"] for item in items) == list(range(30))


def test_a_count_is_judged_against_its_exposure(sqlite_server):
    random = np.random.default_rng(0)
    risk, years = random.normal(size=1000), random.choice([1, 30], 1000)
    counts = random.poisson(2 * years * np.exp(risk / 2))
    wrong = np.flatnonzero(years == 1)[:3]
    counts[wrong] = 90
    learner = BOOSTING | {"loss": "poisson"}
    columns = {"risk": risk, "years": years, "y": counts}
    model = trained(sqlite_server, columns, learner, exposure="years")
    assert {item["row"] for item in top(sqlite_server, model, "label_doubt", 3)} == set(wrong)
    short, long = get(sqlite_server, model, "dependence", feature="years")["items"]
    assert long["mean"] == pytest.approx(30 * short["mean"])
    assert not any(item["drifted"] for item in get(sqlite_server, model, "drift")["items"])


def test_the_predict_key_gets_novelty_and_warnings_but_no_training_rows(launch):
    key, predict_key = "a" * 32, "p" * 32
    server = launch(api_key=key, predict_key=predict_key)
    server.client.headers["authorization"] = f"Bearer {key}"
    model = trained(server, normal(100, "ay"))
    server.client.headers["authorization"] = f"Bearer {predict_key}"
    reply = predict(server, model, [{"a": 1e6}], novelty=True)
    assert {name for name, value in reply.items() if isinstance(value, list)} == {
        "predictions",
        "novelty",
        "warnings",
    }
    refused(ask(server, model, "outliers"), 403)


def test_doubt_in_class_ranks_each_row_against_its_own_class(sqlite_server):
    columns = normal(3000)
    rare = np.random.default_rng(1).random(3000) < 0.05
    columns["a"] += 0.5 * rare
    model = trained(sqlite_server, columns | {"y": np.where(rare, "rare", "common")})
    assert {item["label"] for item in top(sqlite_server, model, "label_doubt", 100)} == {"rare"}
    items = top(sqlite_server, model, "doubt_in_class", 3000)
    assert 2 <= sum(item["label"] == "rare" for item in items[:100]) <= 10
    frame = pd.DataFrame(items).dropna(subset="label_doubt")
    by_class = frame.groupby("label")["label_doubt"]
    expected = (by_class.rank() - 0.5) / by_class.transform("size")
    np.testing.assert_allclose(frame["doubt_in_class"], expected)


@pytest.fixture(scope="module")
def people(sqlite_server):
    """A regression on normal columns, an age, a skewed income, a date and a category."""
    return trained(sqlite_server, fresh_people(1000, 0) | {"y": normal(1000)["a"]}, time=False)


def fresh_people(n_rows, seed, year=2020):
    random = np.random.default_rng(seed + 100)
    days = pd.to_timedelta(random.integers(0, 365, n_rows), "D")
    return normal(n_rows, seed=seed) | {
        "age": random.integers(0, 100, n_rows),
        "income": random.lognormal(10, 1.5, n_rows),
        "claims": random.pareto(2, n_rows) * (random.random(n_rows) < 0.1),
        "joined": (pd.Timestamp(year, 1, 1) + days).strftime("%Y-%m-%d"),
        "plan": random.choice(["basic", "plus"], n_rows),
    }


USUAL = {"a": 0, "b": 0, "c": 0, "age": 40, "income": 2e4, "claims": 0}
USUAL |= {"joined": "2020-06-03", "plan": "plus"}


@pytest.mark.parametrize(
    "odd",
    [{"a": 1e6, "b": 1e6, "c": 1e6}, {"b": -15}, {"income": 1e300}, {"joined": "1900-01-01"}],
    ids=str,
)
def test_absurd_values_get_a_warning_and_a_high_novelty(sqlite_server, people, odd):
    warnings = predict(sqlite_server, people, [USUAL | odd])["warnings"]
    assert [warning.split("'")[1] for warning in warnings] == list(odd)
    usual, strange = predict(sqlite_server, people, [USUAL, USUAL | odd], novelty=True)["novelty"]
    assert (usual < 0.5, strange > 0.75) == (True, True)


def test_a_negative_age_gets_a_warning(sqlite_server, people):
    reply = predict(sqlite_server, people, [USUAL, USUAL | {"age": -5}, USUAL | {"age": 104}])
    assert reply["warnings"] == ["Column 'age' is far outside the range of training in 1 row."]
    assert "novelty" not in reply


def test_fresh_rows_of_a_later_year_are_ordinary(sqlite_server, people):
    rows = pd.DataFrame(fresh_people(5000, 1, year=2026)).to_dict("records")
    reply = predict(sqlite_server, people, rows, novelty=True)
    known = [item["novelty"] for item in top(sqlite_server, people, "novelty", 1000)]
    assert reply["warnings"] == []
    assert np.mean(reply["novelty"]) == pytest.approx(np.mean(known), abs=0.01)


def test_predictions_and_the_report_give_a_row_the_same_novelty(sqlite_server, people):
    items = top(sqlite_server, people, "novelty", 5)
    reply = predict(sqlite_server, people, [item["values"] for item in items], neighbors=3)
    assert reply["novelty"] == [item["novelty"] for item in items]
    assert [found[0]["row"] for found in reply["neighbors"]] == [item["row"] for item in items]
    table = pd.DataFrame([USUAL]).to_csv(index=False)
    as_csv = sqlite_server.client.post(
        f"{people}/predict?novelty=true", content=table, headers={"accept": "text/csv"}
    )
    assert as_csv.text.splitlines()[0] == "prediction,novelty"


def test_a_default_regression_forest_has_useful_neighbors(sqlite_server, people):
    found = [get(sqlite_server, people, "neighbors", row=row, limit=1000) for row in range(10)]
    # In unpruned trees, a row meets about half another row in each.
    assert 3 < np.mean([sum(item["proximity"] for item in one["items"]) for one in found]) < 10


def test_a_sort_that_the_model_lacks_is_refused_with_those_it_has(sqlite_server, people):
    reply = ask(sqlite_server, people, "outliers", sort="doubt_in_class")
    assert "score or label_doubt or novelty" in refused(reply, 422)


def test_the_chart_of_novelty_names_the_columns(sqlite_server, people):
    [item] = top(sqlite_server, people, "novelty", 1)
    drawn = texts(ask(sqlite_server, people, "outliers.svg", sort="novelty"))
    assert any(t.startswith(f"row {item['row']}: {item['reasons'][0]['feature']}") for t in drawn)
