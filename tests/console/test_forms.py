"""Forms do what they show: once, with what was typed, and with each fault at its field."""

import io

import numpy as np
import openpyxl
import pytest
from playwright.sync_api import expect

from tests.api import tables
from tests.api.calls import fresh_name
from tests.console.steps import MODEL_PAGE, button, choose_file, control, drop_file, trained

TREE = {"method": "tree"}
COIN = {"x": [0.5, 0.5, 1.5, 1.5] * 10, "y": ["a", "b"] * 20}

pytestmark = pytest.mark.slow


@pytest.fixture
def form(open_console, sqlite_server, api):
    page = open_console(sqlite_server, f"/datasets/{api.upload(tables.mixed(60))}")
    control(page, "Column to predict").select_option(label="y")
    return page


def test_an_option_for_one_file_is_not_applied_to_the_next(open_console, sqlite_server):
    ambiguous, plain = b"kind\tn\na\t1,234\nb\t5,678\n", b"kind\tn\na\t1.250\nb\t2.500\n"
    page = open_console(sqlite_server)
    drop_file(page, "first.tsv", ambiguous)
    button(page, "decimal=,").click()
    page.wait_for_url("**/datasets/*")
    page.go_back()
    drop_file(page, "second.tsv", plain)
    expect(control(page, "First rows").locator("td.number")).to_have_text(["1.25", "2.5"])


def test_a_corrected_file_is_read_afresh(open_console, sqlite_server):
    rows = "".join(f"{n},{n / 8}\n" for n in range(6))
    page = open_console(sqlite_server)
    page.get_by_text("Reading options").click()
    control(page, "skip_rows").fill("2")
    choose_file(
        page.locator("[type=file]"), "a.csv", f"Title\nNote\na,b\n{rows}1,2,3\n{rows}".encode()
    )
    expect(page.get_by_role("alert")).to_contain_text("ragged")
    choose_file(page.locator("[type=file]"), "a.csv", f"Title\nNote\na,b\n{rows}".encode())
    page.get_by_text("Misread?").click()
    expect(page.get_by_text("skip_rows=2")).to_be_visible()
    with page.expect_navigation():
        choose_file(page.locator("[type=file]"), "b.csv", f"a,b\n{rows}".encode())
    expect(page.locator(".lead")).to_contain_text("6 rows")


def test_a_workbooks_sheets_get_buttons(open_console, sqlite_server):
    workbook, file = openpyxl.Workbook(), io.BytesIO()
    for name in ("Sales", "Costs (2024)"):
        sheet = workbook.create_sheet(name)
        for row in (["kind", "n"], [name, 1], [name, 2]):
            sheet.append(row)
    workbook.save(file)
    page = open_console(sqlite_server)
    choose_file(page.locator("[type=file]"), "book.xlsx", file.getvalue())
    page.get_by_role("button", name="Costs (2024)").click()
    expect(control(page, "First rows")).to_contain_text("Costs (2024)")


def test_a_decimal_comma_is_read_or_refused_and_an_edit_clears_the_answer(
    open_console, sqlite_server, api
):
    x = np.arange(100) * 25.5
    model = api.train({"x": x, "y": 2 * x}, learner={"method": "linear"})
    page = open_console(sqlite_server, f"/models/{model['id']}")
    control(page, "x").fill("1200,5")
    button(page, "Predict").click()
    [expected] = api.predict(model, [{"x": 1200.5}])["predictions"]
    expect(page.locator(".answer strong")).to_have_text(f"{expected:,.0f}")
    control(page, "x").fill("1,200")
    expect(page.locator(".answer")).to_have_count(0)
    button(page, "Predict").click()
    expect(page.locator(".field > .fault")).to_contain_text("no thousands separator")


def test_a_double_click_starts_one_job(form, api):
    dataset = form.url.rpartition("/")[2]
    # The second click comes when the job has been accepted, and its page has not yet arrived.
    button(form, "Train").evaluate(
        """button => {
            const again = () => setTimeout(() => button.click());
            navigation.addEventListener("navigate", again, { once: true });
            button.click();
            button.click();
        }"""
    )
    form.wait_for_url(MODEL_PAGE)
    assert api.get("/jobs", dataset_id=dataset, kind="train")["total"] == 1


def test_typed_options_outlast_a_failed_job_and_going_back(open_console, sqlite_server, api):
    page = open_console(sqlite_server, f"/datasets/{api.upload(COIN)}")
    control(page, "Column to predict").select_option(label="y")
    control(page, "Method").select_option(label="AdaBoost")
    page.get_by_text("Method options").click()
    button(page, "Choose estimator").click()
    control(page, "Member's method").select_option(label="Tree")
    page.get_by_text("Member's options").click()
    control(page.locator(".member"), "max_depth").fill("2")
    page.get_by_text("Data options").click()
    control(page, "test_fraction").fill("0")
    for leave in (page.get_by_role("link", name="Back to the dataset").click, page.go_back):
        button(page, "Train").click()
        expect(page.get_by_role("heading", level=1)).to_have_text("Training failed")
        leave()
        expect(control(page, "Method")).to_have_value('"adaboost"')
        expect(control(page.locator(".member"), "max_depth")).to_have_value("2")
        expect(control(page.locator(".member"), "max_depth")).to_be_visible()
        expect(control(page, "test_fraction")).to_have_value("0")


def test_the_form_starts_from_the_newest_models_task(open_console, sqlite_server, api):
    dataset = api.upload(tables.mixed(100) | {"y": np.arange(100) % 5 + 1})
    page = open_console(sqlite_server, f"/datasets/{dataset}")
    control(page, "Column to predict").select_option(label="size")
    for task in ("regression", "classification", "regression"):
        api.train(dataset, task=task, learner=TREE)
        page.reload()
        expect(control(page, "task")).to_be_visible()
        expect(control(page, "task")).to_have_value(f'"{task}"')


def test_each_fault_is_one_sentence_at_its_field(form):
    control(form, "Method").select_option(label="Stacking")
    form.get_by_text("Method options").click()
    for _ in range(2):
        button(form, "Add to estimators").click()
    second = form.locator(".member").nth(1)
    second.get_by_text("Member's options").click()
    control(second, "max_features").fill("half")
    form.get_by_text("Data options").click()
    control(form.locator("[data-does=training]"), "name").fill("my model")
    for section in ("Method options", "Data options"):
        form.get_by_text(section).click()
    button(form, "Train").click()
    expect(form.locator(".field > .fault")).to_have_count(2)
    expect(second.locator("[data-option=max_features] > .fault")).to_contain_text("not 'half'.")
    expect(second.locator("[data-option=max_features] > .fault")).to_be_visible()
    expect(form.locator("[data-option=name] > .fault")).to_contain_text("letters")
    expect(form.locator("[aria-invalid=true]")).to_have_count(2)


def test_the_job_fields_reach_the_model(open_console, sqlite_server, api):
    test = api.upload(tables.mixed(50, seed=1), name=(name := fresh_name()))
    page = open_console(sqlite_server, f"/datasets/{api.upload(tables.mixed(150))}")
    control(page, "Column to predict").select_option(label="y")
    control(page, "Method").select_option(label="Tree")
    page.get_by_text("Method options").click()
    control(page, "monotonic_cst").fill('{"size": 1}')
    page.get_by_text("Data options").click()
    choices = control(page, "test_dataset_id")
    choices.select_option(label=choices.locator("option", has_text=name).inner_text())
    control(page, "time").select_option(label="false")
    control(page, "metric").select_option(label="roc_auc")
    typed = {"cv": "2", "positive": "yes", "false_positive": "1", "false_negative": "2,5"}
    for option, value in typed.items():
        control(page, option).fill(value)
    model = trained(page, api)
    assert model["request"] | {"dataset_id": None} == {
        "dataset_id": None,
        "test_dataset_id": test,
        "target": "y",
        "learner": {"method": "tree", "monotonic_cst": {"size": 1}},
        "time": False,
        "metric": "roc_auc",
        "cv": 2,
        "positive": "yes",
        "costs": {"false_positive": 1, "false_negative": 2.5},
    }
    expect(page.locator(".figures")).to_contain_text("Cross-validated error")
    expect(page.locator(".figures")).to_contain_text(f"{model['threshold']:.1%}")
