"""The package, installed outside the checkout. Its dependencies are this environment's."""

import os
import subprocess
import sys
import sysconfig

import pytest

from tests.harness import calls
from tests.harness.processes import ROOT, environment

PACKAGES = ["app", "core", "migrations", "client/ensembled_client"]
OFFLINE = ["--quiet", "--no-deps", "--no-index", "--no-build-isolation"]


def pip(command, *arguments):
    subprocess.run([sys.executable, "-m", "pip", command, *OFFLINE, *arguments], check=True)


@pytest.mark.slow
def test_it_serves_from_a_wheel_compiles_once_and_mends_its_cache(launch, tmp_path):
    pip("wheel", "--wheel-dir", tmp_path, ROOT)
    site = tmp_path / "site"
    pip("install", "--target", site, *tmp_path.glob("*.whl"))
    assert files(site) == files(ROOT)
    server = launch(
        program=[str(site / "bin/ensembled")], PYTHONPATH=site, NUMBA_CACHE_DIR=tmp_path
    )
    assert len(calls.predict(server, calls.train(server, calls.upload(server)))) == 20
    assert server.log.count("Compiling the kernels") == 1

    server.stop()
    for pattern in ("*.nbc", "*.nbi"):
        damaged = min(tmp_path.rglob(pattern), key=lambda file: file.stat().st_size)
        os.truncate(damaged, damaged.stat().st_size // 2)
    server.start()
    assert len(calls.predict(server, calls.train(server, calls.upload(server)))) == 20
    assert "cache is damaged" in server.log


@pytest.mark.slow
def test_a_git_url_installs_what_is_committed(tmp_path, missing):
    if not (ROOT / ".git").exists():
        missing("A git checkout")
    pip("install", "--target", tmp_path, f"git+{ROOT.as_uri()}")
    listing = ["git", "ls-tree", "-r", "--name-only", "HEAD", *PACKAGES]
    assert files(tmp_path) == set(subprocess.check_output(listing, cwd=ROOT, text=True).split())
    assert (tmp_path / "bin/ensembled").exists()
    pip("install", "--target", tmp_path / "alone", f"git+{ROOT.as_uri()}#subdirectory=client")
    assert (tmp_path / "alone/ensembled_client/client.py").exists()


@pytest.mark.slow
def test_the_client_and_the_command_line_each_work_alone(sqlite_server, tmp_path):
    service, client = tmp_path / "service", tmp_path / "client"
    pip("install", "--target", service, ROOT)
    pip("install", "--target", client, ROOT / "client")
    assert {path.name for path in service.iterdir()}.isdisjoint(p.name for p in client.iterdir())
    # -S keeps the checkout off the path, where an editable install would put it.
    libraries = sysconfig.get_path("purelib")
    listing = "import ensembled_client as e; print(e.Client().models().total)"
    for site, command in (
        (service, [service / "bin/ensembled", "jobs"]),
        (client, ["-c", listing]),
    ):
        env = environment(
            {"url": sqlite_server.url, "PYTHONPATH": f"{site}{os.pathsep}{libraries}"}
        )
        assert subprocess.check_output([sys.executable, "-S", *command], cwd=site, env=env)


def files(folder):
    return {
        str(path.relative_to(folder))
        for package in PACKAGES
        for path in (folder / package).rglob("*")
        if path.is_file() and path.suffix != ".pyc"
    }
