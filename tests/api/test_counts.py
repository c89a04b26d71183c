"""Counts with an exposure, and monotone constraints, through the service."""

import numpy as np
import pytest
from sklearn.metrics import mean_poisson_deviance

from tests.api.calls import Api, refused

BOOSTING = {"method": "gradient_boosting"}


@pytest.fixture(scope="module")
def api(sqlite_server):
    return Api(sqlite_server)


def policies(n_rows, seed):
    random = np.random.default_rng(seed)
    years, age = random.uniform(0.1, 2, n_rows).round(3), random.integers(18, 80, n_rows)
    town = random.choice(["north", "south"], n_rows)
    claims = random.poisson(years * 30 / age * np.where(town == "north", 2, 1))
    sold = np.datetime64("1990-01-01") + random.integers(0, 12_000, n_rows)
    return {"years": years, "age": age, "town": town, "sold": sold.astype(str), "y": claims}


@pytest.fixture(scope="module")
def dataset(api):
    return api.upload(policies(1500, 0))


@pytest.fixture(scope="module")
def model(api, dataset):
    return api.train(dataset, exposure="years", learner=BOOSTING | {"monotonic_cst": {"age": -1}})


@pytest.mark.parametrize("learner", [BOOSTING, {"method": "auto"}], ids=str)
def test_an_exposure_multiplies_the_prediction(api, dataset, learner):
    new = policies(300, 1)
    model = api.train(dataset, exposure="years", learner=learner, test_dataset_id=api.upload(new))
    assert (model["metric"], model["features"]) == ("deviance", ["age", "town", "sold", "years"])
    predictions = np.array(api.predict(model, new)["predictions"])
    rates = api.predict(model, new | {"years": np.ones(300)})["predictions"]
    np.testing.assert_allclose(predictions, rates * new["years"])
    deviance = mean_poisson_deviance(new["y"], predictions)
    assert model["metrics"]["test"]["deviance"] == pytest.approx(deviance)
    assert deviance < 0.85 * mean_poisson_deviance(new["y"], new["years"] * np.mean(rates))


def test_a_constraint_holds_by_its_columns_name(api, model):
    rows = [
        {"age": age, "town": "north", "sold": "2001-01-01", "years": 1} for age in range(18, 80)
    ]
    steps = np.diff(api.predict(model, rows)["predictions"])
    assert steps.max() <= 0 and steps.min() < 0


def test_contributions_add_up_to_the_logarithm(api, model):
    reply = api.predict(model, policies(20, 1), explain=True)
    explanation = reply["explanation"]
    totals = explanation["base"] + np.sum(explanation["contributions"], axis=1)
    assert explanation["scale"] == "log"
    np.testing.assert_allclose(np.exp(totals[:, 0]), reply["predictions"], rtol=1e-6)


@pytest.mark.parametrize(
    "report", ["importance", "evaluation", "calibration", "contributions", "outliers", "curves"]
)
def test_reports_take_an_exposure(api, model, report):
    assert api.get(f"/models/{model['id']}/{report}", wait=60)


def test_the_dependence_on_the_exposure_is_in_proportion(api, model):
    items = api.get(f"/models/{model['id']}/dependence", feature="years", wait=60)["items"]
    rates = [item["mean"] / item["value"] for item in items]
    np.testing.assert_allclose(rates, rates[0])


@pytest.mark.parametrize("years", [None, 0, -1])
def test_a_prediction_needs_an_exposure_above_zero(api, model, years):
    row = {"age": 30, "town": "north", "sold": "2001-01-01"}
    assert "'years'" in refused(api.ask(model, [row]))
    assert "above 0 in row 1" in refused(api.ask(model, [row | {"years": y} for y in (1, years)]))


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"exposure": "years"}, "exposure needs the loss"),
        ({"exposure": "years", "learner": {"method": "stacking"}}, "exposure needs the loss"),
        ({"exposure": "town", "learner": BOOSTING}, "must be above 0"),
        ({"exposure": "year", "learner": BOOSTING}, "Did you mean 'years'"),
        ({"task": "regression", "learner": BOOSTING | {"loss": "gamma"}}, "Use tweedie"),
        ({"task": "regression", "learner": BOOSTING | {"monotonic_cst": {"sold": 1}}}, "a date"),
    ],
    ids=str,
)
def test_a_job_that_cannot_work_is_refused_at_once(api, dataset, fields, cause):
    assert cause in refused(api.submit(dataset, **fields))
