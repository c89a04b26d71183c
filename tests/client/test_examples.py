import re

import nbformat
import pytest
from nbclient import NotebookClient

from tests.harness.processes import ROOT, environment


@pytest.mark.slow
def test_the_notebook_leaves_a_promoted_model_and_a_scored_table(sqlite_server, api):
    notebook = nbformat.read(ROOT / "examples/churn.ipynb", as_version=4)
    env = environment({"url": sqlite_server.url, "PYTHONPATH": ROOT / "client"})
    NotebookClient(notebook, timeout=300).execute(cwd=ROOT / "examples", env=env)

    model = api.get("/models/churn@production")
    assert model["metrics"]["test"]["roc_auc"] > 0.85
    assert "customer" not in model["features"]
    scoring = api.get("/jobs", kind="scoring")["items"][0]
    scores = api.get(f"/datasets/{scoring['result_dataset_id']}/rows")
    assert (scoring["model_id"], scores["total"]) == (model["id"], 500)
    assert scores["items"][0]["customer"] == "C2-00000"
    shown = [out.get("data", {}) for cell in notebook.cells for out in cell.get("outputs", [])]
    assert sum("image/svg+xml" in data for data in shown) == 2
    assert any("reason_2" in data.get("text/html", "") for data in shown)


@pytest.fixture
def run_example(sqlite_server, tmp_path, monkeypatch):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)

    def run(page):
        [code] = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
        exec(code.replace("http://127.0.0.1:8000", sqlite_server.url), {})

    return run


def test_the_readmes_example_runs(run_example, capsys):
    run_example("README.md")
    printed = capsys.readouterr().out
    assert float(printed.splitlines()[0]) < 0.15
    assert "reason_2_contribution" in printed


def test_the_manuals_example_mends_labels(run_example, api):
    run_example("docs/client.md")
    first, second = api.get("/models/garden@1"), api.get("/models/garden@production")
    assert api.get(f"/datasets/{second['dataset_id']}")["parent_id"] == first["dataset_id"]
    assert "changed 'species' in 5 rows" in second["warnings"][0] and not first["warnings"]
