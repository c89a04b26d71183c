"""The console, used as a person uses it. What it shows is checked against the API."""

import csv

import numpy as np
import pytest
from playwright.sync_api import expect

from core.catalogue import METHODS
from tests.api import tables
from tests.api.calls import ENDLESS, Api
from tests.console.steps import (
    MODEL_PAGE,
    assert_fits_the_window,
    button,
    choose_file,
    control,
    drop_file,
    tab_to,
    trained,
)
from tests.harness.calls import ok

KEY = "a-long-and-secret-key-for-the-console"
SCRIPT = "<script>alert('column')</script>"
IMAGE = '"><img src=x onerror=alert(1)>'


def hostile_table():
    table = tables.mixed(200)
    table[SCRIPT] = np.where(table.pop("colour") == "red", IMAGE, "plain")
    table["y"] = np.where(table["y"] == "yes", IMAGE, "no")
    return table


@pytest.mark.slow
def test_from_signing_in_to_a_prediction_with_markup_in_the_data(open_console, launch):
    server = launch(api_key=KEY)
    api, page = Api(server), open_console(server)
    page.get_by_label("API key").fill("a guess")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("The key is wrong")
    page.get_by_label("API key").fill(KEY)
    page.keyboard.press("Enter")
    expect(page.get_by_text("No datasets yet")).to_be_visible()
    page.wait_for_load_state()
    [cookie] = page.context.cookies()
    assert cookie["httpOnly"] and KEY not in cookie["value"]

    drop_file(page, f"{IMAGE}.csv", tables.as_csv(hostile_table()))
    expect(page.get_by_role("heading", level=1)).to_have_text(f"{IMAGE}.csv")
    columns = control(page, "Columns").get_by_role("row")
    expect(columns.filter(has_text=SCRIPT)).to_contain_text("categorical")
    expect(columns.filter(has_text="seen")).to_contain_text("datetime")
    page.wait_for_load_state()
    control(page, "Column to predict").select_option(label="y")
    model = trained(page, api)
    assert SCRIPT in model["features"]
    expect(page.locator(".figures")).to_contain_text(f"{model['metrics']['test']['error']:#.4g}")

    for name in ["Error curves", "Importance", "Map of the rows", "Diversity", "Bias and variance"]:
        page.locator(".tabs label", has_text=name).click()
        page.get_by_role("img", name=name).evaluate("image => image.decode()")

    doubted = api.get(f"/models/{model['id']}/outliers", sort="label_doubt", limit=10)["items"]
    expect(page.locator(".opener")).to_have_text([str(item["row"]) for item in doubted])
    page.locator(".opener").first.click()
    near = api.get(f"/models/{model['id']}/neighbors", row=doubted[0]["row"], limit=5)["items"]
    expect(page.locator(".neighbor th")).to_have_text([str(item["row"]) for item in near])

    row = {"size": 2.5, "depth": None, "seen": "2024-05-06", SCRIPT: "<b>new</b>"}
    for name, value in row.items():
        control(page, name).fill("" if value is None else str(value))
    button(page, "Predict").click()
    expect(page.locator(".answer strong")).to_have_text(IMAGE)
    likeliest = max(api.predict(model, [row])["probabilities"][0])
    expect(page.locator(".answer tr").first).to_contain_text(f"{likeliest:.1%}")
    expect(page.locator("[data-answer] .notice")).to_contain_text("<b>new</b>")
    expect(page.locator("main script, main b, img[src=x]")).to_have_count(0)

    with page.expect_download() as download:
        page.get_by_role("link", name="Download the model").click()
    assert download.value.suggested_filename == f"{model['name']}-1.onnx"

    button(page, "Sign out").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Sign in")
    page.goto(f"{server.url}/models/{model['id']}")
    expect(page.get_by_role("heading", level=1)).to_have_text("Sign in")


@pytest.mark.slow
def test_the_whole_path_by_keyboard_in_a_narrow_window(open_console, sqlite_server, api, tmp_path):
    file = tmp_path / "a-rather-long-name-for-so-narrow-a-window-as-this-one.csv"
    file.write_bytes(tables.as_csv(tables.mixed(200, "regression")))
    page = open_console(sqlite_server)
    page.set_viewport_size({"width": 340, "height": 700})
    assert_fits_the_window(page)
    with page.expect_file_chooser() as chooser:
        tab_to(page, page.locator("[type=file]"))
        page.keyboard.press("Space")
    chooser.value.set_files(file)

    page.wait_for_url("**/datasets/*")
    assert_fits_the_window(page)
    tab_to(page, control(page, "Column to predict"))
    page.keyboard.press("y")
    tab_to(page, button(page, "Train"))
    page.keyboard.press("Enter")

    page.wait_for_url(MODEL_PAGE)
    tab_to(page, page.get_by_role("link", name="Try a prediction"))
    page.keyboard.press("Enter")
    tab_to(page, control(page, "size"))
    page.keyboard.press("Enter")
    first_row = tables.as_rows(tables.mixed(200, "regression"))[:1]
    expected = api.predict(MODEL_PAGE.search(page.url)[1], first_row, coverage=0.9)
    expect(page.locator(".answer strong")).to_have_text(f"{expected['predictions'][0]:#.4g}")
    expect(page.locator(".answer")).to_contain_text(f"From {expected['intervals'][0][0]:#.4g} to")
    expect(page.get_by_role("img", name="Error curves")).to_be_attached()
    assert_fits_the_window(page)


def test_an_ambiguous_file_is_settled_without_choosing_it_again(open_console, sqlite_server):
    page = open_console(sqlite_server)
    choose_file(page.locator("[type=file]"), "days.csv", b"day,n\n01/02/2024,1\n03/04/2024,5\n")
    expect(page.get_by_role("alert")).to_contain_text("1 February")
    expect(control(page, "date_format")).to_be_focused()
    page.keyboard.type("%d/%m/%Y\n")
    expect(control(page, "First rows")).to_contain_text("2024-04-03")


@pytest.mark.parametrize(
    ("content", "remedy", "cell"),
    [
        (b"day,n\n01/02/2024,1\n03/04/2024,5\n", "2 January", "2024-03-04"),
        (b"kind\tn\na\t1,234\nb\t5,678\n", "decimal=,", "5.678"),
    ],
)
def test_a_refusal_offers_its_remedies(open_console, sqlite_server, content, remedy, cell):
    page = open_console(sqlite_server)
    choose_file(page.locator("[type=file]"), "ambiguous.csv", content)
    button(page, remedy).click()
    expect(control(page, "First rows")).to_contain_text(cell)


def test_a_misread_column_is_given_another_type(open_console, sqlite_server, api):
    content = b"zip;n\n10115;1,5\n80331;2,5\n"
    dataset = ok(api.client.post("/api/v1/datasets", content=content), 201)
    page = open_console(sqlite_server, f"/datasets/{dataset['id']}")
    page.get_by_text("Misread?").click()
    control(page, "type").fill("zip:categorical")
    choose_file(page.locator("[type=file]"), "zips.csv", content)
    expect(control(page, "Columns").locator(".tag")).to_have_text(["categorical", "numeric"])


@pytest.mark.slow
def test_a_warning_offers_its_remedy(open_console, sqlite_server, api):
    table = {"year": [*range(1900, 1999), "PRESENT"], "y": np.arange(100) / 7}
    page = open_console(sqlite_server, f"/datasets/{api.upload(table)}")
    button(page, "type=year:numeric").click()
    expect(page.locator("[type=file]")).to_be_focused()
    choose_file(page.locator("[type=file]"), "years.csv", tables.as_csv(table))
    expect(control(page, "Columns").locator(".tag")).to_have_text(["numeric", "numeric"])


@pytest.mark.slow
def test_a_refused_job_points_at_its_option_which_is_kept(open_console, sqlite_server, api):
    table = tables.mixed(100) | {"y": np.arange(100) % 4}
    page = open_console(sqlite_server, f"/datasets/{api.upload(table)}")
    control(page, "Column to predict").select_option(label="y")
    button(page, "Train").click()
    expect(control(page, "task")).to_be_focused()
    control(page, "task").select_option(label="classification")
    page.get_by_text("Data options").click()
    page.get_by_role("checkbox", name="seen").check()
    assert trained(page, api)["features"] == ["size", "depth", "colour"]
    page.get_by_role("link", name="Compare or train another").click()
    page.wait_for_url("**/datasets/*")
    again = trained(page, api)
    assert (again["task"], again["features"]) == ("classification", ["size", "depth", "colour"])


@pytest.mark.slow
def test_every_option_has_a_control_and_learners_nest(open_console, sqlite_server, api):
    page = open_console(sqlite_server, f"/datasets/{api.upload(tables.mixed(100))}")
    page.get_by_text("Method options").click()
    fields = page.locator("[data-does=training] [data-method-options] > .field")
    for name, learner in METHODS.items():
        control(page, "Method").select_option(f'"{name}"')
        shown = fields.evaluate_all("all => all.map((field) => field.dataset.option)")
        assert {"method", *shown} == set(learner.model_fields)

    control(page, "Column to predict").select_option(label="y")
    control(page, "Method").select_option(label="Bagging")
    control(page, "n_estimators").fill("3")
    control(page, "max_features").fill("0.5")
    control(page, "balance").select_option(label="true")
    button(page, "Choose estimator").click()
    member = page.locator(".member")
    member.get_by_text("Member's options").click()
    control(member, "n_estimators").fill("2")
    control(member, "max_features").fill("log2")
    control(member, "bootstrap").select_option(label="false")
    outer = trained(page, api)["learner"]
    inner = outer["estimator"]
    assert (outer["n_estimators"], outer["max_features"], outer["balance"]) == (3, 0.5, True)
    assert (inner["n_estimators"], inner["max_features"], inner["bootstrap"]) == (2, "log2", False)


@pytest.mark.slow
def test_the_curves_grow_until_the_job_is_cancelled(open_console, sqlite_server, api):
    job = ok(api.submit(tables.large(), learner=ENDLESS), 202)
    try:
        page = open_console(sqlite_server, f"/jobs/{job['id']}")
        expect(page.locator(".legend li")).to_contain_text(["Training", "Test", "Out of bag"])
        curve = page.locator("polyline.test")
        expect(curve).not_to_have_attribute("points", curve.get_attribute("points"))
        button(page, "Cancel").click()
        expect(page.get_by_role("heading", level=1)).to_have_text("Training was cancelled")
    finally:
        api.client.post(f"/api/v1/jobs/{job['id']}/cancel")


@pytest.mark.slow
def test_models_are_compared_and_deleted(open_console, sqlite_server, api):
    dataset = api.upload(tables.mixed(400, "many classes"))
    stump, deep = (api.train(dataset, learner={"method": "tree", "max_depth": d}) for d in (1, 5))
    page = open_console(sqlite_server, f"/datasets/{dataset}")
    rows = control(page, "Models of y").locator("tbody tr")
    expect(rows).to_contain_text(["max_depth: 5", "max_depth: 1"])

    page.on("dialog", lambda question: question.accept())
    page.get_by_role("link", name=stump["name"]).click()
    page.wait_for_url(MODEL_PAGE)
    button(page, "Delete this model").click()
    expect(rows).to_contain_text([deep["name"]])
    expect(rows).to_have_count(1)
    assert page.goto(f"{sqlite_server.url}/models/{stump['id']}").status == 404
    expect(page.get_by_role("heading", level=1)).to_have_text("There is nothing here")


@pytest.mark.slow
def test_a_file_of_rows_is_predicted(open_console, sqlite_server, api):
    model, new = api.train(tables.mixed(100), learner={"method": "logistic"}), tables.mixed(20)
    page = open_console(sqlite_server, f"/models/{model['id']}#predict")
    page.get_by_text("Predict every row of a file").click()
    choose_file(page.locator("[type=file]"), "new.csv", tables.as_csv(new))
    with page.expect_download() as download:
        button(page, "Download the predictions").click()
    saved = csv.DictReader(download.value.path().read_text().splitlines())
    assert [row["prediction"] for row in saved] == api.predict(model, new)["predictions"]
