"""What the console does with a search's trials, and with models that a release stored."""

import lzma
import re

import pytest
from playwright.sync_api import expect

from tests.api import tables
from tests.api.calls import Api
from tests.console.steps import MODEL_PAGE, button, control, trained
from tests.releases.pin import DATABASE, PINS

pytestmark = pytest.mark.slow


def test_a_search_is_started_and_its_trials_are_listed(open_console, sqlite_server, api):
    page = open_console(sqlite_server, f"/datasets/{api.upload(tables.mixed(120))}")
    control(page, "Column to predict").select_option(label="y")
    control(page, "Method").select_option(label="Search")
    page.get_by_text("Method options").click()
    control(page, "n_trials").fill("3")
    model = trained(page, api)
    page.get_by_text("The search's 3 trials").click()
    rows = control(page, "Trials").locator("tbody tr")
    expect(rows).to_have_count(3)
    for row, trial in zip(rows.all(), model["trials"], strict=True):
        expect(row).to_contain_text(f"{trial['value']:#.4g}")
        expect(row.get_by_text("chosen")).to_have_count(int(trial["best"]))
    headings = control(page, "Trials").locator("thead th").all_inner_texts()
    assert set(model["trials"][-1]["params"]) < set(headings)


def test_a_model_of_the_first_release_is_retrained_as_it_was_trained(
    open_console, launch, tmp_path
):
    (folder := tmp_path / "released").mkdir()
    (folder / "ensembled.db").write_bytes(lzma.decompress((PINS / "0.1.0" / DATABASE).read_bytes()))
    api = Api(server := launch(data_dir=folder))
    for name in ("kind-weighted", "kind-tested", "price-whole-grouped", "kind-stack"):
        old = api.get(f"/models/{name}")
        page = open_console(server, f"/models/{old['id']}")
        page.get_by_role("checkbox", name=re.compile("^Accept")).first.check()
        button(page, "Accept 1 and retrain").click()
        heading = page.get_by_role("heading", level=1)
        expect(heading).to_have_text(f"{name}@{old['version'] + 1}")
        new = api.get(f"/models/{MODEL_PAGE.search(page.url)[1]}")
        assert api.get(f"/datasets/{new['dataset_id']}")["parent_id"] == old["dataset_id"]
        for field in ("target", "features", "weight", "group", "seed", "test_dataset_id"):
            assert new[field] == old[field], (name, field)
        assert (new["n_members"], new["split"]["kind"]) == (old["n_members"], old["split"]["kind"])
        n_trained = [model["metrics"]["train"]["n_rows"] for model in (old, new)]
        assert n_trained[1] == pytest.approx(n_trained[0], abs=1), name
        page.close()
