"""Reports on tables that are too large to hold give what they give on held ones."""

from dataclasses import replace

import numpy as np
import pytest

from core.inspection.dependence import partial_dependence
from core.inspection.diversity import measure_diversity
from core.inspection.drift import measure_drift
from core.inspection.evaluation_set import EvaluationSet
from core.inspection.explainers import explainer_for
from core.inspection.importance import measure_importance
from core.inspection.novelty import novelty_model
from core.runtime.context import Context
from tests.api import tables
from tests.api.calls import V1, Api, refused
from tests.core.samples import fit
from tests.core.test_stored_tables import stored
from tests.harness.calls import ok
from tests.reports.test_shapley import mixed

CONTEXT = Context(2)


def drift(model, training, test):
    novelty = novelty_model(model, training, 0, CONTEXT)
    return measure_drift(model, novelty, training, test.table, test.table.held(), None, CONTEXT)


FIGURES = {
    "oob": lambda m, a, b: EvaluationSet.of(m, "oob", a, len(a), CONTEXT).predict(CONTEXT)[0],
    "importance": lambda m, a, b: measure_importance(m, a, b, 0, CONTEXT).rises,
    "diversity": lambda m, a, b: measure_diversity(m, a, b, CONTEXT).errors,
    "drift": lambda m, a, b: drift(m, a, b).p_values,
    "dependence": lambda m, a, b: partial_dependence(m, b.table, a.table, 0, 5, CONTEXT).curves,
    "explanation": lambda m, a, b: explainer_for(m, a, 0, CONTEXT).base,
}


@pytest.mark.parametrize("name", FIGURES)
def test_a_models_samples_can_stay_in_the_store(name, monkeypatch):
    monkeypatch.setattr("core.data.table._EXCERPT_ROWS", (200, 200))
    held = mixed(700, 3, 0), mixed(300, 3, 1)
    model = fit(held[0], "random_forest", n_estimators=8)
    in_store = [replace(sample, table=stored(sample.table, 130)) for sample in held]
    np.testing.assert_array_equal(FIGURES[name](model, *in_store), FIGURES[name](model, *held))
    assert all(sample.table.stored for sample in in_store)


def test_a_table_of_several_parts_is_judged_like_one_upload(sqlite_server):
    api, rows = Api(sqlite_server), tables.mixed(600, "many classes")
    rows["note"] = np.array(
        [f"a {word} thing of size {n % 41}" for n, word in enumerate(rows["y"])]
    )
    parts = [{name: cells[at : at + 200] for name, cells in rows.items()} for at in (0, 200, 400)]
    learner = {"method": "random_forest", "n_estimators": 8}
    model = api.train(parts[1], learner=learner, time=False)
    assert model["text_features"] == ["note"]
    rows["colour"][[5, 405]] = "pink"
    joined, *others = map(api.upload, parts)
    for other in others:
        reply = api.client.post(f"{V1}/datasets/{joined}/revisions", json={"append": other})
        joined = ok(reply, 201)["id"]
    whole = api.upload(rows)
    for name, query in (("drift", {}), ("contributions", {}), ("evaluation", {"by": "colour"})):
        path = f"/models/{model['id']}/{name}"
        found, wanted = (api.get(path, dataset_id=ref, **query) for ref in (joined, whole))
        assert found | {"warnings": []} == wanted | {"warnings": []}
    assert found["n_seen"] == model["metrics"]["train"]["n_rows"]
    [of_colour] = [warning for warning in found["warnings"] if "'pink'" in warning]
    assert of_colour.startswith("Among rows 0 to 199: ")


def test_a_report_that_cannot_fit_is_refused_with_what_it_needs(launch):
    api = Api(launch(max_job_bytes=40_000_000, threads=1))
    model = api.train(tables.mixed(20_000), learner={"method": "tree", "max_depth": 3})
    assert "needs about" in refused(api.client.get(f"{V1}/models/{model['id']}/outliers"))
    assert api.get(f"/models/{model['id']}/evaluation")["metrics"] == model["metrics"]["test"]
