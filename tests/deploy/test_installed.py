"""The package, installed outside the checkout. Its dependencies are this environment's."""

import subprocess
import sys

import pytest

from tests.harness import calls
from tests.harness.processes import ROOT

OFFLINE = ["--quiet", "--no-deps", "--no-index", "--no-build-isolation"]


def pip(command, *arguments):
    subprocess.run([sys.executable, "-m", "pip", command, *OFFLINE, *arguments], check=True)


def test_it_serves_from_a_wheel_and_compiles_once(launch, tmp_path):
    pip("wheel", "--wheel-dir", tmp_path, ROOT)
    site = tmp_path / "site"
    pip("install", "--target", site, *tmp_path.glob("*.whl"))
    assert files(site) == files(ROOT)
    server = launch(
        program=[str(site / "bin/ensembled")], PYTHONPATH=site, NUMBA_CACHE_DIR=tmp_path
    )
    assert len(calls.predict(server, calls.train(server, calls.upload(server)))) == 20
    assert server.log.count("Compiling the kernels") == 1


def test_a_git_url_installs_what_is_committed(tmp_path):
    if not (ROOT / ".git").exists():
        pytest.skip("this is not a git checkout")
    pip("install", "--target", tmp_path, f"git+{ROOT.as_uri()}")
    listing = ["git", "ls-tree", "-r", "--name-only", "HEAD", "app", "core", "migrations"]
    assert files(tmp_path) == set(subprocess.check_output(listing, cwd=ROOT, text=True).split())
    assert (tmp_path / "bin/ensembled").exists()


def files(folder):
    return {
        str(path.relative_to(folder))
        for package in ("app", "core", "migrations")
        for path in (folder / package).rglob("*")
        if path.is_file() and path.suffix != ".pyc"
    }
