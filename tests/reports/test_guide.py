"""The guide's commands, run as written, give what it says they give."""

import json
import re
import shutil
import subprocess

import pytest

from examples.make_plants import generate
from tests.harness.processes import ROOT, environment


def test_the_guide_finds_the_wrong_labels_and_tells_bagging_from_boosting(
    launch, missing, tmp_path
):
    for program in ("curl", "jq"):
        if not shutil.which(program):
            missing(program)
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/guide.md").read_text(), re.DOTALL)
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    command = ["bash", "-e", "-o", "pipefail", "-c", "".join(blocks)]
    variables = environment({"url": launch().url, "NO_PROXY": "*"})
    output = subprocess.check_output(command, cwd=tmp_path, env=variables, text=True)
    lines = [json.loads(line) for line in output.splitlines()]

    assert all(line["test_error"] > 0 for line in lines if "test_error" in line)
    doubted = [line for line in lines if "label_doubt" in line]
    assert len({line["row"] for line in doubted} & set(generate()[1])) > len(doubted) / 2
    neighbors = [line["values"]["species"] for line in lines if "proximity" in line]
    assert neighbors.count(doubted[0]["suggested"]) >= 3

    plain, chosen, kept, later = (
        next(line for line in lines if key in line)
        for key in ("caught", "best", "expected", "february")
    )
    assert (plain["ignored"][0]["name"], plain["positive"]) == ("loan_id", "bad")
    assert plain["caught"] < 0.25 and plain["roc_auc"] > 0.7
    # Each estimates 1 / 11: the report from the test rows, and the job from folds of the others.
    assert [chosen["best"]["threshold"], kept["threshold"]] == pytest.approx([1 / 11] * 2, abs=0.06)
    assert kept["expected"] > 0.3 and abs(later["february"] - kept["expected"]) < 0.15
    assert {region["value"] for region in later["regions"]} == {"north", "south"}

    split = {line["name"]: line for line in lines if "bias" in line}
    tree, stump = split["full-tree"], split["stump"]
    assert tree["bias"] < stump["bias"] / 2
    assert tree["variance"] > stump["variance"]
    assert stump["bias"] > 0.9 * stump["loss"]
    assert split["bagged-trees"]["variance"] < 0.7 * tree["variance"]
    assert split["boosted-stumps"]["bias"] < stump["bias"] / 2
    for chart in ("map.svg", "calibration.svg", "bias-variance.svg"):
        assert (tmp_path / chart).read_text().startswith("<svg")
