"""Dated tables are tested on their latest rows."""

from dataclasses import replace

import numpy as np
import pytest

from core.data.splitters import cross_validation, split
from tests.api.calls import refused
from tests.core.samples import numeric
from tests.encoding.encoding import encoded
from tests.encoding.encoding import table as csv
from tests.figures.generated import BOOSTING, FOREST, covered, dates, plain, rmse, trend

PAST, NEXT = np.arange(640), np.arange(640, 730)


@pytest.mark.parametrize("learner", [FOREST, BOOSTING], ids=lambda one: one["method"])
def test_later_rows_get_about_the_reported_error(api, learner):
    model, later = api.train(trend(PAST), learner=learner), trend(NEXT, 1)
    assert (model["split"]["kind"], model["split"]["column"]) == ("time", "day")
    assert model["refit"] and "order of 'day'" in model["split"]["reason"]
    answer = api.predict(model, later, coverage=0.9)
    assert 0.5 < rmse(answer, later["y"]) / model["metrics"]["test"]["error"] < 1.25
    assert covered(answer, later["y"]).mean() >= 0.85


def test_only_a_refit_learns_from_the_latest_rows(api):
    dataset, last = api.upload(trend(PAST)), trend(PAST[-20:], 1)
    models = [api.train(dataset, learner=FOREST, refit=wanted) for wanted in (True, False)]
    assert models[0]["metrics"] == models[1]["metrics"]
    refitted, measured = (rmse(api.predict(model, last), last["y"]) for model in models)
    assert refitted < 5 < 15 < measured


def test_a_test_dataset_calibrates(api):
    test_id, again = api.upload(trend(NEXT, 1)), trend(NEXT, 2)
    model = api.train(trend(PAST), learner=FOREST, test_dataset_id=test_id)
    assert (model["split"]["kind"], model["refit"]) == ("dataset", False)
    assert covered(api.predict(model, again, coverage=0.9), again["y"]).mean() > 0.8


def test_out_of_bag_rows_neither_calibrate_nor_rank(api):
    model = api.train(trend(PAST), learner=FOREST, test_fraction=0)
    assert "did not see" in refused(api.ask(model, trend(NEXT), coverage=0.9))


@pytest.mark.parametrize(
    "days",
    [PAST[::-1], np.tile(PAST[:80], 8), np.random.default_rng(0).permutation(PAST)],
    ids=["falling", "within runs", "shuffled"],
)
def test_time_is_found(days):
    made = encoded(csv(**trend(days)))
    assert days[made.training_rows].max() < days[made.test_rows].min()


@pytest.mark.parametrize("name", ["joined", "birthday"])
def test_a_date_that_only_describes_its_row_keeps_the_random_split(name):
    table, random = plain(800), np.random.default_rng(1)
    days = random.integers(-20_000, -5000, 800) if name == "birthday" else random.permutation(800)
    table["y"] += (name == "birthday") * days / 1000
    assert encoded(csv(**table, **{name: dates(days)})).training.times is None


def test_time_can_be_named_or_turned_off(api):
    dataset = api.upload(trend(PAST) | {"step": PAST // 2, "kind": ["a", "b"] * 320})
    off, named = (api.train(dataset, learner=FOREST, time=time) for time in (False, "step"))
    assert (off["split"]["kind"], off["refit"]) == ("random", False)
    assert (named["split"]["kind"], named["split"]["column"]) == ("time", "step")
    assert "dates or numbers" in refused(api.submit(dataset, time="kind"))
    assert "no such column" in refused(api.submit(dataset, time="when"))


@pytest.mark.parametrize("seed", range(20))
def test_every_fold_looks_forward_and_keeps_instants_and_groups_whole(seed):
    random = np.random.default_rng(seed)
    times = random.integers(0, random.integers(5, 200), 300).astype(float)
    groups = [None, random.integers(0, 20, 300), (times // 3).astype(int)][seed % 3]
    rows = replace(numeric(300, 0), times=times, groups=groups).only(random.random(300) < 0.9)
    folds = cross_validation(rows, 4, seed)
    assert folds and np.sum([fold.test for fold in folds], axis=0).max() == 1
    for training, test in [*folds, split(rows, 0.2, seed)]:
        assert times[training].max() < times[test].min()
        assert rows.weights[training | test].all()
        assert groups is None or not set(groups[training]) & set(groups[test])


def test_a_stack_and_cv_look_forward(api):
    stack = {"method": "stacking", "estimators": [FOREST, {"method": "tree"}], "cv": 3}
    metrics = api.train(trend(PAST), learner=stack, cv=3)["metrics"]
    assert min(metrics["out_of_fold"]["error"], metrics["cv"]["error"]) > 8
