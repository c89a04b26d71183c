"""The commands in docs/api.md work as they are written."""

import re
import subprocess
import sys

from tests.harness.processes import ROOT


def test_the_examples_in_the_manual_run(launch):
    server = launch()
    page = (ROOT / "docs/api.md").read_text()
    page = page.replace("127.0.0.1:8000", server.url.removeprefix("http://"))
    blocks = dict(re.findall(r"```(sh|python)\n(.*?)```", page, re.DOTALL))

    def output(*command):
        return subprocess.check_output(command, cwd=ROOT, text=True, timeout=300)

    shell = output("sh", "-ec", blocks["sh"].replace("curl", "curl -sS --fail --noproxy '*'"))
    assert "prediction,probability_aster,probability_clover,probability_poppy" in shell
    assert re.search("aster|clover|poppy", output(sys.executable, "-c", blocks["python"]))
