"""The README's commands, run as written against a new service, and the manual's links."""

import re
import shlex
import shutil
import subprocess

import pytest

from tests.harness.processes import ENSEMBLED, ROOT, environment


def test_the_readmes_commands_train_predict_and_list_outliers(launch, missing, tmp_path):
    for program in ("curl", "jq"):
        if not shutil.which(program):
            missing(program)
    url = launch().url
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)
    # Serving, testing and Docker have tests of their own.
    script = "".join(block for block in blocks if not block.startswith(("make", "docker")))
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    (tmp_path / ".venv/bin").mkdir(parents=True)
    (tmp_path / ".venv/bin/activate").write_text(f'ensembled() {{ {shlex.join(ENSEMBLED)} "$@"; }}')
    command = ["bash", "-e", "-o", "pipefail", "-c", script.replace("http://127.0.0.1:8000", url)]
    variables = environment({"url": url, "NO_PROXY": "*", "PYTHONPATH": str(ROOT)})
    output = subprocess.check_output(command, cwd=tmp_path, env=variables, text=True)

    assert len((tmp_path / "predictions.csv").read_text().splitlines()) == 401
    assert "label_doubt" in output
    assert '"succeeded"' in output
    assert output.splitlines()[-1] == '["poppy"]'


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda p: p.name
)
def test_links_between_pages_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
