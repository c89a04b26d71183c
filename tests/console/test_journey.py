"""The whole job in the console alone. What it shows is checked against the API."""

import csv

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.api import tables
from tests.api.calls import Api
from tests.console.proxy import under_prefix
from tests.console.steps import MODEL_PAGE, button, control, drop_file, trained

KEY = "a-long-and-secret-key-for-the-console"

pytestmark = pytest.mark.slow


def sign_in(page):
    page.get_by_label("API key").fill(KEY)
    page.keyboard.press("Enter")


def choose_table(select, name):
    select.select_option(label=select.locator("option", has_text=f"{name} (").first.inner_text())


def open_tab(page, title):
    page.locator(".tabs label", has_text=title).click()
    return page.locator("#checks [data-panel]:visible")


def test_from_a_table_to_a_promoted_explained_model_and_a_scored_table(
    open_console, launch, database_url
):
    server = launch(api_key=KEY, root_path="/tools/ml", database_url=database_url)
    api, past = Api(server), tables.mixed(300)
    wrong = int(np.argmax(past["size"]))
    past["y"][wrong] = "no"
    coming = {"ref": [f"r{n}" for n in range(80)]} | tables.mixed(80, seed=1)
    coming["depth"] = np.linspace(3, 5, 80)
    with under_prefix(server, "/tools/ml") as site:
        page = open_console(site)
        sign_in(page)
        for name, table in (("coming.csv", coming), ("past.csv", past)):
            page.get_by_role("link", name="ensembled").click()
            page.wait_for_load_state()
            drop_file(page, name, tables.as_csv(table))
            expect(page.get_by_role("heading", level=1)).to_have_text(name)
        page.wait_for_load_state()
        control(page, "Column to predict").select_option(label="y")
        control(page, "Method").select_option(label="Gradient boosting")
        first = trained(page, api)
        expect(page.locator("[data-split]")).to_contain_text(first["split"]["reason"][-30:])

        button(page, "Show more").click()
        expect(control(page, "Doubtful rows").locator("tbody")).to_have_count(110)
        control(page, f"Accept yes for row {wrong}").check()
        button(page, "Accept 1 and retrain").click()
        expect(page.get_by_role("heading", level=1)).to_have_text(f"{first['name']}@2")
        model = api.get(f"/models/{MODEL_PAGE.search(page.url)[1]}")
        [mended] = api.get(f"/datasets/{model['dataset_id']}/rows", offset=wrong, limit=1)["items"]
        assert (mended["y"], model["learner"]["method"]) == ("yes", "gradient_boosting")

        page.wait_for_load_state()
        button(page, "Make production").click()
        expect(page.get_by_role("heading", level=1)).to_contain_text("production")
        assert api.get(f"/models/{model['name']}@production")["id"] == model["id"]

        button(page, "Predict").click()
        [reasons] = api.predict(model, tables.as_rows(past)[:1], reasons=5)["reasons"]
        shown = control(page, "Reasons").locator("th")
        expect(shown).to_contain_text([reason["feature"] for reason in reasons])

        for title in ("Contributions", "Dependence", "Thresholds", "Calibration"):
            open_tab(page, title)
            page.get_by_role("img", name=title).evaluate("image => image.decode()")
        choose_table(control(panel := open_tab(page, "Evaluation"), "Table"), "coming.csv")
        evaluated = api.get(f"/models/{model['id']}/evaluation", dataset_id="coming.csv")
        expect(panel.get_by_role("table")).to_contain_text(f"{evaluated['metrics']['brier']:#.4g}")
        choose_table(control(panel := open_tab(page, "Drift"), "Table"), "coming.csv")
        expect(panel.locator("[data-drifted]")).to_contain_text("depth")

        page.get_by_text("Score a stored table").click()
        choose_table(control(page, "Table to score"), "coming.csv")
        page.get_by_role("checkbox", name="ref", exact=True).check()
        button(page, "Score").click()
        with page.expect_download() as download:
            page.get_by_role("link", name="Download CSV").click()
        saved = list(csv.DictReader(download.value.path().read_text().splitlines()))
        assert [row["ref"] for row in saved] == coming["ref"]
        assert [row["prediction"] for row in saved] == api.predict(model, coming)["predictions"]


def test_anomalies_need_no_target(open_console, sqlite_server, api):
    table = tables.without_target(tables.mixed(200))
    table["size"][17] = 40
    page = open_console(sqlite_server, f"/datasets/{api.upload(table)}")
    control(page, "Column to predict").select_option(label="No column: find unusual rows")
    model = trained(page, api)
    assert (model["task"], model["learner"]["method"]) == ("anomaly", "isolation_forest")
    expect(control(page, "Strange rows").locator("tbody th").first).to_have_text("17")
    button(page, "Predict").click()
    [score] = api.predict(model, tables.as_rows(table)[:1])["predictions"]
    expect(page.locator(".answer strong")).to_have_text(f"{score:#.4g}")
    page.get_by_role("link", name="Compare or train another").click()
    page.wait_for_url("**/datasets/*")
    assert trained(page, api)["task"] == "anomaly"


def test_rows_are_added_and_a_count_model_gets_an_alias(open_console, sqlite_server, api):
    rng = np.random.default_rng(0)
    x, years = rng.normal(size=200), rng.uniform(0.5, 3, 200)
    table = {"x": x, "years": years, "y": rng.poisson(years * np.exp(x))}
    api.upload({name: values[120:] for name, values in table.items()}, name="later claims")
    first = api.upload({name: values[:120] for name, values in table.items()})
    page = open_console(sqlite_server, f"/datasets/{first}")
    page.get_by_text("Add another table's rows").click()
    choose_table(control(page, "Table to add"), "later claims")
    button(page, "Join them in a new dataset").click()
    expect(page.locator(".lead")).to_contain_text("200 rows")

    page.wait_for_load_state()
    control(page, "Column to predict").select_option(label="y")
    control(page, "task").select_option(label="regression")
    control(page, "Method").select_option(label="Gradient boosting")
    for section, option, value in (("Method", "loss", "poisson"), ("Data", "exposure", "years")):
        page.get_by_text(f"{section} options").click()
        control(page, option).select_option(label=value)
    model = trained(page, api)
    expect(page.locator(".figures")).to_contain_text("Deviance")
    control(page, "years").fill("10")
    button(page, "Predict").click()
    [expected] = api.predict(model, [{"x": x[0], "years": 10}])["predictions"]
    expect(page.locator(".answer strong")).to_have_text(f"{expected:#.4g}")

    heading = page.get_by_role("heading", level=1)
    page.get_by_text("Aliases", exact=True).click()
    control(page, "New alias").fill("staging")
    button(page, "Point it here").click()
    expect(heading).to_contain_text("staging")
    page.wait_for_load_state()
    page.get_by_text("Aliases", exact=True).click()
    button(page, "Remove staging").click()
    expect(heading).not_to_contain_text("staging")
    assert api.get(f"/models/{model['id']}")["aliases"] == []


def test_a_link_leads_to_its_page_and_a_mistake_to_an_error_page(open_console, launch):
    api = Api(server := launch(api_key=KEY))
    dataset = api.upload(tables.mixed(20), name="linked.csv")
    page = open_console(server, f"/datasets/{dataset}")
    heading = page.get_by_role("heading", level=1)
    sign_in(page)
    expect(heading).to_have_text("linked.csv")
    page.context.clear_cookies()
    page.get_by_role("link", name="Download CSV").click()
    expect(heading).to_have_text("Sign in")

    page.goto(f"{server.url}/sign-in?next=//elsewhere.invalid/")
    sign_in(page)
    expect(heading).to_have_text("Datasets")
    for path in ("/modles", "/api/v1/datasets/gone/file"):
        assert page.goto(server.url + path).status == 404
        expect(heading).to_have_text("There is nothing here")
