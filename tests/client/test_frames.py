"""Frames in and out of the real service. What comes back is checked against the plain API."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

from ensembled_client import Client, EnsembledWarning, Refused
from tests.api import tables
from tests.api.calls import fresh_name

FOREST = {"method": "random_forest", "n_estimators": 20}


def customers(n_rows=120, seed=0):
    table = pd.DataFrame(tables.mixed(n_rows, seed=seed)).astype({"depth": float})
    rng = np.random.default_rng(seed)
    return table.assign(
        colour=table.colour.astype("category"),
        seen=pd.to_datetime(table.seen).where(rng.random(n_rows) > 0.05),
        visits=pd.Series(rng.integers(0, 50, n_rows), dtype="Int64").where(table["size"] < 1.5),
        member=pd.Series(rng.random(n_rows) < 0.5, dtype="boolean").where(table["size"] > -1.5),
        y=table.y == "yes",
    )


@pytest.fixture(scope="module")
def model(client):
    return client.train(customers(), "y", learner=FOREST, name=fresh_name(), time=False)


def test_a_pandas_frame_comes_back_with_its_types(client):
    frame = customers()
    back = client.upload(frame).frame()
    pd.testing.assert_frame_equal(
        back, frame.astype({"seen": back.seen.dtype}), check_categorical=False
    )
    assert back.seen.dtype.kind == "M"


def test_a_polars_frame_comes_back_with_its_types(client):
    frame = pl.from_pandas(customers()).cast({"seen": pl.Date})
    back = client.upload(frame).frame()
    assert (back.schema, back.rows()) == (frame.schema, frame.rows())


def test_times_in_a_zone_come_back_as_the_same_instants(client):
    times = pd.Series(pd.date_range("2024-03-30 23:00", periods=3, tz="Europe/Berlin")).shift()
    back = client.upload(pd.DataFrame({"at": times, "n": [1, 2, 3]})).frame()
    assert back["at"].equals(times.dt.tz_convert("UTC").dt.as_unit("ms"))


def test_an_index_of_dates_orders_the_split(client):
    days = pd.date_range("2020-01-01", periods=200)
    x = np.random.default_rng(0).normal(size=200)
    frame = pd.DataFrame({"x": pd.arrays.SparseArray(x), "y": x + np.arange(200) / 5}, days)
    model = client.train(frame, "y", learner=FOREST)
    assert (model.split["column"], model.features) == ("index", ["x"])
    assert model.predict({"x": x[0]}).prediction[0] == model.predict(frame).prediction.iloc[0]


def test_columns_that_parquet_lacks_are_sent_as_text(client):
    frame = pd.DataFrame(
        {
            0: ["a", 1, None, 2.5],
            "band": pd.cut([1, 5, 9, np.nan], [0, 4, 10]),
            "month": pd.period_range("2024-01", periods=4, freq="M"),
            "grade": pd.Categorical([1, 2, 3, 1]),
        }
    )
    before = frame.copy()
    dataset = client.upload(frame)
    assert {
        column["name"]: (column["type"], column["n_missing"]) for column in dataset.columns
    } == {
        "0": ("categorical", 1),
        "band": ("categorical", 1),
        "month": ("datetime", 0),
        "grade": ("categorical", 0),
    }
    pd.testing.assert_frame_equal(frame, before)


def test_predictions_have_the_rows_index_and_the_targets_type(model, api):
    new = customers(10, seed=1).assign(ref=[f"=00{n}" for n in range(10)])
    new.index = pd.Index([7, 7, *range(8, 0, -1)], name="customer")
    answer = model.predict(new, keep="ref")
    rows = new.astype({"seen": str}).astype(object).where(new.notna(), None).to_dict("records")
    expected = api.predict(model.id, rows)
    assert answer.index.equals(new.index)
    assert list(answer) == ["ref", "prediction", "probability_false", "probability_true"]
    assert answer.ref.tolist() == new.ref.tolist()
    assert answer.prediction.tolist() == [label == "true" for label in expected["predictions"]]
    assert answer.iloc[:, 2:].to_numpy().tolist() == expected["probabilities"]
    in_polars = model.predict(pl.from_pandas(new))
    assert in_polars["probability_true"].to_list() == answer.probability_true.tolist()


def test_kept_columns_keep_their_types_and_words_stay_words(client):
    frame = pd.DataFrame(
        {"x": np.linspace(0, 1, 60), "y": np.repeat(["false", "true", "unsure"], 20)}
    )
    model = client.train(frame, "y", learner=FOREST)
    new = frame[:2].assign(
        prediction=pd.Categorical([3, 1]),
        at=pd.date_range("2024-05-06", periods=2, tz="Asia/Tokyo"),
    )
    answer = model.predict(new, keep=["at", "prediction"])
    assert answer.prediction.tolist() == ["false", "false"]
    assert answer["at"].equals(new["at"]) and answer.kept_prediction.equals(new.prediction)
    in_polars = pl.from_pandas(new[["x", "at"]])
    assert model.predict(in_polars.lazy(), keep="at")["at"].equals(
        in_polars["at"], check_dtypes=True
    )


def test_an_index_is_no_feature_and_numbered_classes_stay_numbers(client):
    frame = pd.DataFrame({"x": np.linspace(0, 1, 60), "y": pd.Categorical(np.arange(60) // 20)})
    frame.index = pd.Index(np.arange(60) // 2, name="visit")
    model = client.train(frame, "y", learner=FOREST)
    assert (model.features, model.classes) == (["x"], [0, 1, 2])
    assert model.predict(frame.iloc[[0, 59]]).prediction.tolist() == [0, 2]


def test_the_services_warnings_and_refusals_are_raised(client, model):
    with pytest.warns(EnsembledWarning, match="mauve") as warned:
        model.predict(customers(3).assign(colour="mauve"))
    assert warned[0].filename == __file__
    name = fresh_name()
    with pytest.raises(Refused, match="Did you mean 'size'") as caught:
        client.train(customers(), "sise", name=name)
    assert caught.value.status == 422
    assert name not in [dataset.name for dataset in client.datasets()]


def test_a_report_has_every_page_and_a_chart(model, api):
    report = model.report("outliers", sort="label_doubt")
    expected = api.get(f"/models/{model.id}/outliers", sort="label_doubt", limit=1000)
    assert report.row.tolist() == [item["row"] for item in expected["items"]]
    assert len(report) == report.attrs["total"] == 120
    assert report["size"].tolist() == customers()["size"][report.row].tolist()
    [strangest] = model.report_json("outliers", sort="novelty", limit=1)["items"]
    [reason] = model.report("outliers", sort="novelty", limit=1).reason_1
    assert reason == strangest["reasons"][0]["feature"]
    assert len(model.report("curves")) == len(model.report("diversity")) == 20
    assert "<svg" in model.chart("curves")._repr_svg_()


def test_a_table_is_scored_and_evaluated(client, model):
    n_stored = client.datasets().total
    new = customers(40, seed=2).assign(ref=range(100, 140))
    scored, predicted = model.score(new, keep="ref").frame(), model.predict(new, keep="ref")
    pd.testing.assert_frame_equal(scored, predicted, check_dtype=False)
    [error] = model.report("evaluation", new).error
    assert error == pytest.approx((predicted.prediction != new.y).mean())
    with pytest.warns(EnsembledWarning, match="trained on"):
        model.report("evaluation", dataset_id=model.dataset_id)
    by_colour = model.report("evaluation", pl.from_pandas(new), by="colour")
    assert dict(by_colour["value", "n_rows"].rows()) == new.colour.value_counts().to_dict()
    assert client.datasets().total == n_stored + 1, "only the scores stay"


def test_a_revision_mends_appends_and_drops(client):
    frame = customers(20)
    mends = pd.DataFrame({"row": [1], "column": "y", "value": [not frame.y[1]]})
    revised = client.upload(frame).revise(set=mends, append=frame[:2], drop=np.array([0]))
    assert revised.frame().y.tolist() == [not frame.y[1], *frame.y[2:], *frame.y[:2]]


def test_parts_become_one_dataset_and_leave_no_other(client):
    frame, before = customers(30), client.datasets().total
    whole = client.upload_parts((frame[at : at + 10] for at in (0, 10, 20)), name="parts")
    assert (whole.name, whole.frame().y.tolist()) == ("parts", frame.y.tolist())
    with pytest.raises(Refused, match="lacks 'y'"):
        client.upload_parts([frame, frame.drop(columns="y")])
    assert client.datasets().total == before + 1


def test_a_model_is_promoted_and_the_predict_key_only_predicts(launch):
    keys = {"api_key": "a-key-that-is-long-enough", "predict_key": "another-key-long-enough"}
    url = launch(**keys).url
    client, serving = (Client(url, key, frames="polars") for key in keys.values())
    dataset = client.upload(tables.as_rows(tables.mixed(60)))
    first, second = (client.train(dataset, "y", learner=FOREST, name="m") for _ in range(2))
    assert first.promote().aliases == ["production"]
    assert (client.model("m").id, client.model("m@latest").id) == (first.id, second.id)
    assert serving.model("m").predict(dataset.frame()).equals(first.predict(dataset.frame()))
    with pytest.raises(Refused, match="can only predict"):
        serving.model("m").promote()
    assert first.demote().aliases == []
