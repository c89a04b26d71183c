"""The reports `drift` and `dependence`."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from core.data.sample import Sample
from core.inspection import two_sample
from core.inspection.drift import measure_drift
from core.inspection.novelty import novelty_model
from core.objectives.task import Regression
from core.runtime.context import Context
from tests.api.calls import refused
from tests.core.samples import fit, table
from tests.harness.calls import ok
from tests.reports.test_over_http import ask, get, texts, train, upload

WORDS = [f"{first}{second}" for first in ("ka", "lo", "mi", "su") for second in ("n", "ra", "te")]


def orders(n_rows, seed, start="2023-01-02", words=WORDS):
    random = np.random.default_rng(seed)
    moments = pd.Timestamp(start) + pd.to_timedelta(random.integers(0, 24 * 210, n_rows), "h")
    frame = pd.DataFrame(
        {
            "size": random.normal(size=n_rows),
            "price": random.lognormal(3, 1, n_rows),
            "age": np.where(random.random(n_rows) < 0.1, np.nan, random.integers(18, 80, n_rows)),
            "region": random.choice(["north", "south", "west"], n_rows, p=[0.5, 0.3, 0.2]),
            "shop": [f"shop{number}" for number in random.integers(0, 400, n_rows)],
            "placed": moments,
            "note": [" ".join(random.choice(words, random.integers(6, 14))) for _ in range(n_rows)],
        }
    )
    signal = 3 * frame["size"] + 5 * (frame["region"] == "west")
    return frame.assign(y=signal + random.normal(size=n_rows))


@pytest.fixture(scope="module")
def model(sqlite_server):
    rows = orders(1000, 0).to_csv(index=False)
    features = list(orders(1, 0))[:-1]
    return train(sqlite_server, rows, target="y", features=features, time=False)


def drift(server, model, frame):
    return get(server, model, "drift", dataset_id=upload(server, frame.to_csv(index=False)))


def flagged(report):
    return {item["feature"] for item in report["items"] if item["drifted"]}


@pytest.mark.parametrize("start", ["2023-01-02", "2025-03-05"])
def test_a_fresh_sample_flags_nothing_even_if_it_is_later(sqlite_server, model, start):
    report = drift(sqlite_server, model, orders(1000, 1, start).drop(columns="y"))
    assert (flagged(report), report["prediction"]["drifted"], report["total"]) == (set(), False, 7)
    assert report["novel_share"] < 0.03


def test_the_test_rows_have_not_drifted(sqlite_server, model):
    report = get(sqlite_server, model, "drift")
    assert (report["measured_on"], report["n_rows"], flagged(report)) == ("test", 200, set())
    assert not report["prediction"]["drifted"]


def test_each_kind_of_change_is_flagged_and_the_largest_leads(sqlite_server, model):
    rows = orders(1000, 2, "2025-03-05", WORDS[:6])
    rows["size"] += 5
    rows.loc[:300, "age"] = np.nan
    rows.loc[:200, "region"] = "east"
    rows["shop"] = rows["shop"].where(rows.index % 2 == 0, "new " + rows["shop"])
    rows["placed"] = rows["placed"].dt.normalize() + pd.Timedelta(hours=12)
    report = drift(sqlite_server, model, rows)
    assert flagged(report) == {"size", "age", "region", "shop", "placed", "note"}
    distances = [item["distance"] for item in report["items"]]
    assert (report["items"][0]["feature"], distances) == ("size", sorted(distances, reverse=True))
    assert (report["prediction"]["drifted"], report["novel_share"] > 0.3) == (True, True)


def test_a_column_that_the_model_hardly_uses_leaves_its_predictions_alone(sqlite_server, model):
    rows = orders(1000, 3)
    dataset_id = upload(sqlite_server, rows.assign(price=2 * rows["price"]).to_csv(index=False))
    report = get(sqlite_server, model, "drift", dataset_id=dataset_id)
    assert (flagged(report), report["prediction"]["drifted"]) == ({"price"}, False)
    expected = stats.ks_2samp(orders(1000, 0)["price"], 2 * rows["price"]).statistic
    assert report["items"][0]["distance"] == pytest.approx(expected, abs=0.02)
    drawn = texts(ask(sqlite_server, model, "drift.svg", dataset_id=dataset_id))
    assert {"price", "Drifted"} <= set(drawn)


@pytest.mark.slow
def test_a_million_rows_do_not_make_a_slight_change_count():
    random, context = np.random.default_rng(0), Context()
    values = random.normal(size=(200_000, 3))
    training = Sample(table(values), values[:, 0], Regression(), np.ones(len(values)))
    linear = fit(training, "linear")
    novelty = novelty_model(linear, training, 0, context)
    rows = table(random.normal([0, 0.05, 0.3], size=(1_000_000, 3)))
    found = measure_drift(linear, novelty, training, None, rows, None, context)
    assert found.p_values[1] < 1e-9
    assert found.drifted.tolist() == [False, False, True, False]


@pytest.mark.parametrize("n_levels", [2, 40, 1000])
def test_the_test_of_levels_has_no_more_false_alarms_than_its_p_values_allow(n_levels):
    random = np.random.default_rng(0)
    draws = random.zipf(1.3, (200, 1100)) % n_levels
    found = np.array([two_sample.of_levels(row[:800], row[800:]).p_value for row in draws])
    assert 0.03 < np.mean(found < 0.1) < 0.17


def test_dependence_equals_the_mean_of_predictions(sqlite_server, model):
    rows = orders(50, 4)
    dataset_id = upload(sqlite_server, rows.to_csv(index=False))
    for feature in ("size", "region", "placed"):
        report = get(sqlite_server, model, "dependence", feature=feature, dataset_id=dataset_id)
        for item in report["items"][::7]:
            body = rows.assign(**{feature: item["value"]}).to_csv(index=False)
            said = ok(sqlite_server.client.post(f"{model}/predict", content=body))["predictions"]
            expected = [np.mean(said), *np.quantile(said, [0.1, 0.9])]
            assert [item["mean"], item["low"], item["high"]] == pytest.approx(expected)


def test_dependence_shows_the_true_effects(sqlite_server, model):
    by_size = pd.DataFrame(get(sqlite_server, model, "dependence", feature="size")["items"])
    assert (len(by_size), by_size["value"].is_monotonic_increasing) == (20, True)
    assert np.polyfit(by_size["value"], by_size["mean"], 1)[0] == pytest.approx(3, abs=0.6)
    north, south, west = get(sqlite_server, model, "dependence", feature="region")["items"]
    assert (north["value"], south["value"], west["value"]) == ("north", "south", "west")
    assert west["mean"] - north["mean"] == pytest.approx(5, abs=1.5)


@pytest.mark.parametrize("feature", ["price", "shop", "placed", "note"])
def test_each_type_of_column_has_a_chart_of_dependence(sqlite_server, model, feature):
    reply = ask(sqlite_server, model, "dependence.svg", feature=feature, points=5)
    assert f"Dependence on {feature}" in texts(reply)
    assert "NaN" not in reply.text


def test_dependence_follows_one_class(sqlite_server):
    model = train(sqlite_server)
    curves = {
        label: get(sqlite_server, model, "dependence", feature="height", label=label)["items"]
        for label in ("aster", "clover", "poppy")
    }
    means = np.array([[item["mean"] for item in items] for items in curves.values()])
    np.testing.assert_allclose(means.sum(axis=0), 1)
    assert (means[0, 0] > means[0, -1], means[2, 0] < means[2, -1]) == (True, True)
    default = get(sqlite_server, model, "dependence", feature="height")
    assert default["label"] == list(curves)[np.ptp(means, axis=1).argmax()]
    assert "'height'" in refused(ask(sqlite_server, model, "dependence", feature="hieght"))


def test_drift_needs_a_table_with_the_models_columns(sqlite_server, model):
    other = upload(sqlite_server, orders(30, 0).drop(columns="price").to_csv(index=False))
    assert "price" in refused(ask(sqlite_server, model, "drift", dataset_id=other))
    untested = train(sqlite_server, test_fraction=0)
    assert "dataset_id" in refused(ask(sqlite_server, untested, "drift"))
