"""Lists of models and jobs say what is there, and can be read on a phone."""

import numpy as np
import pytest
from playwright.sync_api import expect

from app.console.comparison import contests
from app.schemas.models import ModelPage
from tests.api import tables
from tests.api.calls import ENDLESS, Api
from tests.console.steps import assert_fits_the_window, button, control
from tests.harness.calls import ok

TREE = {"method": "tree"}
LOGISTIC = {"method": "logistic"}

pytestmark = pytest.mark.slow


def test_models_are_ranked_only_with_those_of_their_test_rows(open_console, sqlite_server, api):
    dataset = api.upload(tables.mixed(200))
    learners = [TREE | {"max_depth": 1}, LOGISTIC, LOGISTIC]
    models = [api.train(dataset, learner=learner, time=False) for learner in learners]
    api.train(dataset, learner=TREE, test_fraction=0.1, time=False)
    page = open_console(sqlite_server, f"/datasets/{dataset}")
    larger, smaller = control(page, "Models of y").all()
    expect(larger.locator("td:first-child")).to_have_text(["1tied", "1tied", "3"])
    expect(smaller.locator("td:first-child")).to_have_text(["1"])
    expect(page.locator("#models")).to_contain_text("Tested on the same 40 random rows")

    ranks = dict(zip([model["id"] for model in models], [3, 1, 1], strict=True))
    ranked = ModelPage.model_validate({"items": models[::-1], "total": 3}, strict=False)
    [contest] = contests(ranked.model_copy(update={"ranks": ranks}), slice(1, 2))
    assert [(each.rank, each.is_tied) for each in contest.shown] == [(1, True)]


def test_stacks_differ_in_words(open_console, sqlite_server, api):
    dataset = api.upload(tables.mixed(80))
    for members in ([TREE, LOGISTIC], [TREE | {"max_depth": 2}, {"method": "svm"}]):
        api.train(dataset, learner={"method": "stacking", "estimators": members, "cv": 2})
    rows = control(open_console(sqlite_server, f"/datasets/{dataset}"), "Models of y")
    expect(rows.locator("tr", has_text="Tree, SVM")).to_contain_text("Tree’s max_depth: 2")
    expect(rows.locator("tr", has_text="Tree, Logistic")).to_contain_text("Tree’s max_depth: none")
    expect(rows).not_to_contain_text("{")


def test_a_long_job_stays_listed_and_goes_with_its_dataset(open_console, launch):
    api = Api(server := launch())
    dataset = api.upload(tables.large())
    quick = {"learner": TREE | {"max_depth": 1}, "features": ["x0"], "name": "quick"}
    ok(api.alias(api.train(dataset, **quick)["id"], "production"))
    ok(api.submit(dataset, learner=ENDLESS, name="patient"), 202)
    for _ in range(8):
        job = ok(api.submit(dataset, **quick | {"name": "dropped"}), 202)
        api.client.post(f"/api/v1/jobs/{job['id']}/cancel")
    for path in ("/", f"/datasets/{dataset}"):
        page = open_console(server, path)
        expect(page.locator("#jobs")).to_contain_text("patient: Random forest")

    questions = []
    page.on("dialog", lambda question: (questions.append(question.message), question.accept()))
    button(page, "Delete this dataset").click()
    expect(page.get_by_text("No datasets yet")).to_be_visible()
    assert all(words in questions[0] for words in ("quick@1", "quick@production", "1 job"))
    assert api.get("/models")["total"] == 0


def test_weights_and_long_names_are_readable_on_a_phone(open_console, sqlite_server, api):
    stem = "Customers who cancelled within their first ninety days, in the "
    table = tables.mixed(100) | {"w": np.linspace(0.5, 2, 100)}
    table["y"] = np.where(table["y"] == "yes", stem + "north", stem + "south")
    model = api.train(table, weight="w", learner={"method": "random_forest", "n_estimators": 9})
    page = open_console(sqlite_server)
    page.set_viewport_size({"width": 390, "height": 800})

    def assert_whole(locator):
        box = locator.bounding_box()
        assert box["x"] + box["width"] <= 390
        assert locator.evaluate("part => part.scrollWidth <= part.clientWidth + 1")

    page.goto(f"{sqlite_server.url}/datasets/{model['dataset_id']}")
    assert_whole(control(page, "Models of y").locator("td.number").nth(1))
    page.goto(f"{sqlite_server.url}/models/{model['id']}")
    chart = page.get_by_role("img", name="Error curves")
    chart.evaluate("image => image.decode()")
    assert chart.evaluate("image => image.naturalWidth") < 390
    assert_whole(chart)
    page.get_by_text("Metrics", exact=True).click()
    expect(control(page, "By class")).to_contain_text("Weight predicted as")
    assert_whole(control(page, "By class").locator("tbody .wrapped", has_text="south"))
    assert_fits_the_window(page)
